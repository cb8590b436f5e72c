"""A model's table follows its SELECT's columns, and keeps its grants and indexes."""

from collections.abc import Sequence
from dataclasses import replace

from marq_assets.modeling.target import REPLACED_AT
from marq_assets.project.errors import TableError
from marq_assets.project.names import AUDIT_COLUMNS, TableName
from marq_assets.project.tables import Model, fingerprint
from marq_assets.project.types import Column
from marq_assets.project.years import ByYear
from marq_assets.state.tables import TableState, refuse_foreign
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.syntax import relation


def claim(warehouse: Warehouse, model: Model, name: TableName, state: TableState | None) -> TableState:
    """The state to build on. Call it in the load's transaction: a change of kind drops the old table."""
    cure = f"Rename it, or {model.file}."
    if state is None or not state.kind.has_rows:
        refuse_foreign(warehouse, [name], cure)
        return TableState(model.kind)
    if state.kind.keeps_history:
        raise TableError(
            f"{name} is a staged table with a history, which a {model.kind} would overwrite. Rename {model.file}."
        )
    if state.kind != model.kind and not (state.kind.is_rebuildable and model.kind.is_rebuildable):
        for old in (name, name.replaced_rows):
            warehouse.catalogue.drop(old)
        return TableState(model.kind, last_key=state.last_key)
    return replace(state, kind=model.kind)


def stored_rows(warehouse: Warehouse, model: Model, name: TableName) -> int | None:
    """None if someone has dropped the table."""
    if not warehouse.catalogue.kind_of(name):
        return None
    if not {column.name for column in AUDIT_COLUMNS} <= {column.name for column in warehouse.catalogue.columns(name)}:
        refuse_foreign(warehouse, [name], f"Drop or rename it, or rename {model.file}.")
    return warehouse.count(relation(name))


def apply_layout(
    warehouse: Warehouse, model: Model, name: TableName, state: TableState, columns: Sequence[Column]
) -> TableState:
    """Where the stored rows cannot be kept, the state that comes back has none."""
    held = {column.name: column.type for column in state.columns}
    rekeyed = set(state.key) != set(model.key)
    if model.kind.keeps_members and state.rows:
        if rekeyed:
            raise TableError(
                f"`key` was {list(state.key)} and is now {list(model.key)}, so its members cannot keep their numbers. "
                f"Put the old key back, or drop {name} to start it afresh: its facts are then re-keyed."
            )
        columns = [Column(c.name, held.get(c.name, c.type).widened(c.type) or c.type) for c in columns]
    elif rekeyed or any(held.get(c.name, c.type).widened(c.type) != c.type for c in columns):
        state = replace(state, rows=0, consumed=ByYear())
    stored = (*columns, *AUDIT_COLUMNS)
    if stored != state.columns or not state.rows or not state.layout:
        warehouse.catalogue.keep_indexes(name, [])
        try:
            warehouse.catalogue.reshape(name, stored, drop=True, empty=not state.rows)
        except WarehouseError as error:
            raise TableError(
                f"Its columns cannot follow {model.file}. {error} A column under a new name starts afresh."
            ) from None
        if not state.rows:
            warehouse.write.delete(relation(name), "1 = 1")
        if not model.kind.keeps_members or not state.rows:  # a dimension's past outlives a change of columns
            warehouse.catalogue.drop(name.replaced_rows)
        warehouse.catalogue.reshape(name.replaced_rows, [*stored, REPLACED_AT], drop=True)
        state = replace(state, layout="")
    return replace(state, columns=stored, key=model.key)


def keep_indexes(warehouse: Warehouse, model: Model, name: TableName, state: TableState) -> TableState:
    own = list(dict.fromkeys([model.key, ("last_loaded",), model.identity]))
    own += [model.header.slice] if set(model.header.slice) != set(model.key[: len(model.header.slice)]) else []
    known = {column.name for column in state.columns}
    wanted = (*(own if warehouse.catalogue.needs_indexes else ()), *model.header.indexes)
    indexes = [index for index in wanted if index and known.issuperset(index)]
    if state.layout != (layout := fingerprint(indexes, *filter(None, [model.header.storage]))):
        warehouse.catalogue.keep_storage(name, model.header.storage)  # first, since it rebuilds the indexes
        warehouse.catalogue.keep_indexes(name, [list(map(state.column, index)) for index in indexes])
    return replace(state, layout=layout)
