"""One simulated source: a DuckDB file that is written a frame at a time."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from marq_assets.demo.university.catalogue import Table
from marq_assets.project.errors import MarqError

Rows = Mapping[Table, pl.DataFrame]


@dataclass(frozen=True)
class Happening:
    source: str
    table: str
    what: str
    rows: int


@dataclass
class Database:
    source: str
    connection: duckdb.DuckDBPyConnection
    happenings: list[Happening] = field(default_factory=list)

    def tell(self, table: Table, what: str, rows: int) -> None:
        if rows:
            self.happenings.append(Happening(self.source, table.name, what, rows))

    @contextmanager
    def creating(self, tables: Iterable[Table]) -> Iterator[None]:
        """Makes the tables, and indexes them once they are filled."""
        self.connection.execute("create schema sysadm; use sysadm")
        for table in tables:
            self.connection.execute(table.definition())
        yield
        for table in tables:
            self.connection.execute(f"create unique index {table.name} on {table.name} ({', '.join(table.key)})")

    def frame(self, sql: str, *values: object) -> pl.DataFrame:
        rows = self.connection.execute(sql, values).pl()
        return rows.with_columns(pl.selectors.decimal().cast(pl.Float64))

    def value(self, sql: str, *values: object) -> Any:
        """The first cell of a query (None without rows), or the number of rows that a statement changed."""
        rows = self.connection.execute(sql, values).fetchall()
        return rows[0][0] if rows else None

    def insert(self, table: Table, rows: pl.DataFrame) -> int:
        """Writes those of the frame's columns that the table has."""
        cells = _cells(table, rows)
        names = ", ".join(f'"{column}"' for column in cells)
        return self._write(f"insert into {table.name} ({names}) select {', '.join(cells.values())} from f", table, rows)

    def insert_all(self, rows: Rows) -> None:
        for table, frame in rows.items():
            self.insert(table, frame)

    def update(self, table: Table, rows: pl.DataFrame) -> int:
        cells = _cells(table, rows)
        changes = ", ".join(f'"{column}" = {cell}' for column, cell in cells.items() if column not in table.key)
        return self._write(f"update {table.name} t set {changes} from f where {_same_key(table)}", table, rows)

    def delete(self, table: Table, rows: pl.DataFrame) -> int:
        return self._write(f"delete from {table.name} t using f where {_same_key(table)}", table, rows)

    def _write(self, sql: str, table: Table, rows: pl.DataFrame) -> int:
        if rows.is_empty():
            return 0
        self.connection.register("f", rows.select(list(_cells(table, rows))).rechunk().to_arrow())
        return int(self.value(sql))


def _cells(table: Table, rows: pl.DataFrame) -> dict[str, str]:
    return {
        column.name: f'coalesce(f."{column.name}", {table.empty(column.name)})'
        if column.has_nulls()
        else f'f."{column.name}"'
        for column in rows
        if column.name in table.columns
    }


def _same_key(table: Table) -> str:
    return " and ".join(f"t.{column} = f.{column}" for column in table.key)


def file_of(folder: Path, source: str) -> Path:
    return folder / f"{source.lower()}.duckdb"


@contextmanager
def opened(folder: Path, source: str) -> Iterator[Database]:
    path = file_of(folder, source)
    try:
        connection = duckdb.connect(path, config={"memory_limit": "1500MB"})
    except (duckdb.IOException, duckdb.ConnectionException) as error:
        raise MarqError(f"Cannot write to {path}: {error}. Close whatever has it open, and try again.") from error
    with connection:
        yield Database(source, connection)
