"""CSV, TSV and text files."""

import csv
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import polars as pl
import pyarrow as pa

from marq_assets.files.extract import BATCH_BYTES, BATCH_ROWS, LINE, UNKEYED
from marq_assets.files.grid import HEAD_ROWS, MOST_COLUMNS, Row, cell, find_headings
from marq_assets.files.review import JOINTS, LineReview
from marq_assets.files.splitting import LONGEST_CELL, Record, Splitter
from marq_assets.files.text import FOOTER, RULE, TextFile, line_end
from marq_assets.sources.base import ERROR, RAW_ROW, SourceError

_CHUNK_ROWS = 500  # few enough to be freed before Python's collector walks them
_SEPARATORS = ",\t;|"
_CELLS = pl.col("cells")


class DelimitedFile(TextFile):
    """A file of lines with separated cells."""

    def _find_headings(self, wanted: Set[str]) -> None:
        lines = self._head()
        samples = {splitter: [r.cells for r in self._sample(lines, splitter)] for splitter in self._splitters()}
        splitter, above = self._by_width(samples) if self.options.headings else self._by_names(samples, wanted)
        self.point_is_usual = splitter.separator != ";"
        self._splitter = replace(splitter, spaced=self._is_spaced(samples[splitter][above:]))
        head = self._sample(lines, self._splitter)
        self.headings, *rows = (record.cells for record in head[above:])
        self._lines_above = head[above].line + len(head[above].lines) - 1
        self.refuse_above(len(self.headings), MOST_COLUMNS, "columns")
        # One line with an empty cell too many may have been shifted; all lines with it were written that way.
        self._width = max(len(self.headings), min((len(row) for row in rows if len(row) > 1), default=0))
        self._review, self._is_reviewed = LineReview(self, self._splitter, self._width, head, above), False

    def _sample(self, lines: Sequence[str], splitter: Splitter) -> list[Record]:
        """Headings that the settings give stand first, as if they were in the file."""
        records = list(islice(splitter.records(lines, self._skip + 1), HEAD_ROWS))
        if not (given := self.options.headings):
            return records
        end = next((line_end(record.lines[-1]) for record in records if len(record.cells) == len(given)), "\n")
        return [Record(self._skip, list(given), [end]), *records]

    def _by_names(self, samples: Mapping[Splitter, list[list[str]]], wanted: Set[str]) -> tuple[Splitter, int]:
        found = {splitter: best for splitter, rows in samples.items() if (best := find_headings(rows, wanted))}
        if not found:
            raise SourceError(f"{self.name} has no headings in its first {HEAD_ROWS} lines. Export it with headings.")
        splitter = max(found, key=lambda splitter: found[splitter].merit)
        return splitter, found[splitter].index

    def _by_width(self, samples: Mapping[Splitter, list[list[str]]]) -> tuple[Splitter, int]:
        whole = {splitter: sum(len(row) == len(rows[0]) for row in rows[1:]) for splitter, rows in samples.items()}
        best = max(whole, key=lambda splitter: whole[splitter])
        if len(samples[best][0]) > 1 and list(whole.values()).count(whole[best]) > 1:
            raise SourceError(
                f"{self.name} does not show what separates its cells. Set `separator`, or mend `headings`."
            )
        return best, 0

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        self._warn_if_utf8()
        places = {name: self.names.index(name) for name in columns}
        for number, frame in enumerate(self._rows()):
            first = _CELLS.list.first().str.strip_chars().str.to_lowercase()
            if frame.select(
                (first.is_in(list(filter(None, self.names))) | first.str.contains(f"^[{JOINTS}]")).any()
            ).item():
                self._read_closely()
            text = _CELLS.list.join("").str.strip_chars()
            is_rule = text.str.contains(RULE) & (pl.int_range(pl.len()) == 0) & (number == 0)
            is_footer = (_CELLS.list.len() == 1) & text.str.contains(FOOTER)
            is_heading = pl.col(LINE).is_in(list(self._review.passed_over))
            frame = frame.filter((text != "") & ~is_rule & ~is_footer & ~is_heading)
            yield frame.select(
                *(cell(_CELLS.list.get(place, null_on_oob=True)).alias(name) for name, place in places.items()),
                LINE,
                *self._marks(frame),
            )

    def _marks(self, frame: pl.DataFrame) -> list[pl.Expr]:
        count, expected = _CELLS.list.len(), len(self.headings)
        if not self._review.aside and not frame.select((count > expected).any()).item():
            return [pl.lit(False).alias(UNKEYED), *(pl.lit(None, pl.String).alias(name) for name in (ERROR, RAW_ROW))]
        doubtful = pl.col(LINE).replace_strict(self._review.aside, default=None, return_dtype=pl.String)
        too_many = (count > self._width) | (_CELLS.list.slice(expected).list.join("").str.strip_chars() != "")
        reason = doubtful.fill_null(pl.when(too_many).then(pl.format(f"{{}} cells for {expected} headings", count)))
        return [
            doubtful.is_not_null().alias(UNKEYED),
            reason.alias(ERROR),
            pl.when(reason.is_not_null()).then(pl.struct(_CELLS).struct.json_encode()).alias(RAW_ROW),
        ]

    def _rows(self) -> Iterator[pl.DataFrame]:
        """Batches of the rows below the headings. Each waits for the next chunk, whose first line may be a piece."""
        chunks: list[pa.RecordBatch] = []
        rows = size = 0
        for chunk in self._chunks():
            if rows >= BATCH_ROWS or size >= BATCH_BYTES:
                yield pl.DataFrame(pa.Table.from_batches(chunks))
                chunks, rows, size = [], 0, 0
            chunks.append(chunk)
            rows, size = rows + len(chunk), size + chunk.nbytes
        if chunks:
            yield pl.DataFrame(pa.Table.from_batches(chunks))

    def _chunks(self) -> Iterator[pa.RecordBatch]:
        with self._lines() as lines:
            reader = self._splitter.reader(islice(lines, self._lines_above, None), strict=True)
            first = self._lines_above + 1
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
                has_short = any(0 < count < len(self.headings) for count in set(map(len, rows)))
                if has_short or starts[-1] - starts[0] > len(rows):
                    self._read_closely()
                cells = pa.array(rows, pa.large_list(pa.large_string()))
                yield pa.record_batch({"cells": cells, LINE: pa.array(starts[:-1], pa.int64())})

    def _read_closely(self) -> None:
        """A second, slower pass, which a file of one whole row to each line never needs."""
        if not self._is_reviewed:
            self._is_reviewed = True
            with self._lines() as lines, suppress(csv.Error):  # the first pass will meet that, and knows its line
                self._review.read(self._splitter.records(islice(lines, self._lines_above, None), self._lines_above + 1))

    def _unsplittable(self, error: csv.Error, line: int) -> SourceError:
        fault = f"has a cell of over {LONGEST_CELL:,} characters, or a" if "limit" in str(error) else "has a"
        return SourceError(
            f"{self.name}, line {line} {fault} quote that is not closed where its cell ends, so the lines after it "
            'cannot be told apart. Close the quote, and write a quote inside a cell as "". If the file uses no '
            'quoting, set quote = ""; if it writes a quote as \\", set escape = "\\\\".'
        )

    def _splitters(self) -> list[Splitter]:
        given, escape = self.options.separator, self.options.escape or ""
        quote = '"' if self.options.quote is None else self.options.quote
        if given is not None and (len(given) != 1 or given in f"{quote}{escape}\r\n"):
            raise SourceError('`separator` must be one character, such as ";" or "\\t", and not `quote` or `escape`.')
        usual = _SEPARATORS if self.path.suffix.lower() == ".csv" else "\t" + _SEPARATORS
        return [Splitter(separator, quote, escape) for separator in given or usual if separator not in quote + escape]

    def _is_spaced(self, rows: Sequence[Row]) -> bool:
        """Whether a blank follows the separators as a matter of style, rather than as part of some values."""
        headings, *below = ([text.startswith(" ") for text in row[1:] if text] for row in rows)
        spaced = [starts for row in below for starts in row]  # but for quoted cells, which some writers leave tight
        if not (headings and all(headings) and any(spaced)):
            return False
        if all(any(row) for row in below if row) and 2 * sum(spaced) > len(spaced):
            return True
        self.doubts.append(
            f"{self.name} has a blank after the separators of only some lines, so those blanks were kept as part of "
            "the values. Write all lines one way."
        )
        return False
