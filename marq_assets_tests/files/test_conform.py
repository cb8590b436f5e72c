import json
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal, localcontext

import polars as pl
import pytest

from marq_assets.project.types import Column, Kind, SqlType
from marq_assets.sources.base import ERROR, KEY_UNREADABLE, RAW_KEY, RAW_ROW, ROW_HASH
from marq_assets.sources.conform import conform, set_aside
from marq_assets.sources.frames import polars_type

ASIDE = object()
NOON = datetime(2021, 3, 25, 12)


def columns(**types):
    return [Column(name, SqlType.parse(text)) for name, text in types.items()]


@pytest.mark.parametrize(
    ("given", "type_", "expected"),
    [
        ("007", "int", 7),
        ("12.00", "int", 12),
        ("1e2", "int", 100),
        ("1.5", "int", ASIDE),
        ("0x10", "int", ASIDE),
        ("", "int", ASIDE),
        ("9223372036854775807", "bigint", 2**63 - 1),
        ("9223372036854775808", "bigint", ASIDE),
        (40000, "smallint", ASIDE),
        (True, "smallint", 1),
        (1.9, "int", ASIDE),
        (2.0, "int", 2),
        (float("nan"), "int", ASIDE),
        (Decimal("2.50"), "int", ASIDE),
        (Decimal("123456789012345678"), "bigint", 123456789012345678),
        ("12.345", "decimal(6,2)", ASIDE),
        ("12.340", "decimal(6,2)", Decimal("12.34")),
        ("12345", "decimal(6,2)", ASIDE),
        (".", "decimal(6,2)", ASIDE),
        ("9" * 38, "decimal(38,0)", Decimal("9" * 38)),
        (Decimal("1.005"), "decimal(6,2)", ASIDE),
        (Decimal("1.500"), "decimal(6,2)", Decimal("1.5")),
        (0.1, "decimal(6,2)", Decimal("0.1")),
        (1e-7, "decimal(6,2)", ASIDE),
        (10000, "decimal(6,2)", ASIDE),
        ("0.1", "double", 0.1),
        ("-Infinity", "double", float("-inf")),
        ("1e999", "double", ASIDE),
        ("1e-999", "double", ASIDE),
        (2**53 + 1, "double", ASIDE),
        (0.1, "real", pl.Series([0.1], dtype=pl.Float32)[0]),
        (0.123456789012, "real", ASIDE),
        ("Y", "boolean", True),
        (0, "boolean", False),
        (2, "boolean", ASIDE),
        ("ééé", "varchar(3)", "ééé"),
        ("abc ", "varchar(3)", ASIDE),
        (1234, "varchar(3)", ASIDE),
        (NOON, "text", "2021-03-25 12:00:00"),
        (b"\xff", "text", ASIDE),
        ("0001-01-01", "date", date.min),
        ("0000-01-01", "date", ASIDE),
        ("2021-02-30", "date", ASIDE),
        ("2021-03-25 00:00:00.000", "date", NOON.date()),
        ("2021-03-25 12:00:00", "date", ASIDE),
        (NOON, "date", ASIDE),
        (datetime(9999, 12, 31), "date", date.max),
        (date.min, "timestamp", datetime.min),
        ("9999-12-31T23:59:59.9999999", "timestamp", datetime.max),
        ("2021-03-25 12:00:00+02:00", "timestamp", ASIDE),
        ("2021-03-25 14:00:00 +02:00", "timestamptz", NOON.replace(tzinfo=UTC)),
        ("2021-03-25T12:00:00Z", "timestamptz", NOON.replace(tzinfo=UTC)),
        (NOON, "timestamptz", NOON.replace(tzinfo=UTC)),
        ("12:00:00.1234567", "time", time(12, 0, 0, 123456)),
        ("24:00:00", "time", ASIDE),
    ],
)
def test_a_value_is_kept_exactly_or_set_aside(given, type_, expected):
    result = conform(pl.DataFrame({"id": [1, 2], "v": [given, None]}), columns(id="int", v=type_), ["id"])
    assert result.schema["v"] == polars_type(SqlType.parse(type_))
    assert result["v"].to_list() == [None if expected is ASIDE else expected, None]
    assert result[ERROR].is_not_null().to_list() == [expected is ASIDE, False]


def test_any_value_meets_any_type_without_an_exception():
    values = [1, 1.5, Decimal("1.5"), True, "x", b"\xff", NOON, NOON.replace(tzinfo=UTC), date.max, time(1)]
    for value in [*values, timedelta(1), [1], None]:
        for type_ in (SqlType(kind) for kind in Kind if kind is not Kind.NATIVE):
            result = conform(pl.DataFrame({"v": [value]}), [Column("v", type_)], ["v"])
            assert result.schema["v"] == polars_type(type_)
            assert (result["v"][0] is None) == (value is None or result[ERROR][0] is not None)


def test_decimal_text_agrees_with_pythons_arithmetic():
    dice = random.Random(1)

    def digits():
        return "".join(dice.choices("0001259", k=dice.randint(1, 5)))

    exponents = ["", "", "e2", "E-3", "e+1", "e-40", "e60"]
    texts = [f"{dice.choice('+-')}{digits()}.{digits()}{dice.choice(exponents)}" for _ in range(3000)]
    with localcontext(prec=200):
        expected = [n if abs(n) < 10**4 and n * 100 % 1 == 0 else None for n in map(Decimal, texts)]
    assert conform(pl.DataFrame({"v": texts}), columns(v="decimal(6,2)"), ["v"])["v"].to_list() == expected


def test_an_infinite_date_is_set_aside():
    frame = pl.DataFrame({"v": pl.Series([2**31 - 1, 0]).cast(pl.Date)})
    result = conform(frame, columns(v="date"), ["v"])
    assert result["v"].to_list() == [None, date(1970, 1, 1)]
    assert "outside years 1 to 9999" in result[ERROR][0]


def test_marks_name_each_fault_and_keep_the_row_as_it_came():
    frame = pl.DataFrame({"n": ["1", "x", "y"], "id": ["1", "2", "?"], ROW_HASH: [7, 8, 9]})
    result = conform(frame, columns(id="int", n="int"), ["id"])
    assert result[ROW_HASH].to_list() == [7, 8, 9]
    assert result[ERROR].to_list() == [
        None,
        "n: 'x' does not fit integer",
        "id: '?' does not fit integer; n: 'y' does not fit integer",
    ]
    assert result[KEY_UNREADABLE].to_list() == [False, False, True]
    assert json.loads(result[RAW_KEY][2]) == {"id": "?"}
    assert json.loads(result[RAW_ROW][1]) == {"id": "2", "n": "x"}


def test_further_rows_can_be_set_aside():
    declared = columns(id="int", note="varchar(2)")
    frame = conform(pl.DataFrame({"id": [1, 2, 3], "note": ["a", "\0", "long"]}), declared, ["id"])
    reason = pl.when(pl.col("note").str.contains("\0")).then(pl.lit("holds NUL"))
    result = set_aside(frame, reason, declared, ["id"])
    assert result[ERROR].to_list() == [None, "holds NUL", frame[ERROR][2]]
    assert [json.loads(row)["note"] for row in result[RAW_ROW][1:]] == ["\0", "long"]
