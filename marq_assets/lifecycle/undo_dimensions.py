"""Takes undone loads out of a dimension, which remembers more than its SELECT gives."""

from dataclasses import replace
from datetime import datetime

from marq_assets.modeling.target import REPLACED_AT
from marq_assets.project.names import UNKNOWN_MEMBER, TableName
from marq_assets.project.types import SMALLINT
from marq_assets.state.tables import TableState, Undone, write_state
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import listed, quoted, relation


def take_back_members(warehouse: Warehouse, name: TableName, state: TableState, moment: datetime, at: datetime) -> None:
    """Versions are put back as they were at `moment`, and the dimension's next build starts from there.

    One that came later keeps its row and number, so that no key dangles, but is marked deleted `at` the undo.
    """
    if not (warehouse.catalogue.kind_of(name) and warehouse.catalogue.kind_of(name.replaced_rows)):
        return
    sql, table, past, surrogate = warehouse.sql, relation(name), relation(name.replaced_rows), state.columns[0]
    then, now, number = sql.literal(moment), sql.literal(at), quoted(surrogate.name)
    held_then = f"last_loaded <= {then} and {REPLACED_AT.name} > {then}"
    old, _ = warehouse.scratch.of(f"select {listed(state.columns)} from {past} where {held_then}")
    same = warehouse.match(old, [surrogate])
    is_later = f"t.last_loaded > {then} and t.{number} <> {UNKNOWN_MEMBER} and not {same.found_in(old, 't')}"
    ((first, last),) = warehouse.rows(f"select min({number}), max({number}) from {table} as t where {is_later}")

    key = list(map(state.column, state.key))
    members, _ = warehouse.scratch.of(
        f"select {listed(key)} from {table} as t where t.{number} <> {UNKNOWN_MEMBER} and not ({is_later})"
    )
    of_old_member = warehouse.match(members, key).found_in(members, "t")
    emptied = {"effective_to": "t.effective_from", "is_current": sql.literal(0, SMALLINT)}
    warehouse.write.update(table, emptied, f"{is_later} and {of_old_member}")
    warehouse.write.update(table, {"deleted_at": now, "last_loaded": now}, is_later)
    values = {column.name: quoted(column.name, "s") for column in state.columns[1:]} | {"last_loaded": now}
    warehouse.write.update(table, values, same.on("t", "s"), old)

    warehouse.write.delete(past, f"last_loaded > {then}")
    warehouse.write.update(past, {REPLACED_AT.name: now}, held_then)
    undone = state.undone if first is None else (*state.undone, Undone(at, first, last))
    write_state(warehouse, name, replace(state.changed(at, traceably=False), definition="", undone=undone))
