"""What a table's file will take over from the warehouse, by its own name or by a rename."""

from collections.abc import Mapping
from dataclasses import replace

from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.tables import Dimension, Table
from marq_assets.state.tables import TableState

States = Mapping[TableName, TableState]


def stored_name(project: Project, states: States, table: Table) -> TableName | None:
    """None for a table that has never been built."""
    old = TableName.parse(table.header.renamed_from or "")
    names = [table.name] if old in project.tables else [table.name, old]
    return next((name for name in names if name in states and states[name].changed_at), None)


def pending_renames(table: Table, state: TableState) -> dict[str, str]:
    """Each stored column's new name."""
    stored = [column.name for column in state.columns]
    renames = {old: new for new, old in table.header.renamed.items() if state.former_columns.get(old) != new}
    if isinstance(table, Dimension) and state.kind.keeps_members and stored:
        renames[stored[0]] = table.surrogate_key
    return {old: new for old, new in renames.items() if old in stored and new not in stored}


def inherited(project: Project, states: States, table: Table) -> TableState | None:
    """The state that its next load starts from."""
    if not (name := stored_name(project, states, table)):
        return None
    state = states[name]
    new = pending_renames(table, state)
    return replace(
        state,
        columns=tuple(replace(column, name=new.get(column.name, column.name)) for column in state.columns),
        key=tuple(new.get(column, column) for column in state.key),
        selected=tuple(new.get(column, column) for column in state.selected),
        masks={new.get(column, column): mask for column, mask in state.masks.items()},
    )
