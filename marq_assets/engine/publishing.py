"""A copy of some tables for reports, replaced in one step."""

import logging
from collections.abc import Sequence
from pathlib import Path

from marq_assets.checks.results import read_results
from marq_assets.databases import warehouse_database
from marq_assets.engine.engine import Engine
from marq_assets.engine.results import TableResult
from marq_assets.project.errors import MarqError, ProjectError, suggestion
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.settings import matches
from marq_assets.state.schema import LOAD_LOG

log = logging.getLogger(__name__)


def publish(engine: Engine, results: Sequence[TableResult]) -> None:
    """At the end of each run in production. Raises MarqError."""
    if not (wanted := engine.project.settings.warehouse.publish):
        return
    names = published_tables(engine.project)
    needed = set(names).union(*map(engine.project.above, names))
    failed = {result.table for result in results if not result.ok} | _failed_before(engine, needed)
    if failed := failed & needed:
        log.warning("%s is left as it was, since %s failed.", wanted.path, min(failed))
    else:
        write_published(engine)


def write_published(engine: Engine) -> None:
    """As the tables are now, whatever has failed."""
    if path := published_path(engine.project):
        names = [name for name in published_tables(engine.project) if engine.warehouse.catalogue.kind_of(name)]
        try:
            engine.warehouse.access.write_copy(path, names)
        except MarqError as error:
            raise MarqError(f"The tables are up to date, but were not published. {error}") from None


def published_path(project: Project) -> Path | None:
    wanted = project.settings.warehouse.publish
    return (project.root / wanted.path).resolve() if wanted else None


def published_tables(project: Project) -> list[TableName]:
    """Raises ProjectError for a `publish` that cannot work. Needs no connection."""
    if not (wanted := project.settings.warehouse.publish):
        return []
    place, settings = "marq.toml: `publish`", project.settings
    if not warehouse_database(project).is_embedded:
        raise ProjectError(f"{place} is for a warehouse in a file. Reports can read a server during a load: remove it.")
    path = published_path(project)
    urls = [project.environment.expand_url(settings.warehouse.url), *(s.url or "" for s in settings.sources.values())]
    if path in [(project.root / url.partition(":///")[2].partition("?")[0]).resolve() for url in urls]:
        raise ProjectError(f"{place} would overwrite the warehouse or a source. Give another `path`.")
    if path and path.exists() and not _is_database(path):
        raise ProjectError(f"{place} would overwrite {wanted.path}, which is no database. Give another `path`.")
    readable = [name for name, table in project.tables.items() if table.kind.has_rows]
    for pattern in wanted.tables if not project.unserved else ():
        if not any(matches(name, [pattern]) for name in readable):
            raise ProjectError(
                f"{place} names `{pattern}`, which is no table.{suggestion(pattern, map(str, readable))}"
            )
    return [name for name in readable if matches(name, wanted.tables)]


def _is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(12)[8:] in (b"DUCK", b"")


def _failed_before(engine: Engine, names: set[TableName]) -> set[TableName]:
    """A run of other tables must not publish what is left of a failed night."""
    later = f"select 1 from {LOAD_LOG} as o where o.table_name = t.table_name and o.run_id <> t.run_id"
    last_failed = f"t.status = 'failed' and not exists ({later} and o.finished_at > t.finished_at)"
    failed = engine.warehouse.rows(f"select distinct table_name from {LOAD_LOG} as t where {last_failed}")
    blocked = (check.table for check in read_results(engine.warehouse, names, failing=True) if check.blocks)
    return {*(TableName.parse(name) for (name,) in failed), *blocked}
