"""Excel workbooks. Each cell becomes text, so that a sheet is typed as a CSV file is."""

import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence, Set
from typing import Any
from zipfile import ZipFile

import polars as pl

from marq_assets.files import sheet_process
from marq_assets.files.extract import BATCH_ROWS, LINE, MEGABYTE, UNKEYED, Extract
from marq_assets.files.grid import HEAD_ROWS, cell, find_headings
from marq_assets.files.sheet_process import IDLE_PART_OF_DATE, NO_RESULT, STAND_IN_ZERO
from marq_assets.sources.base import ERROR, RAW_ROW, SourceError

MOST_UNPACKED_BYTES = 500 * MEGABYTE
MOST_CELLS = 30_000_000
_EXCEL_DIGITS = 15
_RECALCULATE = "Open the workbook in a spreadsheet program, and save it"


class UnreadableSheetError(Exception):
    """The library that reads sheets refused the file, or died of it."""


class Workbook(Extract):
    """A sheet of a spreadsheet."""

    most_bytes = 100 * MEGABYTE
    row_word = "row"

    def _find_headings(self, wanted: Set[str]) -> None:
        with ZipFile(self.path) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
        self.refuse_above(unpacked // MEGABYTE, MOST_UNPACKED_BYTES // MEGABYTE, "MB when unpacked")
        answer = self._ask(sheet=self.options.sheet, rows=HEAD_ROWS, most_cells=MOST_CELLS)
        self.refuse_above(answer["cells"], MOST_CELLS, "cells in a sheet, counting empty ones")
        if self.options.sheet and not answer["heads"]:
            names = ", ".join(answer["sheets"])
            raise SourceError(f"{self.name} has no sheet `{self.options.sheet}`. Set `sheet` to one of: {names}.")
        found = {name: headings for name, rows in answer["heads"].items() if (headings := find_headings(rows, wanted))}
        if not found:
            raise SourceError(f"{self.name} has no headings in its first {HEAD_ROWS} rows. Export it with headings.")
        self._sheet = max(found, key=lambda name: found[name].matches)
        best = found[self._sheet]
        if len(alike := [name for name in found if found[name].matches == best.matches > 0]) > 1:
            raise SourceError(f"{self.name} has these columns on several sheets: {', '.join(alike)}. Set `sheet`.")
        self.headings, self._above = best.cells, best.index

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        places = {name: self.names.index(name) for name in columns}
        answer = self._ask(sheet=self._sheet, places=list(places.values()))
        readings = {kind: pl.DataFrame(batch) for kind, batch in answer.items()}
        text = readings["string"]
        text = text.with_columns(self._exact(text.to_series(place), readings) for place in places.values())
        chosen = {name: pl.col(text.columns[place]) for name, place in places.items()}
        filled = pl.any_horizontal(~pl.all().exclude(LINE).str.strip_chars().is_in(["", NO_RESULT, STAND_IN_ZERO]))
        lacks = [pl.when(value == NO_RESULT).then(pl.lit(name)) for name, value in chosen.items()]
        lacking = pl.coalesce(*lacks, pl.lit(None, pl.String))
        frame = text.with_row_index(LINE, 1).slice(self._above + 1).filter(filled | lacking.is_not_null())
        if zeros := [name for name, value in chosen.items() if frame.select((value == STAND_IN_ZERO).any()).item()]:
            self.warnings.append(
                f"{self.name} was saved without calculating, so the 0 of a formula under `{zeros[0]}` may not be its "
                f"result. {_RECALCULATE}."
            )
        frame = frame.select(
            *(cell(value.replace({NO_RESULT: "", STAND_IN_ZERO: "0"})).alias(name) for name, value in chosen.items()),
            pl.col(LINE).cast(pl.Int64),
            pl.lit(False).alias(UNKEYED),
            pl.format(f"the formula under `{{}}` has no saved result. {_RECALCULATE}", lacking).alias(ERROR),
        )
        yield from frame.with_columns(pl.lit(None, pl.String).alias(RAW_ROW)).iter_slices(BATCH_ROWS)

    def _exact(self, text: pl.Series, readings: dict[str, pl.DataFrame]) -> pl.Series:
        """The library's text rounds numbers to nine places, and gives every date a time."""
        exact = text
        if "float" in readings:
            is_number = readings["boolean"][text.name].is_not_null() & text.str.contains("[0-9]")
            exact = self._spelled(readings["float"][text.name].set(~is_number.fill_null(False), None)).fill_null(text)
        if "datetime" in readings:
            is_date = readings["datetime"][text.name].is_not_null()
            exact = text.str.replace(IDLE_PART_OF_DATE, "").zip_with(is_date & text.str.contains(":"), exact)
        return exact.alias(text.name)

    def _spelled(self, numbers: pl.Series) -> pl.Series:
        """With the 15 digits that Excel shows: what lies beyond them is noise from its binary arithmetic."""
        text = numbers.cast(pl.String).str.strip_suffix(".0")
        noisy = (text.str.len_bytes() > _EXCEL_DIGITS).arg_true()
        text = text.scatter(noisy, pl.Series([f"{n:.{_EXCEL_DIGITS}g}" for n in numbers[noisy]], dtype=pl.String))
        if text.str.contains(".", literal=True).any():
            self.options = self.options.updated(decimal_mark=self.options.decimal_mark or ".")
        return text.str.replace(".", self.options.decimal_mark or ".", literal=True)

    def _ask(self, **request: object) -> dict[str, Any]:
        command = [sys.executable, "-P", sheet_process.__file__]
        asked = pickle.dumps({"path": self.path, **request})
        ended = subprocess.run(command, input=asked, capture_output=True, check=False)
        if ended.returncode:
            said = ended.stderr.decode(errors="replace").strip()
            raise UnreadableSheetError(said or f"its reader ended with status {ended.returncode}")
        return dict(pickle.loads(ended.stdout))
