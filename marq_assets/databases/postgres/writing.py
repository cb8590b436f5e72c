"""Rows into PostgreSQL."""

import io
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import polars as pl

from marq_assets.project.types import Column, Kind
from marq_assets.warehouse.syntax import quoted
from marq_assets.warehouse.writing import RowWriter

if TYPE_CHECKING:
    from marq_assets.databases.postgres.warehouse import PostgresWarehouse  # noqa: F401


class PostgresRowWriter(RowWriter["PostgresWarehouse"]):
    def load(self, table: str, columns: Sequence[Column], batches: Iterable[pl.DataFrame]) -> None:
        names = [column.name for column in columns]
        statement = f"copy {table} ({', '.join(map(quoted, names))}) from stdin (format csv)".encode()
        for batch in batches:
            text = io.BytesIO()
            spelled = pl.DataFrame([_spelled(batch[name]) for name in names])
            spelled.write_csv(text, include_header=False, quote_style="non_numeric")
            with self.warehouse.errors(), self.warehouse.connection.cursor().copy(statement) as copy:
                copy.write(text.getbuffer())

    def misfit(self, columns: Sequence[Column]) -> pl.Expr | None:
        reasons = [
            pl.when(pl.nth(place).str.contains("\0", literal=True)).then(
                pl.lit(f"`{column.name}` holds a NUL character, which PostgreSQL cannot store")
            )
            for place, column in enumerate(columns)
            if column.type.kind is Kind.TEXT
        ]
        return pl.coalesce(reasons) if reasons else None

    def refresh_statistics(self, table: str) -> None:
        self.warehouse.execute(f"analyze {table}")


def _spelled(values: pl.Series) -> pl.Series:
    return ("\\x" + values.bin.encode("hex")).alias(values.name) if values.dtype == pl.Binary else values
