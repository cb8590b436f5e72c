"""What the project's parts are called in Dagster."""

import dagster as dg

from marq_assets.orchestration.internals import UnresolvedAssetJobDefinition
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.tables import fingerprint

INCREMENTAL, FULL = "incremental", "full"
POOL = "warehouse"
VERSION_TAG = "marq/version"
RESULT_LABEL = "load"
Job = UnresolvedAssetJobDefinition


def key_of(name: TableName) -> dg.AssetKey:
    return dg.AssetKey([name.schema, name.table])


def table_of(key: dg.AssetKey) -> TableName:
    return TableName(*key.path)


def step_of(name: TableName) -> str:
    """a__b.c and a.b__c must not share one."""
    step = f"{name.schema}__{name.table}"
    return step if step.find("__") == step.rfind("__") else f"{step}_{fingerprint(str(name))[:6]}"


def version_of(project: Project) -> str:
    return fingerprint([(str(t.name), t.version, [check.sql for check in t.checks]) for t in project.tables.values()])


def source_resource(source: str) -> str:
    return f"source_{source.lower()}"
