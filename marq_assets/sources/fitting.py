"""Gives values a column's type, exactly or not at all: every library's own cast rounds or cuts somewhere."""

from collections.abc import Callable
from datetime import date

import polars as pl

from marq_assets.project.types import MAX_DIGITS, Kind, SqlType
from marq_assets.sources.frames import polars_type

_EPOCH = date(1970, 1, 1)
_FIRST_DAY, _LAST_DAY = (date.min - _EPOCH).days, (date.max - _EPOCH).days
_TICKS_A_DAY = {"ms": 86_400_000, "us": 86_400_000_000}
_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)
_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = r"[0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]+)?"
_OFFSET = " ?(Z|[+-][0-9]{2}(:?[0-9]{2})?)"
_VALUE = pl.first()


def fit(values: pl.Series, type_: SqlType) -> pl.Series:
    """The values as `type_`, with NULL for each that does not fit. Text must be spelled as SQL and ISO 8601 do."""
    target = polars_type(type_)
    if values.null_count() == len(values):
        return pl.Series(values.name, dtype=target).extend_constant(None, len(values))
    values = _in_the_calendar(values)
    if values.dtype != target:
        direct = _without_text(values.dtype, target)
        values = _from_text(as_text(values), type_) if direct is None else _apply(values, direct)
        values = _in_the_calendar(values)
    if type_.kind is Kind.TEXT and type_.size and (values.str.len_bytes() > type_.size).any():
        return _apply(values, pl.when(_VALUE.str.len_chars() <= type_.size).then(_VALUE))
    if type_.kind is Kind.TIME:
        return (values.to_physical() // 1000 * 1000).cast(pl.Time)
    return values


def as_text(values: pl.Series) -> pl.Series:
    """Each value's plain spelling; NULL for one that has none."""
    dtype = values.dtype
    if dtype == pl.Binary:
        try:
            return values.cast(pl.String)
        except pl.exceptions.ComputeError:
            return values.map_elements(_decoded, pl.String)
    if dtype.is_temporal() and dtype != pl.Duration:
        zone = "%:z" if isinstance(dtype, pl.Datetime) and dtype.time_zone else ""
        layout = "%F" if dtype == pl.Date else "%T%.f" if dtype == pl.Time else f"%F %T%.f{zone}"
        return _in_the_calendar(values).dt.to_string(layout)
    if dtype.is_nested() or dtype in (pl.Duration, pl.Object):
        return pl.Series(values.name, [None if value is None else str(value) for value in values.to_list()], pl.String)
    return values.cast(pl.String)


def shown(values: pl.Series) -> pl.Series:
    """Each value for a person to read, even one that has no plain spelling."""
    if values.dtype == pl.Binary:
        return "0x" + values.bin.encode("hex")
    return as_text(values).fill_null(values.is_null().replace_strict({False: "outside years 1 to 9999", True: None}))


def _decoded(value: bytes) -> str | None:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return None


def _apply(values: pl.Series, expression: pl.Expr) -> pl.Series:
    return values.to_frame().select(expression.alias(values.name)).to_series()


def _in_the_calendar(values: pl.Series) -> pl.Series:
    """Without infinities, and years that neither Python nor every warehouse holds."""
    dtype = values.dtype
    ticks = _TICKS_A_DAY.get(dtype.time_unit) if isinstance(dtype, pl.Datetime) else 1 if dtype == pl.Date else None
    if ticks is None:
        return values
    inside = values.to_physical().is_between(_FIRST_DAY * ticks, (_LAST_DAY + 1) * ticks - 1)
    return values if inside.all() else _apply(values, pl.when(inside).then(_VALUE))


def _without_text(given: pl.DataType, target: pl.DataType) -> pl.Expr | None:
    """The conversions that need no detour through text. A driver's zoneless time counts as UTC."""
    cast = _VALUE.cast(target, strict=False)
    exact_target = target.is_integer() or target.is_decimal()
    if (given.is_integer() or given == pl.Boolean) and exact_target:
        return _VALUE.cast(pl.Int8).cast(target, strict=False) if given == pl.Boolean else cast
    if (given.is_decimal() and exact_target) or (given.is_float() and target.is_integer()):
        return pl.when(cast.cast(given, strict=False) == _VALUE).then(cast)
    if given == pl.Float32 and target == pl.Float64:
        return cast
    if given == pl.Float64 and target == pl.Float32:
        spelled_alike = cast.cast(pl.String).cast(given) == _VALUE
        return pl.when((cast.cast(given) == _VALUE) | spelled_alike).then(cast)
    if given.is_numeric() and target == pl.Boolean:
        return pl.when((_VALUE == 0) | (_VALUE == 1)).then(_VALUE == 1)
    if given in (pl.Date, pl.Datetime) and isinstance(target, pl.Datetime):
        return cast
    if isinstance(given, pl.Datetime) and target == pl.Date:
        return pl.when(_VALUE.dt.time().to_physical() < 1000).then(_VALUE.dt.date())
    return None


def _from_text(text: pl.Series, type_: SqlType) -> pl.Series:
    target = polars_type(type_)
    if type_.kind in (Kind.TEXT, Kind.BINARY):
        return text.cast(target)
    if type_.is_integer:
        whole = text.cast(target, strict=False)
        if whole.null_count() == text.null_count():
            return whole
        return _decimals(text, pl.Decimal(MAX_DIGITS, 0)).cast(target, strict=False)
    if isinstance(target, pl.Decimal):
        return _decimals(text, target)
    return _apply(text, _PARSERS[type_.kind](target))


def _decimals(text: pl.Series, target: pl.Decimal) -> pl.Series:
    exact = _VALUE.str.contains(rf"^[+-]?[0-9]*(\.[0-9]{{0,{target.scale}}}0*)?$")
    if text.str.contains("[eE]").any():
        parts = _VALUE.str.extract_groups(r"^[+-]?([0-9]*)\.?([0-9]*)[eE]([+-]?[0-9]{1,4})$").struct
        digits = (parts[0] + parts[1]).str.strip_chars_end("0").str.len_bytes().cast(pl.Int32)
        places = digits - parts[0].str.len_bytes() - parts[2].cast(pl.Int32)
        exact |= (digits == 0) | (places <= target.scale)
    return _apply(text, pl.when(exact).then(_VALUE).cast(target, strict=False))


def _floats(target: pl.DataType) -> pl.Expr:
    """The nearest float, unless it is out of range or another whole number."""
    cast = _VALUE.cast(target, strict=False)
    overflows = cast.is_infinite() & _VALUE.str.contains("[0-9]")
    underflows = (cast == 0) & _VALUE.str.contains("^[^eE]*[1-9]")
    whole = _VALUE.cast(pl.Int128, strict=False)
    spelled = cast.cast(pl.String).cast(pl.Decimal(MAX_DIGITS, 0), strict=False).cast(pl.Int128)
    moves = ((cast.cast(pl.Int128, strict=False) != whole) & (spelled != whole)).fill_null(False)
    return pl.when(~(overflows | underflows | moves)).then(cast)


def _matching(pattern: str) -> pl.Expr:
    return pl.when(_VALUE.str.contains(f"^{pattern}$")).then(_VALUE)


def _dates(_: pl.DataType) -> pl.Expr:
    return _matching(rf"{_DAY}([ T]00:00:00(\.0+)?)?").str.head(10).str.to_date("%F", strict=False)


def _timestamps(target: pl.DataType) -> pl.Expr:
    text = _matching(f"{_DAY}([ T]{_CLOCK})?").str.replace("T", " ", literal=True)
    whole = pl.when(text.str.len_bytes() == 10).then(text + " 00:00:00").otherwise(text)
    return whole.str.to_datetime("%F %T%.f", time_unit="us", strict=False).cast(target)


def _instants(target: pl.DataType) -> pl.Expr:
    text = _matching(f"{_DAY}[ T]{_CLOCK}{_OFFSET}").str.replace("T", " ", literal=True)
    zoned = text.str.to_datetime("%F %T%.f%#z", time_unit="us", time_zone="UTC", strict=False)
    return zoned.fill_null(_timestamps(target))


_PARSERS: dict[Kind, Callable[[pl.DataType], pl.Expr]] = {
    Kind.BOOLEAN: lambda target: _VALUE.str.to_lowercase().replace_strict(_FLAGS, default=None, return_dtype=target),
    Kind.REAL: _floats,
    Kind.DOUBLE: _floats,
    Kind.DATE: _dates,
    Kind.TIME: lambda _: _matching(_CLOCK).str.to_time("%T%.f", strict=False),
    Kind.TIMESTAMP: _timestamps,
    Kind.INSTANT: _instants,
}
