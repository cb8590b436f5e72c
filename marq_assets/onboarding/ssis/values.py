"""Typed pieces of SQL, and SSIS's conversions between types."""

import locale
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from xml.etree.ElementTree import Element

from marq_assets.onboarding.draft import identifier
from marq_assets.onboarding.ssis.elements import whole_number
from marq_assets.onboarding.ssis.files import UnreadableError
from marq_assets.project.queries import DUCKDB
from marq_assets.project.types import BIGINT, BOOLEAN, DATE, INTEGER, MAX_DIGITS, TIMESTAMP, Kind, SqlType

UNTYPED = SqlType.native("unknown")
_KINDS = {
    name: kind
    for kind, names in {
        Kind.BOOLEAN: "bool",
        Kind.SMALLINT: "i1 i2 ui1",
        Kind.INTEGER: "i4 ui2",
        Kind.BIGINT: "i8 ui4",
        Kind.DECIMAL: "numeric decimal cy ui8",
        Kind.REAL: "r4",
        Kind.DOUBLE: "r8",
        Kind.TEXT: "str wstr text ntext guid",
        Kind.BINARY: "bytes image",
        Kind.DATE: "dbdate",
        Kind.TIME: "dbtime dbtime2",
        Kind.TIMESTAMP: "date dbtimestamp dbtimestamp2 filetime",
        Kind.INSTANT: "dbtimestampoffset",
    }.items()
    for name in names.split()
}
_HIDDEN = r"([\x00-\x1f\x7f-\x9f\u2028\u2029])"
_FIXED_DECIMALS = {"cy": (19, 4), "ui8": (20, 0)}
_DATE_SPELLINGS = {"mdy": ["%m/%d/%Y"], "dmy": ["%d/%m/%Y", "%d.%m.%Y"], "ymd": []}


class Binding(IntEnum):
    """How tightly an operator holds its operands."""

    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    SUM = 5
    PRODUCT = 6
    WHOLE = 7


@dataclass(frozen=True)
class Value:
    """An expression in DuckDB's SQL."""

    sql: str
    type: SqlType = UNTYPED
    binding: Binding = Binding.WHOLE
    fails: tuple[str, ...] = ()  # conditions under which SSIS has a row error

    def within(self, binding: Binding) -> str:
        return self.sql if self.binding >= binding else f"({self.sql})"

    @property
    def operand(self) -> str:
        return self.within(Binding.WHOLE)

    @property
    def is_never_null(self) -> bool:
        """Whether it is a test for NULL, or the negation of one."""
        return bool(re.fullmatch(r'[\w"]+ is null|not \([\w"]+ is null\)', self.sql))

    @property
    def is_text(self) -> bool:
        return self.type.kind is Kind.TEXT

    @property
    def is_number(self) -> bool:
        return self.type.family in ("number", "float")


@dataclass(frozen=True)
class Locale:
    """How dates and numbers are written as text."""

    date_order: str = "mdy"
    decimal_mark: str = "."

    @classmethod
    def numbered(cls, number: str | None) -> "Locale":
        name = locale.windows_locale.get(whole_number(number), "en_US")
        order = "mdy" if name == "en_US" else "ymd" if name[:2] in ("hu", "ja", "ko", "lt", "sv", "zh") else "dmy"
        has_point = name[:2] in ("ar", "en", "he", "hi", "ja", "ko", "th", "zh") or name in ("de_CH", "es_MX")
        return cls(order, "." if has_point else ",")


def name_sql(name: str) -> str:
    return identifier(name).sql(DUCKDB)


def text_sql(text: str) -> str:
    """Characters that an editor would hide or change are spelled by their codes."""
    parts = [
        f"chr({ord(part)})" if re.fullmatch(_HIDDEN, part) else "'{}'".format(part.replace("'", "''"))
        for part in filter(None, re.split(_HIDDEN, text))
    ]
    return f"({' || '.join(parts)})" if len(parts) > 1 else "".join(parts) or "''"


def ssis_type(name: str, length: int = 0, precision: int = 0, scale: int = 0) -> SqlType:
    name = name.lower().removeprefix("dt_")
    if (kind := _KINDS.get(name)) is Kind.DECIMAL:
        digits, scale = _FIXED_DECIMALS.get(name, (precision if name == "numeric" else 0, scale))
        return SqlType(kind, min(digits or MAX_DIGITS, MAX_DIGITS), min(scale, MAX_DIGITS))
    return SqlType(kind, (length or None) if kind is Kind.TEXT else None) if kind else UNTYPED


