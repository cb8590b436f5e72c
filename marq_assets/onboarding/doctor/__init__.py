"""`marq doctor`: finds what would stop or slow a run, and changes nothing."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from marq_assets.engine import refuse_unportable
from marq_assets.onboarding.doctor.diagnosis import Diagnosis, warning
from marq_assets.onboarding.doctor.source import SourceExamination
from marq_assets.onboarding.doctor.warehouse import WarehouseExamination
from marq_assets.project.errors import ProjectError
from marq_assets.project.loader import load_project
from marq_assets.project.project import Project
from marq_assets.project.settings import SETTINGS_FILE, read_settings
from marq_assets.project.table_file import TableFile


def examine(root: Path, named: Sequence[str], *, count_keys: bool) -> Iterator[Diagnosis]:
    """Of the named tables, or of all."""
    project = _loaded(root)
    tables = [project.table(name) for name in named] or list(project.tables.values())
    yield from _left_out(project)
    sources = {name: SourceExamination(project, name) for name in project.settings.sources}
    warehouse = WarehouseExamination(project, lambda name: sources[name].reached())
    yield from warehouse.findings(tables)
    for name, source in sources.items():
        staged = [table for table in project.staged_from(name) if table in tables]
        if staged or not named:
            yield from source.findings(staged, warehouse.states, count_keys=count_keys)


def _loaded(root: Path) -> Project:
    """Loading stops at the first fault, and after an import there may be one in many headers."""
    settings = read_settings(root)
    try:
        return refuse_unportable(load_project(root))
    except ProjectError as first:
        faults = [str(first)]
    for path in sorted(root.glob("sql/[!.]*/[!.]*.sql")):
        try:
            TableFile(path, settings)
        except ProjectError as error:
            faults.append(str(error))
    raise ProjectError("\n".join(dict.fromkeys(faults)))


def _left_out(project: Project) -> Iterator[Diagnosis]:
    if not project.settings.sources:
        yield warning(SETTINGS_FILE, "There is no source. Add a [sources.NAME] section with its `url` or `path`.")
    for system, tables in project.unserved.items():
        yield warning(
            SETTINGS_FILE,
            f"No source serves `{system}`, so its tables, such as {tables[0]}, and all below them are left out. "
            "If you have that system, add it to a source's `serves`.",
        )
