import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from marq_assets.files import sheet_process

SHEET = "xl/worksheets/sheet1.xml"


def write_workbook(extracts, **sheets):
    with xlsxwriter.Workbook(extracts.folder / "people.xlsx", {"default_date_format": "d/m/yy h:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number + 1, 1, row)
                if "#N/A" in row:
                    sheet.write_formula(number + 1, 1 + row.index("#N/A"), "=NA()", None, "#N/A")


def test_cells_become_text_as_written_whatever_the_first_rows_hold(extracts):
    cells = {
        "0042": "0042",
        "1.50": "1.50",
        "2021-03-25 00:00:00": "2021-03-25 00:00:00",
        "#N/A": "#N/A",
        "": None,
        42: "42",
        123456789.12: "123456789.12",
        1.23456789012345: "1.23456789012345",
        0.7999999999999999: "0.8",
        1e-12: "1e-12",
        123456789012345: "123456789012345",
        True: "true",
        date(2021, 3, 25): "2021-03-25",
        datetime(2021, 3, 25, 8, 30): "2021-03-25 08:30:00",
        time(8, 30): "08:30:00",
    }
    rows = list(enumerate([*["word"] * 1100, *cells]))
    write_workbook(extracts, Sheet=[("Staff query", 15), (), (" ID", "V"), *rows, (), (" ",)])
    read = extracts.read("select id, v from people", id="int")
    assert ([v for _, v in sorted(read.rows)], read.reasons) == (["word"] * 1100 + list(cells.values()), [])


@pytest.mark.parametrize("header", ["", 'decimal_mark = ","'])
def test_number_cells_are_exact_and_errors_are_set_aside(extracts, header):
    write_workbook(extracts, Sheet=[("id", "v"), (1, 1.234), (2, "#N/A"), (3, 1.2345), (4, 123456789012345678)])
    read = extracts.read("select id, v from people", header, id="int", v="decimal(30,3)")
    assert (read.rows, read.keys_aside) == ([(1, Decimal("1.234"))], [("2",), ("3",), ("4",)])


def test_the_sheet_is_the_one_with_the_columns_or_must_be_named(extracts):
    write_workbook(extracts, Notes=[("Read me",)], Empty=[], Now=[("id",), (1,)])
    assert extracts.read().rows == [("1",)]
    write_workbook(extracts, Then=[("id",), (1,)], Now=[("id",), (2,)])
    assert "Then, Now. Set `sheet`" in extracts.refusal()
    assert extracts.read(header='sheet = "now"').rows == [("2",)]
    assert "one of: Then, Now" in extracts.refusal(header='sheet = "Later"')


def test_a_stray_cell_in_the_far_corner_is_refused_before_it_fills_memory(extracts):
    with xlsxwriter.Workbook(extracts.folder / "people.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", "x")
    edit_sheet(extracts, ("A1:XFD1048576", "A1"))
    assert "17,179,869,184 cells" in extracts.refusal()


@pytest.mark.parametrize("name", ["people.xlsx", "people.parquet"])
def test_a_damaged_file_is_named(extracts, name):
    assert f"{name} is damaged" in extracts.write("id\n1\n2\n3\n4\n5\n", name).refusal()


def test_parquet_keeps_its_own_types(extracts):
    values = {
        "id": (pa.array([2**63 - 1]), "bigint", 2**63 - 1),
        "huge": (pa.array([2**64 - 1], pa.uint64()), "decimal(20, 0)", 2**64 - 1),
        "wide": (pa.array([Decimal("9" * 38)]), "decimal(38, 0)", Decimal("9" * 38)),
        "blank": (pa.array([""]), "varchar", ""),
        "nothing": (pa.nulls(1), "varchar", None),
        "coded": (pa.array(["a"]).dictionary_encode(), "varchar", "a"),
        "guid": (pa.array([UUID(int=7).bytes], pa.uuid()), "varchar", str(UUID(int=7))),
        "bytes": (pa.array([b"\xff"]), "blob", b"\xff"),
        "last": (pa.array([date.max]), "date", date.max),
        "fine": (pa.array([1999], pa.timestamp("ns")), "timestamp", datetime(1970, 1, 1, 0, 0, 0, 1)),
        "clock": (pa.array([1999], pa.time64("ns")), "time", time(0, 0, 0, 1)),
        "zoned": (pa.array([0], pa.timestamp("ms", "Asia/Tokyo")), "timestamptz", datetime(1970, 1, 1, tzinfo=UTC)),
    }
    table = pa.table({name.upper(): array for name, (array, _, _) in values.items()} | {"list": [[1]]})
    pq.write_table(table, extracts.folder / "people.parquet")
    read = extracts.read(f"select {', '.join(values)} from people")
    assert read.types == {name: type_ for name, (_, type_, _) in values.items()}
    assert read.rows == [tuple(value for _, _, value in values.values())]
    catalogue = extracts.open()[0].catalogue("people")
    assert {column.name.lower(): str(column.type) for column in catalogue.columns} == read.types
    assert list(catalogue.unreadable) == ["list"]


def test_types_override_parquets_own_without_rounding(extracts):
    table = pa.table({"id": [1, 2], "pay": [1.5, 1.555], "hired": ["3/25/2021", None]})
    pq.write_table(table, extracts.folder / "people.parquet")
    read = extracts.read("select id, pay, hired from people", pay="decimal(6,2)", hired="date")
    assert (read.rows, read.keys_aside) == ([(1, 1.5, date(2021, 3, 25))], [("2",)])


def test_the_last_day_survives_in_a_file_from_spark(extracts):
    table = pa.table({"id": [datetime(9999, 12, 31)]})
    pq.write_table(table, extracts.folder / "people.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert extracts.read().rows == [(datetime(9999, 12, 31),)]


def edit_sheet(extracts, *changes):
    path = extracts.folder / "people.xlsx"
    with ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for pattern, replacement in changes:
        parts[SHEET], made = re.subn(pattern.encode(), replacement.encode(), parts[SHEET])
        assert made
    with ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)


def test_formulas_without_results_are_noticed_and_any_error_is_text(extracts):
    rows = [("v", "id", "other"), ("=1+1", 1), ("=2+2", 2), ("=3+3", 3), ("=4+4", 4), ("=5+5", 5), ("a", 6, "=6+6")]
    write_workbook(extracts, Sheet=rows)
    edit_sheet(
        extracts,
        (r"(1\+1|6\+6)</f><v>0</v>", r"\1</f>"),
        (r"(2\+2)</f><v>0</v>", r"\1</f><v/>"),
        (r"><f>3\+3</f><v>0", r' t="e"><f>3+3</f><v>#SPILL!'),
        (r"><f>4\+4</f><v>0", r' t="str"><f>4+4</f><v>'),
    )
    read = extracts.read("select id, v from people", id="int")
    assert (read.rows, read.keys_aside) == ([(3, "#SPILL!"), (4, None), (5, "0"), (6, "a")], [("1",), ("2",)])
    assert "row 3: the formula under `v` has no saved result" in read.reasons[0]
    assert "without calculating" in read.warnings


def test_a_reader_that_aborts_fails_only_its_table(extracts, monkeypatch):
    write_workbook(extracts, Sheet=[("id",), (1,)])
    (script := extracts.root / "dies.py").write_text("import os; os._exit(134)")
    monkeypatch.setattr(sheet_process, "__file__", str(script))
    assert "status 134" in extracts.refusal()
