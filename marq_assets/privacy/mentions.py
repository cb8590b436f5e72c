"""Finds a person within a text, where no column says whose it is."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from marq_assets.project.names import TableName
from marq_assets.project.types import TEXT, Column
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import flag, quoted, relation

SHORTEST_WORD = 4  # a shorter value turns up by chance
_TEXT = Column("quoted", TEXT)


@dataclass(frozen=True)
class Cut:
    """Rows to delete; or, with `values`, to set those columns in. `where` knows the table as `t`."""

    table: TableName
    where: str
    values: Mapping[str, str] | None = None

    def make(self, warehouse: Warehouse) -> int:
        if self.values:
            return warehouse.write.update(relation(self.table), self.values, self.where)
        return warehouse.write.delete(relation(self.table), self.where)


@dataclass(frozen=True)
class Mentions:
    """The ways in which a message or a sample may name a person."""

    column: str
    spellings: Sequence[str]  # the value, and its mask
    words: Collection[str] = ()  # other texts that are theirs alone

    def has_value(self, text: str) -> bool:
        return bool(self._value.search(text))

    def in_text(self, text: str) -> bool:
        return self.has_value(text) or bool(self.words and self._words.search(text))

    @cached_property
    def _value(self) -> re.Pattern[str]:
        """In quotes, after = or under its column in JSON, so that erasing person 7 leaves `7 row(s) offend` alone."""
        spelled, named = _any_of(self.spellings), re.escape(self.column)
        forms = [rf"""(['"`])({spelled})\\*\1""", rf"""(= ?\(?|"{named}\\*" ?: ?)({spelled})(?![\w-])"""]
        codes = [value for value in self.spellings if len(value) > SHORTEST_WORD]
        return re.compile("|".join([*forms, *([_as_word(codes)] if codes else [])]))

    @cached_property
    def _words(self) -> re.Pattern[str]:
        return re.compile(_as_word(self.words), re.IGNORECASE)


def cells_holding(warehouse: Warehouse, rows: str, columns: Sequence[Column], values: Iterable[str]) -> dict[str, str]:
    """For each column that has one as a word, as in `SRC-E77123`, a condition on `t` that finds those cells."""
    values = [value for value in values if len(value) >= SHORTEST_WORD]
    if not (values and columns):
        return {}
    patterns = [warehouse.sql.text("%" + re.sub(r"[%\[\\]", "_", value) + "%") for value in values]
    likely = {c.name: " or ".join(f"{quoted(c.name)} like {pattern}" for pattern in patterns) for c in columns}
    (found,) = warehouse.rows(f"select {', '.join(f'max({flag(test)})' for test in likely.values())} from {rows} as t")
    word, conditions = re.compile(_as_word(values)), {}
    for name in (name for name, is_likely in zip(likely, found, strict=True) if is_likely):
        cells = warehouse.rows(f"select distinct {quoted(name)} from {rows} as t where {likely[name]}")
        if held := {cell for (cell,) in cells if word.search(cell)}.difference(values):
            conditions[name] = among(warehouse, name, held)
    return conditions


def among(warehouse: Warehouse, column: str, texts: Collection[str]) -> str:
    """A condition on `t`."""
    table = warehouse.scratch.of_batches([_TEXT], [pl.DataFrame({_TEXT.name: sorted(texts)})])
    return warehouse.match(table, [_TEXT]).found_in(table, "t", [column])


def _any_of(values: Iterable[str]) -> str:
    forms = {form for value in values for form in (value, repr(value)[1:-1], json.dumps(value)[1:-1])}
    return "|".join(map(re.escape, sorted(forms)))


def _as_word(values: Iterable[str]) -> str:
    return rf"(?<![^\W_])(?:{_any_of(values)})(?![^\W_])"
