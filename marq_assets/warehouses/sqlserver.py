"""SQL Server 2019 or later as the warehouse."""

import re
import struct
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, Literal

import polars as pl
from sqlalchemy import URL

from marq_assets.drivers.sqlserver import ERRORS, connect, described_type, explain, pyodbc
from marq_assets.project.names import TableName
from marq_assets.project.types import Column, SqlType
from marq_assets.warehouses.base import INDEX_PREFIX, Result, Row, Warehouse, WarehouseError
from marq_assets.warehouses.sqlserver_bulk import misfits, parameter_sets
from marq_assets.warehouses.sqlserver_indexes import CATALOGUE, Index, indexable, indexes_from
from marq_assets.warehouses.sqlserver_syntax import COLLATION, SqlServerSyntax, batches_of, words_of
from marq_assets.warehouses.syntax import listed, quoted, relation

_SESSION = (
    "set nocount, xact_abort, quoted_identifier, ansi_nulls, ansi_padding, ansi_warnings, arithabort, "
    "concat_null_yields_null on; set numeric_roundabort, implicit_transactions off; set lock_timeout -1; "
    "set transaction isolation level read committed"
)
_ABOUT = """
    select current_user, is_read_committed_snapshot_on, compatibility_level from sys.databases where name = db_name()"""
_DEFAULTS = """
    select c.name, d.name from sys.default_constraints as d
    join sys.columns as c on c.object_id = d.parent_object_id and c.column_id = d.parent_column_id
    where d.parent_object_id = object_id({table})"""
_OLDEST_LEVEL = 130  # for STRING_ESCAPE, and for casts of dates and floats as they are documented today
_MOST_VALUES = 1000
_DATETIMEOFFSET = -155
_WRITES_ROWS = {"insert", "update", "delete", "merge", "select", "with"}
# T-SQL needs nothing between statements, but each of these is reserved, so none can be a bare name.
_NOT_A_QUERY = {"insert", "update", "delete", "merge", "into", "create", "alter", "drop", "truncate", "exec", "execute"}
_NOT_A_QUERY |= {"grant", "deny", "revoke", "backup", "restore", "dbcc", "kill", "shutdown", "reconfigure", "trigger"}
_NOT_A_QUERY |= {"writetext", "updatetext"}
_DRIVER_NOISE = re.compile(r"\[Microsoft\]\[ODBC[^\]]*\](\[SQL Server\])?| \(SQL[A-Z]\w+\)")


