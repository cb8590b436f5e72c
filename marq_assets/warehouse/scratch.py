"""Temporary tables."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count

import polars as pl

from marq_assets.project.types import Column
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.role import Owner, Role


class Scratch(Role[Owner]):
    """Makes tables that only this connection sees."""

    prefix = ""

    def __init__(self, warehouse: Owner) -> None:
        super().__init__(warehouse)
        self._made: list[str] = []
        self._numbers = count(1)

    @contextmanager
    def workspace(self) -> Iterator[None]:
        """Scratch tables made within this are dropped at its end."""
        start = len(self._made)
        try:
            yield
        finally:
            with suppress(WarehouseError):
                for table in self._made[start:]:
                    self.warehouse.execute(f"drop table if exists {table}")
            del self._made[start:]

    def of(self, query: str, ctes: str = "") -> tuple[str, int]:
        """A temporary table of a query's rows, and their number."""
        table = self._name()
        rows = self.warehouse.execute(f"create temporary table {table} as {self.sql.with_ctes(ctes, query)}")
        self.warehouse.write.refresh_statistics(table)
        return table, rows

    def of_batches(self, columns: Sequence[Column], batches: Iterable[pl.DataFrame]) -> str:
        table = self.empty(columns)
        self.warehouse.write.load(table, columns, batches)
        self.warehouse.write.refresh_statistics(table)
        return table

    def empty(self, columns: Sequence[Column]) -> str:
        table = self._name()
        self.warehouse.execute(f"create temporary table {table} ({', '.join(map(self.sql.definition, columns))})")
        return table

    def _name(self) -> str:
        self._made.append(f"{self.prefix}marq_scratch_{next(self._numbers)}")
        return self._made[-1]
