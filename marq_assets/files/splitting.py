"""Splits lines into cells.

The standard library does it. Unlike the readers of polars, Arrow and DuckDB it takes mixed line ends and ragged
lines together with quoted line breaks, refuses a quote that never closes, and knows each row's line.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, tee
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from _csv import Reader

LONGEST_CELL = 10_000_000


class Record(NamedTuple):
    """The cells of one row, and the lines that they came from."""

    line: int
    cells: list[str]
    lines: list[str]


@dataclass(frozen=True)
class Splitter:
    """One way to read a delimited file."""

    separator: str
    quote: str
    escape: str
    spaced: bool = False  # a blank after a separator is no part of the cell

    def reader(self, lines: Iterable[str], *, strict: bool = False) -> "Reader":
        csv.field_size_limit(LONGEST_CELL)
        if self.escape and self.escape != self.quote:
            lines = self._with_doubled_quotes(lines) if self.quote else map(self._with_idle_escapes_doubled, lines)
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=None if self.quote else self.escape or None,
            skipinitialspace=self.spaced,
            strict=strict,
        )

    def records(self, lines: Iterable[str], first: int = 1) -> Iterator[Record]:
        split, kept = tee(lines)
        reader, read = self.reader(split), 0
        for cells in reader:
            yield Record(first + read, cells, list(islice(kept, reader.line_num - read)))
            read = reader.line_num

    def _with_doubled_quotes(self, lines: Iterable[str]) -> Iterator[str]:
        """The library's own escape would also take the backslashes out of C:\\new."""
        s, q, e = map(re.escape, (self.separator, self.quote, self.escape))
        cells = re.compile(
            rf"(?<![^{s}]){' *' * self.spaced}(?:{q}((?:[^{q}{e}]|{e}.?|{q}{q})*+)({q}?)|([^{s}\r\n]+))", re.DOTALL
        )
        escaped, doubled, is_open = re.compile(rf"{e}([{q}{e}])"), self.quote * 2, False

        def standard(cell: re.Match[str]) -> str:
            nonlocal is_open
            inner, closing, bare = cell.groups()
            is_open = bare is None and not closing
            if bare is None:
                return self.quote + escaped.sub(lambda m: m[1].replace(self.quote, doubled), inner) + closing
            if self.quote not in bare:
                return bare
            return (
                self.quote
                + bare.replace(self.escape + self.quote, self.quote).replace(self.quote, doubled)
                + self.quote
            )

        for line in lines:
            if is_open:
                yield cells.sub(standard, self.quote + line)[1:]
            else:
                yield cells.sub(standard, line) if self.quote in line else line

    def _with_idle_escapes_doubled(self, line: str) -> str:
        def kept(pair: re.Match[str]) -> str:
            if pair[1] == "\r\n":
                return f"{self.escape}\r{self.escape}\n"
            return pair[0] if pair[1] in (self.separator, self.escape, "\r", "\n") else self.escape + pair[0]

        return re.sub(rf"(?s){re.escape(self.escape)}(\r\n|.?)", kept, line) if self.escape in line else line
