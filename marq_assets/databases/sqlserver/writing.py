"""Rows into SQL Server's tables, and its #tables."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import polars as pl

from marq_assets.databases.sqlserver.bulk import as_json, misfits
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
        for batch in filter(len, batches):
            for rows in as_json(batch, columns, self.sql):
                statement = f"insert into {table} ({listed(columns)}) {rows.select}"
                if (arrived := self.warehouse.execute(statement, rows.text)) != rows.height:
                    raise WarehouseError(
                        f"{rows.height:,} rows were sent to the warehouse, and {arrived:,} arrived. "
                        "Run again; if it recurs, look in the server's error log."
                    )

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
