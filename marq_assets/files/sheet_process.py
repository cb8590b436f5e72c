"""Reads a workbook in a process of its own, since a native library that aborts takes its process with it.

It is run as a script and imports nothing of marq's, so that it starts quickly. It writes no file.
"""

import io
import pickle
import re
import sys
from functools import reduce
from pathlib import Path
from typing import Any, Literal
from zipfile import ZipFile

import fastexcel
import pyarrow as pa

# Text, in characters for private use, that stands in for a formula's result.
NO_RESULT = "\ue000no result\ue000"
STAND_IN_ZERO = "\ue000zero\ue000"
IDLE_PART_OF_DATE = "^1899-12-31 | 00:00:00$"
_MAY_BE_ROUNDED = r"^-?([0-9]+\.[0-9]+|0|[0-9]{16,})$"

_TAG = rb"<(?:\w+:)?"
_PLACE = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d+)""")
_SIZE_TAG = re.compile(_TAG + rb"dimension\b[^>]*/>")
_FORMULA_CELL = re.compile(rb"<((?:\w+:)?)c\b([^>]*)(?<!/)>\s*<\1f\b(?:[^>]*/>|[^>]*>[^<]*</\1f>)(.*?)</\1c>", re.S)
_RESULT = re.compile(_TAG + rb"(?:v|t)\b[^>]*?(?:/>|>([^<]*))")
_TYPE = re.compile(rb"""\st\s*=\s*["'](\w+)["']""")
_ERROR_TYPE = re.compile(rb"(" + _TAG + rb"""c\s(?:[^>]*\s)?t\s*=\s*["'])e(?=["'])""")
_UNCALCULATED = re.compile(rb"""fullCalcOnLoad\s*=\s*["'](1|true)""")
_WINDOW = 2**22

CellType = Literal["string", "float", "boolean", "datetime"]


def heads(path: Path, sheet: str | None, rows: int, most_cells: int) -> dict[str, Any]:
    """The first rows of the sheet that is named, or else of each visible one."""
    with ZipFile(path) as archive:
        cells = max((_cells(xml) for name in archive.namelist() if _is_sheet(xml := archive.read(name))), default=0)
    if cells > most_cells:
        return {"cells": cells}
    book, found = fastexcel.read_excel(_mended(path)), {}
    for name in book.sheet_names:
        if sheet is None or name.lower() == sheet.lower():
            head = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=rows, dtypes="string")
            if sheet or head.visible == "visible":
                columns = (column.to_pylist() for column in head.to_arrow().columns)
                found[name] = [
                    [(text or "").replace(NO_RESULT, "") for text in row] for row in zip(*columns, strict=True)
                ]
    return {"cells": cells, "sheets": book.sheet_names, "heads": found}


def readings(path: Path, sheet: str, places: list[int]) -> dict[str, Any]:
    """The sheet as text, and as whatever else the columns at `places` need to be made exact."""
    book = fastexcel.read_excel(_mended(path))

    def read_as(kind: CellType) -> pa.RecordBatch:
        return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_arrow()

    found = {"string": (text := read_as("string"))}
    needs: dict[CellType, str] = {"float": _MAY_BE_ROUNDED, "boolean": _MAY_BE_ROUNDED, "datetime": IDLE_PART_OF_DATE}
    for kind, pattern in needs.items():
        if any(any(map(re.compile(pattern).search, filter(None, text[at].to_pylist()))) for at in places):
            found[kind] = read_as(kind).select(places)
    return found


def _is_sheet(xml: bytes) -> bool:
    return b"sheetData" in xml


def _cells(xml: bytes) -> int:
    """A sheet is given room for every cell up to its last one, whatever its size tag says."""
    width = height = 1
    for start in range(0, len(xml), _WINDOW):
        places = _PLACE.findall(xml, start, start + _WINDOW + 100)
        for letters in {letters.upper() for letters, _ in places}:
            width = max(width, reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, letters, 0))
        height = max([height, *map(int, {row for _, row in places})])
    return width * height


def _mended(path: Path) -> bytes:
    """With errors as text, since the library knows only some, and with formulas that have no result marked."""
    copy = io.BytesIO()
    with ZipFile(path) as archive, ZipFile(copy, "w") as mended:
        books = (archive.read(name) for name in archive.namelist() if name.lower().endswith("workbook.xml"))
        uncalculated = any(map(_UNCALCULATED.search, books))
        for name in archive.namelist():
            xml = archive.read(name)
            if _is_sheet(xml):
                xml = _FORMULA_CELL.sub(lambda cell: _marked(cell, uncalculated), _SIZE_TAG.sub(b"", xml, 1))
                xml = _ERROR_TYPE.sub(rb"\1str", xml) if b'"e"' in xml or b"'e'" in xml else xml
            mended.writestr(name, xml)
    return copy.getvalue()


def _marked(cell: re.Match[bytes], uncalculated: bool) -> bytes:
    prefix, attributes, rest = cell.groups()
    result, types = _RESULT.search(rest), _TYPE.findall(attributes)
    if not result or not ((result[1] or b"").strip() or {b"str", b"inlineStr"} & set(types)):
        mark = NO_RESULT
    elif uncalculated and result[1] == b"0" and types in ([], [b"n"]):  # what programs write for want of one
        mark = STAND_IN_ZERO
    else:
        return cell[0]
    kept = _TYPE.sub(b"", attributes)
    return b'<%sc%s t="str"><%sv>%s</%sv></%sc>' % (prefix, kept, prefix, mark.encode(), prefix, prefix)


def main() -> None:
    asked = pickle.load(sys.stdin.buffer)
    try:
        answer = readings(**asked) if "places" in asked else heads(**asked)
    except Exception as error:
        sys.exit(str(error) or type(error).__name__)
    pickle.dump(answer, sys.stdout.buffer)


if __name__ == "__main__":
    main()
