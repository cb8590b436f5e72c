"""The files that a pattern matches, read as one."""

from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import AbstractContextManager
from pathlib import Path

import polars as pl

from marq_assets.files.extract import Extract
from marq_assets.sources.base import ERROR, SourceError

FILE_NAME = "filename"


class SeveralFiles(Extract):
    """Each file has its own headings, in any order. A further column gives a row's file."""

    def __init__(
        self, pattern: Path, parts: Sequence[Extract], reading: Callable[[Path], AbstractContextManager[None]]
    ) -> None:
        self.path, self.name, self._parts, self._reading = pattern, pattern.name, parts, reading
        self.options, self.row_word = parts[0].options, parts[0].row_word
        self.cells_can_shift = any(part.cells_can_shift for part in parts)
        self.point_is_usual = all(part.point_is_usual for part in parts)
        self.warnings, self.doubts = [], []
        self._find_headings(frozenset())

    def _find_headings(self, wanted: Set[str]) -> None:
        self.headings = list(dict.fromkeys([*(name for part in self._parts for name in part.names), FILE_NAME]))

    def schema(self, columns: Sequence[str]) -> dict[str, pl.DataType]:
        first, *others = (
            dict.fromkeys(columns, pl.String()) | part.schema(self._own(part, columns)) for part in self._parts
        )
        for part, schema in zip(self._parts[1:], others, strict=True):
            if schema != first:
                raise SourceError(
                    f"{part.name} and {self._parts[0].name} have columns of different types. Stage them apart."
                )
        return first

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        for part in self._parts:
            own = self._own(part, columns)
            named = {FILE_NAME: pl.lit(part.name)} if len(own) < len(columns) else {}
            with self._reading(part.path):
                for frame in part.batches(own):
                    yield frame.with_columns(pl.format("{} (in {})", ERROR, pl.lit(part.name)).alias(ERROR), **named)
            self.warnings += part.warnings
            self.doubts += part.doubts
            self.options = self.options.updated(decimal_mark=self.options.decimal_mark or part.options.decimal_mark)

    def has_changed(self) -> bool:
        return any(part.has_changed() for part in self._parts)

    def _own(self, part: Extract, columns: Sequence[str]) -> list[str]:
        own = [name for name in columns if name != FILE_NAME or name in part.names]
        for name in own:
            if (count := part.names.count(name)) != 1:
                raise SourceError(
                    f"{part.name} matches `{self.name}`, but has {count or 'no'} columns `{name}`. "
                    "Mend its headings, or move it out of the folder."
                )
        return own
