"""Excel workbooks. Each cell becomes text, so that a sheet is typed as a CSV file is."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cache, reduce
from typing import Literal
from zipfile import ZipFile

import fastexcel
import polars as pl

from marq_assets.files.extract import BATCH_ROWS, CUT_SHORT, LINE, MEGABYTE, Extract
from marq_assets.files.grid import HEAD_ROWS, Headings, cell, find_headings
from marq_assets.sources.base import ERROR, RAW_ROW, SourceError

MOST_UNPACKED_BYTES = 500 * MEGABYTE
MOST_CELLS = 30_000_000
_EXCEL_DIGITS = 15
_LAST_CELL = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?", "Null": "#NULL!", "Num": "#NUM!", "Ref": "#REF!"}
_IDLE_PART_OF_DATE = "^1899-12-31 | 00:00:00$"

CellType = Literal["string", "float", "boolean", "datetime"]


class Workbook(Extract):
    """A sheet of a spreadsheet."""

    most_bytes = 100 * MEGABYTE
    row_word = "row"

    def _find_headings(self, wanted: Set[str]) -> None:
        self._refuse_if_too_large()
        self._book = fastexcel.read_excel(self.path)
        found: dict[str, Headings] = {}
        for name in self._sheet_names():
            sheet = self._book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")
            rows = sheet.to_polars().fill_null("").rows()
            if (sheet.visible == "visible" or self.options.sheet) and (headings := find_headings(rows, wanted)):
                found[name] = headings
        if not found:
            raise SourceError(f"{self.name} has no headings in its first {HEAD_ROWS} rows. Export it with headings.")
        self._sheet = max(found, key=lambda name: found[name].matches)
        best = found[self._sheet]
        if len(alike := [name for name in found if found[name].matches == best.matches > 0]) > 1:
            raise SourceError(f"{self.name} has these columns on several sheets: {', '.join(alike)}. Set `sheet`.")
        self.headings, self._above = best.cells, best.index

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        places = {name: self.names.index(name) for name in columns}
        text = self._text(places.values())
        filled = pl.any_horizontal(pl.all().exclude(LINE).str.strip_chars() != "")
        frame = text.with_row_index(LINE, 1).slice(self._above + 1).filter(filled)
        yield from frame.select(
            *(cell(pl.col(text.columns[place])).alias(name) for name, place in places.items()),
            pl.col(LINE).cast(pl.Int64),
            pl.lit(False).alias(CUT_SHORT),
            *(pl.lit(None, pl.String).alias(name) for name in (ERROR, RAW_ROW)),
        ).iter_slices(BATCH_ROWS)

    def _text(self, places: Iterable[int]) -> pl.DataFrame:
        """fastexcel's text rounds numbers to nine places and leaves out errors: both are mended at `places`."""

        @cache
        def read_as(kind: CellType) -> pl.DataFrame:
            return self._load(kind).to_polars()

        batch, faults = self._load("string").to_arrow_with_errors()
        columns = pl.DataFrame(batch).get_columns()
        for place in places:
            text = columns[place]
            if text.str.contains(r"^-?([0-9]+\.[0-9]+|0|[0-9]{16,})$").any():
                is_number = read_as("boolean")[text.name].is_not_null() & text.str.contains("[0-9]")
                text = self._spelled(read_as("float")[text.name]).zip_with(is_number.fill_null(False), text)
            if text.str.contains(_IDLE_PART_OF_DATE).any():
                is_date = read_as("datetime")[text.name].is_not_null()
                text = text.str.replace(_IDLE_PART_OF_DATE, "").zip_with(is_date, text)
            errors = [fault for fault in (faults.errors if faults else ()) if fault.offset_position[1] == place]
            spelled = pl.Series([_error_text(error.detail) for error in errors], dtype=pl.String)
            columns[place] = text.scatter([error.offset_position[0] for error in errors], spelled) if errors else text
        return pl.DataFrame(columns)

    def _spelled(self, numbers: pl.Series) -> pl.Series:
        """With the 15 digits that Excel shows: what lies beyond them is noise from its binary arithmetic."""
        text = numbers.cast(pl.String).str.strip_suffix(".0")
        noisy = (text.str.len_bytes() > _EXCEL_DIGITS).arg_true()
        text = text.scatter(noisy, pl.Series([f"{n:.{_EXCEL_DIGITS}g}" for n in numbers[noisy]], dtype=pl.String))
        if text.str.contains(".", literal=True).any():
            self.options = self.options.updated(decimal_mark=self.options.decimal_mark or ".")
        return text.str.replace(".", self.options.decimal_mark or ".", literal=True)

    def _load(self, kind: CellType) -> fastexcel.ExcelSheet:
        return self._book.load_sheet(self._sheet, header_row=None, skip_rows=0, dtypes=kind)

    def _sheet_names(self) -> list[str]:
        given, names = self.options.sheet, self._book.sheet_names
        if chosen := [name for name in names if given is None or name.lower() == given.lower()]:
            return chosen
        raise SourceError(f"{self.name} has no sheet `{given}`. Set `sheet` to one of: {', '.join(names)}.")

    def _refuse_if_too_large(self) -> None:
        """A sheet is unpacked whole, with room for every cell up to its last one."""
        with ZipFile(self.path) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
            self.refuse_above(unpacked // MEGABYTE, MOST_UNPACKED_BYTES // MEGABYTE, "MB when unpacked")
            for name in archive.namelist():
                with archive.open(name) as part:
                    last = _LAST_CELL.search(part.read(4096))
                if last:
                    width = reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, last[1], 0)
                    self.refuse_above(width * int(last[2]), MOST_CELLS, "cells in a sheet, counting empty ones")


def _error_text(detail: str) -> str:
    return next((text for name, text in _ERRORS.items() if f"Error({name})" in detail), "#VALUE!")
