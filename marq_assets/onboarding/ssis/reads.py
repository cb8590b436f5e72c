"""What a database source or a Lookup reads."""

import re
from functools import cached_property

from sqlglot import exp

from marq_assets.onboarding.draft import identifier, named
from marq_assets.onboarding.probes import only_table
from marq_assets.onboarding.ssis.connections import Place
from marq_assets.onboarding.ssis.expressions import UNKNOWN, Evaluation
from marq_assets.onboarding.ssis.files import UnreadableError
from marq_assets.onboarding.ssis.flows import Component, Purpose, columns, external, label
from marq_assets.onboarding.ssis.formulas import saved_value
from marq_assets.onboarding.ssis.lookups import LookupSettings
from marq_assets.onboarding.ssis.origin import PackageSource
from marq_assets.onboarding.ssis.query import PackageQuery
from marq_assets.onboarding.ssis.scripts import Scripts, literal_of
from marq_assets.onboarding.ssis.values import type_of
from marq_assets.project.queries import table_references
from marq_assets.project.types import SqlType


class FlowRead:
    """One component's query, and the columns that the package saved for it."""

    def __init__(self, component: Component, origin: PackageSource, scripts: Scripts) -> None:
        self.component, self._origin, self._scripts = component, origin, scripts

    @cached_property
    def saved(self) -> dict[str, SqlType]:
        """As the database spells them."""
        if self.component.role is Purpose.LOOKUP:
            return LookupSettings(self.component).reference_columns
        found = (external(column, port) for port in self.component.outputs for column in columns(port))
        return {label(column): type_of(column) for column in found}

    @cached_property
    def places(self) -> list[Place]:
        """Empty if the query cannot be read."""
        try:
            return list(dict.fromkeys(map(self.component.connection.place, table_references(self.query().tree))))
        except UnreadableError:
            return []

    def query(self) -> PackageQuery:
        """A new one each time. Raises UnreadableError."""
        component, evaluation = self.component, Evaluation(self.component.task.variables)
        if component.properties.get("ConnectionType") == "1":
            raise UnreadableError("it reads a cache, which another flow fills. Join that flow's rows by hand.")
        sql, values = component.query(evaluation), self._parameters()
        dialects = self._origin.dialects(component.connection.dialect)
        if not (call := self._scripts.call(sql)):
            query = PackageQuery(sql, dialects, values)
        else:
            marks = [name for name, argument in call.arguments.items() if argument == "?"]
            given = {name: literal_of(argument) for name, argument in call.arguments.items()}
            given |= {name: values.get(str(place)) for place, name in enumerate(marks)}
            try:
                query = PackageQuery(call.select, ["tsql"], {name: value for name, value in given.items() if value})
            except UnreadableError:
                raise UnreadableError(f"{call.procedure} is not a single SELECT. Write the file by hand.") from None
            query.notes.append(f"This is the SELECT of the procedure {call.procedure}.")
            if len(call.columns) == len(query.tree.selects) and not query.tree.is_star:
                for column, name in zip(list(query.tree.selects), call.columns, strict=True):
                    column.replace(named(column.unalias().copy(), name.lower()))
        query.notes[:0] = evaluation.notes
        return query

    def at_source(self) -> PackageQuery:
        """With each column named."""
        query = self.query()
        for node in query.tree.find_all(exp.Table, exp.Column) if self.component.role is not Purpose.LOOKUP else ():
            if node.text("catalog").lower() == self.component.connection.database[1] and node.text("db"):
                node.set("catalog", None)
        query.tidy_names(self._origin.schema)
        saved = [identifier(name, query.dialect) for name in self.saved]
        query.name_columns(saved or self._origin.star_columns(query))
        return query

    def _parameters(self) -> dict[str, exp.Expr]:
        variables, values = self.component.task.variables, dict[str, exp.Expr]()
        mapped = re.findall(r'"[^"]*",([^;]*)', self.component.properties.get("ParameterMapping", ""))
        for place, name in enumerate(map(variables.name_of, mapped)):
            found, text = variables.find(name), Evaluation(variables).variable(name)
            if found and UNKNOWN not in text:
                is_number = saved_value(text, found.type_code).is_number
                values[str(place)] = exp.Literal(this=text, is_string=not (is_number and literal_of(text)))
        return values


def plain_table(query: exp.Query) -> exp.Table | None:
    """The one table from which a query takes columns as they are, from the rows that its WHERE chooses."""
    clauses = {name for name, clause in query.args.items() if clause}
    is_plain = all(isinstance(column.unalias(), exp.Column | exp.Star) for column in query.selects)
    return only_table(query) if is_plain and clauses <= {"expressions", "from_", "where"} else None
