"""Which engine serves a URL."""

from dataclasses import dataclass
from importlib import import_module

from sqlalchemy import URL
from sqlglot import Dialect

from marq_assets.sources.databases.duckdb_spelling import DuckdbSpelling
from marq_assets.sources.databases.generic_spelling import GenericSpelling, SqliteSpelling
from marq_assets.sources.databases.mssql_spelling import MssqlSpelling
from marq_assets.sources.databases.oracle_spelling import OracleSpelling
from marq_assets.sources.databases.postgres_spelling import PostgresSpelling
from marq_assets.sources.databases.session import Address, Session
from marq_assets.sources.databases.spelling import Spelling


@dataclass(frozen=True)
class Engine:
    spelling: Spelling
    module: str  # imported on first use, and its driver with it
    session_class: str

    def session(self, address: Address) -> Session:
        session: Session = getattr(import_module(f"{__package__}.{self.module}"), self.session_class)(
            address, self.spelling
        )
        return session


ENGINES = {
    "duckdb": Engine(DuckdbSpelling("duckdb"), "duckdb_session", "DuckdbSession"),
    "postgres": Engine(PostgresSpelling("postgres"), "postgres_session", "PostgresSession"),
    "oracle": Engine(OracleSpelling("oracle"), "oracle_session", "OracleSession"),
    "tsql": Engine(MssqlSpelling("tsql"), "mssql_session", "MssqlSession"),
    "sqlite": Engine(SqliteSpelling("sqlite"), "generic_session", "SqliteSession"),
}
_DIALECTS = {"postgresql": "postgres", "mssql": "tsql", "mariadb": "mysql"}


def engine_for(url: URL) -> Engine:
    backend = url.get_backend_name()
    dialect = _DIALECTS.get(backend, backend)
    if dialect == "tsql" and url.drivername not in ("mssql", "mssql+pyodbc"):
        return Engine(ENGINES[dialect].spelling, "generic_session", "GenericSession")
    known = dialect if Dialect.get(dialect) else ""
    return ENGINES.get(dialect) or Engine(GenericSpelling(known), "generic_session", "GenericSession")
