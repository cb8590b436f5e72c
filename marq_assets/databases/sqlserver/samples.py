"""SQL Server's types, for the selftest."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

from marq_assets.databases.samples import Sample, Samples, cast

_WIDE = "-9999999999999999999999999999.999999999"
_GUID = "6BA7B810-9DAD-11D1-80B4-00C04FD430C"
_LONG = "replicate(cast(N'x' as nvarchar(max)), 9000)"
SAMPLES = Samples(
    [
        cast("bit", {"1": True, "0": False}),
        cast("tinyint", {"255": 255, "0": 0}),
        cast("int", {"1": 1, "-1": -1}),
        cast("bigint", {"9223372036854775807": 2**63 - 1, "9223372036854775806": 2**63 - 2}),
        cast("decimal(38, 10)", {f"{_WIDE}{last}": Decimal(f"{_WIDE}{last}") for last in "89"}),
        cast("decimal(5, 5)", {"0.12345": Decimal("0.12345"), "-0.12345": Decimal("-0.12345")}),
        cast("money", {"1.2345": Decimal("1.2345"), "1.2346": Decimal("1.2346")}),
        cast("real", {"0.5": 0.5, "-0.5": -0.5}),
        cast("float", {"'0.30000000000000004'": 0.1 + 0.2, "'0.3'": 0.3}),
        cast("varchar(9)", {"'a'": "a", "'a '": "a "}),
        cast("nvarchar(9)", {"N'\u00e9\U0001f600'": "\u00e9\U0001f600", "N'\u00c9\U0001f600'": "\u00c9\U0001f600"}),
        Sample("nvarchar(max)", {f"{_LONG} + N'{last}'": "x" * 9000 + last for last in "yz"}),
        cast("uniqueidentifier", {f"'{_GUID}{last}'": f"{_GUID}{last}" for last in "89"}),
        cast("varbinary(9)", {"0x01": b"\1", "0x0100": b"\1\0"}),
        cast("date", {"'0001-01-01'": date.min, "'9999-12-31'": date.max}),
        cast("time(7)", {f"'23:59:59.00000{n}4'": time(23, 59, 59, n) for n in (1, 2)}),
        cast("datetime", {f"'2020-01-01T00:00:00.00{n}'": datetime(2020, 1, 1, microsecond=n * 1000) for n in (3, 7)}),
        cast("datetime2(7)", {f"'1752-02-29T00:00:00.00000{n}4'": datetime(1752, 2, 29, 0, 0, 0, n) for n in (1, 2)}),
        cast(
            "datetimeoffset(6)",
            {f"'2020-01-01T08:00:00+0{n}:00'": datetime(2020, 1, 1, 8 - n, tzinfo=UTC) for n in (2, 5)},
        ),
    ],
    "tsql",
)
