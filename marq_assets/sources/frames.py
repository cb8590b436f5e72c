"""Column types in polars."""

from collections.abc import Iterable

import polars as pl

from marq_assets.project.types import MAX_DIGITS, Column, Kind, SqlType

_PLAIN: dict[Kind, pl.DataType] = {
    Kind.BOOLEAN: pl.Boolean(),
    Kind.SMALLINT: pl.Int16(),
    Kind.INTEGER: pl.Int32(),
    Kind.BIGINT: pl.Int64(),
    Kind.REAL: pl.Float32(),
    Kind.DOUBLE: pl.Float64(),
    Kind.TEXT: pl.String(),
    Kind.BINARY: pl.Binary(),
    Kind.DATE: pl.Date(),
    Kind.TIME: pl.Time(),
    Kind.TIMESTAMP: pl.Datetime("us"),
    Kind.INSTANT: pl.Datetime("us", "UTC"),
}


def polars_type(type_: SqlType) -> pl.DataType:
    return pl.Decimal(type_.size or MAX_DIGITS, type_.scale) if type_.kind is Kind.DECIMAL else _PLAIN[type_.kind]


def polars_schema(columns: Iterable[Column]) -> dict[str, pl.DataType]:
    return {column.name: polars_type(column.type) for column in columns}
