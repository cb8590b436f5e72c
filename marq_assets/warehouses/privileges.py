"""What a load needs and the warehouse or its user lacks, found without writing anything."""

import os
from collections.abc import Iterator, Sequence

from sqlalchemy import make_url

from marq_assets.project.project import Project
from marq_assets.warehouses.base import Warehouse
from marq_assets.warehouses.syntax import quoted


def lacking_privileges(project: Project, warehouse: Warehouse, schemas: Sequence[str]) -> list[str]:
    """Each as its cure."""
    if warehouse.sql.dialect == "duckdb":
        return list(_of_a_file(project))
    grants = _of_postgres if warehouse.sql.dialect == "postgres" else _of_sql_server
    return [f"{grant} to {quoted(warehouse.user)};" for grant in dict.fromkeys(grants(warehouse, schemas))]


def blocks_readers(warehouse: Warehouse) -> bool:
    """Whether reports would wait for a load, though a setting of the database could spare them."""
    setting = "select is_read_committed_snapshot_on from sys.databases where name = db_name()"
    return warehouse.sql.dialect == "tsql" and not warehouse.value(setting)


def _of_a_file(project: Project) -> Iterator[str]:
    path = project.root / str(make_url(project.environment.expand_url(project.settings.warehouse.url)).database)
    folder = next(parent for parent in path.parents if parent.exists())
    if not folder.is_dir() or not all(os.access(part, os.W_OK) for part in (folder, path) if part.exists()):
        yield f"Let this user write {path} and its folder, or change the warehouse's `url`."


def _of_postgres(warehouse: Warehouse, schemas: Sequence[str]) -> Iterator[str]:
    database = warehouse.value("select current_database()")
    held: dict[str, bool] = dict(
        warehouse.rows(
            "select nspname, has_schema_privilege(oid, 'usage') and has_schema_privilege(oid, 'create') "
            "from pg_namespace"
        )
    )
    for right in ("temporary",) if held.keys() >= set(schemas) else ("create", "temporary"):
        if not warehouse.value(f"select has_database_privilege(current_database(), '{right}')"):
            yield f"grant {right} on database {quoted(database)}"
    yield from (f"grant usage, create on schema {quoted(name)}" for name in schemas if not held.get(name, True))


def _of_sql_server(warehouse: Warehouse, schemas: Sequence[str]) -> Iterator[str]:
    present = {name.lower() for (name,) in warehouse.rows("select name from sys.schemas")}
    for right in ("create table", "create view", *(() if present >= set(schemas) else ("create schema",))):
        if not warehouse.value(f"select has_perms_by_name(quotename(db_name()), 'database', '{right}')"):
            yield f"grant {right}"
    for name in (name for name in schemas if name in present):
        for right in ("alter", "select", "insert", "update", "delete"):
            if not warehouse.value(f"select has_perms_by_name({warehouse.sql.text(name)}, 'schema', '{right}')"):
                yield f"grant {right} on schema::{quoted(name)}"
