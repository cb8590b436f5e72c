"""The engines that marq loads, behind one interface."""

from collections.abc import Callable

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from marq_assets.project.errors import ProjectError
from marq_assets.project.project import Project
from marq_assets.warehouses.base import Warehouse, WarehouseError
from marq_assets.warehouses.syntax import Syntax

DIALECTS = {"duckdb": "duckdb", "postgresql": "postgres", "postgres": "postgres", "mssql": "tsql"}


def warehouse_dialect(project: Project) -> str:
    """Needs no password to be set, unless the whole URL is a variable."""
    url = project.settings.warehouse.url
    scheme = project.environment.expand(url.partition("://")[0]).partition("://")[0].partition("+")[0]
    if scheme not in DIALECTS:
        raise ProjectError(
            "marq.toml: the warehouse's `url` must start with duckdb:///, postgresql:// or mssql+pyodbc://."
        )
    return DIALECTS[scheme]


def is_embedded(project: Project) -> bool:
    """Whether the warehouse is a file, which one connection at a time may write."""
    return warehouse_dialect(project) == "duckdb"


def syntax_for(dialect: str) -> Syntax:
    if dialect == "postgres":
        from marq_assets.warehouses.postgres import PostgresSyntax

        return PostgresSyntax()
    if dialect == "tsql":
        from marq_assets.warehouses.sqlserver_syntax import SqlServerSyntax

        return SqlServerSyntax()
    from marq_assets.warehouses.duckdb import DuckDbSyntax

    return DuckDbSyntax()


def open_warehouse(project: Project, *, read_only: bool, on_wait: Callable[[str], None] | None) -> Warehouse:
    """`on_wait` is told when another run must finish first. With none, WarehouseBusyError is raised instead."""
    dialect, url = warehouse_dialect(project), _url(project)
    if dialect == "postgres":
        from marq_assets.warehouses.postgres import PostgresWarehouse

        return PostgresWarehouse(url, read_only=read_only, on_wait=on_wait)
    if dialect == "tsql":
        try:
            from marq_assets.warehouses.sqlserver import SqlServerWarehouse
        except ImportError as error:
            raise WarehouseError(f"The warehouse's driver cannot be loaded: {error}.") from None
        return SqlServerWarehouse(url, read_only=read_only, on_wait=on_wait)
    from marq_assets.warehouses.duckdb import DuckDbWarehouse

    if url.database in (None, "", ":memory:"):
        raise ProjectError("marq.toml: the warehouse needs a file, as in duckdb:///warehouse.duckdb.")
    path = (project.root / str(url.database)).resolve()
    return DuckDbWarehouse(path, project.settings.warehouse, read_only=read_only, on_wait=on_wait)


def _url(project: Project) -> URL:
    try:
        return make_url(project.environment.expand_url(project.settings.warehouse.url))
    except (ArgumentError, ValueError):
        raise ProjectError(
            "marq.toml: the warehouse's `url` is not like engine://user:password@host:port/name."
        ) from None
