import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

from marq_assets.files import delimited
from marq_assets.sources.base import SourceError

MONEY = "decimal(12,3)"
DAY = date(2021, 3, 25)


@pytest.fixture
def column(extracts):
    """The values of one column, in the file's order, with "aside" for those set aside."""

    def read(values, type_, header="", separator="\t", select="select id, v from people"):
        extracts.write(f"id{separator}v\n" + "".join(f"{n}{separator}{value}\n" for n, value in enumerate(values)))
        found = dict(extracts.read(select, header, id="int", v=type_).rows)
        return [found.get(n, "aside") for n in range(len(values))]

    return read


@pytest.mark.parametrize(
    ("values", "type_", "expected"),
    [
        (["1,250", "3.5", "(2.5)", "4-", "\u22121", "1e2"], MONEY, [1250, 3.5, -2.5, -4, -1, 100]),
        (["1,250", "1.250", "3,5", "1 000,5", "1'000"], MONEY, [1.25, 1250, 3.5, 1000.5, 1000]),
        (["1.250", " 7 ", "null"], MONEY, [1.25, 7, None]),
        (["0,250"], MONEY, [0.25]),
        (["1.5", "2.5", "1,5", "1,2,3", "n/a", "-", "1 2"], MONEY, [1.5, 2.5, *["aside"] * 5]),
        (["1,250", "12.0", "1.23457E+11"], "bigint", [1250, 12, "aside"]),
        (["1,250"], "int", [1250]),
        (["1,5E+20", "-inf"], "double", [1.5e20, float("-inf")]),
        (["25-MAR-2021", "25 March 2021", "Mar 25, 2021", "2021/3/25", "20210325"], "date", [DAY] * 5),
        (["01/02/2021", "25/03/2021", "31/02/2021", "44280"], "date", [date(2021, 2, 1), DAY, "aside", "aside"]),
        (["01/02/2021", "3/25/2021 0:00", "3/25/2021 0:01"], "date", [date(2021, 1, 2), DAY, "aside"]),
        (["03/03/2021", "2021-03-25"], "date", [date(2021, 3, 3), DAY]),
        (["3/25/2021 1:30 PM", "2021-03-25-13.30.00.000000"], "timestamp", [datetime(2021, 3, 25, 13, 30)] * 2),
        (
            ["2021-03-25 02:00+02:00", "2021-03-25 02:00:00"],
            "timestamptz",
            [datetime(2021, 3, 25, tzinfo=UTC), "aside"],
        ),
        (["12:30 am", "8:05", "8.50", "13:00 PM"], "time", [time(0, 30), time(8, 5), "aside", "aside"]),
        (["Y", " no", "TRUE", "maybe"], "boolean", [True, False, True, "aside"]),
    ],
)
def test_the_column_settles_how_its_values_read(column, values, type_, expected):
    assert column(values, type_) == expected


@pytest.mark.parametrize(
    ("values", "type_", "setting", "expected"),
    [
        (["1,250", "7"], MONEY, 'decimal_mark = ","', [1.25, 7]),
        (["1,250", "1.5", "2.5", "2,5"], MONEY, 'decimal_mark = "."', [1250, 1.5, 2.5, "aside"]),
        (["01/02/2021"], "date", 'date_order = "mdy"', [date(2021, 1, 2)]),
        (["25/03/2021", "03/25/2021"], "date", 'date_order = "dmy"', [DAY, "aside"]),
        (["25-MAR-55", "25-MAR-99"], "date", "earliest_year = 1930", [date(1955, 3, 25), date(1999, 3, 25)]),
        (["06/07/08"], "date", 'date_order = "ymd"\nearliest_year = 1950', [date(2006, 7, 8)]),
    ],
)
def test_two_readings_are_not_guessed_and_the_message_names_the_setting(column, values, type_, setting, expected):
    with pytest.raises(SourceError, match=f"people.csv, column `v`: .*Set {setting.split()[0]}"):
        column(values, type_)
    assert column(values, type_, setting) == expected


def test_a_point_may_group_thousands_where_semicolons_separate(column, extracts):
    with pytest.raises(SourceError, match="decimal_mark"):
        column(["1.250"], MONEY, separator=";")
    extracts.write("id;a;b\n1;1.250;0,5\n")
    assert extracts.read("select id, a, b from people", a=MONEY, b=MONEY).rows == [("1", 1250, Decimal("0.5"))]


def test_a_value_far_down_or_filtered_out_settles_the_column(column, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_ROWS", 500)
    values = [*["01/02/2021"] * 1100, "03/25/2021"]
    assert column(values, "date", select="select id, v from people where id = 0")[0] == date(2021, 1, 2)


def test_text_that_the_select_computes_is_read_the_same_way(column):
    select = "select id, replace(v, '€', '') as v from people"
    assert column(["€1.250", "€0,5"], MONEY, select=select) == [1250, 0.5]


@pytest.mark.parametrize("layout", ["%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d-%b-%y %I.%M.%S.%f %p", "%Y%m%d"])
def test_moments_survive_each_layout(column, layout):
    dice = random.Random(5)
    texts = [(datetime(1970, 1, 1) + timedelta(minutes=dice.randrange(5 * 10**7))).strftime(layout) for _ in range(300)]
    expected = [datetime.strptime(text, layout) for text in texts]
    assert column(texts, "timestamp", "earliest_year = 1969\n" + 'date_order = "dmy"' * ("%y" in layout)) == expected
