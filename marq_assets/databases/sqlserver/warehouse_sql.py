"""SQL Server 2019's spelling of marq's own statements. Needs no driver."""

import json
import re
from collections.abc import Iterator, Sequence

from marq_assets.project.types import TEXT, UNSCALED_NUMBER, Column, Kind, SqlType
from marq_assets.warehouse.syntax import WarehouseSql, flag, quoted

COLLATION = "Latin1_General_100_BIN2"
LONGEST_TEXT = 4000  # short of (max), in UTF-16 units

_TYPES = {
    Kind.BOOLEAN: "bit",
    Kind.INTEGER: "int",
    Kind.DOUBLE: "float",
    Kind.BINARY: "varbinary(max)",
    Kind.TIME: "time(6)",
    Kind.TIMESTAMP: "datetime2(6)",
    Kind.INSTANT: "datetimeoffset(6)",
}
_ANY_VALUE = {"calendar": "'2000-01-01'", "timestamptz": "'2000-01-01'", "time": "'00:00'"}
_ANY_VALUE |= {"varchar": "N''", "blob": "0x"}
_NOT_CODE = r"""'[^']*'|"[^"]*"|\[(?:[^\]]|\]\])*\]|--[^\n]*|/\*.*?\*/"""
_GO = re.compile(rf"(?P<go>^[ \t]*go(?:[ \t]+(?P<times>\d+))?[ \t]*(?:--[^\n]*)?\r?$)|{_NOT_CODE}", re.I | re.M | re.S)
_WORD = re.compile(rf"{_NOT_CODE}|([@#$]*[^\W\d][\w@#$]*)", re.S)


class SqlServerWarehouseSql(WarehouseSql):
    """Whatever the collation, `=` and GROUP BY ignore blanks at the end of text and zeros at the end of bytes."""

    counter = "count_big"

    def type(self, type_: SqlType) -> str:
        if type_.kind is Kind.TEXT:
            return f"nvarchar({text_units(type_) or 'max'})"
        return _TYPES.get(type_.kind) or str(UNSCALED_NUMBER if type_ == SqlType(Kind.DECIMAL) else type_)

    def definition(self, column: Column) -> str:
        return _collated(super().definition(column), column.type) + " null"

    def cast(self, value: str, type_: SqlType) -> str:
        return _collated(super().cast(value, type_), type_)

    def exact(self, value: str, type_: SqlType) -> list[str]:
        value, type_ = _comparable(value, type_)
        # The bare value comes too, since a SELECT may give only what it groups by.
        parts = dict.fromkeys((value, _collated(value, type_)))
        return [*parts, f"datalength({value})"] if _is_padded(type_) else [value]

    def same(self, left: str, right: str, type_: SqlType) -> str:
        """No INTERSECT: a subquery may not stand in an aggregate, nor hold the outer query's window function."""
        equal = self.equal(left, right, type_, nullable=False, exact=True)
        return f"{flag(f'{equal} or {left} is null and {right} is null')} = 1"

    def equal(self, left: str, right: str, type_: SqlType, *, nullable: bool, exact: bool) -> str:
        """Equalities alone, so that a hash join is possible where no index can serve."""
        (left, _), (right, type_) = _comparable(left, type_), _comparable(right, type_)
        tests = []
        if nullable:
            tests.append(f"{flag(f'{left} is null')} = {flag(f'{right} is null')}")
            stand_in = _ANY_VALUE.get(type_.family, "'0'")  # as text, it takes the other's type
            left, right = f"coalesce({left}, {stand_in})", f"coalesce({right}, {stand_in})"
        if exact and _is_padded(type_):
            tests.append(f"datalength({left}) = datalength({right})")
        return " and ".join([f"{left} = {_collated(right, type_)}", *tests])

    def json_object(self, columns: Sequence[Column], alias: str) -> str:
        """JSON_OBJECT needs 2022, and FOR JSON takes a dot in a name for a path."""
        pairs = (
            f"{self.text(json.dumps(column.name, ensure_ascii=False) + ':')} + "
            f"coalesce({self._json(quoted(column.name, alias), column.type)}, N'null')"
            for column in columns
        )
        return " + ".join([self.cast("N'{'", TEXT), " + N',' + ".join(pairs), "N'}'"])

    def _json(self, value: str, type_: SqlType) -> str:
        if type_.kind is Kind.BOOLEAN:
            return f"case when {value} = 1 then N'true' when {value} = 0 then N'false' end"
        if type_.family == "float":
            return f"convert(nvarchar(30), {value}, 3)"  # every digit
        if type_.kind is Kind.BINARY:
            value = f"convert(nvarchar(max), {value}, 2)"
        elif type_.is_dated or type_.kind is Kind.TIME:
            value = f"convert(nvarchar(40), {value}, 121)"
        else:
            value = self.cast(value, TEXT)
        return value if type_.family == "number" else f"""N'"' + string_escape({value}, 'json') + N'"'"""

    def year_of(self, value: str, type_: SqlType) -> str:
        in_utc = f"switchoffset({value}, 0)" if type_.kind is Kind.INSTANT else value
        return f"datepart(year, {in_utc})" if type_.is_dated else value

    def first_rows(self, select: str, count: int, order: str = "") -> str:
        if order:
            return f"{select} order by {order} offset 0 rows fetch next {count} rows only"
        return f"select top ({count}) * from ({select}) as sys_first"


def text_units(type_: SqlType) -> int | None:
    """How many UTF-16 units a text column holds; None for nvarchar(max)."""
    return type_.size if type_.size and type_.size <= LONGEST_TEXT else None


def batches_of(script: str) -> Iterator[str]:
    """GO is no SQL: it tells a client where to cut a script, and how often to send the part before it."""
    start = 0
    for found in _GO.finditer(script + "\ngo"):
        if found["go"]:
            if batch := script[start : found.start()].strip():
                yield from (batch for _ in range(int(found["times"] or 1)))
            start = found.end()


def words_of(batch: str) -> Iterator[str]:
    """Keywords and bare names, in lower case."""
    return (found[1].lower() for found in _WORD.finditer(batch) if found[1])


def _collated(value: str, type_: SqlType) -> str:
    return f"{value} collate {COLLATION}" if type_.kind is Kind.TEXT else value


def _is_padded(type_: SqlType) -> bool:
    return type_.kind in (Kind.TEXT, Kind.BINARY)


def _comparable(value: str, type_: SqlType) -> tuple[str, SqlType]:
    """Spatial types have no equality."""
    return (f"cast({value} as varbinary(max))", SqlType(Kind.BINARY)) if type_.kind is Kind.NATIVE else (value, type_)
