"""DuckDB's types, for the selftest."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

from marq_assets.databases.samples import Sample, Samples, cast

_WIDE = "-9999999999999999999999999999.999999999"
SAMPLES = Samples(
    [
        cast("boolean", {"true": True, "false": False}),
        cast("smallint", {"1": 1, "-1": -1}),
        cast("bigint", {"9223372036854775807": 2**63 - 1, "9223372036854775806": 2**63 - 2}),
        cast("decimal(38, 10)", {f"'{_WIDE}{last}'": Decimal(f"{_WIDE}{last}") for last in "89"}),
        cast("real", {"0.5": 0.5, "-0.5": -0.5}),
        cast("double", {"'0.30000000000000004'": 0.1 + 0.2, "'2.2250738585072014e-308'": 2.0**-1022}),
        cast("varchar", {"'\u00e9\U0001f600\"\\'": '\u00e9\U0001f600"\\', "' '": " "}),
        Sample("long text", {f"repeat('x', 9000) || '{last}'": "x" * 9000 + last for last in "yz"}),
        Sample("blob", {"unhex('01')": b"\1", "unhex('0100')": b"\1\0"}),
        cast("date", {"'0001-01-01'": date.min, "'9999-12-31'": date.max}),
        cast("time", {"'23:59:59.999999'": time.max, "'23:59:59'": time(23, 59, 59)}),
        cast("timestamp", {f"'1752-02-29 00:00:00.00000{n}'": datetime(1752, 2, 29, microsecond=n) for n in (1, 2)}),
        cast("timestamptz", {f"'2020-01-01 08:00:00+0{n}'": datetime(2020, 1, 1, 8 - n, tzinfo=UTC) for n in (2, 5)}),
    ]
)
