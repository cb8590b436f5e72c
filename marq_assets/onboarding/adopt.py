"""`marq adopt`: a staged table that something else loaded becomes marq's, in place and in one transaction."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from marq_assets.engine import Engine
from marq_assets.onboarding.audit_columns import AuditColumns
from marq_assets.project.errors import ProjectError, TableError, suggestion
from marq_assets.project.names import BOOKKEEPING_PREFIX, SOURCE, STAGE_COLUMNS, TableName
from marq_assets.project.project import Project, utc_now
from marq_assets.project.tables import StagedTable
from marq_assets.project.types import UNSCALED_NUMBER, Column, Kind
from marq_assets.staging.layout import Layout
from marq_assets.state.runs import SAMPLE_KEYS, Load, RunOptions, count_by_year, log_load, shown_keys
from marq_assets.state.tables import TableState, read_state, refuse_foreign, write_state
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.syntax import listed, quoted, relation

_ZONE_MARGIN = timedelta(days=1)  # the old loader's dates may be in local time


@dataclass(frozen=True)
class Adoption:
    """What taking over one table did, or would do."""

    table: TableName
    rows: int = 0
    flagged: int = 0
    notes: list[str] = field(default_factory=list)
    error: str = ""


def staged_tables(project: Project, patterns: Iterable[str]) -> list[StagedTable]:
    staged = {str(name): table for name, table in project.tables.items() if isinstance(table, StagedTable)}
    chosen: dict[str, StagedTable] = {}
    for pattern in patterns:
        matched = {name: t for name, t in staged.items() if fnmatchcase(name, pattern.lower().replace("/", "."))}
        if not matched:
            cure = suggestion(pattern, staged) or " Write its file first, with `marq add` or `marq import-ssis`."
            raise ProjectError(f"The project has no staged table `{pattern}`.{cure}")
        chosen |= matched
    return list(chosen.values())


def adopt(engine: Engine, table: StagedTable, source: str | None = None) -> Adoption:
    """`source` is given to the rows whose stage_source is none of the table's sources."""
    warehouse, serving = engine.warehouse, engine.project.sources_of(table)
    if source and source not in serving:
        raise ProjectError(f"--source {source} does not serve {table.name}. These do: {', '.join(serving)}.")
    try:
        with warehouse.locks.held([table.name]), warehouse.scratch.workspace(), warehouse.transaction():
            if state := read_state(warehouse, table.name):
                return Adoption(table.name, state.rows, notes=["It is marq's already, and was left as it is."])
            return _take_over(engine, table, serving, source)
    except TableError as error:
        return Adoption(table.name, error=f"{table.name} was left as it was. {error}")


def _take_over(engine: Engine, table: StagedTable, serving: list[str], source: str | None) -> Adoption:
    warehouse, name, stage, started_at = engine.warehouse, table.name, relation(table.name), utc_now()
    if warehouse.catalogue.kind_of(name) != "table":
        raise TableError("The warehouse has no such table. `marq run` creates it.")
    refuse_foreign(warehouse, (name.history, name.closed_versions), "Its history needs the name: rename that one.")
    data = _data_columns(warehouse, table)
    audit = AuditColumns(warehouse, name)
    notes = audit.complete(started_at, serving, source)
    selected = tuple(column for column in table.selected if column in {c.name for c in data})
    state = TableState(table.kind, table.key, data, selected)
    layout = Layout.stored(table, state)
    if repeated := warehouse.repeated_keys(stage, key := [*layout.key, SOURCE], SAMPLE_KEYS):
        raise TableError(
            f"Duplicate key: these occur more than once: {shown_keys(key, repeated)}. "
            f"Remove the extra rows, or add the column that tells them apart to `key` in {table.file}."
        )
    latest = warehouse.value(f"select max(stage_modified) from {stage}")
    if latest and latest > started_at + _ZONE_MARGIN:
        raise TableError(f"A row's stage_modified is {latest}, which lies in the future. Correct it.")
    layout.apply(warehouse)
    flagged = _close_flagged(warehouse, layout)
    if warehouse.catalogue.kind_of(name.landing):
        warehouse.catalogue.drop(name.landing)
        notes.append(f"The landing table {name.landing} was dropped: marq makes its own.")
    if unselected := [column.name for column in data if column.name not in selected]:
        notes.append(f"{table.file} does not select {', '.join(unselected)}: new versions will have NULL there.")
    return _recorded(engine, layout, state, latest or started_at, started_at, Adoption(name, 0, flagged, notes))


def _data_columns(warehouse: Warehouse, table: StagedTable) -> tuple[Column, ...]:
    stage, audit = relation(table.name), {column.name for column in STAGE_COLUMNS}
    found = [Column(column.name.lower(), column.type) for column in warehouse.catalogue.columns(table.name)]
    try:
        warehouse.describe(f"select {listed(found)} from {stage}")
    except WarehouseError:
        raise TableError("Some of its columns are named in upper case. Rename them to lower case.") from None
    data = [c for c in found if c.name not in audit and not c.name.startswith(BOOKKEEPING_PREFIX)]
    if missing := [name for name in table.key if name not in {column.name for column in data}]:
        raise TableError(f"It has no column `{missing[0]}`, which `key` names in {table.file}.")
    return tuple(_storable(warehouse, stage, column) for column in data)


def _storable(warehouse: Warehouse, stage: str, column: Column) -> Column:
    if column.type.kind is Kind.NATIVE:
        raise TableError(f"`{column.name}` is {column.type}, which marq does not store. Change its type first.")
    if column.type.kind is not Kind.DECIMAL or column.type.size:
        return column
    value = quoted(column.name, "t")
    if warehouse.count(stage, f"{value} <> {warehouse.sql.cast(value, UNSCALED_NUMBER)}"):
        raise TableError(f"`{column.name}` has no scale, and values that {UNSCALED_NUMBER} would round. Give it one.")
    return Column(column.name, UNSCALED_NUMBER)


def _close_flagged(warehouse: Warehouse, layout: Layout) -> int:
    """A flagged row was live from its creation until its last change."""
    name = layout.table.name
    start = "case when stage_created < stage_modified then stage_created else stage_modified end"
    return warehouse.write.insert(
        relation(name.closed_versions),
        layout.closed,
        f"select {listed(layout.data)}, stage_source, {start}, stage_modified, stage_modified "
        f"from {relation(name)} where stage_deleteflag = 1",
    )


def _recorded(
    engine: Engine, layout: Layout, state: TableState, latest: datetime, started_at: datetime, done: Adoption
) -> Adoption:
    """No year counts as loaded, so the first run compares every row's values."""
    warehouse, stage = engine.warehouse, relation(done.table)
    state = replace(
        state.changed(latest, traceably=False),
        loaded_at=latest,
        rows=warehouse.count(stage),
        rows_by_year=count_by_year(warehouse, stage, layout.year, "t.stage_deleteflag = 0"),
    )
    write_state(warehouse, done.table, state)
    load = Load(method="adopted", message=" ".join([f"Adopted with {state.rows:,} row(s).", *done.notes]))
    log_load(warehouse, engine.begin(RunOptions(), time=started_at), done.table, load, started_at)
    return replace(done, rows=state.rows)
