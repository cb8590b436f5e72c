"""PostgreSQL's types, for the selftest."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

from marq_assets.databases.samples import Sample, Samples, cast

_WIDE = "-9999999999999999999999999999.999999999"
SAMPLES = Samples(
    [
        cast("boolean", {"true": True, "false": False}),
        cast("integer", {"1": 1, "-1": -1}),
        cast("bigint", {"1": 1, "4294967296": 2**32}),
        cast("numeric(9, 2)", {"40.25": Decimal("40.25"), "-40.25": Decimal("-40.25")}),
        cast("numeric", {f"{_WIDE}{last}": Decimal(f"{_WIDE}{last}") for last in "89"}),
        cast("money", {"1234": 1234, "-1234": -1234}),
        cast("real", {"0.5": 0.5, "-0.5": -0.5}),
        cast("double precision", {"'0.30000000000000004'": 0.1 + 0.2, "'0.3'": 0.3}),
        cast("text", {"'a'": "a", "'a '": "a "}),
        cast("varchar(9)", {"'a'": "a", "'A'": "A"}),
        cast("char(3)", {"'a'": "a  ", "''": "   "}),
        Sample("long text", {f"repeat('x', 9000) || '{last}'": "x" * 9000 + last for last in "yz"}),
        Sample("bytea", {"decode('01', 'hex')": b"\1", "decode('0100', 'hex')": b"\1\0"}),
        cast("date", {"'0001-01-01'": date.min, "'9999-12-31'": date.max}),
        cast("time", {"'23:59:59.999999'": time.max, "'23:59:59'": time(23, 59, 59)}),
        cast("timestamp", {f"'1752-02-29 00:00:00.00000{n}'": datetime(1752, 2, 29, microsecond=n) for n in (1, 2)}),
        cast("timestamptz", {f"'2020-01-01 08:00+0{n}'": datetime(2020, 1, 1, 8 - n, tzinfo=UTC) for n in (2, 5)}),
    ],
    "postgres",
)
