"""Brings the models, and the files that marq writes from them, up to date after an erasure."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime

from marq_assets.audit.report import refresh_report
from marq_assets.engine import Engine, RunOptions
from marq_assets.engine.publishing import published_path, write_published
from marq_assets.modeling.export import export
from marq_assets.privacy.derived import Uncleared
from marq_assets.project.errors import MarqError
from marq_assets.project.names import TableName
from marq_assets.project.tables import Model


def unfinished(engine: Engine) -> set[TableName]:
    """The models that an earlier erasure did not get to rebuild, and those below them."""
    states = engine.states().items()
    waiting = {name for name, state in states if state.kind.stores_rows and state.run_date and not state.definition}
    return {*waiting, *engine.project.below(waiting)}


def rebuild(engine: Engine, tables: Collection[TableName], moment: datetime) -> list[Uncleared]:
    """Each model as of its last run's date. One that fails stays pending, and its file is still written again."""
    project, states, run = engine.project, engine.states(), engine.begin(RunOptions(), time=moment)
    failed: dict[TableName, Uncleared] = {}
    for name, model in project.tables.items():
        if name in tables and isinstance(model, Model) and (state := states.get(name)) and state.run_date:
            if cause := min(failed.keys() & project.above(name), default=None):
                error, is_exported = f"{name}: Not rebuilt, since {cause} failed.", False
            else:
                result = engine.load(model, replace(run, date=state.run_date))
                error, is_exported = result.error, result.ok
            if not is_exported:
                error = " ".join(filter(None, (error, *_exported(engine, model))))
            if error:
                failed[name] = Uncleared(str(name), error, "Mend that, then run marq forget again.")
    return [*failed.values(), *refresh_files(engine)]


def refresh_files(engine: Engine) -> Iterator[Uncleared]:
    """The published copy, even of a night that failed, and the report."""
    try:
        if (path := published_path(engine.project)) and path.exists():
            write_published(engine)
    except MarqError as error:
        yield Uncleared(str(path), str(error), "Delete the file.")
    try:
        refresh_report(engine)
    except MarqError as error:
        yield Uncleared("report.html", str(error), "Delete the file.")


def _exported(engine: Engine, model: Model) -> Iterator[str]:
    if (wanted := model.header.export) and (path := engine.project.root / wanted.path).exists():
        try:
            export(engine.warehouse, model, engine.states()[model.name], path, spreadsheet=wanted.spreadsheet)
        except MarqError as error:
            yield str(error)
