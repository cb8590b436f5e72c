"""A column as its source describes it."""

from dataclasses import dataclass

from marq_assets.project.types import BIGINT, MAX_DIGITS, UNSCALED_NUMBER, Kind, SqlType


@dataclass(frozen=True)
class SourceColumn:
    name: str  # as the source spells it
    native: str  # the engine's name for its type, in lower case
    type: SqlType | None  # None where marq cannot stage it
    loose: bool = False  # the source's type holds values that `type` does not, so they travel as text
    finer: bool = False  # it has digits past the microsecond, which a read drops
    was_text: bool = False  # an earlier release staged its type as text, and such a history must go on


@dataclass(frozen=True)
class QueryColumn:
    """A column of one query."""

    name: str  # in the batches
    sql: str
    native: str
    type: SqlType  # at the source
    stored: SqlType  # after [types]
    loose: bool = False
    finer: bool = False

    @classmethod
    def computed(cls, name: str, sql: str, type_: SqlType = BIGINT) -> "QueryColumn":
        return cls(name, sql, "", type_, type_)

    @property
    def keeps_its_meaning(self) -> bool:
        """Whether the source can compare it with a stored value."""
        return self.type.family == self.stored.family


def decimal_column(name: str, native: str, digits: int | None, scale: int | None) -> SourceColumn:
    """Engines allow what marq's decimals do not: no limit, over 38 digits, a scale below 0 or above the digits."""
    if not digits or scale is None:
        return SourceColumn(name, native, UNSCALED_NUMBER, loose=True)
    whole, places = max(digits - scale, 0), max(scale, 0)
    if whole + places <= MAX_DIGITS:
        return SourceColumn(name, native, SqlType(Kind.DECIMAL, whole + places, places), loose=not 0 <= scale <= digits)
    places = min(places, max(MAX_DIGITS - whole, UNSCALED_NUMBER.scale))
    return SourceColumn(name, native, SqlType(Kind.DECIMAL, MAX_DIGITS, places), loose=True)
