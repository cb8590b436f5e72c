"""A test's inputs, as tables in memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from marq_assets.analysis.lineage import Origin
from marq_assets.analysis.models import lineage_of
from marq_assets.lifecycle.compiling import Compiler, EmptyInputs, as_if_loaded
from marq_assets.lifecycle.testing_file import Example, ExampleFile, TomlRow
from marq_assets.lifecycle.testing_values import held_as, type_of
from marq_assets.lifecycle.untyped import UNKNOWN, typed_like, used_as_dates
from marq_assets.modeling.inputs import Inputs
from marq_assets.modeling.query import ModelQuery
from marq_assets.project.errors import suggestion
from marq_assets.project.kinds import TableKind
from marq_assets.project.names import END_OF_TIME, START_OF_TIME, TableName
from marq_assets.project.project import Project
from marq_assets.project.queries import name_of, table_references
from marq_assets.project.tables import Dimension, Model
from marq_assets.project.types import DATE, TIMESTAMP, Column, SqlType
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import relation


class GivenTables:
    """What a model reads in one test. A view is computed if a table behind it is given, and is else an input."""

    def __init__(self, file: ExampleFile, example: Example, project: Project, model: Model) -> None:
        self._file, self._example, self._project, self._model = file, example, project, model
        self._rows = {TableName.parse(name): rows for name, rows in example.given.items()}
        self.computed = [model]
        self._dimensions = [TableName.parse(lookup.dimension) for lookup in model.lookups.values()]
        self._names = list(dict.fromkeys([*self._leaves(model), *self._dimensions]))
        self._types: dict[TableName, dict[str, SqlType]] = {}

    def stored_in(self, warehouse: Warehouse, compiler: Compiler, project: Project, today: date) -> Inputs:
        """`project` has the test's variables in it."""
        self._refuse_strangers()
        self._types = {name.owner: self._typed(name.owner, compiler) for name in self._names}
        for origin, type_ in self._demands(self._model, self._header_demands()):
            if self._types[origin.table.owner].get(origin.column) == UNKNOWN:
                self._types[origin.table.owner][origin.column] = type_
        self._type_empty_dimensions(warehouse, self._inputs(project, warehouse, today))
        inputs = self._inputs(project, warehouse, today)
        for name in self._names:
            columns = inputs.columns(name)
            warehouse.catalogue.create_table(name, columns)
            rows = [self._values(warehouse, name, n, columns, today) for n in range(len(self._rows.get(name, ())))]
            if rows:
                warehouse.write.insert(relation(name), columns, f"values {', '.join(rows)}")
        return inputs

    def _leaves(self, model: Model) -> Iterator[TableName]:
        for name in map(name_of, table_references(model.query)):
            view = self._project.tables[name.owner]
            if isinstance(view, Model) and name not in self._rows and not self._rows.keys().isdisjoint(self._via(name)):
                self.computed.append(view)
                yield from self._leaves(view)
            else:
                yield name

    def _via(self, name: TableName) -> set[TableName]:
        """The tables behind a view."""
        view = self._project.tables[name.owner]
        if not (isinstance(view, Model) and view.kind.is_view and view.dialect == self._model.dialect):
            return set()
        read = set(map(name_of, table_references(view.query)))
        return read.union(*map(self._via, read))

    def _refuse_strangers(self) -> None:
        read = list(map(str, self._names))
        sections: dict[str, Mapping[str, Any]] = {"given": self._example.given, "types": self._example.types}
        for section, tables in sections.items():
            for name, part in tables.items():
                if name not in read:
                    cure = suggestion(name, read) or f" It reads: {', '.join(read) or 'no table'}."
                    raise self._file.mistake(f"{self._model.name} does not read `{name}`.{cure}", section, name)
                known = self._project.columns_of(TableName.parse(name))
                for number, row in enumerate(part if section == "given" else [part]):
                    for column in (column for column in row if column not in known):
                        cure = suggestion(column, known) or f" Its columns are: {', '.join(known)}."
                        raise self._file.mistake(
                            f"{name} has no column `{column}`.{cure}", section, name, number, column
                        )

    def _typed(self, owner: TableName, compiler: Compiler) -> dict[str, SqlType]:
        """From [types], else from its file, else from the values."""
        rows = [row for name in (owner, owner.history) for row in self._rows.get(name, ())]
        types = {
            c.name: type_of(row[c.name] for row in rows if c.name in row) if c.type == UNKNOWN else c.type
            for c in compiler.shape(owner).columns
        }
        for name in map(str, (owner, owner.history)):
            for column, spelling in self._example.types.get(name, {}).items():
                try:
                    types[column] = SqlType.parse(spelling)
                except ValueError as error:
                    raise self._file.mistake(f"{error}.", "types", name, column) from None
        if self._project.tables[owner].kind.keeps_members:
            bounds = (row[name] for row in rows for name in ("effective_from", "effective_to") if name in row)
            if any(isinstance(bound, datetime) for bound in bounds):
                types |= {"effective_from": TIMESTAMP, "effective_to": TIMESTAMP}
        return types

    def _header_demands(self) -> dict[str, SqlType]:
        model, demands = self._model, dict[str, SqlType]()
        for lookup, dimension in zip(model.lookups.values(), self._dimensions, strict=True):
            key = (self._types[dimension][name] for name in self._project.tables[dimension].key)
            demands |= {name: type_ for name, type_ in zip(lookup.on, key, strict=True) if type_ != UNKNOWN}
            demands |= {lookup.at: DATE} if lookup.at else {}
        return demands | (
            {model.header.effective: DATE} if isinstance(model, Dimension) and model.header.effective else {}
        )

    def _demands(self, model: Model, of_outputs: Mapping[str, SqlType]) -> Iterator[tuple[Origin, SqlType]]:
        """The types that columns must have for the model to run, should nothing else give them one."""
        lineage = lineage_of(self._project, model)
        demands = dict.fromkeys(used_as_dates(lineage), DATE)
        for name, type_ in of_outputs.items():
            demands |= dict.fromkeys(typed_like(lineage, lineage.outputs.get(name)), type_)
        yield from ((origin, type_) for origin, type_ in demands.items() if origin.table in self._names)
        for view in (view for view in self.computed if view.name in model.upstream):
            yield from self._demands(view, {o.column: type_ for o, type_ in demands.items() if o.table == view.name})

    def _type_empty_dimensions(self, warehouse: Warehouse, inputs: Inputs) -> None:
        """A key with no values takes the type of what is looked up in it."""
        if not self._dimensions:
            return
        model = inputs.project.tables[self._model.name]
        assert isinstance(model, Model)
        rows = ModelQuery(model, EmptyInputs(**vars(inputs))).render()
        outputs = {column.name.lower(): column.type for column in warehouse.describe(rows.body)}
        for lookup, dimension in zip(model.lookups.values(), self._dimensions, strict=True):
            for own, theirs in zip(lookup.on, self._project.tables[dimension].key, strict=True):
                if self._types[dimension][theirs] == UNKNOWN:
                    self._types[dimension][theirs] = outputs[own]

    def _inputs(self, project: Project, warehouse: Warehouse, today: date) -> Inputs:
        tables, states = dict(project.tables), {}
        for name, types in self._types.items():
            if (table := tables[name]).kind.is_view:
                tables[name] = table = replace(table, header=table.header.updated(kind=TableKind.TABLE))
            states[name] = as_if_loaded(table, [Column(*column) for column in types.items()])
        inputs = Inputs(replace(project, tables=tables), warehouse.sql, states, today)
        for view in (tables[view.name] for view in reversed(self.computed[1:])):
            assert isinstance(view, Model)
            described = warehouse.describe(ModelQuery(view, EmptyInputs(**vars(inputs))).render().body)
            states[view.name] = as_if_loaded(view, [Column(column.name.lower(), column.type) for column in described])
        return inputs

    def _values(
        self, warehouse: Warehouse, name: TableName, number: int, columns: Sequence[Column], today: date
    ) -> str:
        row, values = self._completed(name, self._rows[name][number], today), []
        for column in columns:
            try:
                value = held_as(row.get(column.name), column.type)
            except ValueError:
                raise self._file.mistake(
                    f"`{column.name}` of {name} is {column.type}, which cannot hold `{row[column.name]}`. "
                    "Change the value, or give the column another type under [types].",
                    *("given", str(name), number, column.name),
                ) from None
            text = f"{value:f}" if isinstance(value, Decimal) else value.decode() if isinstance(value, bytes) else value
            values.append(warehouse.sql.literal(None if value is None else str(text), column.type))
        return f"({', '.join(values)})"

    def _completed(self, name: TableName, row: TomlRow, today: date) -> TomlRow:
        """A staged row is live, and a dimension's row always in force, unless it says otherwise."""
        kind = self._project.tables[name.owner].kind
        if not kind.keeps_members:
            return {"stage_deleteflag": 0} | row if kind.keeps_history else row
        row = {"effective_from": START_OF_TIME, "effective_to": END_OF_TIME} | row
        is_current = str(row["effective_from"]) <= str(datetime.combine(today, time.max)) < str(row["effective_to"])
        return {"is_current": is_current} | row
