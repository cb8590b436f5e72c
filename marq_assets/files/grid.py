"""Finds the table in rows of cells, as text files and spreadsheets both have them."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from statistics import multimode

import polars as pl

from marq_assets.files.extract import folded

HEAD_ROWS = 200  # the headings must be among these
MOST_COLUMNS = 2000

Row = Sequence[str]


@dataclass(frozen=True)
class Headings:
    index: int  # among the rows
    cells: Row
    matches: int  # how many of the wanted names it holds

    @property
    def merit(self) -> tuple[int, int]:
        return self.matches, _filled(self.cells)


def find_headings(rows: Sequence[Row], wanted: Set[str]) -> Headings | None:
    """The row with most of the wanted names. Failing that, the first that is as full as rows usually are."""
    found = [Headings(i, row, len(wanted & set(map(folded, row)))) for i, row in enumerate(rows) if _filled(row)]
    if not found:
        return None
    best = max(found, key=lambda headings: headings.merit)
    if best.matches:
        return best
    usual = max(multimode(_filled(headings.cells) for headings in found))
    return next(headings for headings in found if _filled(headings.cells) >= usual)


def cell(text: pl.Expr) -> pl.Expr:
    return pl.when(text != "").then(text)


def _filled(row: Row) -> int:
    return sum(bool(text.strip()) for text in row)
