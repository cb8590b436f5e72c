"""The embedded warehouse: one file, with one writing process or many reading ones."""

import getpass
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import duckdb
import filelock
import polars as pl
import pyarrow as pa
from sqlglot import exp, parse_one
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from marq_assets.project.names import TableName
from marq_assets.project.settings import WarehouseSettings
from marq_assets.project.types import Column, Kind, SqlType
from marq_assets.warehouses.base import (
    BATCH_ROWS,
    Outcome,
    Result,
    Row,
    Warehouse,
    WarehouseBusyError,
    WarehouseError,
    WarehouseMemoryError,
    type_named,
)
from marq_assets.warehouses.duckdb_memory import Memory
from marq_assets.warehouses.syntax import Match, Syntax, listed, quoted, relation

_CATALOG = "marq_warehouse"  # the file's stem could clash with a schema
_KEEPS_THE_CATALOGUE = re.compile(
    r"insert|update|delete|truncate|begin|commit|set |create temporary|drop table if exists marq_scratch_"
)
_HELD = ("Could not set lock", "already open in", "used by another process", "Unique file handle conflict")


class DuckDbSyntax(Syntax):
    dialect = "duckdb"

    def type(self, type_: SqlType) -> str:
        return "varchar" if type_.kind is Kind.TEXT else str(type_)  # DuckDB keeps no length


