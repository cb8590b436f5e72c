"""How a flow keeps its table up to date: by the SCD wizard, or by looking rows up in it and updating them."""

import re
from collections.abc import Callable
from functools import cached_property

from sqlglot import exp

from marq_assets.onboarding.ssis.elements import is_true
from marq_assets.onboarding.ssis.flows import Component, Purpose, columns, external, label, lineage, properties
from marq_assets.onboarding.ssis.lookups import LookupSettings
from marq_assets.onboarding.ssis.scripts import written_tables
from marq_assets.onboarding.ssis.values import type_of
from marq_assets.project.errors import ProjectError
from marq_assets.project.queries import parse_statements
from marq_assets.project.types import SqlType

BUSINESS_KEY, CHANGING, HISTORICAL, FIXED = "1", "2", "3", "4"  # the wizard's ColumnType


def mapping(destination: Component) -> dict[str, str]:
    """The lineage id that fills each column, by the table's name for it, in the table's order."""
    filled = {label(external(c, port)): lineage(c) for port in destination.inputs for c in columns(port)}
    places = {name: place for place, name in enumerate(table_columns(destination))}
    return {name: filled[name] for name in sorted(filled, key=lambda name: places.get(name.lower(), 0))}


def table_columns(destination: Component) -> dict[str, SqlType]:
    return {label(c).lower(): type_of(c) for port in destination.inputs for c in port.iter("externalMetadataColumn")}


class Upkeep:
    """Of one destination. Its columns are named in lower case."""

    def __init__(self, destination: Component, reads_own_table: Callable[[Component], bool]) -> None:
        self.destination = destination
        above = destination.above[::-1]
        self.wizard = next((part for part in above if part.role is Purpose.SCD), None)
        self.lookups = [part for part in above if part.role is Purpose.LOOKUP and reads_own_table(part)]
        self.commands = [part for part in destination.flow.components if self._changes_the_table(part)]

    def of_type(self, *types: str) -> list[str]:
        """The columns that the wizard treats so."""
        ports = self.wizard.inputs if self.wizard else []
        typed = ((external(c, port), properties(c).get("ColumnType")) for port in ports for c in columns(port))
        return [label(column).lower() for column, type_ in typed if type_ in types]

    @property
    def key(self) -> tuple[tuple[str, ...], str]:
        """And where it is from."""
        if self.wizard:
            return tuple(self.of_type(BUSINESS_KEY)), "the SCD wizard's business key"
        for lookup in self.lookups:
            return tuple(LookupSettings(lookup).joins.values()), f'the Lookup "{lookup.name}"'
        return (), ""

    @property
    def has_versions(self) -> bool:
        return bool(self.of_type(HISTORICAL))

    @property
    def updated_columns(self) -> set[str]:
        return {name for command in self.commands for name in _assignments(command)}

    @cached_property
    def version_columns(self) -> set[str]:
        """Those in which the wizard marks the current row, and closes an old one."""
        if not self.wizard:
            return set()
        said = re.findall(r"\[([^]]+)\]|(\w+)", self.wizard.properties.get("CurrentRowWhere", ""))
        named = {(quoted or bare).lower() for quoted, bare in said}
        if is_true(self.wizard.properties.get("EnableInferredMember")):
            named.add(self.wizard.properties.get("InferredMemberIndicator", "").strip("[]").lower())
        named |= self.updated_columns if self.has_versions else set()
        return (named & table_columns(self.destination).keys()) - set(
            self.of_type(BUSINESS_KEY, CHANGING, HISTORICAL, FIXED)
        )

    def fault_of(self, command: Component, filled_by_the_source: set[str]) -> str:
        """Why marq's own load does not do a command's work. Empty for the UPDATE of an upsert."""
        assigned = _assignments(command)
        if not assigned or not (self.wizard or self.lookups):
            return "it changes the table in a way that marq's load does not."
        if any(value.find(exp.Column) for value in assigned.values()):
            return "it sets a column from the row's old values. Read them from the staged table's history."
        if not self.wizard and (command in self.destination.above or filled_by_the_source.isdisjoint(assigned)):
            return "it closes or flags old rows by hand. Make the table a dimension with `effective`."
        return ""

    def _changes_the_table(self, part: Component) -> bool:
        if part.role is not Purpose.OLEDB_COMMAND or self.destination.role is not Purpose.TABLE_DESTINATION:
            return False
        return self.destination.place.name in written_tables(part.properties.get("SqlCommand", ""))


def _assignments(command: Component) -> dict[str, exp.Expr]:
    """Those of a command that is one UPDATE."""
    try:
        statements = list(filter(None, parse_statements(command.properties.get("SqlCommand", ""), "", "tsql")))
    except ProjectError:
        return {}
    if len(statements) != 1 or not isinstance(statements[0], exp.Update):
        return {}
    return {own.this.name.lower(): own.expression for own in statements[0].expressions if isinstance(own, exp.EQ)}
