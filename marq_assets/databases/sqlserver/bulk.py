"""Rows as JSON for OPENJSON, and the values that SQL Server cannot hold.

One parameter carries thousands of rows, in the load's own transaction, and no cell becomes a Python object.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from marq_assets.databases.sqlserver.warehouse_sql import LONGEST_TEXT, text_units
from marq_assets.project.types import Column, Kind
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.syntax import WarehouseSql

DOCUMENT_BYTES = 4 * 2**20
_CELL_BYTES = 24  # its name, its punctuation and the digits of a number
_NEAREST_ZERO = {Kind.REAL: 2.0**-126, Kind.DOUBLE: 2.0**-1022}
_TWO_UNITS = "[\U00010000-\U0010ffff]"


class JsonRows(NamedTuple):
    """Some rows, and the SELECT that gives them back when `text` is its parameter."""

    select: str
    text: str
    height: int


def as_json(batch: pl.DataFrame, columns: Sequence[Column], sql: WarehouseSql) -> Iterator[JsonRows]:
    rows = pl.DataFrame(_sendable(batch[c.name], c).alias(f"c{place}") for place, c in enumerate(columns))
    sizes = rows.select(
        pl.sum_horizontal(pl.lit(_CELL_BYTES * rows.width, pl.Int64), pl.col(pl.String).str.len_bytes())
    )
    ends = sizes.to_series().extend_constant(sizes[0, 0], rows.height - sizes.height).cum_sum()
    values = ", ".join(
        f"convert(varbinary(max), c{place}, 2)" if column.type.kind is Kind.BINARY else f"c{place}"
        for place, column in enumerate(columns)
    )
    start = 0
    for height in (ends // DOCUMENT_BYTES).rle().struct.field("len"):
        some, start = rows.slice(start, height), start + height
        shape = ", ".join(f"{v.name} {_read_as(v, column, sql)}" for v, column in zip(some, columns, strict=True))
        yield JsonRows(f"select {values} from openjson(?) with ({shape})", some.write_json(), height)


def _sendable(values: pl.Series, column: Column) -> pl.Series:
    """In spellings that no language or date format of the session changes."""
    match column.type.kind:
        case Kind.INSTANT:
            return values.cast(pl.Datetime("us", "UTC")).dt.to_string("%Y-%m-%d %H:%M:%S%.6f%:z")
        case Kind.TIME:
            return values.cast(pl.Time).dt.to_string("%H:%M:%S%.6f")
        case Kind.DECIMAL | Kind.TEXT:
            return values.cast(pl.String)
        case Kind.BINARY:
            return values.cast(pl.Binary).bin.encode("hex")
        case Kind.BOOLEAN:
            return values.cast(pl.Int8)
        case Kind.REAL | Kind.DOUBLE:
            values = values.cast(pl.Float64)
            if not values.is_finite().all():  # JSON would make it NULL
                raise WarehouseError(f"`{column.name}` holds NaN or an infinity, which SQL Server cannot store.")
    return values


def _read_as(values: pl.Series, column: Column, sql: WarehouseSql) -> str:
    """OPENJSON cuts text to the length that it is given, without a word. The table's own column refuses instead."""
    if values.dtype == pl.String and column.type.kind in (Kind.TEXT, Kind.BINARY):
        is_long = (values.str.len_bytes() > LONGEST_TEXT).any()  # text has no more UTF-16 units than UTF-8 bytes
        return f"nvarchar({'max' if is_long else LONGEST_TEXT})"
    return sql.type(column.type)


def misfits(columns: Sequence[Column]) -> Iterator[pl.Expr]:
    """For each column that can have one, the reason why its value cannot be stored, or NULL."""
    for place, column in enumerate(columns):
        value = pl.nth(place)
        if smallest := _NEAREST_ZERO.get(column.type.kind):
            reason = "is NaN, infinite or too near zero, which SQL Server cannot store"
            wrong = ~value.is_finite() | ((value != 0) & (value.abs() < smallest))
        elif column.type.kind is Kind.TEXT and (units := text_units(column.type)):
            reason = (
                f"is too long for nvarchar({units}), in which SQL Server counts an emoji or a rare character twice. "
                "Widen it under [types]"
            )
            wrong = value.str.len_chars() + value.str.count_matches(_TWO_UNITS) > units
        else:
            continue
        yield pl.when(wrong).then(pl.lit(f"`{column.name}` {reason}"))
