"""How an engine spells the few statements that marq writes itself. Needs no connection."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal

from marq_assets.analysis.rendering.dialect import Dialect
from marq_assets.project.names import TableName
from marq_assets.project.types import Column, Kind, SqlType
from marq_assets.project.years import Years

ALWAYS = "1 = 1"


def quoted(name: str, alias: str = "") -> str:
    return (f"{alias}." if alias else "") + '"' + name.replace('"', '""') + '"'


def relation(name: TableName) -> str:
    return f"{quoted(name.schema)}.{quoted(name.table)}"


def listed(columns: Iterable[Column | str], alias: str = "") -> str:
    return ", ".join(quoted(column if isinstance(column, str) else column.name, alias) for column in columns)


def flag(condition: str) -> str:
    return f"case when {condition} then 1 else 0 end"


class WarehouseSql:
    """The pieces of marq's own statements in standard SQL, which each engine overrides where it differs."""

    counter = "count"

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    def type(self, type_: SqlType) -> str:
        return str(type_)

    def definition(self, column: Column) -> str:
        return f"{quoted(column.name)} {self.type(column.type)}"

    def cast(self, value: str, type_: SqlType) -> str:
        return f"cast({value} as {self.type(type_)})"

    def as_stored(self, value: str, type_: SqlType) -> str:
        """A value that compares and sorts as it would in one of marq's tables."""
        return self.cast(value, type_)

    def text(self, value: str) -> str:
        return self.dialect.text(value.replace("\0", "\N{SYMBOL FOR NULL}"))

    def literal(self, value: object, type_: SqlType | None = None) -> str:
        """A value as SQL: of the given type, or else of the nearest to its own."""
        if value is None:
            return self.cast("null", type_) if type_ else "null"
        if isinstance(value, date | time):
            own = Kind.TIMESTAMP if isinstance(value, datetime) else Kind.DATE if isinstance(value, date) else Kind.TIME
            return self.cast(self.text(str(value)), type_ or SqlType(own))
        if isinstance(value, int | Decimal):
            spelled = format(value, "f" if isinstance(value, Decimal) else "d")
        else:
            spelled = self.text(str(value))
        return self.cast(spelled, type_) if type_ else spelled

    def exact(self, value: str, type_: SqlType) -> list[str]:
        """What to group or partition by so that only identical values fall together. The first stands for the value."""
        return [value]

    def same(self, left: str, right: str, type_: SqlType) -> str:
        """True for identical values, two NULLs included, and never unknown."""
        pairs = zip(self.exact(left, type_), self.exact(right, type_), strict=True)
        tests = [f"{one} is not distinct from {other}" for one, other in pairs]
        return f"({' and '.join(tests)})" if tests[1:] else tests[0]

    def equal(self, left: str, right: str, type_: SqlType, *, nullable: bool, exact: bool) -> str:
        """Like `same`, in a form that the engine can join on. Unless `exact`, by the engine's own equality."""
        return self.same(left, right, type_) if exact else f"{left} is not distinct from {right}"

    def json_object(self, columns: Sequence[Column], alias: str) -> str:
        pairs = ", ".join(f"{self.text(column.name)}, {quoted(column.name, alias)}" for column in columns)
        return f"cast(json_object({pairs}) as varchar)"

    def count(self, condition: str = "") -> str:
        """The number of rows, or of those that meet a condition, however many they are."""
        return f"{self.counter}({f'case when {condition} then 1 end' if condition else '*'})"

    def year_of(self, value: str, type_: SqlType) -> str:
        return f"cast(extract(year from {value}) as integer)" if type_.is_dated else value

    def first_rows(self, select: str, count: int, order: str = "") -> str:
        return f"{select}{order and f' order by {order}'} limit {count}"

    def with_ctes(self, ctes: str, statement: str) -> str:
        return f"with {ctes} {statement}" if ctes else statement

    def grouping(self, columns: Iterable[Column], alias: str = "") -> str:
        return ", ".join(part for column in columns for part in self.exact(quoted(column.name, alias), column.type))

    def all_same(self, columns: Iterable[Column], left: str, right: str) -> str:
        pairs = (self.same(quoted(c.name, left), quoted(c.name, right), c.type) for c in columns)
        return f"({' and '.join(pairs) or ALWAYS})"

    def in_years(self, years: Years, column: Column | None, alias: str) -> str:
        return years.condition(quoted(column.name, alias), column.type, self.literal) if column else ALWAYS


@dataclass(frozen=True)
class Match:
    """Joins on some columns, with NULL equal to NULL. One side must be the relation that it was made for."""

    syntax: WarehouseSql
    columns: Sequence[Column]
    nullable: Collection[str]
    exact: bool = True

    def on(self, left: str, right: str, left_names: Sequence[str] = ()) -> str:
        names = left_names or [column.name for column in self.columns]
        return " and ".join(
            self.syntax.equal(
                quoted(name, left), quoted(c.name, right), c.type, nullable=c.name in self.nullable, exact=self.exact
            )
            for name, c in zip(names, self.columns, strict=True)
        )

    def found_in(self, other: str, alias: str, names: Sequence[str] = ()) -> str:
        """True for the rows of `alias` that have a match in `other`."""
        return f"exists (select 1 from {other} as sys_other where {self.on(alias, 'sys_other', names)})"
