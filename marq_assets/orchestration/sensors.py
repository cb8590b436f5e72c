"""One sensor for each source, which finds deleted keys and launches the run that carries them through."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from queue import Empty, SimpleQueue
from threading import Event, Thread

import dagster as dg
from pydantic import TypeAdapter, ValidationError

from marq_assets.engine import Engine, RunOptions
from marq_assets.engine.deletes import probes, reach
from marq_assets.engine.status import last_attempts
from marq_assets.orchestration.naming import Job, key_of
from marq_assets.orchestration.partitions import tags_of
from marq_assets.orchestration.resources import config_of
from marq_assets.project.errors import MarqError
from marq_assets.project.names import TableName
from marq_assets.project.project import Project, utc_now
from marq_assets.project.secrets import scrub
from marq_assets.project.tables import StagedTable, fingerprint
from marq_assets.staging.probe import Probe
from marq_assets.state.runs import REFUSED

_INTERVAL_SECONDS = 15 * 60
_LAST_START_SECONDS, _LAST_ANSWER_SECONDS = 25, 50  # the daemon gives a tick 60
_RETRY_AFTER = (timedelta(minutes=30), timedelta(hours=4))


@dataclass(frozen=True)
class _Launch:
    identity: str
    gone: int
    run_key: str
    at: datetime
    retries: int = 0


@dataclass
class _Cursor:
    resume_at: str = ""  # the table with which the next tick starts
    launched: dict[str, _Launch] = field(default_factory=dict)  # by table, while its keys are still missing


_CURSOR = TypeAdapter(_Cursor)
_Answer = tuple[TableName, Probe, bool]  # the last says whether a guard refused the table's last load


def delete_sensor(project: Project, source: str, job: Job) -> dg.SensorDefinition:
    @dg.sensor(
        name=f"deletes_{source.lower()}",
        description=f"Compares checksums of keys with {source}, and loads the tables that have lost rows.",
        job=job,
        minimum_interval_seconds=_INTERVAL_SECONDS,
    )
    def deletes(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        return _Tick(project, source, context).evaluate()

    return deletes


class _Tick:
    def __init__(self, project: Project, source: str, context: dg.SensorEvaluationContext) -> None:
        self._project, self._source, self._context = project, source, context
        try:
            self._cursor = _CURSOR.validate_json(context.cursor or "{}")
        except ValidationError:  # the UI lets anyone edit it
            self._cursor = _Cursor()
        self._notes: list[str] = []

    def evaluate(self) -> dg.RunRequest | dg.SkipReason:
        due: dict[TableName, Probe] = {}
        for name, probe, refused in self._answers():
            if not probe.gone:
                self._notes.append(f"{name}: {probe.compared}")
                if probe.conclusive:
                    self._cursor.launched.pop(str(name), None)
            elif objection := self._objection(name, probe, refused):
                self._notes.insert(0, f"{name}: {probe.gone:,} key(s) are gone, but {objection}")
            else:
                due[name] = probe
        request = self._request(due) if due else None
        self._context.update_cursor(_CURSOR.dump_json(self._cursor).decode())
        return request or dg.SkipReason(f"Nothing to load from {self._source}. " + "; ".join(self._notes))

    def _answers(self) -> Iterator[_Answer]:
        """Asks in a thread, so that one slow table cannot make the tick miss its limit and lose its place."""
        tables = self._project.staged_from(self._source)
        names = [str(table.name) for table in tables]
        first = names.index(self._cursor.resume_at) if self._cursor.resume_at in names else 0
        tables, start = tables[first:] + tables[:first], time.monotonic()
        answers, enough = SimpleQueue[_Answer | Exception](), Event()
        asking = Thread(target=self._ask, args=(tables, answers, enough), daemon=True)
        asking.start()
        self._cursor.resume_at = ""
        for place, table in enumerate(tables):
            try:
                answer = answers.get(timeout=max(0, start + _LAST_ANSWER_SECONDS - time.monotonic()))
            except Empty:
                enough.set()
                # It gets one tick to itself, and is then passed over.
                self._cursor.resume_at = str(tables[place or 1 % len(tables)].name)
                self._notes.insert(0, f"{table.name}: no answer within the tick's time")
                return
            if isinstance(answer, Exception):
                self._cursor.resume_at = str(table.name)
                self._notes.insert(0, f"Stopped at {table.name}: {answer}")
                if not isinstance(answer, MarqError):
                    self._cursor.resume_at = str(tables[(place + 1) % len(tables)].name)
                break
            yield answer
        asking.join()  # it closes the warehouse

    def _ask(self, tables: list[StagedTable], answers: SimpleQueue[_Answer | Exception], enough: Event) -> None:
        start = time.monotonic()
        try:
            with Engine.open(self._project, read_only=True, on_wait=None) as engine:
                for table, probe in probes(engine, self._source, tables):
                    attempts = last_attempts(engine.warehouse).get(table.name, []) if probe.gone else []
                    answers.put(
                        (
                            table.name,
                            probe,
                            any(a.method == REFUSED for a in attempts if a.source in (None, self._source)),
                        )
                    )
                    if enough.is_set() or time.monotonic() - start > _LAST_START_SECONDS:
                        raise MarqError("the tick's time is used up, and the next one goes on from here")
        except Exception as error:
            answers.put(error if isinstance(error, MarqError) else RuntimeError(scrub(repr(error))))

    def _objection(self, name: TableName, probe: Probe, refused: bool) -> str:
        if not (last := self._cursor.launched.get(str(name))):
            return ""
        if refused and probe.gone >= last.gone:
            return "a guard refused its last load; see `marq status`"
        runs = (
            self._context.instance.get_runs(dg.RunsFilter(tags={"dagster/run_key": last.run_key}), limit=1)
            if self._context.instance_ref
            else []
        )
        if runs and not runs[0].is_finished:
            return "its run has not ended"
        if probe.identity != last.identity:
            return ""
        may_retry = not (runs and runs[0].is_success) and last.retries < len(_RETRY_AFTER)
        return (
            ""
            if may_retry and utc_now() - last.at >= _RETRY_AFTER[last.retries]
            else "a run was launched for them already"
        )

    def _request(self, due: dict[TableName, Probe]) -> dg.RunRequest:
        def retries(name: TableName) -> int:
            last = self._cursor.launched.get(str(name))
            return last.retries + 1 if last and last.identity == due[name].identity else 0

        moment = utc_now()
        run_key = fingerprint(self._source, str(moment))
        for name, probe in due.items():
            self._cursor.launched[str(name)] = _Launch(probe.identity, probe.gone, run_key, moment, retries(name))
            self._context.log.info(f"{name}: {probe.gone:,} key(s) are gone, by {probe.compared}.")
        names, years = reach(self._project, due)
        return dg.RunRequest(
            run_key,
            run_config=config_of(RunOptions(find_deletes=True)),
            tags=tags_of(self._project, years),
            asset_selection=list(map(key_of, names)),
        )
