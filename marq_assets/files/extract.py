"""What is asked of one file, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence, Set
from pathlib import Path

import polars as pl

from marq_assets.project.file_options import FileOptions
from marq_assets.sources.base import SourceError

LINE = "sys_line"  # Int64: where the row starts, counted as an editor or a spreadsheet shows it
UNKEYED = "sys_cut_short"  # Boolean: the row is set aside, and may not be the only one, or the one, that its key names
BATCH_ROWS = 100_000
BATCH_BYTES = 32 * 2**20
MEGABYTE = 10**6


def batch_rows(rows: int, size: float) -> int:
    """How many rows make a batch, where `rows` of them take `size` bytes."""
    return max(1, min(BATCH_ROWS, int(BATCH_BYTES * rows / size))) if rows and size else BATCH_ROWS


def folded(heading: str) -> str:
    return " ".join(heading.split()).lower()


class Extract(ABC):
    """One file of rows."""

    most_bytes = 4000 * MEGABYTE
    row_word = "line"
    cells_can_shift = False  # in a row that is set aside, they may stand under the wrong headings
    headings: Sequence[str]  # as the file spells them
    point_is_usual = True  # with nothing else to go by, 1.250 is one and a quarter

    def __init__(self, path: Path, options: FileOptions, wanted: Set[str]) -> None:
        """`wanted` holds the names that the SELECT uses, by which the row of headings is known."""
        self.path = path
        self.name = path.name
        self.options = options
        self.warnings: list[str] = []
        self.doubts: list[str] = []  # less likely readings, worth a word only when a live row changes
        self._found_as = self._stamp()
        if not (size := path.stat().st_size):
            raise SourceError(f"{self.name} is empty, as a failed export leaves it. Export it again.")
        self.refuse_above(size // MEGABYTE, self.most_bytes // MEGABYTE, "MB")
        self._find_headings(wanted)

    @abstractmethod
    def _find_headings(self, wanted: Set[str]) -> None: ...

    @abstractmethod
    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """These columns, by folded name, with LINE and UNKEYED, and with ERROR and RAW_ROW on a broken line."""

    def schema(self, columns: Sequence[str]) -> dict[str, pl.DataType]:
        return dict.fromkeys(columns, pl.String())

    @property
    def names(self) -> list[str]:
        return [folded(heading) for heading in self.headings]

    def has_changed(self) -> bool:
        return self._stamp() != self._found_as

    def refuse_above(self, amount: int, limit: int, unit: str) -> None:
        if amount > limit:
            raise SourceError(
                f"{self.name} has {amount:,} {unit}, and marq reads at most {limit:,} in a {self.path.suffix} file. "
                "Export fewer rows or columns, or stage the table from a database."
            )

    def _stamp(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns
