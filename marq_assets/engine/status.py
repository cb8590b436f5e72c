"""Each table's last load, pending work and failing checks, from the etl schema alone. Nothing is written."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime

from marq_assets.checks.results import CheckResult, read_results
from marq_assets.checks.running import checks_of
from marq_assets.engine.engine import Engine
from marq_assets.modeling.inputs import Inputs
from marq_assets.modeling.layout import stored_rows
from marq_assets.modeling.pending import pending
from marq_assets.modeling.query import ModelQuery
from marq_assets.project.errors import TableError
from marq_assets.project.names import TableName
from marq_assets.project.tables import Model, StagedTable, Table
from marq_assets.project.years import ALL_YEARS, Years
from marq_assets.state.runs import RunOptions
from marq_assets.state.schema import LOAD_LOG
from marq_assets.state.tables import SourceState, TableState
from marq_assets.warehouse.base import Warehouse


@dataclass(frozen=True)
class Attempt:
    """A table's latest row in the load log, for one source."""

    source: str | None
    status: str
    method: str
    message: str


@dataclass(frozen=True)
class TableStatus:
    """Where a table stands between runs."""

    table: TableName
    loaded_at: datetime | None = None
    rows: int | None = None  # live; None for what stores none
    attempts: list[Attempt] = field(default_factory=list)
    pending: str = ""  # why a run has work to do, beyond looking at the sources
    failing: list[CheckResult] = field(default_factory=list)
    held_back_by: CheckResult | None = None

    @property
    def failures(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.status == "failed"]

    @property
    def ok(self) -> bool:
        return not self.failures and not any(check.blocks for check in self.failing)


def statuses(engine: Engine, options: RunOptions, names: Iterable[TableName] | None = None) -> list[TableStatus]:
    """As a run with these options would find the tables, in load order."""
    project, states = engine.project, engine.states()
    chosen = set(project.tables if names is None else names)
    inputs = Inputs(project, engine.warehouse.sql, states, engine.begin(options).date)
    attempts, failing = (last_attempts(engine.warehouse), _failing(engine)) if states else ({}, [])
    found: dict[TableName, TableStatus] = {}
    for name, table in project.tables.items():
        if name not in chosen:
            continue
        state = states.get(name) or TableState(table.kind)
        own = _pending(engine, table, state, inputs, options.years if table.year else ALL_YEARS)
        above = (f"follows {up}" for up in sorted(table.upstream) if up in found and found[up].pending)
        sources = project.sources_of(table) if isinstance(table, StagedTable) else []
        found[name] = TableStatus(
            name,
            state.loaded_at,
            sum(state.rows_by_year.values()) if state.loaded_at and table.kind.stores_rows else None,
            [attempt for attempt in attempts.get(name, []) if attempt.source in (None, *sources)],
            own or next(above, ""),
            [check for check in failing if check.table == name],
            next((check for check in failing if check.blocks and check.table in project.above(name)), None),
        )
    return list(found.values())


def last_attempts(warehouse: Warehouse) -> dict[TableName, list[Attempt]]:
    """The log's rows of the last run that attempted each table."""
    latest = f"select table_name, max(load_time) as load_time from {LOAD_LOG} group by table_name"
    attempts: dict[TableName, list[Attempt]] = {}
    for name, source, status, method, message in warehouse.rows(
        f"select t.table_name, stage_source, status, method, message from {LOAD_LOG} as t join ({latest}) as l "
        "on l.table_name = t.table_name and l.load_time = t.load_time order by finished_at"
    ):
        others = [attempt for attempt in attempts.get(TableName.parse(name), []) if attempt.source != source]
        attempts[TableName.parse(name)] = [*others, Attempt(source, status, method or "", message or "")]
    return attempts


def _failing(engine: Engine) -> list[CheckResult]:
    """At the severity that their files give them now. A check that is no longer declared is left out."""
    tables = engine.project.tables
    return [
        replace(result, severity=check.severity)
        for result in read_results(engine.warehouse, tables, failing=True)
        for check in checks_of(tables[result.table])
        if check.name == result.name
    ]


def _pending(engine: Engine, table: Table, state: TableState, inputs: Inputs, years: Years) -> str:
    if not state.loaded_at:
        return "never loaded"
    if isinstance(table, StagedTable):
        return _pending_of_staged(engine, table, state, years)
    if not table.kind.is_marqs:
        return ""
    try:
        if not isinstance(table, Model):
            return str(pending(state, table.version, sorted(table.upstream), inputs, years))
        if not table.kind.is_view and stored_rows(engine.warehouse, table, table.name) != state.rows:
            return "someone has dropped it, or added or removed rows"
        if gaps := state.consumed.gaps(years):
            return f"{_named(engine, gaps)} never built"
        query = ModelQuery(table, inputs)
        return str(pending(state, query.definition, query.reads, inputs, years))
    except TableError as error:
        return str(error)


def _pending_of_staged(engine: Engine, table: StagedTable, state: TableState, years: Years) -> str:
    if set(table.selected) != set(state.selected):
        return "its columns changed"
    sources = {name: state.sources.get(name, SourceState()) for name in engine.project.sources_of(table)}
    gaps = {name: source.years.gaps(years) for name, source in sources.items() if not source.absent}
    return "; ".join(f"{_named(engine, gaps[name])} never loaded from {name}" for name in gaps if gaps[name])


def _named(engine: Engine, ranges: Iterable[Years]) -> str:
    spans = filter(None, (years.partitions(engine.project.partitions()) for years in ranges))
    return ", ".join(f"{span[0]}..{span[-1]}" if span[1:] else str(span[0]) for span in spans)
