"""What `undo` and `rekey` share: staged rows made from closed versions, and the record of a repair."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import polars as pl

from marq_assets.engine import Engine, RunOptions
from marq_assets.project.errors import ProjectError
from marq_assets.project.names import OVERWRITTEN_AT, SOURCE
from marq_assets.project.project import Project, utc_now
from marq_assets.project.settings import matches
from marq_assets.project.tables import StagedTable
from marq_assets.project.types import BIGINT, Column
from marq_assets.project.years import ByYear
from marq_assets.sources.base import KEY_HASH, MATCHES, ROW_HASH
from marq_assets.sources.frames import polars_schema
from marq_assets.sources.hashing import row_hash
from marq_assets.staging.layout import HASH_ID, Layout
from marq_assets.state.runs import Load, Run, count_by_year, log_load
from marq_assets.state.schema import LOAD_LOG
from marq_assets.state.tables import Read, TableState, write_state
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import listed, quoted, relation

TICK = timedelta(microseconds=1)
_REPLAY_LAG = timedelta(minutes=1)
_PLACE = Column("sys_place", BIGINT)


def staged_table(project: Project, name: str) -> StagedTable:
    table = project.table(name)
    if not isinstance(table, StagedTable):
        staged = sorted(str(n) for n in project.above(table.name) if project.tables[n].kind.keeps_history)
        cure = f" The staged tables that it reads are: {', '.join(staged)}." if staged else ""
        raise ProjectError(f"{table.name} is a {table.kind}, and only a staged table has a history.{cure}")
    return table


def staged_tables(project: Project, patterns: Sequence[str]) -> list[StagedTable]:
    staged = [table for table in project.tables.values() if isinstance(table, StagedTable)]
    return [
        table
        for pattern in patterns
        for table in [t for t in staged if matches(t.name, [pattern.lower()])] or [staged_table(project, pattern)]
    ]


def loaded_state(engine: Engine, table: StagedTable) -> TableState:
    state = engine.states().get(table.name)
    if not (state and state.kind.keeps_history and state.changed_at):
        raise ProjectError(f"{table.name} has never been loaded, so has no history. `marq run` loads it.")
    for part in (table.name, table.name.closed_versions, table.name.history):
        if not engine.warehouse.catalogue.kind_of(part):
            raise ProjectError(f"{part} is missing from the warehouse. Run {table.name} first.")
    return state


def begin_repair(engine: Engine) -> Run:
    """Where loads are being replayed with --now, a repair follows the last at once, so that the replay can go on."""
    last = max(state.loaded_at or datetime.min for state in engine.states().values())
    of_last = f"load_time = {engine.warehouse.sql.literal(last)}"
    started = engine.warehouse.value(f"select min(started_at) from {LOAD_LOG} where {of_last}")
    if started and started - last > _REPLAY_LAG:
        return engine.begin(RunOptions(now=last + TICK))
    return engine.begin(RunOptions(), time=max(utc_now(), last + TICK))


def staged_rows(warehouse: Warehouse, layout: Layout, versions: str) -> str:
    """A scratch table of whole staged rows, from a relation that has the data and the four `stage_` columns.

    What the source said of a closed version is not kept, so its checksums are 0 until the next load.
    """
    unknown = {HASH_ID.name: 0, KEY_HASH: 0, ROW_HASH: 0, MATCHES: 1, OVERWRITTEN_AT.name: None}
    values = ", ".join(
        f"{warehouse.sql.literal(unknown[c.name], c.type)} as {c.name}" if c.name in unknown else quoted(c.name)
        for c in layout.staged
    )
    place = f"row_number() over (order by {SOURCE.name}) as {_PLACE.name}"
    rows, _ = warehouse.scratch.of(f"select {values}, {place} from {versions} as v")
    read = [*layout.selected, _PLACE]
    hashes = [
        pl.DataFrame({_PLACE.name: batch[_PLACE.name], HASH_ID.name: row_hash(batch, layout.selected)})
        for batch in warehouse.batches(f"select {listed(read)} from {rows}", polars_schema(read))
    ]
    hashed = warehouse.scratch.of_batches([_PLACE, HASH_ID], hashes)
    warehouse.write.update(rows, {HASH_ID.name: f"s.{HASH_ID.name}"}, f"t.{_PLACE.name} = s.{_PLACE.name}", hashed)
    return rows


def record_repair(
    warehouse: Warehouse, layout: Layout, state: TableState, run: Run, load: Load, known_until: datetime
) -> None:
    """Models downstream will be recomputed whole, and the next load of each year will compare every row."""
    name, table = layout.table.name, relation(layout.table.name)

    def afresh(reads: ByYear[Read]) -> ByYear[Read]:
        return ByYear(tuple((years, Read(min(read.at, known_until), "")) for years, read in reads.ranges))

    state = replace(
        state.changed(run.time, traceably=False),
        loaded_at=run.time,
        rows=warehouse.count(table),
        rows_by_year=count_by_year(warehouse, table, layout.year, "t.stage_deleteflag = 0"),
        drift="",
        sources={source: replace(s, years=afresh(s.years), tally=None) for source, s in state.sources.items()},
    )
    write_state(warehouse, name, state)
    warehouse.write.refresh_statistics(table)
    log_load(warehouse, run, name, load, utc_now())
