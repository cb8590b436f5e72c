"""Opens a project's sources and its warehouse."""

from collections.abc import Callable

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from marq_assets.databases import warehouse_database, warehouses
from marq_assets.databases.source import DatabaseSource
from marq_assets.project.errors import ProjectError, suggestion
from marq_assets.project.project import Project
from marq_assets.sources.base import Source
from marq_assets.warehouse.base import Opening, Warehouse
from marq_assets.warehouse.errors import WarehouseError


def open_source(project: Project, name: str) -> Source:
    """The source of that name, in any letter case. No connection is opened until it is read."""
    sources = project.settings.sources
    spellings = {known.lower(): known for known in sources}
    if name.lower() not in spellings:
        cure = suggestion(name, spellings) or f" Its sources are: {', '.join(sources) or 'none'}."
        raise ProjectError(f"The project has no source `{name}`.{cure}")
    name = spellings[name.lower()]
    settings = sources[name]
    if settings.path is not None:
        from marq_assets.files import FileSource

        return FileSource(name, settings, project.root / settings.path)

    assert settings.url is not None
    return DatabaseSource(name, settings, project.environment.expand_url(settings.url), project.root)


def open_warehouse(project: Project, *, read_only: bool, on_wait: Callable[[str], None] | None) -> Warehouse:
    """`on_wait` is told when another run must finish first. With none, WarehouseBusyError is raised instead."""
    database, settings = warehouse_database(project), project.settings.warehouse
    try:
        url = make_url(project.environment.expand_url(settings.url))
    except (ArgumentError, ValueError):
        raise ProjectError(
            "marq.toml: the warehouse's `url` is not like engine://user:password@host:port/name."
        ) from None
    try:
        return database.warehouse(Opening(url, settings, project.root, read_only, on_wait))
    except ImportError as error:
        raise WarehouseError(f"The warehouse's driver cannot be loaded: {error}.") from None


def open_in_memory(project: Project) -> Warehouse:
    """An empty warehouse that speaks the table files' own SQL, and is gone once it is closed."""
    database = next(database for database in warehouses() if database.is_embedded)
    url = URL.create(database.schemes[0])
    return database.warehouse(Opening(url, project.settings.warehouse, project.root, False, None, in_memory=True))
