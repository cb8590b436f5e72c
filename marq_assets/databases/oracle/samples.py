"""Oracle's types, for the selftest."""

from datetime import UTC, datetime
from decimal import Decimal

from marq_assets.databases.samples import Sample, Samples, cast

_WIDE = "-9999999999999999999999999999.999999999"
_ADDRESS = "AAAR3sAAEAAAACXAA"
SAMPLES = Samples(
    [
        cast("number(18)", {"999999999999999999": 10**18 - 1, "999999999999999998": 10**18 - 2}),
        cast("number(9, 2)", {"40.25": Decimal("40.25"), "-40.25": Decimal("-40.25")}),
        Sample("number", {f"{_WIDE}{last}": Decimal(f"{_WIDE}{last}") for last in "89"}),
        Sample("binary_double", {f"to_binary_double('{value!r}')": value for value in (0.1 + 0.2, 0.3)}),
        cast("varchar2(9)", {"'a'": "a", "'a '": "a "}),
        Sample("varchar2(4000)", {f"rpad('x', 3999, 'x') || '{last}'": "x" * 3999 + last for last in "yz"}),
        Sample("nvarchar2", {"unistr('\\00e9')": "\u00e9", "unistr('\\00c9')": "\u00c9"}),
        Sample("raw", {"hextoraw('01')": b"\1", "hextoraw('0100')": b"\1\0"}),
        Sample("rowid", {f"chartorowid('{_ADDRESS}{last}')": f"{_ADDRESS}{last}" for last in "AB"}),
        # With no format, so that these also try the session's settings.
        Sample("date", {f"to_date('9999-12-31 00:00:0{n}')": datetime(9999, 12, 31, second=n) for n in (1, 2)}),
        Sample(
            "timestamp",
            {f"timestamp '1752-02-29 00:00:00.00000{n}4'": datetime(1752, 2, 29, microsecond=n) for n in (1, 2)},
        ),
        Sample(
            "timestamp with time zone",
            {
                f"to_timestamp_tz('2020-01-01 08:00:00.0 +0{n}:00')": datetime(2020, 1, 1, 8 - n, tzinfo=UTC)
                for n in (2, 5)
            },
        ),
    ],
    "oracle",
    " from dual",
)
