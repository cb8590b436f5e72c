"""Deletes the runs whose logs quote a person, in a check's sample or an error."""

from collections.abc import Callable

import dagster as dg
import sqlalchemy as sa

from marq_assets.orchestration.home import open_instance
from marq_assets.orchestration.internals import AssetCheckExecutionsTable as Checks
from marq_assets.orchestration.internals import SqlEventLogStorage
from marq_assets.project.project import Project


def forget_runs(project: Project, quotes: Callable[[str], bool], *, act: bool) -> list[str]:
    """Whole runs, since Dagster cannot delete one event. Gives their ids."""
    with open_instance(project) as instance:
        found = [run for run in instance.get_run_ids() if any(map(quotes, _events(instance, run)))]
        if act:
            _forget_checks(instance, quotes)
            for run in found:
                instance.compute_log_manager.delete_logs(prefix=[run])
                instance.delete_run(run)
    return found


def _events(instance: dg.DagsterInstance, run: str) -> list[str]:
    return [dg.serialize_value(event) for event in instance.all_logs(run)]


def _forget_checks(instance: dg.DagsterInstance, quotes: Callable[[str], bool]) -> None:
    """Dagster keeps a check's result, with its sample, after the run is deleted."""
    storage = instance.event_log_storage
    assert isinstance(storage, SqlEventLogStorage)
    with storage.index_connection() as connection:
        results = connection.execute(sa.select(Checks.c.id, Checks.c.evaluation_event))
        for number in [number for number, event in results if event and quotes(event)]:
            connection.execute(Checks.delete().where(Checks.c.id == number))
