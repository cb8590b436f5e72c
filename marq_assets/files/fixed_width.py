"""Text whose cells are known by their places in the line. The headings come from `widths`."""

import re
from collections.abc import Iterator, Sequence, Set
from itertools import accumulate, islice

import polars as pl

from marq_assets.files.extract import LINE, UNKEYED, batch_rows
from marq_assets.files.grid import HEAD_ROWS, cell
from marq_assets.files.text import FOOTER, RULE, TextFile
from marq_assets.sources.base import ERROR, RAW_ROW

_TEXT = pl.col("text")


class FixedWidthFile(TextFile):
    """A file of lines with padded cells."""

    def _find_headings(self, wanted: Set[str]) -> None:
        widths = self.options.widths or {}
        self.headings, self._widths = list(widths), list(widths.values())
        *self._starts, self._length = accumulate(self._widths, initial=0)
        head = self._head()[:HEAD_ROWS]
        self._is_unbroken = len(head) == 1 and len(head[0].rstrip()) > self._length and self._is_whole_records()
        head = [head[0][: self._length]] if self._is_unbroken else head
        self._above = next((number for number, line in enumerate(head, 1) if self._is_headings(line)), 0)
        self._heading_line = head[self._above - 1].rstrip() if self._above else ""
        if any(self._starts[-1] < len(line.rstrip()) <= self._length for line in head[: max(0, self._above - 1)]):
            self.doubts.append(
                f"{self.name}: the lines above its headings, on line {self._skip + self._above}, were not read."
            )

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        self._warn_if_utf8()
        places = {name: self.names.index(name) for name in columns}
        size, first = batch_rows(1, self._length), self._skip + self._above + 1
        with self._lines() as lines:
            kept = islice(lines, self._skip, None)
            records = islice(self._cut(kept) if self._is_unbroken else kept, self._above, None)
            while some := list(islice(records, size)):
                frame = self._rows(pl.DataFrame({"line": some}).with_row_index(LINE, first))
                first += len(some)
                self._doubt_short_lines(frame)
                cells = {name: _TEXT.str.slice(self._starts[at], self._widths[at]) for name, at in places.items()}
                yield frame.select(
                    *(cell(text.str.strip_chars(" ")).alias(name) for name, text in cells.items()),
                    pl.col(LINE).cast(pl.Int64),
                    *self._marks(),
                )

    def _rows(self, lines: pl.DataFrame) -> pl.DataFrame:
        frame = lines.with_columns(text=pl.col("line").str.strip_chars_end("\r\n").str.strip_chars_start("\f"))
        is_rule = (
            _TEXT.str.contains(RULE)
            & _TEXT.shift().str.strip_chars_end().fill_null(self._heading_line).eq(self._heading_line)
            & bool(self._heading_line)
        )
        is_idle = _TEXT.str.strip_chars_end().is_in(["", self._heading_line]) | _TEXT.str.contains(FOOTER)
        return frame.filter(~is_idle & ~is_rule)

    def _marks(self) -> list[pl.Expr]:
        length = _TEXT.str.len_chars()
        is_cut = (length <= self._starts[-1]) & (pl.col("line") == _TEXT)
        is_in_bytes = (length < self._length) & (_TEXT.str.len_bytes() == self._length)
        reason = (
            pl.when(_TEXT.str.strip_chars_end().str.len_chars() > self._length)
            .then(pl.format(f"{{}} characters, where `widths` add up to {self._length}", length))
            .when(is_cut)
            .then(pl.lit("the file breaks off"))
            .when(is_in_bytes & self.encoding.lower().replace("_", "-").startswith(("utf-8", "utf8")) & self._shifts())
            .then(pl.lit("its cells are padded by bytes, and `widths` count characters"))
        )
        return [
            reason.is_not_null().alias(UNKEYED),
            reason.alias(ERROR),
            pl.when(reason.is_not_null()).then(pl.struct(_TEXT).struct.json_encode()).alias(RAW_ROW),
        ]

    def _shifts(self) -> pl.Expr:
        """Whether counting bytes would move any cell."""
        return _TEXT.str.head(self._starts[-1]).str.contains(r"[^\x00-\x7f]")

    def _doubt_short_lines(self, frame: pl.DataFrame) -> None:
        """Among padded lines, a short one may have lost a character or be broken in two."""
        short = frame.filter(_TEXT.str.len_chars() < self._length)
        if len(short) and not self.doubts and (frame["text"].str.ends_with(" ").any() or 2 * len(short) < len(frame)):
            self.doubts.append(
                f"{self.name}, line {short[LINE][0]} is shorter than the {self._length} characters of `widths`, so "
                "its cells may be out of place. Pad every line."
            )

    def _is_headings(self, line: str) -> bool:
        """Most cells hold their heading, or as much of it as fits."""
        cells = (line[start : start + width].strip() for start, width in zip(self._starts, self._widths, strict=True))
        alike = sum(
            bool(text) and _letters(text) in (_letters(name), _letters(name[:width]), _letters(name[: width - 1]))
            for text, name, width in zip(cells, self.headings, self._widths, strict=True)
            if _letters(text)
        )
        return 2 * alike > len(self.headings) or _letters(line) == _letters("".join(self.headings))

    def _is_whole_records(self) -> bool:
        """Mainframes write no line ends."""
        with self._lines() as all_lines:
            lines = islice(all_lines, self._skip, None)
            return len(next(lines).rstrip("\r\n")) % self._length == 0 and not any(map(str.strip, lines))

    def _cut(self, lines: Iterator[str]) -> Iterator[str]:
        text = next(lines)
        return (text[start : start + self._length] for start in range(0, len(text), self._length))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()
