"""SQLite, and any other engine that SQLAlchemy can reach, as a source that is read whole."""

from marq_assets.databases.base import Database
from marq_assets.databases.generic.dialect import SqliteDialect
from marq_assets.sources.sql.session import Address, Session
from marq_assets.sources.sql.syntax import SourceSql


class Generic(Database):
    def __init__(self, source_sql: SourceSql) -> None:
        self.dialect, self.source_sql = source_sql.dialect, source_sql

    def session(self, address: Address) -> Session:
        from marq_assets.databases.generic.session import GenericSession

        return GenericSession(address, self.source_sql)


class Sqlite(Database):
    schemes = ("sqlite",)
    dialect = SqliteDialect()
    source_sql = SourceSql(dialect)

    def session(self, address: Address) -> Session:
        from marq_assets.databases.generic.session import SqliteSession

        return SqliteSession(address, self.source_sql)
