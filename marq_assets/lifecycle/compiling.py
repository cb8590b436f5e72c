"""Binds models and checks to their inputs' columns. No table need exist, and none is read."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlglot import exp

from marq_assets.analysis.lineage import Lineage, Origin
from marq_assets.lifecycle.untyped import UNKNOWN, declared_columns, has_type, unknown_columns, used_as_dates
from marq_assets.modeling.inputs import Inputs
from marq_assets.modeling.lookups import Lookups
from marq_assets.modeling.update import builder_for
from marq_assets.project.errors import MarqError, ProjectError, suggestion
from marq_assets.project.names import AUDIT_COLUMNS, ETL_SCHEMA, TableName
from marq_assets.project.project import Project, utc_now
from marq_assets.project.queries import DUCKDB, name_of, table_references
from marq_assets.project.tables import Dimension, Model, StagedTable, Table
from marq_assets.project.types import DATE, Column
from marq_assets.state.runs import year_column
from marq_assets.state.schema import ETL_TABLES
from marq_assets.state.tables import TableState
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.syntax import quoted

# What DuckDB says of a mistake that no choice of types would mend.
_WHATEVER_THE_TYPES = re.compile(
    r"Parser Error|Referenced (column|table)|does not have a column named|Ambiguous reference|GROUP BY"
    r"|Function with name|side of join|same number of result columns|cannot contain (aggregates|window)"
)
_BOOKKEEPING = {table.name: table.columns for table in ETL_TABLES}


@dataclass(frozen=True)
class Shape:
    """The columns that a table would have: a staged table's own, or all of a model's."""

    columns: tuple[Column, ...] = ()
    faults: tuple[str, ...] = ()  # each names the file
    is_sure: bool = True  # every type is known, here and upstream


def shape_of(columns: Sequence[Column]) -> Shape:
    return Shape(tuple(columns), is_sure=all(column.type != UNKNOWN for column in columns))


def declared_shape(table: Table) -> Shape:
    """From its file alone."""
    if isinstance(table, StagedTable):
        return shape_of(declared_columns(table))
    return shape_of([Column(name, UNKNOWN) for name in table.columns])


def as_if_loaded(table: Table, columns: Sequence[Column]) -> TableState:
    return TableState(table.kind, table.key, tuple(columns), table.selected, changed_at=datetime(2000, 1, 1))


@dataclass(frozen=True)
class EmptyInputs(Inputs):
    """Each table is a row of typed NULLs."""

    dates: frozenset[Origin] = frozenset()  # taken to be dates, where their types are not known

    def rows(self, name: TableName, narrowing: str = "") -> str:
        if name.schema == ETL_SCHEMA and name not in _BOOKKEEPING:
            return super().rows(name)
        values = []
        for column in _BOOKKEEPING.get(name) or self.columns(name):
            is_date = column.type == UNKNOWN and Origin(name, column.name) in self.dates
            values.append(f"{self.sql.as_stored('null', DATE if is_date else column.type)} as {quoted(column.name)}")
        return f"(select {', '.join(values)})"


@dataclass
class Compiler:
    """Works out each table's shape when it is first asked for.

    Where all types are known, the warehouse judges a query. Elsewhere `memory` does, and only the faults count that
    do not depend on types.
    """

    project: Project
    memory: Warehouse
    warehouse: Warehouse | None = None
    filled: Callable[[Table], Shape] = declared_shape  # for the tables that are not models
    _shapes: dict[TableName, Shape] = field(default_factory=dict)

    def shape(self, name: TableName) -> Shape:
        if name not in self._shapes:
            table = self.project.tables[name]
            self._shapes[name] = self._of_model(table) if isinstance(table, Model) else self.filled(table)
        return self._shapes[name]

    def check_faults(self, table: Table) -> list[str]:
        faults = []
        for check in table.checks:
            try:
                self._described(check.query, DUCKDB)
            except MarqError as error:
                faults.append(f"{table.file}, check `{check.name}`: {error}")
        return faults

    def _of_model(self, model: Model) -> Shape:
        selected, is_sure = [Column(name, UNKNOWN) for name in model.selected], False
        try:
            described, is_sure = self._described(model.query, model.dialect)
            selected = described or selected
            if is_sure:
                return Shape(self._held_to_header(model, selected))
        except MarqError as error:
            return Shape(self._stored(model, selected, guessing=True), (f"{model.file}: {error}",), is_sure=False)
        return Shape(self._stored(model, selected, guessing=True), is_sure=False)

    def _stored(self, model: Model, selected: Sequence[Column], *, guessing: bool = False) -> tuple[Column, ...]:
        """With the columns that marq adds."""
        if model.kind.is_view:
            return tuple(selected)
        own = [column for column in selected if column.name not in {audit.name for audit in AUDIT_COLUMNS}]
        if guessing and isinstance(model, Dimension):
            own = [
                replace(c, type=DATE) if c.name == model.header.effective and not c.type.is_dated else c for c in own
            ]
        builder = builder_for(self.memory, model, self._inputs(self.memory, ()), TableState(model.kind))
        return (*builder.columns(own), *AUDIT_COLUMNS)

    def _held_to_header(self, model: Model, selected: Sequence[Column]) -> tuple[Column, ...]:
        columns = self._stored(model, selected)
        year_column(model.year, columns)
        lookups = {name: x for name, x in model.lookups.items() if self.shape(TableName.parse(x.dimension)).is_sure}
        inputs = self._inputs(self.memory, [TableName.parse(lookup.dimension) for lookup in lookups.values()])
        Lookups(self.memory, inputs, lookups).joined("", columns)
        return columns

    def _described(self, query: exp.Query, dialect: str) -> tuple[list[Column], bool]:
        """A query's columns, or none if they cannot be told; and whether that verdict is sure."""
        read = [name for name in map(name_of, table_references(query)) if name.schema != ETL_SCHEMA]
        if self.warehouse and all(self.shape(name.owner).is_sure for name in read):
            return self._describe(self.warehouse, self._inputs(self.warehouse, read), query, dialect), True
        inputs = self._inputs(self.memory, read)
        columns: Mapping[TableName, Sequence[Column]] = _BOOKKEEPING | {name: inputs.columns(name) for name in read}
        lineage = Lineage(query, lambda name: [c.name for c in columns[name]] if name in columns else None)
        if dialect != DUCKDB:
            return [], False
        # A warehouse that takes DuckDB's SQL as it is may have functions of its own.
        judge = self.warehouse if self.warehouse and not self.warehouse.sql.dialect.writer else self.memory
        try:
            described = self._describe(judge, replace(inputs, dates=frozenset(used_as_dates(lineage))), query, dialect)
        except MarqError as error:
            if _WHATEVER_THE_TYPES.search(str(error)):
                raise
            for name in unknown_columns(lineage, columns):
                cure = suggestion(name, (column.name for table in read for column in columns[table]))
                raise ProjectError(f"Its inputs have no column `{name}`.{cure}") from None
            return [], False
        typed = {name for name, output in lineage.outputs.items() if has_type(lineage, output, columns)}
        return [c if c.name in typed else Column(c.name, UNKNOWN) for c in described], False

    def _describe(self, warehouse: Warehouse, inputs: Inputs, query: exp.Query, dialect: str) -> list[Column]:
        rows = inputs.render(query, dialect)
        try:
            described = warehouse.describe(rows.body, rows.ctes)
        except WarehouseError as error:
            if "Permission Error" not in str(error):
                raise
            described = self.memory.describe(rows.body, rows.ctes)  # a reader's connection may open no other file
        return [Column(column.name.lower(), column.type) for column in described]

    def _inputs(self, warehouse: Warehouse, read: Sequence[TableName]) -> EmptyInputs:
        tables = (self.project.tables[name.owner] for name in read)
        states = {table.name: as_if_loaded(table, self.shape(table.name).columns) for table in tables}
        return EmptyInputs(self.project, warehouse.sql, states, self.project.date_of(utc_now()))
