"""Settles how a column of text is read, from all of its values: 1,250 and 06/07/2021 each have two readings."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, permutations

import polars as pl

from marq_assets.files import spellings
from marq_assets.project.file_options import FileOptions
from marq_assets.project.types import Column, Kind, SqlType
from marq_assets.sources.base import SourceError
from marq_assets.sources.conform import conform
from marq_assets.sources.fitting import fit

_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?)?$"
_WHERE_TO_SET = "in the table's header or on its source"


class Convention:
    """Of a type whose text has only one reading."""

    def __init__(self, type_: SqlType, place: str) -> None:
        self.type = type_
        self.place = place
        self.doubts: list[str] = []

    def survey(self, text: pl.Series) -> None:
        """Take note of a batch."""

    def settle(self, options: FileOptions, others: Iterable["Convention"], point_is_usual: bool) -> None:
        """Choose the reading, once all batches are noted. `others` are the columns of the same file."""

    def read(self, text: pl.Series) -> pl.Series:
        return fit(self._respelled(text.str.strip_chars()).alias(text.name), self.type)

    def _respelled(self, text: pl.Series) -> pl.Series:
        return spellings.time_of_day(text) if self.type.kind is Kind.TIME else text


class _Contested(Convention, ABC):
    setting: str
    choices: Sequence[str]

    def __init__(self, type_: SqlType, place: str) -> None:
        super().__init__(type_, place)
        self.choice = self.choices[0]
        self._read_by = Counter[str]()
        self._only_by_first: dict[tuple[str, str], str] = {}  # a value that one choice reads and another cannot
        self._disputed: dict[frozenset[str], str] = {}  # a value that two choices read differently

    @abstractmethod
    def _readings(self, text: pl.Series) -> dict[str, pl.Series]: ...

    def _note(self, text: pl.Series) -> None:
        readings = self._readings(text)
        self._read_by.update({choice: values.count() for choice, values in readings.items()})
        for one, other in permutations(self.choices, 2):
            for value in text.filter(readings[one].is_not_null() & readings[other].is_null()).head(1):
                self._only_by_first.setdefault((one, other), value)
        for one, other in combinations(self.choices, 2):
            for value in text.filter(readings[one] != readings[other]).head(1):
                self._disputed.setdefault(frozenset((one, other)), value)

    @property
    def _leader(self) -> str:
        return max(self.choices, key=lambda choice: self._read_by[choice])

    def _doubt(self) -> str | None:
        """Values that only an outvoted choice reads are set aside, unless they put other values in doubt."""
        leader = self._leader
        for rival in self.choices:
            dissent = self._only_by_first.get((rival, leader))
            disputed = self._disputed.get(frozenset((leader, rival)))
            tied = self._read_by[rival] == self._read_by[leader]
            if dissent and (tied or disputed):
                return f"'{self._only_by_first[leader, rival]}' and '{dissent}' are not written the same way"
            if tied and disputed:
                return f"'{disputed}' has two readings, and no other value settles which is meant"
        return None

    def _refusal(self, doubt: str) -> SourceError:
        choices = " or ".join(f'"{choice}"' for choice in self.choices)
        return SourceError(f"{self.place}: {doubt}. Set {self.setting} = {choices} {_WHERE_TO_SET}.")


class _Numbers(_Contested):
    setting, choices = "decimal_mark", (".", ",")

    def __init__(self, type_: SqlType, place: str) -> None:
        super().__init__(type_, place)
        self._marks_seen: set[str] = set()

    def survey(self, text: pl.Series) -> None:
        marked = text.filter(text.str.contains("[.,]")).str.strip_chars()
        self._marks_seen |= {mark for mark in self.choices if marked.str.contains(mark, literal=True).any()}
        self._note(marked)

    def settle(self, options: FileOptions, others: Iterable[Convention], point_is_usual: bool) -> None:
        self.choice = options.decimal_mark or self._leader
        if options.decimal_mark or not (doubt := self._doubt()):
            return
        shown = {mark for other in others if isinstance(other, _Numbers) for mark, _ in other._only_by_first}
        plain = self._marks_seen == {"."} and point_is_usual
        grouped = self._marks_seen == {","} and self.type.is_integer and point_is_usual
        if len(shown) > 1 or not (shown or plain or grouped):
            raise self._refusal(doubt)
        if not shown:
            self.doubts.append(f'{self.place}: {doubt}, so "." was taken for the decimal mark. Set `decimal_mark`.')
        self.choice = shown.pop() if shown else "."

    def _readings(self, text: pl.Series) -> dict[str, pl.Series]:
        return {mark: spellings.number(text, mark, exact=False) for mark in self.choices}

    def _respelled(self, text: pl.Series) -> pl.Series:
        return spellings.number(text, self.choice, exact=self.type.family == "number")


class _Dates(_Contested):
    setting, choices = "date_order", ("dmy", "mdy", "ymd")
    _earliest_year = 2000  # until it is settled, any century shows whether a day exists
    _without_century: str | None = None

    def survey(self, text: pl.Series) -> None:
        text = text.filter(~text.str.contains(_ISO)).str.strip_chars().unique(maintain_order=True)
        if len(text):
            self._note(text)

    def settle(self, options: FileOptions, others: Iterable[Convention], point_is_usual: bool) -> None:
        self.choice = options.date_order or self._leader
        if not options.date_order and (doubt := self._doubt()):
            raise self._refusal(doubt)
        if self._without_century and not options.earliest_year:
            raise SourceError(
                f"{self.place}: '{self._without_century}' has no century. "
                f"Set earliest_year {_WHERE_TO_SET}: with 1950, the years run from 1950 to 2049."
            )
        self._earliest_year = options.earliest_year or self._earliest_year

    def _readings(self, text: pl.Series) -> dict[str, pl.Series]:
        parts = spellings.date_parts(text)
        readings = {order: spellings.moment(parts, order, self._earliest_year) for order in self.choices}
        readable = readings["dmy"].is_not_null() | readings["mdy"].is_not_null() | readings["ymd"].is_not_null()
        self._without_century = self._without_century or next(
            iter(text.filter(readable & spellings.lacks_century(parts))), None
        )
        return readings

    def _respelled(self, text: pl.Series) -> pl.Series:
        if self.type.kind is not Kind.INSTANT and text.str.contains(_ISO).all():
            return text
        distinct = text.unique()
        parts = spellings.date_parts(distinct)
        if self.type.kind is Kind.INSTANT:  # without its offset, a time is no instant
            distinct, parts = distinct.filter(parts["zone"].is_not_null()), parts.drop_nulls("zone")
        spelled = spellings.moment(parts, self.choice, self._earliest_year)
        return text.replace_strict(distinct, spelled, default=None, return_dtype=pl.String)


def conventions_for(types: Mapping[str, SqlType], place: str) -> dict[str, Convention]:
    """For those of the columns that are not kept as they are written."""
    chosen: dict[str, Convention] = {}
    for name, type_ in types.items():
        if type_.kind not in (Kind.TEXT, Kind.BINARY):
            kind = _Numbers if type_.family in ("number", "float") else _Dates if type_.is_dated else Convention
            chosen[name] = kind(type_, f"{place}, column `{name}`")
    return chosen


def conform_as_written(
    frame: pl.DataFrame, columns: Sequence[Column], key: Sequence[str], conventions: Mapping[str, Convention]
) -> pl.DataFrame:
    def read(values: pl.Series, type_: SqlType) -> pl.Series:
        return conventions[values.name].read(values) if values.name in conventions else fit(values, type_)

    blanked = [pl.when(~text.str.contains(r"(?i)^\s*(null)?\s*$")).then(text) for text in map(pl.col, conventions)]
    return conform(frame.with_columns(blanked), columns, key, read)
