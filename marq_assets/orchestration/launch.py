"""One Dagster run in this process, which the UI lists under its job and can execute again."""

from collections.abc import Collection
from contextlib import suppress

from dagster._core.definitions.job_base import InMemoryJob
from dagster._core.execution.api import execute_run
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin

from marq_assets.engine import Engine, RunOptions, TableResult
from marq_assets.engine.loader import Watcher
from marq_assets.orchestration.graph import definitions_of
from marq_assets.orchestration.home import LOCATION, open_instance
from marq_assets.orchestration.naming import FULL, INCREMENTAL, key_of
from marq_assets.orchestration.partitions import tags_of
from marq_assets.orchestration.resources import NOW_TAG, config_of
from marq_assets.project.errors import MarqError
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.warehouses.base import WarehouseBusyError

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class _Collector(Watcher):
    def __init__(self, watcher: Watcher) -> None:
        self.results: dict[TableName, TableResult] = {}
        self.error: BaseException | None = None
        self._watcher = watcher

    def stopped(self, error: BaseException) -> None:
        self.error = self.error or error

    def waiting(self, message: str) -> None:
        self._watcher.waiting(message)

    def started(self, table: TableName) -> None:
        self._watcher.started(table)

    def finished(self, result: TableResult) -> None:
        self.results[result.table] = result
        self._watcher.finished(result)


def launch(project: Project, options: RunOptions, names: Collection[TableName], watcher: Watcher) -> list[TableResult]:
    """A result for each table, in load order. Raises what stops the run as a whole."""
    tags = tags_of(project, options.years)
    if options.now:
        tags[NOW_TAG] = options.now.isoformat()
        # Refused here, it leaves no failed run behind. The run asks again once it has its turn.
        with suppress(WarehouseBusyError), Engine.open(project, read_only=True, on_wait=None) as engine:
            engine.refuse_time(options.now, names)
    collector = _Collector(watcher)
    job = definitions_of(project, collector).resolve_job_def(FULL if options.full else INCREMENTAL)
    repository = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(LOCATION), "__repository__")
    with open_instance(project) as instance:
        run = instance.create_run_for_job(
            job,
            run_config=config_of(options) | _QUIET,
            tags=tags,
            asset_selection=set(map(key_of, names)) if len(names) < len(project.tables) else None,
            remote_job_origin=RemoteJobOrigin(repository, job.name),
        )
        outcome = execute_run(InMemoryJob(job), run, instance)
    results = [collector.results[name] for name in project.tables if name in collector.results]
    if collector.error and len(results) < len(names):
        raise collector.error
    if not outcome.success and (len(results) < len(names) or all(result.ok for result in results)):
        raise MarqError(str(next(e for e in outcome.all_events if e.is_failure)))
    return results
