"""What the project's parts are called in Dagster."""

import dagster as dg

from marq_assets.project.names import TableName

INCREMENTAL, FULL = "incremental", "full"
POOL = "warehouse"


def key_of(name: TableName) -> dg.AssetKey:
    return dg.AssetKey([name.schema, name.table])


def table_of(key: dg.AssetKey) -> TableName:
    return TableName(*key.path)


def step_of(name: TableName) -> str:
    return f"{name.schema}__{name.table}"


def source_resource(source: str) -> str:
    return f"source_{source.lower()}"
