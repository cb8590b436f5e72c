"""Deletes the runs whose logs quote a person, in a check's sample or an error."""

from collections.abc import Callable

import dagster as dg

from marq_assets.orchestration.home import open_instance
from marq_assets.project.project import Project


def forget_runs(project: Project, quotes: Callable[[str], bool], *, act: bool) -> list[str]:
    """Whole runs, since Dagster cannot delete one event. Gives their ids."""
    with open_instance(project) as instance:
        found = [run for run in instance.get_run_ids() if any(map(quotes, _events(instance, run)))]
        for run in found if act else ():
            instance.compute_log_manager.delete_logs(prefix=[run])
            instance.delete_run(run)
    return found


def _events(instance: dg.DagsterInstance, run: str) -> list[str]:
    return [dg.serialize_value(event) for event in instance.all_logs(run)]
