"""Compares any two tables of the warehouse by key."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from marq_assets.audit.comparison import Comparer, Comparison
from marq_assets.project.errors import ProjectError, suggestion
from marq_assets.project.kinds import TableKind
from marq_assets.project.names import AUDIT_COLUMNS, BOOKKEEPING_PREFIX, ROW_ID, TableName
from marq_assets.project.types import DOUBLE, TEXT, Column, Kind, SqlType
from marq_assets.state.freezes import frozen_tables
from marq_assets.state.runs import SAMPLE_KEYS, shown_keys
from marq_assets.state.tables import TableState, stored_states
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.syntax import quoted, relation

_LOAD_FACTS = {"stage_created", "stage_modified", "stage_deleteflag", *(column.name for column in AUDIT_COLUMNS)}


@dataclass(frozen=True)
class Diff:
    """In the comparison, the first table is what is expected and the second what is found."""

    key: tuple[str, ...]
    comparison: Comparison
    columns_only_in_first: list[str]
    columns_only_in_second: list[str]

    @property
    def is_same(self) -> bool:
        return not (self.comparison.differences or self.columns_only_in_first or self.columns_only_in_second)


def diff(
    warehouse: Warehouse,
    first: str,
    second: str,
    key: Sequence[str] = (),
    ignore: Collection[str] = (),
    samples: int = 10,
    copies: Mapping[TableName, TableState] = {},
) -> Diff:
    """Load times, hashes and rows flagged deleted are left out. The key is by default that of either table."""
    states = {**stored_states(warehouse), **copies}
    keys = {name: _own_key(state) for name, state in states.items()}
    keys |= {frozen.place: frozen.key for frozen in frozen_tables(warehouse)}
    a, b = (_Side(warehouse, text, states, keys) for text in (first, second))
    if unknown := [name for name in ignore if name not in a.columns | b.columns]:
        raise ProjectError(f"Neither table has the column `{unknown[0]}`.{suggestion(unknown[0], a.columns)}")
    shared = a.columns.keys() & b.columns.keys()
    key = key or [name for name in keys.get(a.name) or keys.get(b.name, ()) if name != "stage_source" or name in shared]
    for side in (a, b):
        if absent := [name for name in key if name not in side.columns]:
            cure = suggestion(absent[0], side.columns) or " Give --key with columns that both tables have."
            raise ProjectError(f"{side.name} has no column `{absent[0]}`.{cure}")
    left_out = {*ignore, *a.bookkeeping, *b.bookkeeping, *({"stage_source"} - shared)}.difference(key)
    columns = {
        name: Column(name, _common(column.type, b.columns[name].type))
        for name, column in a.columns.items()
        if name in shared - left_out
    }
    if not columns:
        raise ProjectError(f"{a.name} and {b.name} have no column in common.")
    by, rows = [columns[name] for name in dict.fromkeys(key)], [side.rows(list(columns.values())) for side in (a, b)]
    for side, table in zip((a, b), rows, strict=True):
        if by and (repeated := warehouse.repeated_keys(table, by, SAMPLE_KEYS)):
            raise ProjectError(
                f"{side.name} has more than one row for {shown_keys(by, repeated)}. "
                "Give --key with the columns that tell such rows apart."
            )
    alone = ([name for name in side.columns if name not in shared | left_out] for side in (a, b))
    return Diff(tuple(key), Comparer(warehouse, list(columns.values()), by, samples).compare(*rows), *alone)


def diff_of_copy(
    warehouse: Warehouse, name: TableName, copy: TableName, state: TableState, ignore: Collection[str], samples: int
) -> Diff | None:
    """Production's table against an environment's; None if production has none. Under a new key, by whole rows."""
    live = stored_states(warehouse).get(name)
    if not (live and warehouse.catalogue.kind_of(name)):
        return None
    known = {column.name for column in (*live.columns, *state.columns)}
    keyed = live.kind.stores_rows and state.kind.stores_rows and set(_own_key(live)) == set(_own_key(state))
    sides = {name: live, copy: state}
    sides = sides if keyed else {place: replace(own, kind=TableKind.VIEW, key=()) for place, own in sides.items()}
    return diff(warehouse, str(name), str(copy), (), known.intersection(ignore), samples, sides)


def _own_key(state: TableState) -> tuple[str, ...]:
    if state.key == (ROW_ID.name,):
        return ()
    if state.kind.keeps_members:
        return (state.columns[0].name,)
    return (*state.key, "stage_source") if state.kind.keeps_history else state.key


def _common(first: SqlType, second: SqlType) -> SqlType:
    """1.50 equals 1.5, and a date its midnight. Values of unlike types are compared as text."""
    if {first.family, second.family} == {"number", "float"}:
        return DOUBLE
    return TEXT if first.kind is Kind.TEXT else first.widened(second) or TEXT


class _Side:
    def __init__(
        self, warehouse: Warehouse, text: str, states: Mapping[TableName, TableState], known: Collection[TableName]
    ) -> None:
        self._sql = warehouse.sql
        written = TableName.parse(text.replace("/", "."))
        folded = TableName(written.schema.lower(), written.table.lower())
        self.name = folded if warehouse.catalogue.kind_of(folded) else written
        try:
            self.columns = {column.name.lower(): column for column in warehouse.catalogue.columns(self.name)}
        except WarehouseError as error:
            cure = suggestion(text, map(str, known)) or " Name it as schema.table."
            raise ProjectError(f"{text} cannot be read.{cure} {error}") from None
        self.bookkeeping = {n for n in self.columns if n in _LOAD_FACTS or n.startswith(BOOKKEEPING_PREFIX)}
        if (state := states.get(self.name)) and state.kind.keeps_history:  # removed columns stay for history's sake
            self.bookkeeping |= {column.name for column in state.columns}.difference(state.selected)

    def rows(self, columns: Sequence[Column]) -> str:
        values = (
            f"{self._sql.as_stored(quoted(self.columns[c.name].name), c.type)} as {quoted(c.name)}" for c in columns
        )
        deleted = self.columns.get("stage_deleteflag")
        live = f" where coalesce(cast({quoted(deleted.name)} as integer), 0) = 0" if deleted else ""
        return f"(select {', '.join(values)} from {relation(self.name)} as t{live})"
