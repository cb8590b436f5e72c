"""Brings one file into the scratch database, without the lines that cannot take part in the SELECT."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from marq_assets.files.conventions import conform_as_written, conventions_for
from marq_assets.files.extract import LINE, UNKEYED, Extract
from marq_assets.files.scratch import ScratchDatabase
from marq_assets.project.types import Column, SqlType
from marq_assets.sources.base import ERROR, RAW_ROW, TransientError
from marq_assets.sources.fitting import shown
from marq_assets.sources.frames import polars_schema

BROKEN = "sys_broken"  # Boolean: the line's cells may stand under the wrong headings
_MARKS = {LINE: pl.Int64(), UNKEYED: pl.Boolean(), ERROR: pl.String(), RAW_ROW: pl.String()}


class FileLoader:
    """Puts one file's rows into the scratch database."""

    def __init__(
        self,
        scratch: ScratchDatabase,
        table: str,
        extract: Extract,
        columns: Sequence[str],
        before: Mapping[str, SqlType],
        after: Mapping[str, SqlType],
    ) -> None:
        """Creates `table`, empty. The columns in `before` are typed in it; those in `after` stay text."""
        self.table = table
        self.extract = extract
        self.conventions = conventions_for({**before, **after}, extract.name)
        self._scratch = scratch
        self._columns = columns
        self._typed = [Column(name, type_) for name, type_ in before.items()]
        self._kept = list(columns) or [LINE]
        written = pl.DataFrame(schema=extract.schema(columns) | _MARKS)
        scratch.create(f"{table}_written", written)
        scratch.create(f"{table}_bad", written.with_columns(pl.lit(False).alias(BROKEN)))
        scratch.create(table, written.cast(pl.Schema(polars_schema(self._typed))).select(self._kept))

    def fill(self) -> None:
        for frame in self.extract.batches(self._columns):
            whole = frame.filter(pl.col(ERROR).is_null())
            for name, convention in self.conventions.items():
                convention.survey(whole[name])
            if self._typed:
                self._scratch.append(f"{self.table}_written", frame)
            else:
                self._sort(frame)
        if self.extract.has_changed():
            raise TransientError(f"{self.extract.name} changed while it was read. Run again once it is complete.")
        for convention in self.conventions.values():
            convention.settle(self.extract.options, self.conventions.values(), self.extract.point_is_usual)
        for frame in self._scratch.batches(f"{self.table}_written"):
            self._sort(frame)
        self._scratch.run(f"drop table {self.table}_written")

    def bad_lines(self) -> Iterator[pl.DataFrame]:
        """The columns as written, with the marks and BROKEN."""
        return self._scratch.batches(f"{self.table}_bad")

    def _sort(self, written: pl.DataFrame) -> None:
        conventions = {c.name: self.conventions[c.name] for c in self._typed if c.name in self.conventions}
        typed = conform_as_written(written, self._typed, (), conventions) if self._typed else written
        bad = typed[ERROR].is_not_null()
        good = written.with_columns(typed[column.name] for column in self._typed)
        self._scratch.append(self.table, good.select(self._kept).filter(~bad))
        if bad.any():
            lines = written.filter(bad)
            cells = pl.DataFrame([shown(lines[name]).alias(name) for name in self._kept])
            marks = {
                BROKEN: lines[ERROR].is_not_null(),
                ERROR: lines[ERROR].fill_null(typed[ERROR].filter(bad)),
                RAW_ROW: lines[RAW_ROW].fill_null(cells.to_struct().struct.json_encode()),
            }
            self._scratch.append(f"{self.table}_bad", lines.with_columns(**marks))
