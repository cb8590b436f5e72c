"""Loads one run's tables in threads, as many at once as the warehouse and the sources allow."""

import traceback
import zlib
from collections.abc import Callable, Iterable
from datetime import datetime
from threading import Condition, Thread

from marq_assets.databases import warehouse_database
from marq_assets.engine.engine import Engine
from marq_assets.engine.results import TableResult
from marq_assets.project.names import TableName
from marq_assets.project.project import Project, utc_now
from marq_assets.project.secrets import scrub
from marq_assets.project.tables import StagedTable
from marq_assets.sources.base import Source
from marq_assets.state.runs import Load, Run, RunOptions, log_load

_SIGNAL_CHECK_SECONDS = 0.5  # on Windows, Ctrl-C does not end a wait


class Watcher:
    """Told what a run is doing, from the threads that do it."""

    def waiting(self, message: str) -> None: ...

    def started(self, table: TableName) -> None: ...

    def finished(self, result: TableResult) -> None: ...

    def stopped(self, error: BaseException) -> None: ...


class Loader:
    """Starts at once, and runs ahead of whoever asks for the results. Each thread has an Engine of its own."""

    def __init__(
        self,
        project: Project,
        names: Iterable[TableName],
        begin: Callable[[Engine], Run],
        watcher: Watcher,
        sources: Callable[[str], Source] | None = None,
    ) -> None:
        """`begin` is called once, when the warehouse's turn is won."""
        chosen = set(names)
        self._project, self._begin, self._watcher, self._sources = project, begin, watcher, sources
        self._queue = [name for name in project.tables if name in chosen]
        self._after = {name: chosen & (project.above(name) | project.waits_for[name]) for name in chosen}
        self._results: dict[TableName, TableResult] = {}
        self._connections: set[TableName] = set()
        self._run: Run | None = None
        self._error: BaseException | None = None
        self._changed = Condition()
        count = (
            1 if warehouse_database(project).is_embedded else min(project.settings.dagster.max_parallel, len(chosen))
        )
        self._threads = [Thread(target=self._work, daemon=True) for _ in range(count)]
        self._loading = 0
        for thread in self._threads:
            thread.start()

    def result(self, name: TableName) -> TableResult:
        """Waits for the table. Raises what stopped the whole run, such as a warehouse that cannot be reached."""
        with self._changed:
            while name not in self._results:
                if self._error and not self._loading:
                    raise self._error
                self._changed.wait(_SIGNAL_CHECK_SECONDS)
            return self._results[name]

    def close(self) -> None:
        """Starts no more tables. An interrupted run does not wait for those in hand: they commit or roll back whole."""
        with self._changed:
            interrupted = not self._error and len(self._results) < len(self._after)
            self._queue.clear()
            self._changed.notify_all()
        for thread in () if interrupted else self._threads:
            thread.join()

    def _work(self) -> None:
        try:
            with Engine.open(self._project, on_wait=self._watcher.waiting, sources=self._sources) as engine:
                with self._changed:
                    self._run = run = self._run or self._begin(engine)
                while taken := self._take():
                    self._load(engine, run, *taken)
        except BaseException as error:
            self._watcher.stopped(error)
            with self._changed:
                self._error = self._error or error
                self._queue.clear()
                self._changed.notify_all()

    def _take(self) -> tuple[TableName, list[TableName]] | None:
        with self._changed:
            while self._queue:
                for name in self._queue:
                    if self._after[name] <= self._results.keys() and (places := self._free_places(name)) is not None:
                        self._queue.remove(name)
                        self._connections.update(places)
                        self._loading += 1
                        return name, places
                self._changed.wait()
        return None

    def _free_places(self, name: TableName) -> list[TableName] | None:
        """One of `max_connections` places at each source. Each is a lock in the warehouse, so binds other runs too."""
        table, places = self._project.tables[name], []
        for source in self._project.sources_of(table) if isinstance(table, StagedTable) else ():
            count, first = self._project.settings.sources[source].max_connections, zlib.crc32(str(name).encode())
            candidates = (TableName(source, f"connection {(first + n) % count + 1}") for n in range(count))
            if not (place := next((place for place in candidates if place not in self._connections), None)):
                return None
            places.append(place)
        return places

    def _load(self, engine: Engine, run: Run, name: TableName, places: list[TableName]) -> None:
        try:
            self._watcher.started(name)
            with engine.warehouse.locks.held(places):
                result = _load_whatever_happens(engine, name, run)
            with self._changed:
                for settled in (result, *(() if result.ok else self._hold_back_below(name))):
                    self._watcher.finished(settled)
                    self._results[settled.table] = settled
        finally:
            with self._changed:
                self._loading -= 1
                self._connections.difference_update(places)
                self._changed.notify_all()

    def _hold_back_below(self, failed: TableName) -> list[TableResult]:
        below = [name for name in self._queue if failed in self._project.above(name)]
        self._queue = [name for name in self._queue if name not in below]
        return [
            TableResult(name, [], error=f"{name}: Not run, since {failed} failed.", held_back=True) for name in below
        ]


def _load_whatever_happens(engine: Engine, name: TableName, run: Run) -> TableResult:
    """Even a fault of marq's own stops only what is downstream of its table."""
    started_at = utc_now()
    try:
        return engine.load(engine.project.tables[name], run)
    except Exception:
        message = f"marq did not expect this error. Please report it.\n{scrub(traceback.format_exc())}"
        load = log_load(engine.warehouse, run, name, Load(status="failed", message=message), started_at)
        return TableResult(name, [load], error=f"{name}: {message}")


def beginning(
    options: RunOptions, names: Iterable[TableName], run_id: str, time: datetime | None = None
) -> Callable[[Engine], Run]:
    def begin(engine: Engine) -> Run:
        if options.now:
            engine.refuse_time(options.now, names)
        return engine.begin(options, run_id, time)

    return begin
