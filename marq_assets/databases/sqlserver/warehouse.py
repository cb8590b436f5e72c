"""SQL Server 2019 or later as the warehouse."""

import re
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from marq_assets.databases.sqlserver.access import SqlServerAccess
from marq_assets.databases.sqlserver.catalogue import SqlServerCatalogue
from marq_assets.databases.sqlserver.driver import ERRORS, connect, error_codes, explain, pyodbc, stored_type
from marq_assets.databases.sqlserver.locks import SqlServerLocks
from marq_assets.databases.sqlserver.warehouse_sql import batches_of, words_of
from marq_assets.databases.sqlserver.writing import SqlServerRowWriter, SqlServerScratch
from marq_assets.project.types import Column
from marq_assets.warehouse.base import Opening, Result, Row, Warehouse
from marq_assets.warehouse.deadlocks import DeadlockError
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.syntax import WarehouseSql

_SESSION = (
    "set nocount, xact_abort, quoted_identifier, ansi_nulls, ansi_padding, ansi_warnings, arithabort, "
    "concat_null_yields_null on; set numeric_roundabort, implicit_transactions off; set lock_timeout -1; "
    "set transaction isolation level read committed"
)
_ABOUT = """
    select current_user, is_read_committed_snapshot_on, compatibility_level from sys.databases where name = db_name()"""
_OLDEST_LEVEL = 130  # for STRING_ESCAPE, and for casts of dates and floats as they are documented today
_DATETIMEOFFSET = -155
_NVARCHAR_MAX = (pyodbc.SQL_WVARCHAR, 0, 0)  # left to pyodbc, long text would go as ntext
_LONGEST_VALUE = 2**31 - 1
_DEADLOCK = "1205"
_WRITES_ROWS = {"insert", "update", "delete", "merge", "select", "with"}
# T-SQL needs nothing between statements, but each of these is reserved, so none can be a bare name.
_NOT_A_QUERY = {"insert", "update", "delete", "merge", "into", "create", "alter", "drop", "truncate", "exec", "execute"}
_NOT_A_QUERY |= {"grant", "deny", "revoke", "backup", "restore", "dbcc", "kill", "shutdown", "reconfigure", "trigger"}
_NOT_A_QUERY |= {"writetext", "updatetext"}
_DRIVER_NOISE = re.compile(r"\[Microsoft\]\[ODBC[^\]]*\](\[SQL Server\])?| \(SQL[A-Z]\w+\)")


class SqlServerWarehouse(Warehouse):
    def __init__(self, sql: WarehouseSql, opening: Opening) -> None:
        super().__init__(sql, opening)
        self.catalogue, self.write, self.scratch = (
            SqlServerCatalogue(self),
            SqlServerRowWriter(self),
            SqlServerScratch(self),
        )
        self.locks, self.access = SqlServerLocks(self), SqlServerAccess(self)
        self._url = url = opening.url
        self.stale_statistics: list[str] | None = None  # in a transaction, the tables whose statistics wait for its end
        with self.errors():
            self.connection = connect(url)
            self.connection.add_output_converter(_DATETIMEOFFSET, _instant)
            self.connection.maxwrite = _LONGEST_VALUE  # or a long parameter is handed over in small pieces
        self.run(_SESSION)
        ((self.user, self.readers_see_snapshots, level),) = self.run(_ABOUT)
        if level < _OLDEST_LEVEL:
            self.close()
            raise WarehouseError(
                f"The warehouse has compatibility level {level}, and marq needs {_OLDEST_LEVEL} or more. "
                "Run: alter database current set compatibility_level = 150"
            )

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except ERRORS as error:
            kind = DeadlockError if _DEADLOCK in error_codes(error) else WarehouseError
            raise kind(f"The warehouse says: {_DRIVER_NOISE.sub('', explain(error))}") from None

    def close(self) -> None:
        with suppress(*ERRORS):
            self.connection.close()

    def run(self, batch: str, *texts: str) -> list[Any]:
        """`texts` are the values of its parameters."""
        return self._last_rows(self.connection, batch, *texts)

    def _last_rows(self, connection: pyodbc.Connection, batch: str, *texts: str) -> list[Any]:
        """Until every result has been read, a batch may not have ended, nor its error shown."""
        rows: list[Any] = []
        with self.sending(batch), closing(connection.cursor()) as cursor:
            cursor.setinputsizes([_NVARCHAR_MAX] * len(texts))
            cursor.execute(batch, *texts)
            while True:
                rows = cursor.fetchall() if cursor.description else rows
                if not cursor.nextset():
                    return rows

    def execute(self, statement: str, *texts: str) -> int:
        """The driver's own count could be a trigger's."""
        if next(words_of(statement), "") in _WRITES_ROWS:
            return int(self.run(f"{statement}\n;select rowcount_big()", *texts)[0][0])
        self.run(statement, *texts)
        return 0

    @contextmanager
    def select(self, query: str) -> Iterator[Result]:
        def rows() -> Iterator[Row]:
            yield from map(tuple, cursor) if cursor.description else ()
            while cursor.nextset():  # an error can wait behind the rows
                pass

        if self.read_only:  # SQL Server has no read-only transaction
            words = list(words_of(query))
            if words[:1] not in (["select"], ["with"]) or _NOT_A_QUERY.intersection(words):
                raise WarehouseError("The warehouse is open read-only, and takes nothing but a SELECT.")
        with self.sending(query), closing(self.connection.execute(query)) as cursor:
            yield Result([column[0] for column in cursor.description or ()], rows())

    def run_procedure(self, body: str) -> None:
        """On a connection of its own, so that no USE, SET or open transaction outlives it."""
        with self.errors(), closing(connect(self._url)) as connection:
            for batch in batches_of(body):
                self._last_rows(connection, batch)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Statistics that are updated within one stay locked to its end, and readers cannot compile a query."""
        self.stale_statistics = stale = list[str]()
        try:
            with super().transaction():
                yield
        finally:
            self.stale_statistics = None
        for table in dict.fromkeys(stale):
            with suppress(WarehouseError):  # the load is committed, and the server will get to them itself
                self.write.refresh_statistics(table)

    def roll_back(self) -> None:
        with suppress(WarehouseError):
            self.run("if @@trancount > 0 rollback")

    def described(self, query: str) -> list[Any]:
        return self.run(f"exec sys.sp_describe_first_result_set {self.sql.text(query)}")

    def describe(self, query: str, ctes: str = "") -> list[Column]:
        return [
            Column(found.name or "", stored_type(found)) for found in self.described(self.sql.with_ctes(ctes, query))
        ]


def _instant(raw: bytes | None) -> datetime | None:
    """From SQL_SS_TIMESTAMPOFFSET_STRUCT, which pyodbc does not read."""
    if raw is None:
        return None
    year, month, day, hour, minute, second, nanoseconds, hours, minutes = struct.unpack("<6hI2h", raw)
    local = datetime(year, month, day, hour, minute, second, nanoseconds // 1000, UTC)
    return local - timedelta(hours=hours, minutes=minutes)
