"""Looks at the lines of a delimited file that can be read in two ways.

Where the other reading is the likelier, the lines are set aside. Where it is not, they load, with a message.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from marq_assets.files.extract import Extract, folded
from marq_assets.files.splitting import Record, Splitter
from marq_assets.files.text import BYTE_ORDER_MARK, END_MARK, FOOTER, line_end
from marq_assets.sources.base import SourceError

JOINTS = END_MARK + BYTE_ORDER_MARK  # left inside a file that was joined from several
_SET_QUOTE = """Set quote = "" if the file uses no quoting, or quote = '"' if it does."""
_MEND_BREAK = """Quote each cell that holds a line break. If all are, and rows may be short, set quote = '"'."""
_MOST_PIECES = 1000


class LineReview:
    """Which lines are set aside or passed over. What there is to say goes to the file's warnings and doubts."""

    def __init__(self, file: Extract, splitter: Splitter, width: int, head: Sequence[Record], above: int) -> None:
        """`width` is the number of cells in a whole line. `head` starts the file, with `above` before the headings."""
        self.aside: dict[int, str] = {}
        self.passed_over: set[int] = set()
        self._file, self._splitter, self._width = file, splitter, width
        self._names = file.names
        self._trusts_quotes = file.options.quote is not None or bool(splitter.escape)
        rows = [record for record in head[above + 1 :] if _is_row(record) and record.cells != head[above].cells]
        whole = [record for record in rows if len(record.cells) >= len(self._names)]
        self._first_cells = {_likeness(record.cells[0]) for record in whole or rows[:1]}
        short = sum(1 < len(record.cells) < len(self._names) for record in rows)
        self._is_ragged = bool(file.options.quote) or short > max(4, len(rows) // 4)
        self._said: set[str] = set()
        self._heading_end = line_end(head[above].lines[-1])
        self._shows_quoting = head[above].lines[0].startswith(splitter.quote or "\n") or any(
            len(record.lines) == 1 and splitter.separator in "".join(record.cells) for record in whole
        )
        self._read_top(head[:above], head[above])

    def _read_top(self, titles: Sequence[Record], headings: Record) -> None:
        if len(headings.lines) > 1 and self._swallows_rows(headings):
            raise SourceError(f"{self._file.name}, line {headings.line}: {_swallowing(headings)}. {_SET_QUOTE}")
        for title in titles:
            filled = [cell for cell in title.cells if cell.strip()]
            is_bare_key = len(filled) == 1 and " " not in filled[0] and self._starts_a_row(title.cells)
            if (len(filled) > 1 or is_bare_key) and self._is_whole(title.cells):
                is_likely = self._starts_a_row(title.cells) and _likeness(title.cells[0])[0]
                message = "looks like a row, but is above the headings, so was not read. Put the headings first."
                self._say(title, message, always=is_likely and 2 * len(filled) > len(self._names))

    def read(self, records: Iterable[Record]) -> None:
        """All that lies below the headings."""
        for pieces, ends_file in self._joinable(self._rows(records)):
            if (
                pieces[0].line in self.aside
                and self._is_whole(pieces[-1].cells)
                and self._starts_a_row(pieces[-1].cells)
            ):
                continue  # the first is the end of the row before
            ends = {line_end(piece.lines[-1]) or self._heading_end for piece in pieces}
            is_footer = ends_file and not self._is_short(pieces[0])
            are_rows = self._is_ragged or is_footer or all(self._starts_a_row(piece.cells) for piece in pieces)
            if len(ends) == 1 and are_rows:
                cure = "Give each row all its separators." if self._is_ragged else _MEND_BREAK
                message = f"and the next were read as two rows, but may be one with a line break in it. {cure}"
                self._say(pieces[0], message, always=not self._is_ragged)
            else:
                self._set_pieces_aside(pieces)

    def _rows(self, records: Iterable[Record]) -> Iterator[Record]:
        """Looks at each alone, and beside the one before."""
        broken_off: Record | None = None
        usual_end = self._heading_end
        for record in filter(_is_row, records):
            if self._repeats_headings(record):
                continue
            end = line_end(record.lines[-1])
            self._look_at(record, end)
            if broken_off and end == usual_end:  # whatever their cells add up to
                self._set_pieces_aside([broken_off, record])
            broken_off = record if self._is_short(record) and end != usual_end else None
            usual_end = usual_end if broken_off else end
            yield record

    def _look_at(self, record: Record, end: str) -> None:
        cells, separator = record.cells, self._splitter.separator
        if len(record.lines) > 1 and self._swallows_rows(record):
            self.aside[record.line] = _swallowing(record)
            self._say(record, f"was set aside: {_swallowing(record)}. {_SET_QUOTE}", topic="quote")
        elif cells[0].startswith(tuple(JOINTS)):
            self.aside[record.line] = "it starts with a byte-order mark or an end mark, as where two files were joined"
        elif self._is_short(record) and not end:
            self.aside[record.line] = f"the file breaks off, with {len(cells)} cells for {len(self._names)} headings"
        elif self._is_short(record) and not self._trusts_quotes and self._is_whole(record.lines[0].split(separator)):
            is_prose = all(part.startswith(" ") for cell in cells for part in cell.split(separator)[1:])
            self._say(record, f"has all its cells only if its quotes are text. {_SET_QUOTE}", always=not is_prose)

    def _swallows_rows(self, record: Record) -> bool:
        """Whether two stray quotes, lines apart, are likelier than one cell with line breaks."""
        separator = self._splitter.separator
        is_complete = self._is_whole(record.cells)
        if is_complete and (self._trusts_quotes or not self._splitter.quote):
            return False
        if len(record.cells) > self._width:
            return True
        first, *others = (line.rstrip("\r\n").split(separator) for line in record.lines if line.strip())
        if len(self._names) > 1 and not any(separator in cell and re.search("[\r\n]", cell) for cell in record.cells):
            return False
        alike = [cells for cells in others if self._starts_a_row(cells) and len(cells) >= min(2, len(self._names))]
        whole = [cells for cells in alike if self._is_whole(cells)]
        is_likely = not self._shows_quoting and whole and (self._is_whole(first) or whole[0] is not others[-1])
        if is_likely or (whole and not is_complete):
            return True
        if alike or any(map(self._is_whole, others)):
            message = f"was read as one row over {len(record.lines)} lines, which may be rows. {_SET_QUOTE}"
            if not self._trusts_quotes and (not is_complete or any(map(self._is_whole, (first, *others)))):
                self._say(record, message, always=bool(alike) and not is_complete, topic="lines")
        return False

    def _repeats_headings(self, record: Record) -> bool:
        if len(self._names) < 2 or folded(record.cells[0].strip(JOINTS + '"')) not in self._names:
            return False
        names = [folded(cell.strip(JOINTS + '"')) for cell in record.cells]
        if names == self._names:
            self.passed_over.add(record.line)
            self._say(record, "repeats the headings, and was passed over. Export them once.", always=False)
        elif len(set(filter(None, names)) & set(self._names)) >= max(2, 0.75 * len(set(filter(None, self._names)))):
            raise SourceError(
                f"{self._file.name}, line {record.line} has other headings, as where two exports were joined. "
                "Give the file one row of headings."
            )
        return record.line in self.passed_over

    def _joinable(self, rows: Iterable[Record]) -> Iterator[tuple[list[Record], bool]]:
        """Runs of lines that would be one whole row if their breaks were in its cells, and whether each is the last."""
        run = deque[Record]()
        separators = 0
        for row in chain(rows, [None]) if len(self._names) > 1 else ():
            more = len(row.cells) - 1 if row else self._width
            if len(run) > 1 and len(self._names) <= separators + 1 <= self._width < separators + more + 1:
                yield list(run), row is None
            while run and (separators + more >= self._width or len(run) > _MOST_PIECES):
                separators -= len(run.popleft().cells) - 1
            if row:
                run.append(row)
                separators += more

    def _set_pieces_aside(self, pieces: Sequence[Record]) -> None:
        reason = f"lines {pieces[0].line} to {pieces[-1].line} look like one row with a line break in a cell"
        for piece in pieces:
            self.aside.setdefault(piece.line, reason)
        self._say(pieces[0], f"was set aside: {reason}. {_MEND_BREAK}", topic="break")

    def _is_short(self, record: Record) -> bool:
        return len(record.cells) < len(self._names)

    def _is_whole(self, cells: Sequence[str]) -> bool:
        return len(self._names) <= len(cells) <= self._width

    def _starts_a_row(self, cells: Sequence[str]) -> bool:
        return _likeness(cells[0]) in self._first_cells

    def _say(self, record: Record, message: str, *, always: bool = True, topic: str = "") -> None:
        """Only of the first line with each fault."""
        if (said := f"{topic or message}{always}") not in self._said:
            self._said.add(said)
            told = self._file.warnings if always else self._file.doubts
            told.append(f"{self._file.name}, line {record.line} {message}")


def _is_row(record: Record) -> bool:
    text = "".join(record.cells).strip()
    return bool(text) and not (len(record.cells) == 1 and re.search(FOOTER, text))


def _likeness(cell: str) -> tuple[bool, bool]:
    """Enough to tell a code or a number from words."""
    return any(map(str.isdigit, cell)), any(map(str.isalpha, cell))


def _swallowing(record: Record) -> str:
    return f"a quoted cell runs on to line {record.line + len(record.lines) - 1}, over what look like whole rows"
