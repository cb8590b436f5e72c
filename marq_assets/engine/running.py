"""The one way in which tables are run: in the graph's order, as many at once as the warehouse and sources allow."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from graphlib import TopologicalSorter
from threading import Thread
from typing import TypeVar

from marq_assets.databases import warehouse_database
from marq_assets.engine.engine import Engine
from marq_assets.engine.publishing import publish
from marq_assets.engine.results import TableResult
from marq_assets.project.names import TableName
from marq_assets.project.placement import PRODUCTION, Placement
from marq_assets.project.project import Project
from marq_assets.project.tables import StagedTable
from marq_assets.sources.base import Source
from marq_assets.state.runs import Run, RunOptions

SIGNAL_CHECK_SECONDS = 0.5  # on Windows, Ctrl-C does not end a wait
Value = TypeVar("Value")


class Watcher:
    """Told what a run is doing, from any of its threads."""

    def waiting(self, message: str) -> None: ...

    def started(self, table: TableName) -> None: ...

    def finished(self, result: TableResult) -> None: ...

    def stopped(self, error: BaseException) -> None: ...


@dataclass(frozen=True)
class _Lane:
    """What one load in hand has taken."""

    engine: Engine
    places: list[TableName]


def run_tables(
    project: Project,
    options: RunOptions,
    names: Iterable[TableName] | None = None,
    *,
    watcher: Watcher | None = None,
    run_id: str = "",
    time: datetime | None = None,
    sources: Callable[[str], Source] | None = None,
    placement: Placement = PRODUCTION,
) -> Iterator[TableResult]:
    """A result for each table, as it ends. One that fails stops only what is downstream of it.

    Raises what stops the whole run, such as a warehouse that cannot be reached.
    """
    chosen, watcher = set(project.tables if names is None else names), watcher or Watcher()
    read = {other for name in chosen for other in project.above(name) | project.waits_for[name]}
    # No run of its own would tell of a change in an external table.
    chosen |= {name for name in read if not project.tables[name].kind.is_marqs and not placement.is_environment}
    with ExitStack() as engines:

        def open_engine() -> Engine:
            return engines.enter_context(
                Engine.open(project, on_wait=watcher.waiting, sources=sources, placement=placement)
            )

        first = open_engine()  # the load time is taken once the warehouse's turn is won
        if options.now:
            first.refuse_time(options.now, chosen)
        results = []
        for result in _in_order(first, open_engine, chosen, first.begin(options, run_id, time), watcher):
            results.append(result)
            watcher.finished(result)
            if (
                len(results) == len(chosen) and not placement.is_environment
            ):  # before the last is handed over, so that a fault here fails the run
                publish(first, results)
            yield result


def _in_order(
    first: Engine, open_engine: Callable[[], Engine], chosen: set[TableName], run: Run, watcher: Watcher
) -> Iterator[TableResult]:
    project, idle = first.project, [first]
    most = 1 if warehouse_database(project).is_embedded else project.settings.dagster.max_parallel
    order = TopologicalSorter({name: chosen & (project.above(name) | project.waits_for[name]) for name in chosen})
    order.prepare()
    ready, failed, in_hand = set[TableName](), dict[TableName, str](), dict[Future[TableResult], _Lane]()
    try:
        while order.is_active():
            ready.update(order.get_ready())
            for name in [name for name in project.tables if name in ready]:
                if cause := min(failed.keys() & project.above(name), default=None):
                    why = "" if project.tables[cause].kind.is_marqs else f" {failed[cause]}"  # it has no step to say so
                    yield TableResult(name, [], error=f"{name}: Not run, since {cause} failed.{why}", held_back=True)
                    order.done(name)
                elif len(in_hand) < most and (places := _free_places(project, name, in_hand.values())) is not None:
                    lane = _Lane(idle.pop() if idle else open_engine(), places)
                    watcher.started(name)
                    in_hand[in_background(partial(_load, lane, name, run))] = lane
                else:
                    continue
                ready.remove(name)
            for ended in wait(in_hand, SIGNAL_CHECK_SECONDS, FIRST_COMPLETED).done:
                idle.append(in_hand.pop(ended).engine)
                yield (result := ended.result())
                failed.update({result.table: result.error} if result.stops_readers else {})
                order.done(result.table)
    finally:
        wait(in_hand)  # their connections are about to be closed


def _free_places(project: Project, name: TableName, lanes: Iterable[_Lane]) -> list[TableName] | None:
    """One of `max_connections` places at each source. Each is a lock in the warehouse, so binds other runs too."""
    table, taken, places = project.tables[name], {place for lane in lanes for place in lane.places}, []
    for source in project.sources_of(table) if isinstance(table, StagedTable) else ():
        count, first = project.settings.sources[source].max_connections, zlib.crc32(str(name).encode())
        candidates = (TableName(source, f"connection {(first + n) % count + 1}") for n in range(count))
        if not (place := next((place for place in candidates if place not in taken), None)):
            return None
        places.append(place)
    return places


def _load(lane: _Lane, name: TableName, run: Run) -> TableResult:
    with lane.engine.warehouse.locks.held(() if lane.engine.placement.is_environment else lane.places):
        return lane.engine.load(lane.engine.project.tables[name], run)


def in_background(work: Callable[[], Value]) -> Future[Value]:
    """Unlike an executor's, its thread does not keep an interrupted process alive: a load commits whole or not."""
    outcome = Future[Value]()

    def attend() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=attend, daemon=True).start()
    return outcome
