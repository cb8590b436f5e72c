"""Compares two relations by value, in the warehouse. Only counts and a few samples leave it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from marq_assets.project.types import UNSCALED_NUMBER, Column, Kind, SqlType
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import flag, listed, quoted

Side = Literal["missing", "extra"]


@dataclass(frozen=True)
class Difference:
    """A row that differs, by its key."""

    kind: Side | Literal["changed"]
    key: dict[str, object]  # the whole row, where there is no key
    values: dict[str, tuple[object, object]] = field(default_factory=dict)  # expected and found, where they differ


@dataclass(frozen=True)
class Comparison:
    """How two sets of rows differ."""

    rows: int = 0  # that were expected
    missing: int = 0
    extra: int = 0  # the second and later copies of a key too
    changed: int = 0
    columns: dict[str, int] = field(default_factory=dict)  # changed rows by column, the most first
    samples: list[Difference] = field(default_factory=list)

    @property
    def differences(self) -> int:
        return self.missing + self.extra + self.changed


@dataclass(frozen=True)
class Comparer:
    """With no key, whole rows are compared, and the number of their copies."""

    warehouse: Warehouse
    columns: Sequence[Column]
    key: Sequence[Column]
    limit: int  # samples of each kind
    computed: bool = False  # a sum of doubles depends on the order of its rows, so their last digits may differ

    def compare(self, expected: str, found: str) -> Comparison:
        if self.computed:
            return self._compared(expected, found)
        return replace(self, columns=_by_value(self.columns), key=_by_value(self.key))._compared(expected, found)

    def _compared(self, expected: str, found: str) -> Comparison:
        warehouse, key = self.warehouse, self.key or self.columns
        with warehouse.scratch.workspace():
            both = (
                f"select {listed(key)}, 1 as sys_sign from {expected} as t "
                f"union all select {listed(key)}, -1 from {found} as t"
            )
            uneven, _ = warehouse.scratch.of(
                f"select {self._grouped(key)}, sum(sys_sign) as sys_surplus from ({both}) as t "
                f"group by {warehouse.sql.grouping(key)} having sum(sys_sign) <> 0"
            )
            missing, absent = self._one_sided(uneven, key, "missing")
            extra, surplus = self._one_sided(uneven, key, "extra")
            changed, by_column, changes = self._changed(expected, found) if self.key else (0, {}, [])
        return Comparison(warehouse.count(expected), missing, extra, changed, by_column, [*changes, *absent, *surplus])

    def _grouped(self, key: Sequence[Column]) -> str:
        return ", ".join(f"{self.warehouse.sql.exact(quoted(c.name), c.type)[0]} as {quoted(c.name)}" for c in key)

    def _one_sided(self, uneven: str, key: Sequence[Column], kind: Side) -> tuple[int, list[Difference]]:
        warehouse, rows = self.warehouse, f"from {uneven} as t where sys_surplus {'>' if kind == 'missing' else '<'} 0"
        count = abs(int(warehouse.value(f"select sum(sys_surplus) {rows}") or 0))
        first = warehouse.sql.first_rows(f"select {listed(key)} {rows}", self.limit, listed(key))
        names = [column.name for column in key]
        return count, [Difference(kind, dict(zip(names, row, strict=True))) for row in warehouse.rows(first)]

    def _changed(self, expected: str, found: str) -> tuple[int, dict[str, int], list[Difference]]:
        warehouse, others = self.warehouse, [column for column in self.columns if column not in self.key]
        if not others:
            return 0, {}, []
        tests = [self._same(column) for column in others]
        on = warehouse.match(expected, self.key).on("e", "f")
        pairs = f"from {expected} as e inner join {found} as f on {on} where not ({' and '.join(tests)})"
        sums = ", ".join(f"sum({flag(f'not ({test})')})" for test in tests)
        count, *counts = warehouse.rows(f"select count(*), {sums} {pairs}")[0]
        differing = {column: int(rows) for column, rows in zip(others, counts, strict=True) if rows}
        if not count:
            return 0, {}, []
        shown = (f"{flag(self._same(c))}, {quoted(c.name, 'e')}, {quoted(c.name, 'f')}" for c in differing)
        select, samples = f"select {listed(self.key, 'e')}, {', '.join(shown)} {pairs}", []
        for row in warehouse.rows(warehouse.sql.first_rows(select, self.limit, listed(self.key, "e"))):
            places = zip(differing, range(len(self.key), len(row), 3), strict=True)
            values = {column.name: (row[place + 1], row[place + 2]) for column, place in places if not row[place]}
            samples.append(Difference("changed", {c.name: v for c, v in zip(self.key, row, strict=False)}, values))
        return count, {c.name: rows for c, rows in sorted(differing.items(), key=lambda pair: -pair[1])}, samples

    def _same(self, column: Column) -> str:
        expected, found = quoted(column.name, "e"), quoted(column.name, "f")
        same = self.warehouse.sql.same(expected, found, column.type)
        if self.computed and column.type.kind is Kind.DOUBLE:
            return f"({same} or {flag(f'abs({expected} - {found}) < abs({expected}) / 1e12')} = 1)"
        return f"({same})"


def _by_value(columns: Sequence[Column]) -> list[Column]:
    """Between two tables, 1.50 equals 1.5."""
    return [Column(c.name, UNSCALED_NUMBER) if c.type == SqlType(Kind.DECIMAL) else c for c in columns]
