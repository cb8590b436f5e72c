"""A DuckDB file, as a source."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import gettempdir
from typing import Any
from uuid import uuid4

import duckdb
import pyarrow as pa
import sqlglot
from sqlglot import exp

from marq_assets.analysis.rendering.dialect import Rendered
from marq_assets.project.types import TEXT, Kind, SqlType
from marq_assets.sources.base import MissingTableError, SourceError, TransientError
from marq_assets.sources.frames import read_ahead
from marq_assets.sources.sql.batching import gathered
from marq_assets.sources.sql.columns import QueryColumn, SourceColumn, decimal_column
from marq_assets.sources.sql.queries import Query, no_rows
from marq_assets.sources.sql.session import Batches, IndexPart, Session

# The file's own name could equal a schema's, which makes `schema.table` ambiguous.
_CATALOGUE = "marq_source"
_VECTOR_ROWS = 2048
_MEMORY_LIMIT = "1GB"
_LOCKED = re.compile("Could not set lock|used by another process|already open|already attached")
_MISSING = re.compile(r"(Table|Schema) with name .* does not exist|Catalog .* does not exist")
_WIDE_INTEGERS = ("hugeint", "uhugeint", "bignum")
# Starting DuckDB takes longer than comparing a small table. An idle one holds no file.
_idle = SimpleQueue[duckdb.DuckDBPyConnection]()


class DuckDbSession(Session):
    errors = (duckdb.Error, pa.ArrowException, OSError)  # in mid-stream, DuckDB's errors come through Arrow
    is_embedded = True
    _connection: duckdb.DuckDBPyConnection | None = None

    def open(self) -> None:
        path = self.syntax.dialect.text(str(self.address.file))
        self.warnings += self.address.unused_options()
        try:
            self._connection = _idle.get_nowait()
        except Empty:
            self._connection = _new_instance()
        self._run(f"attach {path} as {_CATALOGUE} (read_only, type duckdb); use {_CATALOGUE}")

    def close(self) -> None:
        if connection := self._connection:
            self._connection = None
            try:
                connection.execute(f"use memory; detach database if exists {_CATALOGUE}")
            except duckdb.Error:
                connection.close()
            else:
                _idle.put(connection)

    def sort(self, error: Exception) -> type[SourceError]:
        if _LOCKED.search(str(error)) or _timed_out(error):
            return TransientError
        return MissingTableError if _MISSING.search(str(error)) else SourceError

    def explain(self, error: Exception) -> str:
        if _timed_out(error):
            return f"the query passed the source's `timeout` of {self.timeout} seconds"
        if _LOCKED.search(str(error)):
            return f"another program has {self.address.url.database} open for writing. Close it there. {error}"
        return super().explain(error)

    def describe(self, query: Rendered) -> list[SourceColumn]:
        return [_column(name, type_) for name, type_, *_ in self._run(f"describe {no_rows(query)}").fetchall()]

    def batches(self, query: Query) -> Batches:
        assert self._connection
        with self._deadline(), closing(self._connection.sql(query.sql).to_arrow_reader(_VECTOR_ROWS)) as reader:
            yield from read_ahead(gathered(map(pa.table, reader), query.fields))

    def default_schema(self) -> str:
        return "main"

    def table_names(self, schema: str) -> list[str]:
        sql = "select table_name from information_schema.tables where table_catalog = ? and lower(table_schema) = ?"
        return [name for (name,) in self._run(sql, _CATALOGUE, schema.lower()).fetchall()]

    def indexes(self, schema: str, table: str) -> list[IndexPart]:
        here = "database_name = ? and lower(schema_name) = ? and table_name = ?"
        place = (_CATALOGUE, schema.lower(), table)
        constraints = f"""
            select constraint_index, unnest(constraint_column_names) from (
                from duckdb_constraints() where {here} and constraint_type in ('PRIMARY KEY', 'UNIQUE')
                order by constraint_type, constraint_index)"""
        parts = [IndexPart(number, True, column) for number, column in self._run(constraints, *place).fetchall()]
        created = f"select index_name, is_unique, sql from duckdb_indexes() where {here} order by index_name"
        for name, unique, sql in self._run(created, *place).fetchall():
            for part in sqlglot.parse_one(sql, "duckdb").find_all(exp.Ordered):
                parts.append(IndexPart(name, unique, part.this.name if isinstance(part.this, exp.Column) else None))
        return parts

    def hash_version(self, fields: Sequence[QueryColumn]) -> str:
        """Nested values are read as text, whose spelling is DuckDB's own choice."""
        own_choice = any(field.loose and field.type == TEXT for field in fields)
        return duckdb.__version__ if own_choice else ""

    def _run(self, sql: str, *parameters: object) -> duckdb.DuckDBPyConnection:
        assert self._connection
        return self._connection.execute(sql, parameters or None)

    @contextmanager
    def _deadline(self) -> Iterator[None]:
        assert self._connection
        timer = threading.Timer(self.timeout or 0, self._connection.interrupt)
        if self.timeout:
            timer.daemon = True
            timer.start()
        try:
            yield
        finally:
            timer.cancel()


def _new_instance() -> duckdb.DuckDBPyConnection:
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,  # or a missing table could resolve to a Python variable
        "memory_limit": _MEMORY_LIMIT,
        "temp_directory": str(Path(gettempdir(), f"marq-source-{uuid4().hex}")),  # DuckDB makes and removes it
    }
    return duckdb.connect(config=settings).execute("set timezone = 'UTC'; set enable_progress_bar = false")


def _timed_out(error: Exception) -> bool:
    return isinstance(error, duckdb.InterruptException) or str(error).upper().startswith("INTERRUPT")


def _column(name: str, spelled: str) -> SourceColumn:
    native = spelled.lower()
    if native in _WIDE_INTEGERS:  # Arrow would call them 38 digits wide, whatever they hold
        return decimal_column(name, native, 39, 0)
    if native in ("time", "time_ns"):  # 24:00:00 is no time of day in polars
        return SourceColumn(name, native, SqlType(Kind.TIME), loose=True)
    try:
        type_ = TEXT if native == "bit" else SqlType.parse(spelled, "duckdb")
    except ValueError:
        type_ = TEXT
    return SourceColumn(name, native, type_, loose=type_ == TEXT and native != "varchar")
