"""Tells a killed run from a living one. Dagster cannot, and would let it block the queue for good."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from marq_assets.orchestration.alerts import ALERT_TAG, alert
from marq_assets.project.project import Project

_KILLED = "The run's process was killed, or its machine stopped. No table is half loaded: run it again."


@contextmanager
def alive(project: Project, run_id: str) -> Iterator[None]:
    """The system frees the lock when the process dies. The marker is made once the lock is held."""
    marker = project.home / "running" / f"{run_id}.run"
    with _lock_of(marker):
        marker.touch()
        try:
            yield
        finally:
            marker.unlink(missing_ok=True)
    _tidy(marker)


def fail_killed_runs(project: Project, instance: dg.DagsterInstance, warn: Callable[[str], None]) -> None:
    for marker in (project.home / "running").glob("*.run"):
        with suppress(Timeout):
            with _lock_of(marker).acquire(blocking=False):
                # A run that has just ended has taken its marker away.
                if marker.exists() and (run := instance.get_run_by_id(marker.stem)) and not run.is_finished:
                    instance.add_run_tags(run.run_id, {ALERT_TAG: run.run_id})
                    instance.report_run_failed(run, _KILLED)
                    alert(project, instance, run, warn)
                marker.unlink(missing_ok=True)
            _tidy(marker)


def _lock_of(marker: Path) -> FileLock:
    return FileLock(marker.with_suffix(".lock"), thread_local=False)


def _tidy(marker: Path) -> None:
    with suppress(OSError):  # Windows refuses while another process has it open
        marker.with_suffix(".lock").unlink()