def type_of(column: Element) -> SqlType:
    return ssis_type(
        column.get("dataType", ""), *(whole_number(column.get(n)) for n in ("length", "precision", "scale"))
    )


def unsized(type_: SqlType) -> SqlType:
    return replace(type_, size=None) if type_.kind is Kind.TEXT else type_


def null(type_: SqlType) -> Value:
    return Value("null" if type_ == UNTYPED else f"cast(null as {unsized(type_)})", type_)


def made_of(parts: Iterable[Value], sql: str, type_: SqlType, binding: Binding = Binding.WHOLE) -> Value:
    return Value(sql, type_, binding, tuple(dict.fromkeys(fault for part in parts for fault in part.fails)))


def filled(value: Value) -> Value:
    """An empty cell, as a Flat File source reads it unless it retains NULLs."""
    empty = "''" if value.is_text else "0" if value.is_number else None
    return replace(value, sql=f"coalesce({value.sql}, {empty})") if empty else value


def may_be_longer(value: Value, type_: SqlType) -> bool:
    return type_.kind is Kind.TEXT and bool(type_.size) and (value.type.size or 2**31) > (type_.size or 0)


def cut(value: Value, type_: SqlType) -> Value:
    return made_of([value], f"left({value.sql}, {type_.size})", type_) if may_be_longer(value, type_) else value


@dataclass(frozen=True)
class Conversions:
    """Converts values as one component does. Text is never cut here."""

    locale: Locale = Locale()
    strict: bool = True  # a value that does not convert fails the load
    portable: bool = False  # the warehouse has only the SQL that every engine has

    def __call__(self, value: Value, type_: SqlType) -> Value:
        if type_ == UNTYPED or unsized(value.type) == unsized(type_):
            return value
        if type_.kind is Kind.TEXT:
            return _as_text(value)
        if value.type == BOOLEAN:
            value = made_of([value], f"case {value.operand} when true then -1 when false then 0 end", INTEGER)
        if type_ == BOOLEAN and value.is_number:
            return made_of([value], f"{value.operand} <> 0", BOOLEAN, Binding.COMPARISON)
        if value.type == type_:
            return value
        if (value.is_number and type_.is_dated) or (value.type.is_dated and type_.family in ("number", "float")):
            raise UnreadableError("it converts between a number and a date.")
        is_safe = value.type.widened(type_) == type_ or (value.type.is_dated and type_.is_dated)
        cast = "cast" if self.strict or is_safe else "try_cast"
        sql = self._read(value, type_, cast) if value.is_text else f"{cast}({value.sql} as {type_})"
        fails = () if cast == "cast" else (f"{value.operand} is not null and {sql} is null",)
        return Value(sql, type_, fails=value.fails + fails)

    def _read(self, text: Value, type_: SqlType, cast: str) -> str:
        spelled = text.sql
        if type_.family in ("number", "float") and self.locale.decimal_mark == ",":
            spelled = f"replace(replace({spelled}, '.', ''), ',', '.')"
        dates = _DATE_SPELLINGS[self.locale.date_order]
        if type_ not in (DATE, TIMESTAMP) or self.portable or not dates or re.match(r"'\d{4}-", spelled):
            return f"{cast}({spelled} as {type_})"
        formats = ", ".join(f"'{day}{time}'" for day in dates for time in ("", " %H:%M", " %H:%M:%S", " %I:%M:%S %p"))
        read = f"coalesce(try_strptime({spelled}, [{formats}]), {cast}({spelled} as timestamp))"
        return read if type_ == TIMESTAMP else f"cast({read} as date)"


def _as_text(value: Value) -> Value:
    if value.type == BOOLEAN:
        sql = f"case {value.operand} when true then 'True' when false then 'False' end"
        return made_of([value], sql, SqlType(Kind.TEXT, 5))
    sql, longest = f"cast({value.sql} as varchar)", {DATE: 10, INTEGER: 11, BIGINT: 20}.get(value.type)
    if value.type.family == "float":  # SSIS writes 2, and not 2.0
        sql = rf"regexp_replace({sql}, '\.0$', '')"
    return made_of([value], sql, SqlType(Kind.TEXT, longest))
