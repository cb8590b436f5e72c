"""Ranges of years, and what is known of each year."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from typing import Generic, TypeVar

from marq_assets.project.types import SqlType

EARLIEST, LATEST = 0, 10_000

Value = TypeVar("Value")


@dataclass(frozen=True)
class Years:
    """An unbroken range. The first partition starts at EARLIEST, where NULL belongs, and the last ends at LATEST."""

    first: int = EARLIEST
    last: int = LATEST

    @classmethod
    def of_partitions(cls, first: int, last: int, partitions: range) -> "Years":
        return cls(EARLIEST if first <= partitions[0] else first, LATEST if last >= partitions[-1] else last)

    @classmethod
    def spanning(cls, ranges: Iterable["Years"]) -> "Years":
        firsts, lasts = zip(*((years.first, years.last) for years in ranges), strict=True)
        return cls(min(firsts), max(lasts))

    @property
    def is_all(self) -> bool:
        return self == ALL_YEARS

    def overlap(self, other: "Years") -> "Years | None":
        first, last = max(self.first, other.first), min(self.last, other.last)
        return Years(first, last) if first <= last else None

    def partitions(self, partitions: range) -> list[int]:
        return [year for year in partitions if self.overlap(Years.of_partitions(year, year, partitions))]

    def condition(self, column: str, type_: SqlType, literal: Callable[[object, SqlType], str]) -> str:
        """SQL that is true, and never unknown, for the rows of these years. An index on the column can serve it."""

        def start_of(year: int) -> str:
            return literal(date(year, 1, 1) if type_.is_dated else year, type_)

        bounds = []
        if self.first > EARLIEST:
            bounds.append(f"{column} is not null and {column} >= {start_of(self.first)}")
        if self.last < LATEST:
            bounds.append(f"({column} is null or {column} < {start_of(self.last + 1)})")
        return f"({' and '.join(bounds) or '1 = 1'})"


ALL_YEARS = Years()


@dataclass(frozen=True)
class ByYear(Generic[Value]):
    """A value for some years. Ranges are of real years, so a new partition inherits from the one that held it."""

    ranges: tuple[tuple[Years, Value], ...] = ()

    def assign(self, years: Years, value: Value) -> "ByYear[Value]":
        outside = [Years(EARLIEST, years.first - 1), Years(years.last + 1, LATEST)]
        kept = [(part, old) for span, old in self.ranges for side in outside if (part := span.overlap(side))]
        return ByYear(tuple(sorted([*kept, (years, value)], key=lambda pair: pair[0].first)))

    def values(self, years: Years = ALL_YEARS) -> list[Value]:
        return [value for span, value in self.ranges if span.overlap(years)]

    def gaps(self, years: Years = ALL_YEARS) -> list[Years]:
        """The parts of `years` that have no value."""
        firsts = [EARLIEST, *(span.last + 1 for span, _ in self.ranges)]
        lasts = [*(span.first - 1 for span, _ in self.ranges), LATEST]
        return [gap for first, last in zip(firsts, lasts, strict=True) if (gap := Years(first, last).overlap(years))]