class DuckDbWarehouse(Warehouse):
    sql = DuckDbSyntax()
    needs_indexes = False

    def __init__(
        self, path: Path, settings: WarehouseSettings, *, read_only: bool, on_wait: Callable[[str], None] | None
    ) -> None:
        """With no `on_wait`, a file in use is refused at once."""
        super().__init__(on_wait)
        self.user = getpass.getuser()
        self._path = path
        self._kinds: dict[TableName, Literal["table", "view"]] | None = None
        with ExitStack() as opening, self._errors():
            if not read_only:
                opening.enter_context(self._turn(on_wait))
            options: dict[str, Any] = {"memory_limit": settings.memory_limit, "autoinstall_known_extensions": False}
            self._connection = opening.enter_context(
                duckdb.connect(config={**options, "temp_directory": f"{path}.tmp"})
            )
            self._connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
            self._memory = Memory(self, settings.memory_limit)
            patience = stop_after_delay(settings.wait if on_wait else 0)
            busy = retry_if_exception_type(WarehouseBusyError)
            for attempt in Retrying(retry=busy, stop=patience, wait=wait_fixed(0.2), reraise=True):
                with attempt:
                    if on_wait and attempt.retry_state.attempt_number == 2:
                        on_wait(f"Waiting up to {settings.wait:g} s for another program to close {path.name}.")
                    self._attach(read_only)
            self._resources = opening.pop_all()

    def _turn(self, on_wait: Callable[[str], None] | None) -> AbstractContextManager[object]:
        """Runs queue on a lock of their own, for as long as it takes. The system frees it when one is killed."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(f"{self._path}.lock", thread_local=False)
        try:
            return lock.acquire(blocking=False)
        except filelock.Timeout:
            if not on_wait:
                raise WarehouseBusyError(f"Another run is loading {self._path.name}.") from None
            on_wait(f"Waiting for another run to finish with {self._path.name}.")
            return lock.acquire()

    def _attach(self, read_only: bool) -> None:
        # Before the first load there is no file, and a reader must not make one.
        absent = read_only and not self._path.exists()
        target = "':memory:'" if absent else self.sql.text(str(self._path))
        mode = " (read_only)" if read_only and not absent else ""
        self.execute(f"attach {target} as {_CATALOG}{mode}; use {_CATALOG}")
        self.execute("set enable_external_access = false" if read_only else "set preserve_insertion_order = false")

    def sparingly(self, work: Callable[[], Outcome], on_retry: Callable[[], None] = lambda: None) -> Outcome:
        return self._memory.sparingly(work, on_retry)

    def stop_sparing(self) -> None:
        self._memory.stop_sparing()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, OSError) as error:
            if any(words in str(error) for words in _HELD):
                raise WarehouseBusyError(
                    f"The warehouse {self._path.name} is open in another program, and DuckDB lets no one share a "
                    "file that is being written. Close that program, or let its run end, and try again. "
                    f"({str(error).partition('See also')[0].strip()})"
                ) from None
            cause = str(error).partition("\nLINE ")[0].strip()
            if "Out of Memory Error" in cause:  # in mid-stream it comes through Arrow, as an OSError
                raise WarehouseMemoryError(
                    f"The warehouse says: {cause.splitlines()[0]} Raise `memory_limit` under [warehouse] in marq.toml."
                ) from None
            raise WarehouseError(f"The warehouse says: {cause}") from None

    def close(self) -> None:
        with self._errors():
            self._resources.close()

    def execute(self, statement: str) -> int:
        if not _KEEPS_THE_CATALOGUE.match(statement):
            self._kinds = None
        with self._errors():
            counted = self._connection.execute(statement).fetchall()
        return counted[0][0] if counted and isinstance(counted[0][0], int) else 0

    @contextmanager
    def select(self, query: str) -> Iterator[Result]:
        def rows() -> Iterator[Row]:
            while batch := cursor.fetchmany(BATCH_ROWS):
                yield from batch

        with self._errors():
            cursor = self._connection.execute(query)
            yield Result([column[0] for column in cursor.description or ()], rows())

    def batches(self, query: str, schema: Mapping[str, pl.DataType]) -> Iterator[pl.DataFrame]:
        with self._errors(), self._connection.sql(query).to_arrow_reader(BATCH_ROWS) as reader:
            for batch in reader:
                yield pl.DataFrame(batch).cast(dict(schema))  # type: ignore[arg-type]

    def load(self, table: str, columns: Sequence[Column], batches: Iterable[pl.DataFrame]) -> None:
        """One statement for all batches, which DuckDB then writes in parallel and compresses as they come."""
        names, failures = [column.name for column in columns], list[Exception]()
        tables = (batch[names].to_arrow(compat_level=pl.CompatLevel.newest()) for batch in batches)
        if (first := next(tables, None)) is None:
            return

        def stream() -> Iterator[pa.RecordBatch]:
            try:
                for rows in chain([first], tables):
                    yield from rows.cast(first.schema).to_batches()
            except Exception as failure:  # DuckDB would keep only its text
                failures.append(failure)
                raise

        try:
            with self._errors():
                self._connection.register("marq_batches", pa.RecordBatchReader.from_batches(first.schema, stream()))
            self.insert(table, columns, "select * from marq_batches")
        finally:
            with suppress(duckdb.Error):
                self._connection.unregister("marq_batches")
            if failures:
                raise failures[0] from None

    def describe(self, query: str, ctes: str = "") -> list[Column]:
        return [Column(name, _type(spelling)) for name, spelling, *_ in self.rows(f"describe {query}")]

    def kind_of(self, name: TableName) -> Literal["table", "view"] | None:
        """The catalogue describes every table each time that it is read, and only this connection can change it."""
        if self._kinds is None:
            listing = " union all ".join(
                f"select lower(schema_name), lower({kind}_name), '{kind}' from duckdb_{kind}s() "
                "where database_name = current_database()"
                for kind in ("table", "view")
            )
            self._kinds = {TableName(schema, table): kind for schema, table, kind in self.rows(listing)}
        return self._kinds.get(name)

    def create_table(self, name: TableName, columns: Sequence[Column]) -> None:
        known = self._kinds
        super().create_table(name, columns)
        self._kinds = None if known is None else known | {name: "table"}

    def _indexes(self, name: TableName) -> dict[str, str]:
        return dict(self.rows(f"select index_name, sql from duckdb_indexes() where {self._is(name)}"))

    def index_names(self, name: TableName) -> list[str]:
        return list(self._indexes(name))

    @contextmanager
    def altering(self, name: TableName, columns: Collection[str] = ()) -> Iterator[None]:
        """Any index stops DuckDB from changing any column, even one that this transaction has dropped."""
        indexes = self._indexes(name)
        self._make_anew(name)
        yield
        held = {column.name.lower() for column in self.columns(name)}
        for definition in indexes.values():
            if all(column.name.lower() in held for column in parse_one(definition, "duckdb").find_all(exp.Column)):
                self.execute(definition)

    def _make_anew(self, name: TableName) -> None:
        """With its rows, constraints and comments, and no index."""
        table, text = relation(name), self.sql.text
        ((definition, about),) = self.rows(f"select sql, comment from duckdb_tables() where {self._is(name)}")
        comments = self.rows(f"select column_name, comment from duckdb_columns() where {self._is(name)}")
        with self.workspace():
            rows, _ = self.scratch(f"select * from {table}")
            self.execute(f"drop table {table}; {definition} insert into {table} select * from {rows}")
        if about:
            self.execute(f"comment on table {table} is {text(about)}")
        for column, comment in comments:
            if comment:
                self.execute(f"comment on column {table}.{quoted(column)} is {text(comment)}")

    def _is(self, name: TableName) -> str:
        schema, table = self.sql.text(name.schema), self.sql.text(name.table)
        return f"database_name = '{_CATALOG}' and lower(schema_name) = {schema} and lower(table_name) = {table}"

    def changing_much(self, name: TableName) -> AbstractContextManager[None]:
        return self.altering(name) if self._indexes(name) else nullcontext()

    def retype_column(self, name: TableName, column: Column, *, empty: bool = False) -> None:
        values = self.sql.cast("null" if empty else quoted(column.name), column.type)
        self.execute(
            f"alter table {relation(name)} alter {quoted(column.name)} type {self.sql.type(column.type)} using {values}"
        )

    def upsert(self, table: str, columns: Sequence[Column], rows: str, key: Match) -> None:
        """An update would rewrite every row group that it touches; a delete only marks rows."""
        self.delete(table, key.found_in(rows, "t"))
        self.insert(table, columns, f"select {listed(columns)} from {rows} as s")

    def repeated_keys(self, table: str, key: Sequence[Column], limit: int) -> list[Row]:
        """Grouping by one hash takes a fraction of the time and memory, and usually settles it."""
        suspect = self.rows(f"select 1 from {table} as t group by hash({listed(key)}) having count(*) > 1 limit 1")
        return super().repeated_keys(table, key, limit) if suspect else []

    def match(self, table: str, columns: Sequence[Column], *, exact: bool = True) -> Match:
        return Match(self.sql, columns, {column.name for column in columns})


@cache
def _type(spelling: str) -> SqlType:
    return SqlType(Kind.INTEGER) if spelling == '"NULL"' else type_named(spelling, "duckdb")
