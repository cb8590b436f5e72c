"""CSV, TSV and text files.

The standard library splits them. Unlike the readers of polars, Arrow and DuckDB it takes mixed line ends and ragged
lines together with quoted line breaks, refuses a quote that never closes, and knows each row's line.
"""

import csv
import io
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from itertools import islice
from typing import TextIO

import polars as pl
import pyarrow as pa

from marq_assets.files.extract import BATCH_BYTES, BATCH_ROWS, CUT_SHORT, LINE, Extract
from marq_assets.files.grid import HEAD_ROWS, MOST_COLUMNS, Row, cell, find_headings
from marq_assets.sources.base import ERROR, RAW_ROW, SourceError

LONGEST_CELL = 10_000_000
_HEAD_CHARACTERS = 1_000_000
_CHUNK_ROWS = 500  # few enough to be freed before Python's collector walks them
_SEPARATORS = ",\t;|"
_CELLS = pl.col("cells")
# What SQL Server Management Studio and sqlcmd print around a result.
_RULE = r"^[- ]*--[- ]*$"
_FOOTER = r"^(\(\d+ rows?(\(s\))? affected\)|Completion time: \d{4}-\S+)$"


class DelimitedFile(Extract):
    """A file of lines with separated cells."""

    def _find_headings(self, wanted: Set[str]) -> None:
        with self._open() as file:
            head = file.read(_HEAD_CHARACTERS)
        samples = {separator: _sample(head, separator) for separator in self._separators()}
        found = {separator: best for separator, rows in samples.items() if (best := find_headings(rows, wanted))}
        if not found:
            raise SourceError(f"{self.name} has no headings in its first {HEAD_ROWS} lines. Export it with headings.")
        self._separator = max(found, key=lambda separator: found[separator].merit)
        self._above = found[self._separator].index
        self.point_is_usual = self._separator != ";"
        self._spaced = _is_spaced(samples[self._separator][self._above :])
        self.headings, *rows = _sample(head, self._separator, self._spaced)[self._above :]
        self.refuse_above(len(self.headings), MOST_COLUMNS, "columns")
        # One line with an empty cell too many may have been shifted; all lines with it were written that way.
        self._width = max(len(self.headings), min((len(row) for row in rows if len(row) > 1), default=0))

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        places = {name: self.names.index(name) for name in columns}
        for number, (frame, ends_abruptly) in enumerate(self._rows()):
            text = _CELLS.list.join("").str.strip_chars()
            count, expected = _CELLS.list.len(), len(self.headings)
            is_rule = text.str.contains(_RULE) & (pl.int_range(pl.len()) == 0) & (number == 0)
            is_footer = (count == 1) & text.str.contains(_FOOTER)
            cut = (count < expected) & (pl.col(LINE) == frame[LINE][-1]) & ends_abruptly
            frame = frame.filter((text != "") & ~is_rule & ~is_footer).with_columns(cut.alias(CUT_SHORT))
            yield frame.select(
                *(cell(_CELLS.list.get(place, null_on_oob=True)).alias(name) for name, place in places.items()),
                LINE,
                CUT_SHORT,
                *self._marks(frame),
            )

    def _marks(self, frame: pl.DataFrame) -> list[pl.Expr]:
        count, expected = _CELLS.list.len(), len(self.headings)
        if not frame.select((pl.col(CUT_SHORT) | (count > expected)).any()).item():
            return [pl.lit(None, pl.String).alias(name) for name in (ERROR, RAW_ROW)]
        too_many = (count > self._width) | (_CELLS.list.slice(expected).list.join("").str.strip_chars() != "")
        counted = pl.format(f"{{}} cells for {expected} headings", count)
        reason = pl.when(too_many).then(counted).when(CUT_SHORT).then("the file breaks off, with " + counted)
        return [
            reason.alias(ERROR),
            pl.when(reason.is_not_null()).then(pl.struct(_CELLS).struct.json_encode()).alias(RAW_ROW),
        ]

    def _rows(self) -> Iterator[tuple[pl.DataFrame, bool]]:
        """Batches of the rows below the headings, and whether each ends the file without a line end."""
        chunks: list[pa.RecordBatch] = []
        rows = size = 0
        for chunk in self._chunks():
            if rows >= BATCH_ROWS or size >= BATCH_BYTES:
                yield pl.DataFrame(pa.Table.from_batches(chunks)), False
                chunks, rows, size = [], 0, 0
            chunks.append(chunk)
            rows, size = rows + len(chunk), size + chunk.nbytes
        if chunks:
            with self.path.open("rb") as file:
                file.seek(max(0, self.path.stat().st_size - 4))
                ended = file.read().rstrip(b"\0").endswith((b"\n", b"\r"))  # UTF-16 pads a line end with NUL
            yield pl.DataFrame(pa.Table.from_batches(chunks)), not ended

    def _chunks(self) -> Iterator[pa.RecordBatch]:
        csv.field_size_limit(LONGEST_CELL)
        with self._open() as file:
            dialect = csv.reader((), delimiter=self._separator, skipinitialspace=self._spaced).dialect
            above = csv.reader(file, dialect)  # lenient, since a title may quote as it likes
            list(islice(above, self._above + 1))
            reader = csv.reader(file, dialect, strict=True)
            first = above.line_num + 1
            while True:
                rows, starts = [], [first + reader.line_num]
                try:
                    for row in islice(reader, _CHUNK_ROWS):
                        rows.append(row)
                        starts.append(first + reader.line_num)
                except csv.Error as error:
                    raise self._unsplittable(error, starts[-1]) from None
                if not rows:
                    return
                cells = pa.array(rows, pa.large_list(pa.large_string()))
                yield pa.record_batch({"cells": cells, LINE: pa.array(starts[:-1], pa.int64())})

    def _unsplittable(self, error: csv.Error, line: int) -> SourceError:
        fault = f"has a cell of over {LONGEST_CELL:,} characters, or a" if "limit" in str(error) else "has a"
        return SourceError(
            f"{self.name}, line {line} {fault} quote that is not closed where its cell ends, so the lines after it "
            'cannot be told apart. Close the quote, and write a quote inside a cell as "".'
        )

    def _separators(self) -> str:
        given = self.options.separator
        if given is None:
            return _SEPARATORS if self.path.suffix.lower() == ".csv" else "\t" + _SEPARATORS
        if len(given) != 1 or given in '"\r\n':
            raise SourceError('`separator` must be one character, such as ";" or "\\t".')
        return given

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        encoding = self.options.encoding or "utf-8"
        try:
            file = self.path.open(encoding=encoding, newline="")
        except LookupError:
            raise SourceError(f'`encoding` is "{encoding}", which is unknown. Try "cp1252" or "utf-16".') from None
        try:
            with file:
                if file.read(1) != "\ufeff":
                    file.seek(0)
                yield file
        except UnicodeError:
            raise SourceError(
                f"{self.name}, line {self._undecodable_line(encoding)} is not {encoding}. Set `encoding` on the source "
                'or the table: "cp1252" for a CSV from Excel on Windows, "utf-16" for its Unicode text.'
            ) from None

    def _undecodable_line(self, encoding: str) -> int:
        with suppress(UnicodeError), self.path.open(encoding=encoding, errors="replace") as file:
            return next((number for number, line in enumerate(file, 1) if "\ufffd" in line), 1)
        return 1


def _sample(head: str, separator: str, spaced: bool = False) -> list[Row]:
    csv.field_size_limit(LONGEST_CELL)
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=spaced)
    return list(islice(reader, HEAD_ROWS))


def _is_spaced(rows: Sequence[Row]) -> bool:
    """Whether a blank follows the separators as a matter of style, rather than as part of some values."""
    headings, *below = ([text.startswith(" ") for text in row[1:] if text] for row in rows)
    spaced = [starts for row in below for starts in row]  # but for quoted cells, which some writers leave tight
    return bool(headings) and all(headings) and all(any(row) for row in below if row) and 2 * sum(spaced) > len(spaced)
