"""What marq asks of a warehouse."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, Literal, TypeVar

import polars as pl

from marq_assets.project.errors import TableError
from marq_assets.project.names import TableName
from marq_assets.project.tables import fingerprint
from marq_assets.project.types import Column, SqlType
from marq_assets.warehouses.syntax import Match, Syntax, flag, listed, quoted, relation

BATCH_ROWS = 50_000
MANY_ROWS = 100_000  # changing this many, and a fifth of a table, is worth rebuilding its indexes
INDEX_PREFIX = "marq_"
Row = tuple[Any, ...]
Outcome = TypeVar("Outcome")


class WarehouseError(TableError):
    """The warehouse refused a statement, or cannot be reached."""


class WarehouseBusyError(WarehouseError):
    """Another program holds what is needed."""


class WarehouseMemoryError(WarehouseError):
    """A statement needs more memory than it was allowed."""


@dataclass(frozen=True)
class Result:
    names: Sequence[str]
    rows: Iterator[Row]


class Warehouse(ABC):
    """One connection. Tables are given as SQL, from `relation` or `scratch`, or by name where they are altered."""

    sql: Syntax
    needs_indexes = True  # to find a few rows by key or load time
    user = ""  # who is signed in
    scratch_prefix = ""

    def __init__(self, on_wait: Callable[[str], None] | None) -> None:
        self._on_wait = on_wait
        self._scratch: list[str] = []
        self._numbers = count(1)

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def execute(self, statement: str) -> int:
        """Gives the number of rows written. Only WarehouseError is raised."""

    @abstractmethod
    def select(self, query: str) -> AbstractContextManager[Result]:
        """Stream a query's rows. No other statement may run meanwhile."""

    @abstractmethod
    def load(self, table: str, columns: Sequence[Column], batches: Iterable[pl.DataFrame]) -> None:
        """Append through the engine's bulk path. What `batches` raises is raised as it is."""

    @abstractmethod
    def describe(self, query: str, ctes: str = "") -> list[Column]:
        """A query's columns, without running it."""

    @abstractmethod
    def index_names(self, name: TableName) -> list[str]: ...

    @abstractmethod
    def retype_column(self, name: TableName, column: Column, *, empty: bool = False) -> None:
        """Cast a column's values; any type will do for an empty table."""

    @contextmanager
    def locked(self, writing: Collection[TableName], reading: Collection[TableName] = ()) -> Iterator[None]:
        """Wait until no other run writes any of these tables, or reads those that will be written."""
        taken = []
        try:
            for name in sorted({*writing, *reading}):  # in one order for everyone, so that runs cannot deadlock
                if not self._lock(name, shared=name not in writing, wait=False):
                    if not self._on_wait:
                        raise WarehouseBusyError(f"Another run is at work on {name}.")
                    self._on_wait(f"Waiting for another run to finish with {name}.")
                    self._lock(name, shared=name not in writing, wait=True)
                taken.append(name)
            yield
        finally:
            with suppress(WarehouseError):
                for name in taken:
                    self._unlock(name, shared=name not in writing)

    def _lock(self, name: TableName, *, shared: bool, wait: bool) -> bool:
        """Whether it was taken. It must end with the session. An engine that has one writer needs none."""
        return True

    def _unlock(self, name: TableName, *, shared: bool) -> None:
        return

    def stored_otherwise(self, name: TableName) -> set[str]:
        """Columns that someone else made, in a type or collation that marq would not choose for their values."""
        return set()

    def altering(self, name: TableName, columns: Collection[str]) -> AbstractContextManager[None]:
        """Put aside, and then restore, what stops the engine from changing these columns."""
        return nullcontext()

    def drop_default(self, name: TableName, column: str) -> None:
        """Where a default of the old type would stop a column from taking another."""
        return

    def changing_much(self, name: TableName) -> AbstractContextManager[None]:
        """Leave a table's indexes to be rebuilt afterwards, where readers do not suffer for it."""
        return nullcontext()

    def sparingly(self, work: Callable[[], Outcome], on_retry: Callable[[], None] = lambda: None) -> Outcome:
        """Do work that gains nothing from a large cache. If it runs out of memory, it is done again with more."""
        return work()

    def stop_sparing(self) -> None:
        """For the rest of that work."""
        return

    def refresh_statistics(self, table: str) -> None:
        return

    def misfit(self, columns: Sequence[Column]) -> pl.Expr | None:
        """Why this engine cannot hold a row, or NULL for a row that it can."""
        return None

    def run_procedure(self, body: str) -> None:
        try:
            self.execute(body)
        finally:
            self.roll_back()  # a transaction that it left open would swallow the bookkeeping

    def roll_back(self) -> None:
        with suppress(WarehouseError):  # there may be no transaction, or no connection
            self.execute("rollback")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("begin transaction")
        try:
            yield
            self.execute("commit")
        except BaseException:
            self.roll_back()
            raise

    def rows(self, query: str) -> list[Row]:
        with self.select(query) as result:
            return list(result.rows)

    def value(self, query: str) -> Any:
        return self.rows(query)[0][0]

    def count(self, table: str, where: str = "1 = 1") -> int:
        return int(self.value(f"select {self.sql.count()} from {table} as t where {where}"))

    def batches(self, query: str, schema: Mapping[str, pl.DataType]) -> Iterator[pl.DataFrame]:
        with self.select(query) as result:
            while rows := list(islice(result.rows, BATCH_ROWS)):
                yield pl.DataFrame(rows, schema=schema, orient="row")

    def kind_of(self, name: TableName) -> Literal["table", "view"] | None:
        found = self.rows(
            f"select table_type from information_schema.tables where lower(table_schema) = {self.sql.text(name.schema)}"
            f" and lower(table_name) = {self.sql.text(name.table)}"
        )
        return None if not found else "view" if found[0][0] == "VIEW" else "table"

    def columns(self, name: TableName) -> list[Column]:
        return self.describe(f"select * from {relation(name)}")

    def create_schema(self, schema: str) -> None:
        self.execute(f"create schema if not exists {quoted(schema)}")

    def create_table(self, name: TableName, columns: Sequence[Column]) -> None:
        self.create_schema(name.schema)
        self.execute(f"create table {relation(name)} ({', '.join(map(self.sql.definition, columns))})")

    def create_view(self, name: TableName, query: str, ctes: str = "") -> None:
        """Create or replace it, keeping its grants."""
        self.create_schema(name.schema)
        self.execute(f"create or replace view {relation(name)} as {self.sql.with_ctes(ctes, query)}")

    def drop(self, name: TableName) -> None:
        if kind := self.kind_of(name):
            self.execute(f"drop {kind} {relation(name)}")

    def add_column(self, name: TableName, column: Column) -> None:
        self.execute(f"alter table {relation(name)} add {self.sql.definition(column)}")

    def drop_column(self, name: TableName, column: str) -> None:
        self.execute(f"alter table {relation(name)} drop column {quoted(column)}")

    def reshape(self, name: TableName, columns: Sequence[Column], *, drop: bool = False, empty: bool = False) -> None:
        """Create the table, or add and retype columns until it has these. With `drop`, it keeps no others."""
        if not self.kind_of(name):
            self.create_table(name, columns)
            return
        held = {column.name.lower(): self.sql.type(column.type) for column in self.columns(name)}
        held |= dict.fromkeys(self.stored_otherwise(name), "")
        for column in columns:
            if column.name not in held:
                self.add_column(name, column)
        retyped = [c for c in columns if held.get(c.name, self.sql.type(c.type)) != self.sql.type(c.type)]
        dropped = sorted(held.keys() - {column.name for column in columns}) if drop else []
        if retyped or dropped:
            with self.altering(name, [*(column.name for column in retyped), *dropped]):
                for column in retyped:
                    self.retype_column(name, column, empty=empty)
                for unwanted in dropped:
                    self.drop_column(name, unwanted)

    def keep_indexes(self, name: TableName, indexes: Iterable[Sequence[Column]], *, create: bool = True) -> None:
        """Make marq's own indexes on a table be these. Those that users made are left alone."""
        wanted = {INDEX_PREFIX + fingerprint(str(name), [c.name for c in index]): index for index in indexes}
        held = {index for index in self.index_names(name) if index.startswith(INDEX_PREFIX) and len(index) == 21}
        for index in sorted(held - wanted.keys()):
            self.drop_index(name, index)
        for index in sorted(wanted.keys() - held) if create else ():
            self.create_index(name, index, wanted[index])

    def create_index(self, name: TableName, index: str, columns: Sequence[Column]) -> None:
        self.execute(f"create index {quoted(index)} on {relation(name)} ({listed(columns)})")

    def drop_index(self, name: TableName, index: str) -> None:
        self.execute(f"drop index {quoted(name.schema)}.{quoted(index)}")

    def empty(self, table: str) -> None:
        """For scratch tables alone: readers may be locked out."""
        self.execute(f"truncate table {table}")

    def insert(self, table: str, columns: Iterable[Column | str], query: str, ctes: str = "") -> int:
        return self.execute(self.sql.with_ctes(ctes, f"insert into {table} ({listed(columns)}) {query}"))

    def insert_values(self, table: str, columns: Sequence[Column], rows: Iterable[Sequence[object]]) -> None:
        """For a few rows of bookkeeping."""
        if values := ", ".join(f"({', '.join(map(self.sql.literal, row))})" for row in rows):
            self.insert(table, columns, f"values {values}")

    def delete(self, table: str, where: str) -> int:
        """`where` knows the table as `t`."""
        return self.execute(f"delete from {table} as t where {where}")

    def update(self, table: str, values: Mapping[str, str], where: str, source: str = "") -> int:
        """`values` and `where` know the table as `t`, and `source` as `s`."""
        assignments = ", ".join(f"{quoted(name)} = {value}" for name, value in values.items())
        return self.execute(f"update {table} as t set {assignments}{source and f' from {source} as s'} where {where}")

    def upsert(self, table: str, columns: Sequence[Column], rows: str, key: Match) -> None:
        """Put whole `rows` in the place of those with their keys, or beside them."""
        values = {column.name: quoted(column.name, "s") for column in columns if column not in key.columns}
        self.update(table, values, key.on("t", "s"), rows)
        self.insert(table, columns, f"select {listed(columns)} from {rows} as s where not {key.found_in(table, 's')}")

    def match(self, table: str, columns: Sequence[Column], *, exact: bool = True) -> Match:
        """Plain equality, which an index can serve, is enough for columns in which one side has no NULL."""
        tests = ", ".join(f"max({flag(f'{quoted(column.name)} is null')})" for column in columns)
        found = self.rows(f"select {tests} from {table} as t")[0]
        return Match(self.sql, columns, {c.name for c, null in zip(columns, found, strict=True) if null}, exact)

    def repeated_keys(self, table: str, key: Sequence[Column], limit: int) -> list[Row]:
        repeated = f"select {listed(key)} from {table} as t group by {self.sql.grouping(key)} having count(*) > 1"
        return self.rows(self.sql.first_rows(repeated, limit, listed(key)))

    def remove_repeats(self, table: str, columns: Sequence[Column], key: Sequence[Column], order: str) -> int:
        """Keep the first row of each key. Only an edit by hand leaves more than one."""
        if not self.repeated_keys(table, key, 1):
            return 0
        window = f"over (partition by {self.sql.grouping(key)}"
        ranked = f"select t.*, row_number() {window} order by {order}) as sys_rank, count(*) {window}) as sys_copies"
        firsts, kept = self.scratch(
            f"select {listed(columns)} from ({ranked} from {table} as t) as t where sys_rank = 1 and sys_copies > 1"
        )
        removed = self.delete(table, self.match(firsts, key).found_in(firsts, "t"))
        self.insert(table, columns, f"select {listed(columns)} from {firsts}")
        return removed - kept

    @contextmanager
    def workspace(self) -> Iterator[None]:
        """Scratch tables made within this are dropped at its end."""
        start = len(self._scratch)
        try:
            yield
        finally:
            with suppress(WarehouseError):
                for table in self._scratch[start:]:
                    self.execute(f"drop table if exists {table}")
            del self._scratch[start:]

    def scratch(self, query: str, ctes: str = "") -> tuple[str, int]:
        """A temporary table of a query's rows, and their number."""
        table = self._scratch_name()
        rows = self.execute(f"create temporary table {table} as {self.sql.with_ctes(ctes, query)}")
        self.refresh_statistics(table)
        return table, rows

    def scratch_of(self, columns: Sequence[Column], batches: Iterable[pl.DataFrame]) -> str:
        table = self._empty_scratch(columns)
        self.load(table, columns, batches)
        self.refresh_statistics(table)
        return table

    def _empty_scratch(self, columns: Sequence[Column]) -> str:
        table = self._scratch_name()
        self.execute(f"create temporary table {table} ({', '.join(map(self.sql.definition, columns))})")
        return table

    def _scratch_name(self) -> str:
        self._scratch.append(f"{self.scratch_prefix}marq_scratch_{next(self._numbers)}")
        return self._scratch[-1]


def type_named(spelling: str, dialect: str) -> SqlType:
    """The type that an engine's catalogue names, which a model may have chosen freely."""
    try:
        return SqlType.parse(spelling, dialect)
    except ValueError:
        return SqlType.native(spelling)
