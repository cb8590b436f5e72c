"""Lets a table, or a column, take over what is stored under its old name."""

from dataclasses import replace

from marq_assets.project.errors import TableError
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.tables import Dimension, StagedTable, Table
from marq_assets.staging.layout import define_history
from marq_assets.state.schema import CHECK_RESULTS, DELETED_KEYS, ERROR_ROWS, LOAD_LOG
from marq_assets.state.tables import TableState, delete_state, read_states, refuse_foreign, write_state
from marq_assets.warehouse.base import Warehouse


def old_names(table: Table) -> list[TableName]:
    return [TableName.parse(table.header.renamed_from)] if table.header.renamed_from else []


def take_over(project: Project, warehouse: Warehouse, table: Table, place: TableName) -> None:
    """In one transaction. Once it is done, the header's entries mean nothing more, so they may stay."""
    if not (table.header.renamed_from or table.header.renamed):
        return
    with warehouse.transaction():
        states = read_states(warehouse, [place, *old_names(table)])
        state = found = states.get(place)
        renames = {
            new: old for new, old in table.header.renamed.items() if not state or state.former_columns.get(old) != new
        }
        for old in old_names(table) if place == table.name else ():
            if old in states and old not in project.tables:
                state = _moved(warehouse, table, old, states[old], found)
            elif old in states and not found:
                raise TableError(f"It is `renamed_from` {old}, which still has a file. Remove one or the other.")
        if state and state.columns:
            if isinstance(table, Dimension) and state.kind.keeps_members:
                renames[table.surrogate_key] = state.columns[0].name
            for new, was in renames.items():
                state = _with_column_renamed(warehouse, table, place, state, was, new)
        if state and state != found:
            if isinstance(table, StagedTable) and state.columns:  # so that the history can be read, whatever follows
                define_history(warehouse, place, state.columns)
            write_state(warehouse, place, state)


def _parts(name: TableName, state: TableState) -> list[TableName]:
    if state.kind.keeps_history:
        return [name, name.closed_versions, name.undone_versions, name.history]
    return [name, name.replaced_rows] if state.kind.is_marqs and state.kind.has_rows else []


def _moved(
    warehouse: Warehouse, table: Table, old: TableName, state: TableState, found: TableState | None
) -> TableState:
    if found and found.changed_at:
        raise TableError(
            f"It is `renamed_from` {old}, but has been loaded under its new name too. To take over {old}, move "
            f"{table.file} away, run `marq drop {table.name}`, and put the file back. Or remove `renamed_from`."
        )
    if state.kind != table.kind and not (state.kind.is_rebuildable and table.kind.is_rebuildable):
        raise TableError(f"It is `renamed_from` {old}, which is a {state.kind}. A {table.kind} cannot take that over.")
    refuse_foreign(warehouse, _parts(table.name, state), f"Rename it, or {table.file}.")
    if state.kind.keeps_history:
        warehouse.catalogue.drop(old.landing)
    for part, new in zip(_parts(old, state), _parts(table.name, state), strict=True):
        if warehouse.catalogue.kind_of(part):
            warehouse.catalogue.rename(part, new)
    was = f"table_name = {warehouse.sql.text(str(old))}"
    for log in (LOAD_LOG, ERROR_ROWS, DELETED_KEYS, CHECK_RESULTS):
        warehouse.write.update(log.at(warehouse), {"table_name": warehouse.sql.text(str(table.name))}, was)
    delete_state(warehouse, old)
    return replace(state, layout="", definition="", former_names=(*state.former_names, str(old)))


def _with_column_renamed(
    warehouse: Warehouse, table: Table, place: TableName, state: TableState, old: str, new: str
) -> TableState:
    stored = {column.name for column in state.columns}
    if old == new or old not in stored:
        return state
    if new in stored:
        raise TableError(
            f"`{new}` is to take over `{old}`, but has been loaded under its own name too. Select it under a third "
            f"name that is [renamed] from `{old}`, or remove that entry from {table.file}."
        )
    for part in _parts(place, state):
        kind = warehouse.catalogue.kind_of(part)
        if kind == "view" or (kind and old in {column.name.lower() for column in warehouse.catalogue.columns(part)}):
            warehouse.catalogue.rename_column(part, old, new)

    def renamed(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(new if name == old else name for name in names)

    return replace(
        state,
        columns=tuple(replace(column, name=new) if column.name == old else column for column in state.columns),
        key=renamed(state.key),
        selected=renamed(state.selected),
        overwritten=renamed(state.overwritten),
        masks=dict(zip(renamed(tuple(state.masks)), state.masks.values(), strict=True)),
        former_columns={was: new if now == old else now for was, now in state.former_columns.items() if was != new}
        | {old: new},
        layout="",
    )
