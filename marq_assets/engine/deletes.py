"""Looks through a source's tables for keys that are gone. Nothing is written."""

from collections.abc import Iterable, Iterator

from marq_assets.engine.engine import Engine
from marq_assets.project.errors import MarqError
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.tables import StagedTable
from marq_assets.project.years import ALL_YEARS, Years
from marq_assets.sources.base import MissingTableError, SourceError
from marq_assets.staging.probe import Probe, probe_deletes
from marq_assets.state.schema import has_etl_schema
from marq_assets.state.tables import read_state


def probes(engine: Engine, source_name: str, tables: Iterable[StagedTable]) -> Iterator[tuple[StagedTable, Probe]]:
    """A table that cannot be compared says why. A source that is down raises, rather than be asked for each table."""
    warehouse, source, loaded = engine.warehouse, engine.source(source_name), has_etl_schema(engine.warehouse)
    for table in tables:
        try:
            with warehouse.locks.held((), [table.name]):
                probe = probe_deletes(warehouse, table, read_state(warehouse, table.name) if loaded else None, source)
        except MarqError as error:
            if isinstance(error, SourceError) and not isinstance(error, MissingTableError):
                source.table_names()
            probe = Probe(f"not compared. {error}", conclusive=False)
        yield table, probe


def reach(project: Project, found: dict[TableName, Probe]) -> tuple[list[TableName], Years]:
    """The tables and years that these deletes can change. A model's year may depend on any year upstream."""
    below = project.below(found)
    names = [name for name in project.tables if name in found or name in below]
    dated = [year for name, probe in found.items() if project.tables[name].year for year in probe.years]
    if not dated or any(project.tables[name].year for name in below if name not in found):
        return names, ALL_YEARS
    partitions = project.partitions()
    first, last = (min(max(year, partitions[0]), partitions[-1]) for year in (min(dated), max(dated)))
    return names, project.years(first, last)
