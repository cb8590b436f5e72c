"""Two ways to fetch a source's rows. Both raise pyodbc's errors."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import arrow_odbc
import pyarrow as pa

from marq_assets.databases.sqlserver.driver import LOGIN_SECONDS, pyodbc
from marq_assets.databases.sqlserver.source_sql import WIDE_TEXT
from marq_assets.project.types import Kind
from marq_assets.sources.sql import batching
from marq_assets.sources.sql.columns import QueryColumn
from marq_assets.sources.sql.queries import Query
from marq_assets.sources.sql.session import Batches

_ARROW = {
    Kind.BOOLEAN: pa.bool_(),
    Kind.SMALLINT: pa.int16(),
    Kind.INTEGER: pa.int32(),
    Kind.BIGINT: pa.int64(),
    Kind.REAL: pa.float32(),
    Kind.DOUBLE: pa.float64(),
    Kind.TEXT: pa.string(),
    Kind.BINARY: pa.binary(),
    Kind.DATE: pa.date32(),
    Kind.TIME: pa.string(),  # as a time, it has no room for a seventh digit
    Kind.TIMESTAMP: pa.timestamp("us"),
    Kind.INSTANT: pa.timestamp("us"),
}
_DIAGNOSTIC = re.compile(r"State: (\w{5}), Native error: (-?\d+), Message: (.*)", re.S)
_UTF16 = arrow_odbc.TextEncoding.UTF16
_CUT_SHORT = "08S01"


class Fetcher(ABC):
    """The connection that carries a table's rows, and so holds its snapshot."""

    @abstractmethod
    def run(self, statement: str) -> None: ...

    @abstractmethod
    def batches(self, query: Query) -> Batches: ...

    def release(self) -> None:
        return


class CellFetcher(Fetcher):
    """Through pyodbc, which makes a Python object of each cell, and takes values of any length."""

    def __init__(self, connection: pyodbc.Connection) -> None:
        self._connection = connection

    def run(self, statement: str) -> None:
        self._connection.execute(statement).close()

    def batches(self, query: Query) -> Batches:
        with closing(self._connection.execute(query.sql)) as cursor:
            yield from batching.from_rows(cursor.fetchmany, query.fields)
            while cursor.nextset():  # an error can wait behind the rows
                pass


class ArrowFetcher(Fetcher):
    """Through arrow-odbc, which fills whole columns, and so needs each to have a length."""

    def __init__(self, connection_string: str, timeout: int) -> None:
        self._timeout = timeout
        self._connection = _called(arrow_odbc.connect, connection_string, login_timeout_sec=LOGIN_SECONDS)

    def run(self, statement: str) -> None:
        _called(self._connection.execute, statement, query_timeout_sec=self._timeout)

    def batches(self, query: Query) -> Batches:
        return batching.gathered(self._tables(query), query.fields)

    def _tables(self, query: Query) -> Iterator[Any]:
        """The server counts the rows too, since a block of rows can end in an error that passes for a warning."""
        sql = f"{query.sql}\n;select rowcount_big()"
        # arrow-odbc sends a statement as narrow text, and a parameter as UTF-16.
        statement, parameters = (sql, None) if sql.isascii() else ("exec sys.sp_executesql ?", [sql])
        reader = _called(
            self._connection.read_arrow_batches,
            statement,
            parameters=parameters,
            schema=pa.schema([(field.name, _requested(field)) for field in query.fields]),
            max_bytes_per_batch=batching.BATCH_BYTES,
            fetch_concurrently=False,
            query_timeout_sec=self._timeout,
            payload_text_encoding=_UTF16,
        )
        try:
            fetched = 0
            while (batch := _called(next, reader, None)) is not None:
                fetched += len(batch)
                yield pa.table(batch)
            is_counted = _called(reader.more_results, batch_size=1, fetch_concurrently=False)
            if not is_counted or _called(next, reader)[0].to_pylist() != [fetched]:
                raise pyodbc.Error(_CUT_SHORT, f"the server broke off after {fetched:,} rows")
        finally:
            del reader  # which is the only way to close it

    def release(self) -> None:
        del self._connection


def _requested(field: QueryColumn) -> Any:
    if field.type.kind is Kind.DECIMAL:
        return pa.decimal128(field.type.size, field.type.scale)
    return pa.binary() if field.native in WIDE_TEXT else _ARROW[field.type.kind]


def _called(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """The error is raised afresh, since its traceback would keep the statement and the connection open."""
    try:
        return function(*arguments, **options)
    except arrow_odbc.Error as error:
        said = error.message()
    del function, arguments
    state, number, message = found.groups() if (found := _DIAGNOSTIC.search(said)) else ("HY000", "0", said)
    raise pyodbc.Error(state, f"{message.strip()} ({number})")
