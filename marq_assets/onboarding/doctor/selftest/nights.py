"""Plays a few nights on the warehouse, in schemas of their own, which it then removes."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from marq_assets.databases import warehouse_database, warehouses
from marq_assets.engine import RunOptions, run_tables
from marq_assets.engine.connections import open_warehouse
from marq_assets.onboarding.doctor.diagnosis import Diagnosis, problem, verdict
from marq_assets.onboarding.doctor.selftest.files import SCHEMA, write_table
from marq_assets.onboarding.doctor.selftest.functions import FUNCTIONS, INPUT_COLUMNS, INPUTS, shown
from marq_assets.onboarding.doctor.selftest.scenario import NIGHTS, READ, TABLES, TrialNight
from marq_assets.project.declaration import declare
from marq_assets.project.errors import MarqError
from marq_assets.project.loader import load_project
from marq_assets.project.names import TableName
from marq_assets.project.placement import Placement, prefixed
from marq_assets.project.project import Project
from marq_assets.project.settings import Settings
from marq_assets.state.schema import ETL_TABLES
from marq_assets.warehouse.base import Row, Warehouse
from marq_assets.warehouse.errors import WarehouseBusyError, WarehouseError
from marq_assets.warehouse.syntax import quoted, relation

PREFIX = "marq_selftest"
_SUBJECT = "warehouse"
_TURN = TableName(PREFIX, "turn")
_STAGE = 'kind = "stage"\nsource = "selftest"\nkey = ["id"]'


class WarehouseTrial:
    """The nights of the scenario, from a source in `folder`. An embedded warehouse is tried there too."""

    def __init__(self, site: Project, folder: Path) -> None:
        self._site, self._folder = site, folder
        self._embedded = next(database for database in warehouses() if database.is_embedded)
        self._samples = self._embedded.samples.each

    def findings(self) -> Iterator[Diagnosis]:
        try:
            if warehouse_database(self._site).is_embedded:
                yield from self._nights()
                return
            with closing(self._open()) as keeper, keeper.locks.held([_TURN]):
                self._remove(keeper)  # what a selftest that was killed has left
                try:
                    yield verdict(_SUBJECT, "A lock keeps another connection out", self._of_locks())
                    yield from self._nights()
                finally:
                    self._remove(keeper)
        except MarqError as error:
            yield problem(_SUBJECT, str(error))

    def _nights(self) -> Iterator[Diagnosis]:
        for night in NIGHTS:
            self._at_source(night.changes)
            errors = self._run(night)
            yield verdict(_SUBJECT, night.name, errors or self._of_rows(night))
            if errors:
                return
        yield verdict(_SUBJECT, f"Values of {len(self._samples)} types", self._of_types())
        yield verdict(_SUBJECT, "Expressions against DuckDB's answers", self._of_functions())
        yield verdict(_SUBJECT, "A procedure, and a transaction that fails", self._of_transactions())

    def _run(self, night: TrialNight) -> list[str]:
        def errors(_: int) -> list[str]:
            results = run_tables(self._project, RunOptions(now=night.time), placement=self._placement)
            return [result.error for result in results if result.error and not result.held_back]

        with ThreadPoolExecutor() as runs:
            return [error for found in runs.map(errors, range(1 if night.time else 2)) for error in found]

    def _of_rows(self, night: TrialNight) -> Iterator[str]:
        for table, expected in night.rows.items():
            if Counter(found := self._rows(table, *READ[table])) != Counter(expected):
                yield f"{table} holds {' '.join(map(shown, found))}, not {' '.join(map(shown, expected))}."
        with closing(self._open()) as warehouse:
            versions = warehouse.count(relation(self._place("selftest_pay").history))
        if versions != night.versions:
            yield f"The history has {versions} versions, not {night.versions}."

    def _of_types(self) -> Iterator[str]:
        names = ", ".join(f"v{place}" for place in range(len(self._samples)))
        rows = sorted(self._rows("selftest_types", f"id, {names}"), key=lambda row: row[0])
        for place, sample in enumerate(self._samples, 1):
            if (found := [row[place] for row in rows]) != (expected := list(sample.values.values())):
                yield f"{sample.type}: {shown(expected)} came back as {shown(found)}."

    def _of_functions(self) -> Iterator[str]:
        for name, functions in FUNCTIONS.items():
            columns, expected = functions.duckdbs(self._project)
            found = self._rows(f"selftest_{name}", ", ".join(column.name for column in columns))
            yield from functions.differences(expected, found)

    def _of_transactions(self) -> Iterator[str]:
        table = relation(self._place("selftest_total"))
        with closing(self._open()) as warehouse:
            warehouse.run_procedure(f"update {table} set amount = 0")
            with suppress(WarehouseError), warehouse.transaction():
                warehouse.write.update(table, {"amount": "1"}, "1 = 1")
                warehouse.execute(f"delete from {relation(self._place('selftest_missing'))}")
            if (found := warehouse.rows(f"select distinct amount from {table}")) != [(0,)]:
                yield f"The amounts are {shown(amount for (amount,) in found)}, not the procedure's 0."

    def _of_locks(self) -> Iterator[str]:
        with closing(self._open()) as other, suppress(WarehouseBusyError), other.locks.held([_TURN]):
            yield "Two connections held one lock. A pooler must give each its own session."

    def _rows(self, table: str, columns: str, where: str = "1 = 1") -> list[Row]:
        with closing(self._open()) as warehouse:
            return warehouse.rows(f"select {columns} from {relation(self._place(table))} as t where {where}")

    def _remove(self, warehouse: Warehouse) -> None:
        """By name, since a load that failed has left no record of its tables."""
        places = map(self._placement.of, reversed(list(self._project.tables)))
        parts = [part for p in places for part in (p.history, p.closed_versions, p.landing, p.replaced_rows, p)]
        parts += [prefixed(PREFIX, table.name) for table in ETL_TABLES]
        with warehouse.transaction():
            for part in parts:
                warehouse.catalogue.drop(part)
        for schema in sorted({part.schema for part in parts}):
            warehouse.execute(f"drop schema if exists {quoted(schema)}")

    def _at_source(self, statements: str) -> None:
        settings = self._project.settings
        as_warehouse = settings.warehouse.updated(url=settings.sources["selftest"].url)
        with closing(self._open(replace(self._project, settings=settings.updated(warehouse=as_warehouse)))) as source:
            source.execute(statements)

    def _open(self, project: Project | None = None) -> Warehouse:
        return open_warehouse(project or self._project, read_only=False, on_wait=None)

    def _place(self, table: str) -> TableName:
        return prefixed(PREFIX, TableName(SCHEMA, table))

    @cached_property
    def _placement(self) -> Placement:
        return Placement(PREFIX, frozenset(self._project.tables))

    @cached_property
    def _project(self) -> Project:
        pairs = zip(*(sample.values for sample in self._samples), strict=True)
        rows = (", ".join(f"{sql} as v{place}" for place, sql in enumerate(values)) for values in pairs)
        tables = TABLES | {
            "selftest_types": (_STAGE, " union all ".join(f"select {n} as id, {row}" for n, row in enumerate(rows))),
            "selftest_inputs": (_STAGE, f"select {INPUT_COLUMNS} from ({INPUTS}) as v"),
        }
        for name, functions in FUNCTIONS.items():
            tables[f"selftest_{name}"] = 'kind = "table"\nkey = ["row_id"]', functions.select("trial.selftest_inputs")
        for name, (header, select) in tables.items():
            write_table(self._folder, name, header, select)
        site, files = self._site, self._embedded.schemes[0]
        is_embedded = warehouse_database(site).is_embedded
        url = f"{files}:///warehouse.db" if is_embedded else site.environment.expand_url(site.settings.warehouse.url)
        fields = {
            "first_year": 2020,
            "warehouse": {"url": url},
            "sources": {"selftest": {"url": f"{files}:///source.db"}},
        }
        return load_project(self._folder, declare(Settings, fields, "the selftest"))
