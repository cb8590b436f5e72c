"""SQL Server as a source, through pyodbc."""

import math
from contextlib import closing, suppress
from typing import Any

from marq_assets.analysis.rendering.dialect import Rendered
from marq_assets.databases.sqlserver.driver import ERRORS, connect, described_type, error_codes, explain, pyodbc
from marq_assets.sources.base import MissingTableError, SourceError, TransientError
from marq_assets.sources.sql.batching import from_rows
from marq_assets.sources.sql.columns import SourceColumn
from marq_assets.sources.sql.queries import Query, no_rows
from marq_assets.sources.sql.session import Batches, IndexPart, Session

_MISSING = {"42S02", "208", "229"}
_TRANSIENT = {"08S01", "08001", "HYT00", "HYT01", "40001"}
_TRANSIENT |= {
    "233",
    "601",
    "1205",
    "1222",
    "3961",
    "10053",
    "10054",
    "40197",
    "40501",
    "40613",
    "49918",
    "49919",
    "49920",
}

_ABILITIES = """
    select snapshot_isolation_state, cast(parsename(cast(serverproperty('ProductVersion') as varchar(40)), 4) as int),
        cast(serverproperty('EngineEdition') as int)
    from sys.databases where name = db_name()"""
_TABLES = "select name from sys.objects where schema_id = schema_id(?) and type in ('U', 'V', 'SN')"
_INDEXES = """
    select i.index_id, case when i.is_unique = 1 and i.has_filter = 0 and i.is_disabled = 0 then 1 else 0 end, c.name
    from sys.indexes i
    join sys.index_columns k on k.object_id = i.object_id and k.index_id = i.index_id
    join sys.columns c on c.object_id = k.object_id and c.column_id = k.column_id
    where i.object_id = object_id(quotename(?) + '.' + quotename(?)) and k.key_ordinal > 0
    order by i.is_primary_key desc, i.index_id, k.key_ordinal"""


class SqlServerSession(Session):
    errors = ERRORS
    _connection: pyodbc.Connection | None = None

    def open(self) -> None:
        self._connection = connect(self.address.url)
        self._begin()

    def _begin(self) -> None:
        assert self._connection
        self._connection.timeout = math.ceil(self.timeout or 0)
        ((snapshots, version, edition),) = self._rows(_ABILITIES)
        self.can_hash = version >= 13 or edition >= 5  # HASHBYTES took 8,000 bytes before 2016; Azure says 12
        self.one_snapshot = snapshots == 1
        if self.one_snapshot:
            self._connection.execute("set transaction isolation level snapshot").close()
            self._connection.autocommit = False

    def close(self) -> None:
        if self._connection:
            with suppress(pyodbc.Error):
                self._connection.close()

    def sort(self, error: Exception) -> type[SourceError]:
        codes = error_codes(error)
        if codes & _MISSING:
            return MissingTableError
        return TransientError if codes & _TRANSIENT and "certificate" not in explain(error) else SourceError

    def explain(self, error: Exception) -> str:
        return explain(error)

    def describe(self, query: Rendered) -> list[SourceColumn]:
        # pyodbc's own description does not tell datetime from datetime2, nor money from decimal.
        self._rows(no_rows(query))  # a missing table or grant shows more plainly here
        return list(map(_column, self._rows("exec sys.sp_describe_first_result_set ?", query.sql)))

    def batches(self, query: Query) -> Batches:
        assert self._connection
        with closing(self._connection.execute(query.sql)) as cursor:
            yield from from_rows(cursor.fetchmany, query.fields)
            while cursor.nextset():  # an error can wait behind the rows
                pass

    def default_schema(self) -> str:
        return str(self._rows("select schema_name()")[0][0])

    def table_names(self, schema: str) -> list[str]:
        return [name for (name,) in self._rows(_TABLES, schema)]

    def indexes(self, schema: str, table: str) -> list[IndexPart]:
        return [IndexPart(index, bool(unique), name) for index, unique, name in self._rows(_INDEXES, schema, table)]

    def _rows(self, sql: str, *parameters: str) -> list[Any]:
        assert self._connection
        with closing(self._connection.execute(sql, *parameters)) as cursor:
            return list(cursor.fetchall())


def _column(described: Any) -> SourceColumn:
    native, type_ = described_type(described)
    is_time = native in ("time", "datetime2", "datetimeoffset")
    return SourceColumn(described.name, native, type_, finer=is_time and described.scale == 7)
