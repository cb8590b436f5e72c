"""The SQL that a load would run, worked out with no server."""

from collections.abc import Mapping
from datetime import datetime

from marq_assets.databases import database_for, database_named, warehouse_database, warehouses
from marq_assets.databases.base import WarehouseDatabase
from marq_assets.modeling.inputs import Inputs
from marq_assets.modeling.query import ModelQuery
from marq_assets.project.errors import ProjectError
from marq_assets.project.names import AUDIT_COLUMNS, HISTORY_COLUMNS, STAGE_COLUMNS, TableName
from marq_assets.project.project import Project, utc_now
from marq_assets.project.tables import Model, StagedTable, Table
from marq_assets.project.types import Column, SqlType
from marq_assets.sources.sql.preview import source_sql
from marq_assets.state.tables import TableState

_UNKNOWN = SqlType.native("unknown")
_BOOKKEEPING = {column.name: column.type for column in (*STAGE_COLUMNS, *HISTORY_COLUMNS, *AUDIT_COLUMNS)}


def _declared(table: Table) -> TableState:
    """A table as its file declares it, where the warehouse does not say."""
    types = _BOOKKEEPING | (table.header.types if isinstance(table, StagedTable) else {})
    columns = tuple(Column(column, types.get(column, _UNKNOWN)) for column in table.columns)
    return TableState(table.kind, table.key, columns, table.selected, changed_at=datetime.min)


def render(
    project: Project, table: Table, dialect: str | None = None, states: Mapping[TableName, TableState] = {}
) -> dict[str, str]:
    """Statements by what they do: a staged table's for its sources, a model's for the warehouse."""
    if isinstance(table, StagedTable):
        return _staged(project, table, dialect)
    if not isinstance(table, Model):
        return {"The procedure, sent as written": table.sql}
    loaded = {name: state for name, state in states.items() if state.changed_at}
    states = {name: _declared(project.tables[name]) for name in project.above(table.name)} | loaded
    inputs = Inputs(project, _warehouse(project, dialect).warehouse_sql, states, project.date_of(utc_now()))
    rows = ModelQuery(table, inputs).render()
    then = f", which the load then joins to {', '.join(sorted({x.dimension for x in table.lookups.values()}))}"
    return {f"The model's SELECT{then if table.lookups else ''}": rows.sql}


def _staged(project: Project, table: StagedTable, dialect: str | None) -> dict[str, str]:
    statements = {}
    for name in project.sources_of(table):
        source = project.settings.sources[name]
        if not source.url and not dialect:
            statements[f"{name}: The table's SELECT, run by DuckDB over the files"] = table.sql
            continue
        spoken = (
            database_named(dialect) if dialect else database_for(project.environment.scheme_of(source.url or ""))
        ).source_sql
        statements |= {f"{name}: {title}": sql for title, sql in source_sql(table, spoken, source.schema_name).items()}
    return statements


def _warehouse(project: Project, dialect: str | None) -> WarehouseDatabase:
    if not dialect:
        return warehouse_database(project)
    if named := [known for known in warehouses() if dialect.lower() in (known.dialect.name, *known.schemes)]:
        return named[0]
    names = ", ".join(known.dialect.name for known in warehouses())
    raise ProjectError(f"A model runs in the warehouse. Give --dialect as one of: {names}.")