class SqlServerWarehouse(Warehouse):
    sql = SqlServerSyntax()
    scratch_prefix = "#"

    def __init__(self, url: URL, *, read_only: bool, on_wait: Callable[[str], None] | None) -> None:
        super().__init__(on_wait)
        self._url, self._read_only = url, read_only
        self._stale: list[str] | None = None  # in a transaction, the tables whose statistics wait for its end
        with _errors():
            self._connection = connect(url)
            self._connection.add_output_converter(_DATETIMEOFFSET, _instant)
        self._run(_SESSION)
        ((self.user, self._readers_see_snapshots, level),) = self._run(_ABOUT)
        if level < _OLDEST_LEVEL:
            self.close()
            raise WarehouseError(
                f"The warehouse has compatibility level {level}, and marq needs {_OLDEST_LEVEL} or more. "
                "Run: alter database current set compatibility_level = 150"
            )

    def close(self) -> None:
        with suppress(*ERRORS):
            self._connection.close()

    def _run(self, batch: str) -> list[Any]:
        return _last_rows(self._connection, batch)

    def execute(self, statement: str) -> int:
        """The driver's own count could be a trigger's."""
        if next(words_of(statement), "") in _WRITES_ROWS:
            return int(self._run(f"{statement}\n;select rowcount_big()")[0][0])
        self._run(statement)
        return 0

    @contextmanager
    def select(self, query: str) -> Iterator[Result]:
        def rows() -> Iterator[Row]:
            yield from map(tuple, cursor) if cursor.description else ()
            while cursor.nextset():  # an error can wait behind the rows
                pass

        if self._read_only:  # SQL Server has no read-only transaction
            words = list(words_of(query))
            if words[:1] not in (["select"], ["with"]) or _NOT_A_QUERY.intersection(words):
                raise WarehouseError("The warehouse is open read-only, and takes nothing but a SELECT.")
        with _errors(), closing(self._connection.execute(query)) as cursor:
            yield Result([column[0] for column in cursor.description or ()], rows())

    def load(self, table: str, columns: Sequence[Column], batches: Iterable[pl.DataFrame]) -> None:
        """An array of parameters can fail in part without a word, so rows are counted on their way from a #table."""
        with self.workspace():
            way_in = ""
            for batch in filter(len, batches):
                way_in = way_in or self._empty_scratch(columns)
                self._send(way_in, columns, batch)
                if (arrived := self.count(way_in)) != len(batch):
                    raise WarehouseError(
                        f"{len(batch):,} rows were sent to the warehouse, and {arrived:,} arrived. "
                        "Run again; if it recurs, look in the server's error log."
                    )
                self.insert(table, columns, f"select {listed(columns)} from {way_in}")
                self.empty(way_in)

    def _send(self, table: str, columns: Sequence[Column], batch: pl.DataFrame) -> None:
        statement = f"insert into {table} ({listed(columns)}) values ({', '.join('?' * len(columns))})"
        # The driver asks the server for the parameters' types, which fails for a #table and must not end the load.
        self._run("set xact_abort off")
        try:
            for parameters in parameter_sets(batch, columns):
                with _errors(), closing(self._connection.cursor()) as cursor:
                    cursor.fast_executemany = parameters.as_array
                    cursor.setinputsizes(parameters.sizes)
                    cursor.executemany(statement, parameters.rows)
                    while cursor.nextset():
                        pass
        finally:
            with suppress(WarehouseError):
                self._run("set xact_abort on")

    def misfit(self, columns: Sequence[Column]) -> pl.Expr | None:
        reasons = list(misfits(columns))
        return pl.coalesce(reasons) if reasons else None

    def run_procedure(self, body: str) -> None:
        """On a connection of its own, so that no USE, SET or open transaction outlives it."""
        with _errors(), closing(connect(self._url)) as connection:
            for batch in batches_of(body):
                _last_rows(connection, batch)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Statistics that are updated within one stay locked to its end, and readers cannot compile a query."""
        self._stale = stale = list[str]()
        try:
            with super().transaction():
                yield
        finally:
            self._stale = None
        for table in dict.fromkeys(stale):
            with suppress(WarehouseError):  # the load is committed, and the server will get to them itself
                self.refresh_statistics(table)

    def roll_back(self) -> None:
        with suppress(WarehouseError):
            self._run("if @@trancount > 0 rollback")

    def refresh_statistics(self, table: str) -> None:
        if table.startswith(self.scratch_prefix):
            return  # the server makes them on first use
        if self._stale is None:
            self._run(f"update statistics {table}")
        else:
            self._stale.append(table)

    def _described(self, query: str) -> list[Any]:
        return self._run(f"exec sys.sp_describe_first_result_set {self.sql.text(query)}")

    def describe(self, query: str, ctes: str = "") -> list[Column]:
        return [Column(found.name or "", _type(found)) for found in self._described(self.sql.with_ctes(ctes, query))]

    def stored_otherwise(self, name: TableName) -> set[str]:
        return {
            found.name.lower()
            for found in self._described(f"select * from {relation(name)}")
            if found.system_type_name != self.sql.type(_type(found)).replace(" ", "")
            or found.collation_name not in (None, COLLATION)
        }

    def kind_of(self, name: TableName) -> Literal["table", "view"] | None:
        """A scan of the catalogue would wait for every other load that has created a table."""
        place = self.sql.text(relation(name))
        ((table, view),) = self._run(f"select object_id({place}, N'U'), object_id({place}, N'V')")
        return "table" if table else "view" if view else None

    def create_schema(self, schema: str) -> None:
        """Made on a connection's own, two loads would race for it, or wait on each other's transaction."""
        found = f"select schema_id({self.sql.text(schema)})"
        if self._run(found)[0][0] is None:
            try:
                self.run_procedure(f"create schema {quoted(schema)}")
            except WarehouseError:
                if self._run(found)[0][0] is None:
                    raise

    def create_view(self, name: TableName, query: str, ctes: str = "") -> None:
        self.create_schema(name.schema)
        self._run(f"create or alter view {relation(name)} as {self.sql.with_ctes(ctes, query)}")

    def retype_column(self, name: TableName, column: Column, *, empty: bool = False) -> None:
        if empty:  # ALTER COLUMN refuses types that do not convert, even with no rows
            self.drop_column(name, column.name)
            self.add_column(name, column)
        else:
            self._run(f"alter table {relation(name)} alter column {self.sql.definition(column)}")

    @contextmanager
    def altering(self, name: TableName, columns: Collection[str]) -> Iterator[None]:
        """A column with a default or an index can be neither retyped nor dropped. Only indexes are made again."""
        for column, default in self._catalogue(_DEFAULTS, name):
            if column.lower() in columns:
                self._run(f"alter table {relation(name)} drop constraint {quoted(default)}")
        indexes = [index for index in self._indexes(name) if any(map(index.uses, columns))]
        for index in reversed(indexes):  # the clustered one last, or the others would be rebuilt
            self.drop_index(name, index.name)
        yield
        held = {column.name.lower(): column for column in self.columns(name)} if indexes else {}
        for index in indexes:
            if any(index.uses(column) for column in columns if column not in held):
                continue
            if index.name.startswith(INDEX_PREFIX):
                self.create_index(name, index.name, [held[column.lower()] for column in index.key])
            else:
                for statement in index.statements(relation(name)):
                    self._run(statement)

    @contextmanager
    def changing_much(self, name: TableName) -> Iterator[None]:
        """Disabling an index locks out every reader. Without snapshots, so large a write does that anyway."""
        indexes = [] if self._readers_see_snapshots else [i for i in self._indexes(name) if i.only_speeds_reads]
        for index in indexes:
            self._run(f"alter index {quoted(index.name)} on {relation(name)} disable")
        yield
        for index in indexes:
            self._run(f"alter index {quoted(index.name)} on {relation(name)} rebuild {index.storage}")

    def _indexes(self, name: TableName) -> list[Index]:
        return list(indexes_from(self._catalogue(CATALOGUE, name)))

    def _catalogue(self, query: str, name: TableName) -> list[Row]:
        """The catalogue keeps no row versions, so two loads that have each made a table would deadlock in it."""
        self._run("set transaction isolation level read uncommitted")
        try:
            return list(map(tuple, self._run(query.format(table=self.sql.text(relation(name))))))
        finally:
            self._run("set transaction isolation level read committed")

    def index_names(self, name: TableName) -> list[str]:
        return [index.name for index in self._indexes(name)]

    def create_index(self, name: TableName, index: str, columns: Sequence[Column]) -> None:
        if key := indexable(columns):
            super().create_index(name, index, key)

    def drop_index(self, name: TableName, index: str) -> None:
        self._run(f"drop index {quoted(index)} on {relation(name)}")

    def insert_values(self, table: str, columns: Sequence[Column], rows: Iterable[Sequence[object]]) -> None:
        remaining = iter(rows)
        while some := list(islice(remaining, _MOST_VALUES)):
            super().insert_values(table, columns, some)

    def delete(self, table: str, where: str) -> int:
        return self.execute(f"delete t from {table} as t where {where}")

    def update(self, table: str, values: Mapping[str, str], where: str, source: str = "") -> int:
        assignments = ", ".join(f"{quoted(name)} = {value}" for name, value in values.items())
        tables = f"{table} as t{source and f' cross join {source} as s'}"
        return self.execute(f"update t set {assignments} from {tables} where {where}")

    def scratch(self, query: str, ctes: str = "") -> tuple[str, int]:
        table = self._scratch_name()
        return table, self.execute(self.sql.with_ctes(ctes, f"select * into {table} from ({query}) as sys_rows"))

    def _empty_scratch(self, columns: Sequence[Column]) -> str:
        table = self._scratch_name()
        self._run(f"create table {table} ({', '.join(map(self.sql.definition, columns))})")
        return table

    def _lock(self, name: TableName, *, shared: bool, wait: bool) -> bool:
        """It fails by what it returns: -1 when the time is up, and less for worse."""
        ((status,),) = self._run(
            f"declare @status int; exec @status = sys.sp_getapplock {self._resource(name)}, "
            f"@LockMode = '{'Shared' if shared else 'Exclusive'}', @LockTimeout = {-1 if wait else 0}; select @status"
        )
        if status < (0 if wait else -1):
            raise WarehouseError(f"The warehouse refused the lock on {name}: sp_getapplock gave {status}. Run again.")
        return bool(status >= 0)

    def _unlock(self, name: TableName, *, shared: bool) -> None:
        self._run(f"exec sys.sp_releaseapplock {self._resource(name)}")

    def _resource(self, name: TableName) -> str:
        return f"@Resource = {self.sql.text(f'marq {name}')}, @LockOwner = 'Session'"


def _last_rows(connection: pyodbc.Connection, batch: str) -> list[Any]:
    """Until every result has been read, a batch may not have ended, nor its error shown."""
    rows: list[Any] = []
    with _errors(), closing(connection.execute(batch)) as cursor:
        while True:
            rows = cursor.fetchall() if cursor.description else rows
            if not cursor.nextset():
                return rows


@contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except ERRORS as error:
        raise WarehouseError(f"The warehouse says: {_DRIVER_NOISE.sub('', explain(error))}") from None


def _type(described: Any) -> SqlType:
    native, type_ = described_type(described)
    return type_ or SqlType.native(described.user_type_name or native)


def _instant(raw: bytes | None) -> datetime | None:
    """From SQL_SS_TIMESTAMPOFFSET_STRUCT, which pyodbc does not read."""
    if raw is None:
        return None
    year, month, day, hour, minute, second, nanoseconds, hours, minutes = struct.unpack("<6hI2h", raw)
    local = datetime(year, month, day, hour, minute, second, nanoseconds // 1000, UTC)
    return local - timedelta(hours=hours, minutes=minutes)
