"""A test's values, as columns of some type hold them."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time
from decimal import Decimal, InvalidOperation
from typing import Any

from pydantic import TypeAdapter

from marq_assets.lifecycle.untyped import UNKNOWN
from marq_assets.project.types import BIGINT, BOOLEAN, DATE, DOUBLE, INTEGER, MAX_DIGITS, TEXT, TIMESTAMP, Kind, SqlType

_MOMENTS: dict[Kind, TypeAdapter[Any]] = {
    Kind.DATE: TypeAdapter(date),
    Kind.TIME: TypeAdapter(time),
    Kind.TIMESTAMP: TypeAdapter(datetime),
    Kind.INSTANT: TypeAdapter(datetime),
}
_SURE_DIGITS = {Kind.REAL: 6, Kind.DOUBLE: 12}
_INTEGER_BITS = {Kind.SMALLINT: 15, Kind.INTEGER: 31, Kind.BIGINT: 63}


def type_of(values: Iterable[object]) -> SqlType:
    """The type that holds them all, or else the first one's."""
    found = UNKNOWN
    for own in map(_own_type, values):
        is_float = {own.family, found.family} == {"number", "float"}
        found = own if found == UNKNOWN else DOUBLE if is_float else found.widened(own) or found
    return found


def held_as(value: Any, type_: SqlType) -> Any:
    """Raises ValueError where the type cannot hold the value exactly."""
    if value is None:
        return None
    if type_.kind is Kind.NATIVE:
        return str(value).replace("Decimal", "")
    if isinstance(value, list | dict):
        raise ValueError
    if type_.family in ("number", "float"):
        return _number(value, type_)
    if type_.kind in _MOMENTS:
        return _moment(value, type_.kind)
    if type_.kind is Kind.BOOLEAN:
        return TypeAdapter(bool).validate_python(value)
    if type_.kind is Kind.BINARY:
        return value if isinstance(value, bytes) else str(value).encode()
    return str(value).lower() if isinstance(value, bool) else str(value)


def as_compared(value: Any, type_: SqlType) -> Any:
    """A value that its column cannot hold stays as written, and so equals nothing."""
    try:
        held = held_as(value, type_)
    except ValueError:
        return str(value) if isinstance(value, list | dict) else value
    if held is None or type_.kind not in _SURE_DIGITS:
        return held
    return Decimal(f"{held:.{_SURE_DIGITS[type_.kind]}g}") if held.is_finite() else str(held)


def _own_type(value: object) -> SqlType:
    match value:
        case bool():
            return BOOLEAN
        case int():
            return INTEGER if abs(value) < 2**31 else BIGINT
        case Decimal() if value.is_finite() and value.adjusted() < 18 and int(value.as_tuple().exponent) >= -18:
            scale = max(-int(value.as_tuple().exponent), 0)
            return SqlType(Kind.DECIMAL, min(max(value.adjusted() + 1 + scale, 18), MAX_DIGITS), scale)
        case Decimal():
            return DOUBLE
        case datetime():
            return SqlType(Kind.INSTANT) if value.tzinfo else TIMESTAMP
        case date():
            return DATE
        case time():
            return SqlType(Kind.TIME)
    return TEXT


def _number(value: Any, type_: SqlType) -> Decimal:
    try:
        number = Decimal(int(value) if isinstance(value, bool) else str(value))
    except InvalidOperation:
        raise ValueError from None
    if type_.family == "float":
        return number
    limit = 2 ** _INTEGER_BITS[type_.kind] if type_.is_integer else 10 ** ((type_.size or MAX_DIGITS) - type_.scale)
    if not number.is_finite() or not -limit <= number < limit:
        raise ValueError
    if len(f"{number:f}".partition(".")[2].rstrip("0")) > type_.scale:
        raise ValueError
    return number


def _moment(value: Any, kind: Kind) -> date | time:
    if not isinstance(value, date | time | str) or str(value).isdigit():  # which would count seconds from 1970
        raise ValueError
    moment: date | time = _MOMENTS[kind].validate_python(value)
    if isinstance(moment, datetime) and moment.tzinfo:
        return moment.astimezone(UTC).replace(tzinfo=None)
    return moment
