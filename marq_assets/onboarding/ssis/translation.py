"""Walks a data flow back from a destination, and adds a CTE for each component on the way."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol
from xml.etree.ElementTree import Element

from marq_assets.onboarding.ssis import row_steps, set_steps
from marq_assets.onboarding.ssis.files import UnreadableError
from marq_assets.onboarding.ssis.flows import Component, Purpose, columns, external, is_error, label, lineage
from marq_assets.onboarding.ssis.lookups import LookupSettings, in_own_table, looked_up
from marq_assets.onboarding.ssis.relations import FlowRelation
from marq_assets.onboarding.ssis.row_steps import IGNORE, Step
from marq_assets.onboarding.ssis.rows import (
    DELETED_AT,
    STORED,
    VALID_FROM,
    PathColumn,
    PathRows,
    Select,
    aliased,
    free_name,
    select_sql,
    where,
)
from marq_assets.onboarding.ssis.values import UNTYPED, cut, filled, type_of
from marq_assets.project.errors import ProjectError
from marq_assets.project.types import TEXT, TIMESTAMP

SOURCES = (Purpose.DATABASE_SOURCE, Purpose.FILE_SOURCE, Purpose.EXCEL_SOURCE)
_BY_ROW: dict[Purpose, Callable[[Step, PathRows], PathRows]] = {
    **dict.fromkeys((Purpose.DERIVED_COLUMN, Purpose.DATA_CONVERT, Purpose.COPY_MAP), row_steps.computed),
    **dict.fromkeys((Purpose.CHARACTER_MAP, Purpose.LINEAGE), row_steps.computed),
    Purpose.CONDITIONAL_SPLIT: row_steps.split,
    Purpose.ROW_COUNT: lambda _, rows: rows,
    Purpose.OLEDB_COMMAND: lambda step, rows: STORED if is_error(step.port) else rows,
    Purpose.SCD: lambda step, rows: rows if step.port is _new_rows(step.component) else STORED,
}
_BY_SET: dict[Purpose, Callable[[Step, set_steps.Inputs], PathRows]] = {
    Purpose.UNION_ALL: set_steps.union,
    Purpose.MERGE: set_steps.union,
    Purpose.MERGE_JOIN: set_steps.merge_join,
    Purpose.SORT: set_steps.sort,
    Purpose.AGGREGATE: set_steps.aggregate,
}


class Tables(Protocol):
    """What a translation asks of the import as a whole."""

    portable: bool

    def relation(self, component: Component, select: Select) -> FlowRelation:
        """What a source or a Lookup reads. Raises UnreadableError or ProjectError."""

    def reads_own_table(self, lookup: Component) -> bool: ...


class Translation:
    """Of the components above one destination."""

    def __init__(self, tables: Tables, select: Select, with_history: bool) -> None:
        self._tables, self._select, self._with_history = tables, select, with_history
        self._done: dict[Element, PathRows] = {}

    def into(self, component: Component) -> list[tuple[Element, PathRows]]:
        feeds = ((port, component.flow.feed(port)) for port in component.inputs)
        return [(port, self._rows(*feed)) for port, feed in feeds if feed]

    def _rows(self, component: Component, port: Element) -> PathRows:
        port = component.ports[0] if component.role is Purpose.MULTICAST else port
        if port not in self._done:
            self._done[port] = STORED  # ends a cycle
            step = Step(component, port, self._select, self._tables.portable)
            try:
                self._done[port] = self._translated(step)
            except (UnreadableError, ProjectError) as error:
                above = next((rows for _, rows in self.into(component)), PathRows("", {}))
                self._done[port] = row_steps.unknown(step, above, f"{component.described()}: {error}")
        return self._done[port]

    def _translated(self, step: Step) -> PathRows:
        component, role = step.component, step.component.role
        if is_error(step.port) and (role in SOURCES or component.is_destination):
            self._select.notes.append(f'Rows that "{component.name}" refuses are not here. See etl.error_rows.')
            return STORED
        if role in SOURCES:
            return self._source(step, self._tables.relation(component, self._select))
        inputs = self.into(component)
        if inputs and all(rows.stored for _, rows in inputs):
            return STORED
        if inputs and role in _BY_SET:
            return _BY_SET[role](step, inputs)
        if inputs and role is Purpose.LOOKUP:
            if self._tables.reads_own_table(component):
                return in_own_table(step, inputs[0][1], LookupSettings(component))
            reference = self._tables.relation(component, self._select)
            return looked_up(step, inputs[0][1], LookupSettings(component), reference)
        if inputs and role is Purpose.MULTICAST:
            return self._select.passed_on(component.name, inputs[0][1])
        if inputs and role in _BY_ROW:
            return _BY_ROW[role](step, inputs[0][1])
        raise UnreadableError("it has no translation. Write its CTE by hand.")

    def _source(self, step: Step, relation: FlowRelation) -> PathRows:
        fields: dict[str, PathColumn] = {}
        listed, renamed = [], dict[str, str]()

        def add(own: str, sql: str, made: PathColumn) -> None:
            fields[own] = replace(made, name=free_name(made.name, {column.name for column in fields.values()}))
            listed.append(aliased(sql, fields[own].name))

        for column in columns(step.port):
            stored, type_ = relation.column(label(external(column, step.port))), type_of(column)
            if not stored.is_real:
                fields[lineage(column)] = stored
                continue
            value = plain = step.select.value(stored)
            value = value if stored.type == UNTYPED else step.conversions()(value, type_)
            if column.get("truncationRowDisposition") == IGNORE:
                value = cut(replace(value, type=TEXT) if value.is_text else value, type_)
            value = filled(value) if relation.fills_empty_cells else value
            add(lineage(column), value.sql, PathColumn(label(column), stored.type if type_ == UNTYPED else type_))
            renamed |= {stored.name: fields[lineage(column)].name} if value.sql == plain.sql else {}
        for own, sql in relation.variables.items():
            add(own, sql, PathColumn(own, TEXT))
        with_history = self._with_history and relation.history
        if with_history:
            add(VALID_FROM, "psa_valid_from", PathColumn("valid_from", TIMESTAMP))
            add(DELETED_AT, "psa_deleted_at", PathColumn("deleted_at", TIMESTAMP))
        sql = select_sql(
            listed or ["1 as one"], relation.history if with_history else relation.sql, where(relation.filters)
        )
        key = tuple(renamed[name] for name in relation.key) if renamed.keys() >= set(relation.key) else ()
        return PathRows(step.select.add(step.name, sql), fields, frozenset(c.name for c in fields.values()), key)


def _new_rows(wizard: Component) -> Element:
    """The SCD wizard's output for members that the dimension lacks. It is the second, in any language."""
    return next((port for port in wizard.outputs if label(port).lower().startswith("new")), wizard.outputs[:2][-1])
