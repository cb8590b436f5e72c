"""SSIS's functions in DuckDB's SQL."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from marq_assets.onboarding.ssis.files import UnreadableError
from marq_assets.onboarding.ssis.values import Binding, Conversions, Value, made_of, unsized
from marq_assets.project.types import BOOLEAN, DOUBLE, INTEGER, TEXT, TIMESTAMP, Kind, SqlType

# The SQL, and the result's type; None is that of the first argument.
_PLAIN: dict[tuple[str, int], tuple[str, SqlType | None]] = {
    ("UPPER", 1): ("upper({})", None),
    ("LOWER", 1): ("lower({})", None),
    ("TRIM", 1): ("trim({}, ' ')", None),
    ("LTRIM", 1): ("ltrim({}, ' ')", None),
    ("RTRIM", 1): ("rtrim({}, ' ')", None),
    ("REVERSE", 1): ("reverse({})", None),
    ("LEFT", 2): ("left({}, {})", None),
    ("RIGHT", 2): ("right({}, {})", None),
    ("SUBSTRING", 3): ("substr({}, {}, {})", None),
    ("REPLACE", 3): ("replace({}, {}, {})", TEXT),
    ("REPLICATE", 2): ("repeat({}, {})", TEXT),
    ("HEX", 1): ("hex({})", TEXT),
    ("LEN", 1): ("length({})", INTEGER),
    ("CODEPOINT", 1): ("unicode({})", INTEGER),
    ("ABS", 1): ("abs({})", None),
    ("SIGN", 1): ("cast(sign({}) as integer)", INTEGER),
    ("ROUND", 2): ("round({}, {})", None),
    ("POWER", 2): ("power({}, {})", DOUBLE),
    ("SQUARE", 1): ("power({}, 2)", DOUBLE),
    ("SQRT", 1): ("sqrt({})", DOUBLE),
    ("EXP", 1): ("exp({})", DOUBLE),
    ("LN", 1): ("ln({})", DOUBLE),
    ("LOG", 1): ("log10({})", DOUBLE),
}
_UNITS = {
    spelling: unit
    for unit, spellings in {
        "year": "yy yyyy",
        "quarter": "qq q",
        "month": "mm m",
        "dayofyear": "dy y",
        "day": "dd d",
        "week": "wk ww",
        "weekday": "dw w",
        "hour": "hh",
        "minute": "mi n",
        "second": "ss s",
        "millisecond": "ms",
    }.items()
    for spelling in (unit, *spellings.split())
}
WITHIN_A_DAY = ("hour", "minute", "second", "millisecond")


def unit_of(value: Value) -> str:
    if unit := _UNITS.get(value.sql.strip("'").lower()):
        return unit
    raise UnreadableError(f"{value.sql} is not a part of a date.")


def called(name: str, arguments: Sequence[Value], convert: Conversions) -> Value:
    if plain := _PLAIN.get((name, len(arguments))):
        return made_of(arguments, plain[0].format(*(value.sql for value in arguments)), plain[1] or arguments[0].type)
    if not (function := _OTHERS.get((name, len(arguments)))):
        raise UnreadableError(f"marq has no translation of {name}.")
    return function(convert, *arguments)


def _dated(convert: Conversions, value: Value) -> Value:
    return convert(value, TIMESTAMP) if value.is_text else value


def _part(convert: Conversions, unit: str, moment: Value) -> Value:
    moment = _dated(convert, moment)
    new_year = f"date_trunc('year', {moment.sql})"
    sql = {
        "weekday": f"(dayofweek({moment.sql}) + 1)",
        "week": f"((dayofyear({moment.sql}) + dayofweek({new_year}) + 6) // 7)",  # weeks start on Sunday
        "millisecond": f"(millisecond({moment.sql}) % 1000)",
    }.get(unit, f"{unit}({moment.sql})")
    return made_of([moment], sql, INTEGER)


def _span(unit: Value) -> str:
    return "day" if unit_of(unit) in ("dayofyear", "weekday") else unit_of(unit)


def _date_add(convert: Conversions, unit: Value, number: Value, moment: Value) -> Value:
    moment, count = convert(moment, TIMESTAMP), number.sql if number.sql.isdigit() else f"({number.sql})"
    return made_of([number, moment], f"{moment.operand} + interval {count} {_span(unit)}", TIMESTAMP, Binding.SUM)


def _date_diff(convert: Conversions, unit: Value, start: Value, end: Value) -> Value:
    start, end = _dated(convert, start), _dated(convert, end)
    if _span(unit) == "week":  # the Sundays that are crossed
        days = f"date_diff('day', {start.sql}, {end.sql}) + dayofweek({start.sql}) - dayofweek({end.sql})"
        return made_of([start, end], f"({days}) // 7", INTEGER, Binding.PRODUCT)
    return made_of([start, end], f"date_diff('{_span(unit)}', {start.sql}, {end.sql})", INTEGER)


def _find(_: Conversions, text: Value, part: Value, nth: Value) -> Value:
    if nth.sql == "1":
        return made_of([text, part], f"strpos({text.sql}, {part.sql})", INTEGER)
    starts = (
        f"list_filter(range(1, length({text.sql}) + 1), lambda n_: starts_with(substr({text.sql}, n_), {part.sql}))"
    )
    sql = f"case when {text.operand} || {part.operand} is not null then coalesce({starts}[{nth.sql}], 0) end"
    return made_of([text, part, nth], sql, INTEGER)


def _tokens(text: Value, signs: Value) -> str:
    """A run of signs counts as one."""
    first, apart = f"left({signs.sql}, 1)", f"translate({text.sql}, {signs.sql}, "
    apart += f"repeat({first}, length({signs.sql})))"
    if signs.type.size == 1:
        first, apart = signs.sql, text.sql
    return f"list_filter(string_split({apart}, {first}), lambda t_: t_ <> '')"


def _token(_: Conversions, text: Value, signs: Value, nth: Value) -> Value:
    sql = f"case when {text.operand} is not null then coalesce({_tokens(text, signs)}[{nth.sql}], '') end"
    return made_of([text, signs, nth], sql, text.type)


def _replace_null(convert: Conversions, value: Value, otherwise: Value) -> Value:
    otherwise = convert(otherwise, value.type)
    type_ = value.type.widened(otherwise.type) or unsized(value.type)
    return made_of([value, otherwise], f"coalesce({value.sql}, {otherwise.sql})", type_)


def _whole(function: str, value: Value) -> Value:
    if value.type.is_integer:
        return value
    type_ = replace(value.type, scale=0) if value.type.kind is Kind.DECIMAL else value.type
    return made_of([value], f"{function}({value.sql})", type_)


_OTHERS: dict[tuple[str, int], Callable[..., Value]] = {
    ("ISNULL", 1): lambda _, value: made_of([value], f"{value.operand} is null", BOOLEAN, Binding.COMPARISON),
    ("REPLACENULL", 2): _replace_null,
    ("CEILING", 1): lambda _, value: _whole("ceil", value),
    ("FLOOR", 1): lambda _, value: _whole("floor", value),
    ("YEAR", 1): lambda convert, moment: _part(convert, "year", moment),
    ("MONTH", 1): lambda convert, moment: _part(convert, "month", moment),
    ("DAY", 1): lambda convert, moment: _part(convert, "day", moment),
    ("DATEPART", 2): lambda convert, unit, moment: _part(convert, unit_of(unit), moment),
    ("DATEADD", 3): _date_add,
    ("DATEDIFF", 3): _date_diff,
    ("FINDSTRING", 3): _find,
    ("TOKEN", 3): _token,
    ("TOKENCOUNT", 2): lambda _, text, signs: made_of([text, signs], f"len({_tokens(text, signs)})", INTEGER),
}
