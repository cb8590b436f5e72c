"""One simulated source: a DuckDB file that is written a frame at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from marq_assets.demo.university.catalogue import SourceTable
from marq_assets.demo.university.world import World
from marq_assets.project.errors import MarqError

Rows = Mapping[SourceTable, pl.DataFrame]


@dataclass(frozen=True)
class Happening:
    """A counted fact, which reads as "3 job rows deleted"."""

    source: str
    table: str
    what: str
    rows: int


@dataclass
class SourceFile:
    source: str
    connection: duckdb.DuckDBPyConnection
    world: World
    told: Counter[tuple[str, str]] = field(default_factory=Counter)

    @property
    def happenings(self) -> list[Happening]:
        return [Happening(self.source, table, what, rows) for (table, what), rows in self.told.items() if rows]

    def tell(self, table: SourceTable, what: str, rows: int) -> None:
        self.told[table.name, what] += rows

    @contextmanager
    def creating(self, tables: Sequence[SourceTable]) -> Iterator[None]:
        """Makes the tables, and indexes them once they are filled."""
        self.connection.execute("create schema sysadm; use sysadm; begin")
        for table in tables:
            self.connection.execute(table.definition())
        self.connection.commit()
        yield
        for table in tables:
            self.connection.execute(f"create unique index {table.name} on {table.name} ({_listed(table.key)})")

    def complete(self, tables: Sequence[SourceTable]) -> None:
        """Adds the tables and columns that an earlier simulator did not have. They start empty."""
        held = set(self.connection.execute("select table_name, column_name from duckdb_columns()").fetchall())
        for table in tables:
            missing = [column for column in table.columns if (table.name, column) not in held]
            whole = len(missing) == len(table.columns)
            for statement in [table.definition()] if whole else map(table.addition, missing):
                self.connection.execute(statement)

    def frame(self, sql: str, *values: object) -> pl.DataFrame:
        rows = pl.DataFrame(self.connection.sql(sql, params=values).to_arrow_table())
        return rows.with_columns(pl.selectors.decimal().cast(pl.Float64))

    def value(self, sql: str, *values: object) -> Any:
        """The first cell of a query (None without rows), or the number of rows that a statement changed."""
        rows = self.connection.execute(sql, values).fetchall()
        return rows[0][0] if rows else None

    def size(self, table: SourceTable) -> int:
        return int(self.value(f"select count(*) from {table.name}"))

    def sample(self, table: SourceTable, name: str, count: int, where: str = "true", *values: object) -> pl.DataFrame:
        """Up to `count` of the rows `t` that match, drawn by today's lot of this name."""
        if not count:
            return table.no_rows()
        return self.frame(
            f"""select {_listed(table.columns)} from {table.name} t where {where}
            order by md5(concat_ws('/', ?, {_listed(table.key)})) limit {count}""",
            *values,
            f"{self.world.seed}/{self.world.day}/{self.source}/{name}",
        )

    def matching(self, table: SourceTable, keys: pl.DataFrame) -> pl.DataFrame:
        """The rows that equal one of `keys` in all of its columns, in the order of the table's key."""
        if keys.is_empty():
            return table.no_rows()
        self._offer(keys)
        return self.frame(
            f"""select {_listed(table.columns)} from {table.name} t semi join f on {_same(keys.columns)}
            order by {_listed(table.key)}"""
        )

    def insert(self, table: SourceTable, rows: pl.DataFrame) -> int:
        """Writes those of the frame's columns that the table has. After the founding, a key in use is left as it is."""
        if rows.is_empty():
            return 0
        cells = _cells(table, rows)
        sql = f"insert into {table.name} ({_listed(cells)}) select {', '.join(cells.values())} from f"
        if self.world.day == self.world.founded:
            return self._write(sql, table, rows)
        distinct = rows.unique(table.key, keep="first", maintain_order=True)
        return self._write(f"{sql} anti join {table.name} t on {_same(table.key)}", table, distinct)

    def insert_all(self, rows: Rows) -> None:
        for table, frame in rows.items():
            self.insert(table, frame)

    def update(self, table: SourceTable, rows: pl.DataFrame, **changes: pl.Expr) -> int:
        """Sets columns outside the key, on the rows that have these keys."""
        if rows.is_empty():
            return 0
        changed = rows.with_columns(**changes).select(*table.key, *changes)
        cells = _cells(table, changed)
        assignments = ", ".join(f'"{column}" = {cells[column]}' for column in changes)
        return self._write(f"update {table.name} t set {assignments} from f where {_same(table.key)}", table, changed)

    def delete(self, table: SourceTable, rows: pl.DataFrame, on: Sequence[str] = ()) -> int:
        if rows.is_empty():
            return 0
        return self._write(f"delete from {table.name} t using f where {_same(on or table.key)}", table, rows)

    def _write(self, sql: str, table: SourceTable, rows: pl.DataFrame) -> int:
        self._offer(rows.select(column for column in rows.columns if column in table.columns))
        return int(self.value(sql))

    def _offer(self, rows: pl.DataFrame) -> None:
        self.connection.register("f", rows.rechunk().to_arrow())


def _cells(table: SourceTable, rows: pl.DataFrame) -> dict[str, str]:
    return {
        column.name: f'coalesce(f."{column.name}", {table.empty(column.name)})'
        if column.has_nulls()
        else f'f."{column.name}"'
        for column in rows
        if column.name in table.columns
    }


def _listed(columns: Iterable[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)


def _same(columns: Iterable[str]) -> str:
    return " and ".join(f't."{column}" = f."{column}"' for column in columns)


def file_of(folder: Path, source: str) -> Path:
    return folder / f"{source.lower()}.duckdb"


@contextmanager
def opened(folder: Path, source: str, world: World) -> Iterator[SourceFile]:
    path = file_of(folder, source)
    try:
        connection = duckdb.connect(path, config={"memory_limit": "1500MB"})
    except (duckdb.IOException, duckdb.ConnectionException) as error:
        raise MarqError(f"Cannot write to {path}: {error}. Close whatever has it open, and try again.") from error
    with connection:
        yield SourceFile(source, connection, world)
