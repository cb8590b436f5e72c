"""What delimited and fixed-width files share: an encoding, lines, and what tools print around a table."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import TextIO

from marq_assets.files.extract import Extract
from marq_assets.sources.base import SourceError

END_MARK = "\x1a"  # of DOS
BYTE_ORDER_MARK = "\ufeff"
# What SQL Server Management Studio and sqlcmd print around a result.
RULE = r"^[- ]*--[- ]*$"
FOOTER = r"^(\(\d+ rows?(\(s\))? affected\)|Completion time: \d{4}-\S+)$"
_BLOCK = 1_000_000
_IDLE = END_MARK + " \t\r\n"


class TextFile(Extract):
    """A file of lines."""

    cells_can_shift = True

    @property
    def encoding(self) -> str:
        return self.options.encoding or "utf-8"

    @contextmanager
    def _lines(self) -> Iterator[Iterator[str]]:
        """Each with its line end."""
        with self._open() as file:
            yield chain.from_iterable(_blocks(file))

    @property
    def _skip(self) -> int:
        return self.options.skip or 0

    def _head(self) -> list[str]:
        """The first lines, after those that are skipped."""
        with self._open() as file:
            head = file.read(_BLOCK)
        return list(io.StringIO(_without_end_mark(head), newline=""))[self._skip :]

    def _warn_if_utf8(self) -> None:
        """Most encodings read any bytes, so only this shows that the export has changed its own."""
        if codecs.lookup(self.encoding).name.startswith("utf"):
            return
        with suppress(UnicodeError), self.path.open(encoding="utf-8") as file:
            if sum(not block.isascii() for block in iter(lambda: file.read(_BLOCK), "")):
                self.warnings.append(
                    f'{self.name} was read as {self.encoding}, but looks like UTF-8. If it is, set encoding = "utf-8".'
                )

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            file = self.path.open(encoding=self.encoding, newline="")
        except LookupError:
            raise SourceError(f'`encoding` is "{self.encoding}", which is unknown. Try "cp1252" or "utf-16".') from None
        try:
            with file:
                if file.read(1) != BYTE_ORDER_MARK:
                    file.seek(0)
                yield file
        except UnicodeError:
            raise SourceError(
                f"{self.name}, line {self._undecodable_line()} is not {self.encoding}. Set `encoding` on the source "
                'or the table: "cp1252" for a CSV from Excel on Windows, "utf-16" for its Unicode text.'
            ) from None

    def _undecodable_line(self) -> int:
        with suppress(UnicodeError), self.path.open(encoding=self.encoding, errors="replace") as file:
            return next((number for number, line in enumerate(file, 1) if "\ufffd" in line), 1)
        return 1


def line_end(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def _blocks(file: TextIO) -> Iterator[list[str]]:
    held: list[str] = []
    while block := file.readlines(_BLOCK):
        if any(line.strip(_IDLE) for line in block):
            yield held
            held = []
        held += block
    yield list(io.StringIO(_without_end_mark("".join(held)), newline=""))


def _without_end_mark(text: str) -> str:
    end = len(text.rstrip(_IDLE))
    return text[:end] + text[end:].replace(END_MARK, "")
