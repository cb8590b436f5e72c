"""Which files differ from what production last built."""

from collections.abc import Mapping

from marq_assets.modeling.inputs import Inputs
from marq_assets.modeling.query import ModelQuery
from marq_assets.project.errors import TableError
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.tables import Model, StagedTable, Table
from marq_assets.state.tables import TableState
from marq_assets.warehouse.syntax import WarehouseSql


def edited(project: Project, sql: WarehouseSql, states: Mapping[TableName, TableState]) -> list[TableName]:
    """In load order, new tables included. An edit that cannot change a row, such as a description, is none."""

    def is_edited(table: Table, state: TableState | None) -> bool:
        if not state or not state.changed_at or state.kind != table.kind:
            return True
        if state.version:
            return state.version != table.version
        # The first release recorded no version.
        if isinstance(table, StagedTable):
            types = {column.name: column.type for column in state.columns}
            is_retyped = any(types.get(name) != type_ for name, type_ in table.header.types.items())
            return is_retyped or (set(state.selected), set(state.key)) != (set(table.selected), set(table.identity))
        if isinstance(table, Model) and state.run_date:
            try:
                return ModelQuery(table, Inputs(project, sql, states, state.run_date)).definition != state.definition
            except TableError:
                return True
        return table.version != state.definition

    return [name for name, table in project.tables.items() if is_edited(table, states.get(name))]


def stored_without_file(project: Project, states: Mapping[TableName, TableState]) -> list[TableName]:
    """Not those that a file is about to take over, nor those that are only left out of the graph."""
    files = {
        TableName(path.parent.name.lower(), path.stem.lower()) for path in project.root.glob("sql/*/*.[sS][qQ][lL]")
    }
    heirs = {table.header.renamed_from for name, table in project.tables.items() if name not in states}
    return [name for name in sorted(states) if name not in files and str(name) not in heirs]
