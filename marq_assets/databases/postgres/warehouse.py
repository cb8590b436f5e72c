"""PostgreSQL as the warehouse."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import psycopg

from marq_assets.databases.postgres.access import PostgresAccess
from marq_assets.databases.postgres.catalogue import PostgresCatalogue
from marq_assets.databases.postgres.locks import PostgresLocks
from marq_assets.databases.postgres.own_sql import PostgresOwnSql
from marq_assets.databases.postgres.writing import PostgresRowWriter
from marq_assets.project.types import TEXT, Column, Kind, SqlType
from marq_assets.warehouse.base import Opening, Result, Row, Warehouse, type_named
from marq_assets.warehouse.deadlocks import DeadlockError
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.syntax import WarehouseSql, quoted

_SESSION = {
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "client_encoding": "UTF8",
    "standard_conforming_strings": "on",
    "default_transaction_isolation": "read committed",  # locks keep inputs still, and are taken first
    "work_mem": "64MB",
    "jit": "off",  # compiling a comparison of every column takes longer than running it
}
_SETTING_UP = "; ".join(f"set {name} = '{value}'" for name, value in _SESSION.items())


class PostgresWarehouse(Warehouse):
    def __init__(self, sql: WarehouseSql, opening: Opening) -> None:
        super().__init__(sql, opening)
        self.catalogue, self.write = PostgresCatalogue(self), PostgresRowWriter(self)
        self.locks, self.access, url = PostgresLocks(self), PostgresAccess(self), opening.url
        self.own_sql = PostgresOwnSql(self)
        options = {"connect_timeout": "20", "application_name": "marq", **url.query}
        options |= url.translate_connect_args(username="user", database="dbname")
        with self.errors():
            self.connection = psycopg.connect(psycopg.conninfo.make_conninfo(**options), autocommit=True)  # type: ignore[arg-type]
        self.connection.prepare_threshold = None
        self.execute(_SETTING_UP)
        self.user = self.value("select current_user")

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            said = filter(None, (error.diag.message_primary or str(error).strip(), error.diag.message_detail))
            kind = DeadlockError if isinstance(error, psycopg.errors.DeadlockDetected) else WarehouseError
            raise kind(f"The warehouse says: {'. '.join(said)}") from None

    def close(self) -> None:
        self.connection.close()

    def execute(self, statement: str) -> int:
        with self.sending(statement):
            return max(self.connection.execute(statement.encode()).rowcount, 0)

    @contextmanager
    def select(self, query: str) -> Iterator[Result]:
        # A cursor at the server streams, and takes nothing but one query. Its transaction nests in a load's.
        with self.sending(query), self.connection.transaction(), self.connection.cursor("marq_rows") as cursor:
            if self.read_only:
                self.execute("set transaction read only")
            cursor.itersize = 10_000
            cursor.execute(query.encode())
            yield Result([column.name for column in cursor.description or ()], iter(cursor))

    def rows(self, query: str) -> list[tuple[object, ...]]:
        with self.sending(query):  # unlike a cursor, this may use parallel workers
            return self.connection.execute(query.encode()).fetchall()

    def run_procedure(self, body: str) -> None:
        try:
            super().run_procedure(body)
        finally:
            with suppress(WarehouseError):
                self.execute(_SETTING_UP)  # what it has set must not reach the models after it

    def repeated_keys(self, table: str, key: Sequence[Column], limit: int) -> list[Row]:
        """A SELECT may give only what it groups by."""
        values = ", ".join(f"{self.sql.exact(quoted(c.name), c.type)[0]} as {quoted(c.name)}" for c in key)
        spelled = [Column(c.name, TEXT) if c.type.kind is Kind.NATIVE else c for c in key]
        return super().repeated_keys(f"(select {values} from {table} as t)", spelled, limit)

    def describe(self, query: str, ctes: str = "") -> list[Column]:
        with self.errors():
            result = self.connection.execute(f"select * from ({query}) as q limit 0".encode()).pgresult
        assert result
        places = range(result.nfields)
        spellings = self.rows(
            f"select {', '.join(f'format_type({result.ftype(i)}, {result.fmod(i)})' for i in places)}"
        )
        return [Column((result.fname(i) or b"").decode(), _type(str(spellings[0][i]))) for i in places]


def _type(spelling: str) -> SqlType:
    if spelling.endswith("[]") or spelling.startswith("bit"):
        return SqlType.native(spelling)
    return SqlType(Kind.DECIMAL) if spelling == "numeric" else type_named(spelling, "postgres")
