"""Rows into SQL Server's tables, and its #tables."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from itertools import islice
from typing import TYPE_CHECKING

import polars as pl

from marq_assets.databases.sqlserver.bulk import misfits, parameter_sets
from marq_assets.project.types import Column
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.scratch import Scratch
from marq_assets.warehouse.syntax import listed, quoted
from marq_assets.warehouse.writing import RowWriter

if TYPE_CHECKING:
    from marq_assets.databases.sqlserver.warehouse import SqlServerWarehouse  # noqa: F401


_MOST_VALUES = 1000


class SqlServerRowWriter(RowWriter["SqlServerWarehouse"]):
    def load(self, table: str, columns: Sequence[Column], batches: Iterable[pl.DataFrame]) -> None:
        """An array of parameters can fail in part without a word, so rows are counted on their way from a #table."""
        with self.warehouse.scratch.workspace():
            way_in = ""
            for batch in filter(len, batches):
                way_in = way_in or self.warehouse.scratch.empty(columns)
                self._send(way_in, columns, batch)
                if (arrived := self.warehouse.count(way_in)) != len(batch):
                    raise WarehouseError(
                        f"{len(batch):,} rows were sent to the warehouse, and {arrived:,} arrived. "
                        "Run again; if it recurs, look in the server's error log."
                    )
                self.insert(table, columns, f"select {listed(columns)} from {way_in}")
                self.empty(way_in)

    def _send(self, table: str, columns: Sequence[Column], batch: pl.DataFrame) -> None:
        statement = f"insert into {table} ({listed(columns)}) values ({', '.join('?' * len(columns))})"
        # The driver asks the server for the parameters' types, which fails for a #table and must not end the load.
        self.warehouse.run("set xact_abort off")
        try:
            for parameters in parameter_sets(batch, columns):
                with self.warehouse.errors(), closing(self.warehouse.connection.cursor()) as cursor:
                    cursor.fast_executemany = parameters.as_array
                    cursor.setinputsizes(parameters.sizes)
                    cursor.executemany(statement, parameters.rows)
                    while cursor.nextset():
                        pass
        finally:
            with suppress(WarehouseError):
                self.warehouse.run("set xact_abort on")

    def misfit(self, columns: Sequence[Column]) -> pl.Expr | None:
        reasons = list(misfits(columns))
        return pl.coalesce(reasons) if reasons else None

    def refresh_statistics(self, table: str) -> None:
        if table.startswith(self.warehouse.scratch.prefix):
            return  # the server makes them on first use
        if self.warehouse.stale_statistics is None:
            self.warehouse.run(f"update statistics {table}")
        else:
            self.warehouse.stale_statistics.append(table)

    def insert_values(self, table: str, columns: Sequence[Column], rows: Iterable[Sequence[object]]) -> None:
        remaining = iter(rows)
        while some := list(islice(remaining, _MOST_VALUES)):
            super().insert_values(table, columns, some)

    def delete(self, table: str, where: str) -> int:
        return self.warehouse.execute(f"delete t from {table} as t where {where}")

    def update(self, table: str, values: Mapping[str, str], where: str, source: str = "") -> int:
        assignments = ", ".join(f"{quoted(name)} = {value}" for name, value in values.items())
        tables = f"{table} as t{source and f' cross join {source} as s'}"
        return self.warehouse.execute(f"update t set {assignments} from {tables} where {where}")


class SqlServerScratch(Scratch["SqlServerWarehouse"]):
    prefix = "#"

    def of(self, query: str, ctes: str = "") -> tuple[str, int]:
        table = self._name()
        return table, self.warehouse.execute(
            self.sql.with_ctes(ctes, f"select * into {table} from ({query}) as sys_rows")
        )

    def empty(self, columns: Sequence[Column]) -> str:
        table = self._name()
        self.warehouse.run(f"create table {table} ({', '.join(map(self.sql.definition, columns))})")
        return table
