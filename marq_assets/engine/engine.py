"""Locks, loads, checks and exports one table. Knows nothing of Dagster."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from uuid import uuid4

from marq_assets.checks.running import blocking_above, run_checks
from marq_assets.engine.access import secured
from marq_assets.engine.connections import open_source, open_warehouse
from marq_assets.engine.results import TableResult
from marq_assets.modeling.export import export
from marq_assets.modeling.inputs import Inputs
from marq_assets.modeling.update import ModelUpdate
from marq_assets.modeling.views import run_procedure, update_view
from marq_assets.project.errors import MarqError, ProjectError, TableError
from marq_assets.project.names import ETL_SCHEMA, TableName
from marq_assets.project.project import Project, utc_now
from marq_assets.project.tables import Model, Procedure, StagedTable, Table, fingerprint
from marq_assets.sources.base import Source
from marq_assets.staging.load import SourceLoad
from marq_assets.staging.masking import mask_stored, masking
from marq_assets.staging.stored import StoredTable, read_stored
from marq_assets.state.runs import REFUSED, Load, Run, RunOptions, log_load
from marq_assets.state.schema import create_etl_schema, has_etl_schema
from marq_assets.state.tables import TableState, read_state, read_states, stored_states, write_state
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.errors import WarehouseError

UNEXPECTED = "marq did not expect this error. Please report it."
Tell = Callable[[str], None]


def _say_nothing(_: str) -> None:
    return


class Engine:
    """A project and one connection to its warehouse."""

    def __init__(self, project: Project, warehouse: Warehouse, on_wait: Tell, sources: Callable[[str], Source]) -> None:
        self.project, self.warehouse = project, warehouse
        self._on_wait, self._sources = on_wait, sources

    @classmethod
    @contextmanager
    def open(
        cls,
        project: Project,
        *,
        read_only: bool = False,
        on_wait: Tell | None = _say_nothing,
        sources: Callable[[str], Source] | None = None,
    ) -> Iterator["Engine"]:
        """Waits its turn, and tells `on_wait` so. With None it raises WarehouseBusyError instead."""
        with closing(open_warehouse(project, read_only=read_only, on_wait=on_wait)) as warehouse:
            if not read_only:
                create_etl_schema(warehouse)
            yield cls(project, warehouse, on_wait or _say_nothing, sources or partial(open_source, project))

    def source(self, name: str) -> Source:
        return masking(self.project, self._sources(name))

    def states(self) -> dict[TableName, TableState]:
        return stored_states(self.warehouse)

    def begin(self, options: RunOptions, run_id: str = "", time: datetime | None = None) -> Run:
        """Takes the load time, unless another process of the same run has."""
        moment = options.now or time or utc_now()
        return Run(run_id or str(uuid4()), moment, self.project.date_of(moment), options)

    def refuse_time(self, moment: datetime, names: Iterable[TableName]) -> None:
        """For a load time that the user set."""
        if moment > utc_now():
            raise ProjectError(f"--now {moment.isoformat()} is in the future. Times are UTC.")
        for name, state in read_states(self.warehouse, names).items() if has_etl_schema(self.warehouse) else ():
            if state.loaded_at and moment <= state.loaded_at:
                raise ProjectError(
                    f"--now {moment.isoformat()} is not after the last load of {name}, at "
                    f"{state.loaded_at.isoformat()}. "
                    "History runs forwards: replay extracts in order."
                )

    def load(self, table: Table, run: Run) -> TableResult:
        """Bring one table up to date, check it and export it. Any failure is in the result."""
        loads: list[Load] = []
        read = {name.owner for check in table.checks for name in check.reads if name.schema != ETL_SCHEMA}
        read = read.union(*map(self.project.above, {table.name, *read}))
        started_at = utc_now()
        try:
            with self.warehouse.locks.held([table.name], self._stored_inputs(table)):
                states = read_states(self.warehouse, {table.name, *read})
                run = self._after_last_load(run, table, states.get(table.name))
                if held := self._held_back(table, run, started_at):
                    return held
                inputs = Inputs(self.project, self.warehouse.sql, states, run.date)
                loads = self._stage(table, run) if isinstance(table, StagedTable) else [self._build(table, inputs, run)]
                if failures := [f"{table.name} from {x.source}: {x.message}" for x in loads if x.status == "failed"]:
                    return TableResult(table.name, loads, error="\n".join(failures))
                states |= read_states(self.warehouse, [table.name])
                checks = run_checks(self.warehouse, table, inputs, run)
                by_year, columns = states[table.name].rows_by_year, inputs.columns(table.name)
                result = TableResult(table.name, loads, checks, rows_by_year=by_year, columns=columns)
                if result.ok and isinstance(table, Model):
                    self._export(table, states[table.name], run)
                return result
        except Exception as fault:  # even one of marq's own stops only what is downstream
            error = fault if isinstance(fault, MarqError) else MarqError(f"{UNEXPECTED}\n{traceback.format_exc()}")
            failed = self._failed(table, run, None, error, started_at)
            return TableResult(table.name, [*loads, failed], error=f"{table.name}: {error}")

    def _stored_inputs(self, table: Table) -> set[TableName]:
        views = (self.project.tables[name] for name in table.upstream if self.project.tables[name].kind.is_view)
        return set(table.upstream).union(*map(self._stored_inputs, views))

    def _after_last_load(self, run: Run, table: Table, state: TableState | None) -> Run:
        """A run that started first may reach a table second."""
        if not state or not state.loaded_at or run.time > state.loaded_at:
            return run
        if run.options.now:
            self.refuse_time(run.time, [table.name])
        moment = max(utc_now(), state.loaded_at + timedelta(microseconds=1))
        return replace(run, time=moment, date=self.project.date_of(moment))

    def _held_back(self, table: Table, run: Run, started_at: datetime) -> TableResult | None:
        if not (blocking := blocking_above(self.warehouse, self.project, table)):
            return None
        check = blocking[0]
        message = (
            f"Held back: the check `{check.name}` of {check.table} failed. {check.finding.message} "
            f"Mend the cause, then run {check.table} again."
        )
        load = log_load(self.warehouse, run, table.name, Load(status="skipped", message=message), started_at)
        return TableResult(table.name, [load], error=f"{table.name}: {message}", held_back=True)

    def _stage(self, table: StagedTable, run: Run) -> list[Load]:
        mask_stored(self.project, self.warehouse, table, run)
        serving, found = self.project.sources_of(table), read_stored(self.warehouse, table)
        strays = sorted(found.live.keys() - set(serving))
        if strays and not run.options.allow_deletes:
            raise TableError(
                f"It has live rows from {', '.join(strays)}, which marq.toml no longer has as a source of this table. "
                "Give the source its old name back. To retire it, run with --allow-deletes, which flags its "
                "rows deleted."
            )
        loads: list[Load] = []
        stored: StoredTable | None = found
        for name in (*strays, *serving):
            started_at = utc_now()
            try:
                stored = stored or read_stored(self.warehouse, table)
                load = SourceLoad(self.project, self.warehouse, table, name, run, started_at, self._on_wait, stored)
                loads.append(load.retire() if name in strays else load.load(self.source(name)))
                stored = load.stored_after
            except MarqError as error:
                stored = None
                loads.append(self._failed(table, run, name, error, started_at))
        if (state := read_state(self.warehouse, table.name)) and state.changed_at:
            with self.warehouse.transaction():
                after, warnings = secured(self.project, self.warehouse, table, state)
                if after != state:
                    write_state(self.warehouse, table.name, after)
            loads[-1] = replace(loads[-1], warnings=(*loads[-1].warnings, *warnings))
        return loads

    def _build(self, table: Table, inputs: Inputs, run: Run) -> Load:
        warehouse, started_at = self.warehouse, utc_now()
        done = run_procedure(warehouse, table, inputs, run) if isinstance(table, Procedure) else None
        with warehouse.scratch.workspace(), warehouse.transaction():
            if isinstance(table, Model):
                done = update_model(warehouse, table, inputs, run)
            assert done
            state, warnings = secured(self.project, warehouse, table, done[1])
            write_state(warehouse, table.name, replace(state, loaded_at=run.time))
            load = replace(done[0], warnings=(*done[0].warnings, *warnings))
            return log_load(warehouse, run, table.name, load, started_at)

    def _export(self, model: Model, state: TableState, run: Run) -> None:
        if not (wanted := model.header.export):
            return
        path, holds = (
            self.project.root / wanted.path,
            fingerprint(str(state.changed_at), wanted.path, wanted.spreadsheet),
        )
        if holds != state.exported or run.options.full or not path.exists():
            export(self.warehouse, model, state, path, spreadsheet=wanted.spreadsheet)
            with self.warehouse.transaction():
                write_state(self.warehouse, model.name, replace(state, exported=holds))

    def _failed(self, table: Table, run: Run, source: str | None, error: MarqError, started_at: datetime) -> Load:
        refused = isinstance(error, TableError) and not isinstance(error, WarehouseError)
        load = Load(source, "failed", REFUSED if refused else "", message=str(error))
        with suppress(WarehouseError):  # a full disk, say: the cause matters more than its record
            log_load(self.warehouse, run, table.name, load, started_at)
        return load


def update_model(warehouse: Warehouse, model: Model, inputs: Inputs, run: Run) -> tuple[Load, TableState]:
    return (
        update_view(warehouse, model, inputs, run)
        if model.kind.is_view
        else ModelUpdate(warehouse, model, inputs, run).update()
    )
