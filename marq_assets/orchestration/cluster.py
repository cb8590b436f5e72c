"""Steps on Celery workers. A step whose worker is lost is handed to another."""

import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any
from uuid import uuid4

import dagster as dg
from billiard.exceptions import WorkerLostError
from celery.exceptions import DuplicateTaskNameWarning
from dagster_celery.config import DEFAULT_CONFIG
from dagster_celery.core_execution_loop import core_celery_execution_loop
from dagster_celery.executor import CeleryExecutor
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task

from marq_assets.orchestration.home import prepare_home
from marq_assets.orchestration.internals import ExecutionPlan, PlanOrchestrationContext, RetryMode, celery_submission
from marq_assets.orchestration.liveness import alive
from marq_assets.orchestration.naming import VERSION_TAG, version_of
from marq_assets.project.errors import MarqError
from marq_assets.project.project import Project

_PING_EVERY_SECONDS, _PING_WAIT_SECONDS, _MISSED_PINGS = 5, 3, 3
_ATTEMPTS = 3
# A worker takes a step only when it can start it, so the broker never hands a long load out twice.
_SETTINGS = {
    "task_track_started": True,
    "worker_disable_prefetch": True,
    "broker_transport_options": {**DEFAULT_CONFIG["broker_transport_options"], "visibility_timeout": 120},
}


class OnWorkers(CeleryExecutor):  # type: ignore[misc]
    """An executor that hands each step to a Celery worker."""

    def __init__(self, project: Project) -> None:
        settings, expand = project.settings.dagster, project.environment.expand_url
        broker, backend = (expand(url or "") for url in (settings.broker, settings.backend or settings.broker))
        super().__init__(RetryMode.DISABLED, broker, backend, None, _SETTINGS)
        self._project = project

    def execute(
        self, plan_context: PlanOrchestrationContext, execution_plan: ExecutionPlan
    ) -> Iterator[dg.DagsterEvent]:
        plan_context.instance.add_run_tags(plan_context.run_id, {VERSION_TAG: version_of(self._project)})
        with alive(self._project, plan_context.run_id):
            yield from core_celery_execution_loop(plan_context, execution_plan, _submit)


def _submit(app: Any, context: PlanOrchestrationContext, step: Any, *placing: Any) -> "_Step":
    def submit() -> Any:
        with warnings.catch_warnings(action="ignore", category=DuplicateTaskNameWarning):  # it defines one each time
            return celery_submission()(app, context, step, *placing)

    return _Step(app, submit, context.log.warning, step.key)


class _Step:
    """Stands in for Celery's result. A load is one transaction under a lock, so starting it again is safe."""

    def __init__(self, app: Any, submit: Callable[[], Any], warn: Callable[[str], None], name: str) -> None:
        self._app, self._submit, self._warn, self._name = app, submit, warn, name
        self._result, self._attempts, self._missed, self._asked_at = submit(), 1, 0, time.monotonic()
        self._given_up = False

    def ready(self) -> bool:
        if not self._is_lost():
            return bool(self._result.ready()) and not isinstance(self._result.result, WorkerLostError)
        self._given_up = self._attempts == _ATTEMPTS
        if not self._given_up:
            self._warn(f"The worker of {self._name} was lost. Another will start the step again.")
            self._result, self._attempts, self._missed = self._submit(), self._attempts + 1, 0
        return self._given_up

    def get(self) -> Any:
        if self._given_up:
            raise MarqError(f"{self._name} lost its worker {_ATTEMPTS} times. The workers may be short of memory.")
        return self._result.get()

    def revoke(self) -> None:
        self._result.revoke()

    def _is_lost(self) -> bool:
        info = self._result.info
        started = isinstance(info, dict) and "hostname" in info
        if started and time.monotonic() - self._asked_at > _PING_EVERY_SECONDS:
            answered = self._app.control.ping([info["hostname"]], timeout=_PING_WAIT_SECONDS, limit=1)
            self._missed, self._asked_at = 0 if answered else self._missed + 1, time.monotonic()
        return isinstance(info, WorkerLostError) or self._missed >= _MISSED_PINGS


def work(project: Project, concurrency: int) -> None:
    """Serve until stopped. The name is new at each start, so that a restarted worker does not answer for the old."""
    prepare_home(project)
    app = make_app(OnWorkers(project).app_args())
    create_task(app)
    name = f"marq-{uuid4().hex[:8]}@%h"
    app.worker_main(
        ["worker", f"--concurrency={concurrency}", f"--hostname={name}", "--loglevel=warning", "--without-mingle"]
    )
