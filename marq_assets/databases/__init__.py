"""The engines that marq knows, one folder each."""

import sqlglot

from marq_assets.analysis.rendering.dialect import Dialect
from marq_assets.databases.base import Database, WarehouseDatabase
from marq_assets.databases.duckdb import DuckDb
from marq_assets.databases.generic import Generic, Sqlite
from marq_assets.databases.generic.dialect import GenericDialect
from marq_assets.databases.oracle import Oracle
from marq_assets.databases.postgres import Postgres
from marq_assets.databases.sqlserver import SqlServer
from marq_assets.project.errors import ProjectError, suggestion
from marq_assets.project.project import Project
from marq_assets.sources.sql.syntax import SourceSql

DATABASES: list[Database] = [DuckDb(), Postgres(), SqlServer(), Oracle(), Sqlite()]


def database_for(scheme: str) -> Database:
    """By the start of a URL, such as `mssql+pyodbc`. An engine with no folder is read through SQLAlchemy."""
    name, _, driver = scheme.partition("+")
    if known := next((database for database in DATABASES if name in database.schemes), None):
        return known.reached_by(driver)
    name = "mysql" if name == "mariadb" else name
    return Generic(SourceSql(GenericDialect(name if sqlglot.Dialect.get(name) else "")))


def database_named(name: str) -> Database:
    """By its dialect or its scheme, as a user gives it."""
    for database in DATABASES:
        if name.lower() in (database.dialect.name, *database.schemes):
            return database
    names = [database.dialect.name for database in DATABASES]
    cure = suggestion(name, names) or f" Use one of: {', '.join(names)}."
    raise ProjectError(f"marq has no source dialect `{name}`.{cure}")


def dialect_named(name: str) -> Dialect:
    return next((known.dialect for known in DATABASES if known.dialect.name == name), GenericDialect(name))


def warehouses() -> list[WarehouseDatabase]:
    return [database for database in DATABASES if isinstance(database, WarehouseDatabase)]


def warehouse_database(project: Project) -> WarehouseDatabase:
    name = project.environment.scheme_of(project.settings.warehouse.url).partition("+")[0]
    if known := next((database for database in warehouses() if name in database.schemes), None):
        return known
    *others, last = (database.example_url for database in warehouses())
    raise ProjectError(f"marq.toml: the warehouse's `url` must start with {', '.join(others)} or {last}.")
