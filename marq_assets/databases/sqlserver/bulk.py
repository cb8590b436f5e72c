"""Rows as pyodbc's parameter arrays, and the values that SQL Server cannot hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from marq_assets.databases.sqlserver.driver import pyodbc
from marq_assets.databases.sqlserver.warehouse_sql import LONGEST_BINARY, LONGEST_TEXT, text_units
from marq_assets.project.types import Column, Kind

InputSize = tuple[int, int, int]  # ODBC's type, size and scale

ARRAY_BYTES = 16 * 2**20
_CELL_BYTES = 64  # a Python object, and the driver's note of its length
_STREAMED = 0  # as a size, makes the driver take a value piece by piece
_FIXED: dict[type[pl.DataType], InputSize] = {
    pl.Boolean: (pyodbc.SQL_BIT, 1, 0),
    pl.Float32: (pyodbc.SQL_DOUBLE, 53, 0),
    pl.Float64: (pyodbc.SQL_DOUBLE, 53, 0),
    pl.Date: (pyodbc.SQL_TYPE_DATE, 10, 0),
    pl.Datetime: (pyodbc.SQL_TYPE_TIMESTAMP, 26, 6),
}
_VARYING: dict[object, tuple[int, int]] = {
    pl.String: (pyodbc.SQL_WVARCHAR, LONGEST_TEXT),
    pl.Binary: (pyodbc.SQL_VARBINARY, LONGEST_BINARY),
}
_WHOLE_NUMBER = (pyodbc.SQL_BIGINT, 19, 0)
_NEAREST_ZERO = {Kind.REAL: 2.0**-126, Kind.DOUBLE: 2.0**-1022}
_TWO_UNITS = "[\U00010000-\U0010ffff]"


@dataclass(frozen=True)
class Parameters:
    sizes: list[InputSize]
    rows: list[tuple[Any, ...]]

    @property
    def as_array(self) -> bool:
        """Streaming from an array can crash pyodbc, which trusts the driver to say which row's value it wants."""
        return all(size != _STREAMED for _, size, _ in self.sizes)


def parameter_sets(batch: pl.DataFrame, columns: Sequence[Column]) -> Iterator[Parameters]:
    """Rows with a value that must be streamed go apart, so that they do not slow the others."""
    sendable = pl.DataFrame(_sendable(batch[c.name], c).alias(str(place)) for place, c in enumerate(columns))
    is_long = pl.repeat(False, len(batch), eager=True)
    for values in sendable:
        if values.dtype in _VARYING:
            is_long |= _bytes(values) > _VARYING[values.dtype][1]
    for rows in filter(len, (sendable.filter(~is_long), sendable.filter(is_long))):
        # The driver sets aside the declared size for every cell, so sizes follow the values, not the columns.
        sizes = list(map(_input_size, rows))
        row_bytes = sum(_CELL_BYTES + 2 * (size or LONGEST_BINARY) for _, size, _ in sizes)
        for some in rows.iter_slices(max(ARRAY_BYTES // row_bytes, 1)):
            yield Parameters(sizes, some.rows())


def _sendable(values: pl.Series, column: Column) -> pl.Series:
    """pyodbc drops a zone and the fraction of a time, and is slow with decimals. As text they arrive whole."""
    match column.type.kind:
        case Kind.INSTANT:
            return values.dt.to_string("%Y-%m-%d %H:%M:%S%.6f%:z")
        case Kind.TIME:
            return values.dt.to_string("%H:%M:%S%.6f")
        case Kind.DECIMAL:
            return values.cast(pl.String)
    return values


def _input_size(values: pl.Series) -> InputSize:
    if values.dtype not in _VARYING:
        return _FIXED.get(values.dtype.base_type(), _WHOLE_NUMBER)
    type_, most = _VARYING[values.dtype]
    longest: Any = _bytes(values).max() or 0  # text has no more UTF-16 units than UTF-8 bytes
    # Rounded up, since the server compiles the statement again for each set of sizes.
    return type_, _STREAMED if longest > most else min(1 << longest.bit_length(), most), 0


def _bytes(values: pl.Series) -> pl.Series:
    return values.cast(pl.Binary).bin.size().cast(pl.Int64).fill_null(0)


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
