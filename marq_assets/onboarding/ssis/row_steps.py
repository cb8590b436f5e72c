"""Transformations that take one row at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

from marq_assets.onboarding.ssis.elements import is_true, whole_number
from marq_assets.onboarding.ssis.files import UnreadableError
from marq_assets.onboarding.ssis.flows import Component, Purpose, columns, is_error, label, lineage, properties
from marq_assets.onboarding.ssis.formulas import AboutTheRunError, Formula
from marq_assets.onboarding.ssis.grammar import bare_id
from marq_assets.onboarding.ssis.rows import PathColumn, PathRows, Select, aliased, free_name, select_sql, where
from marq_assets.onboarding.ssis.values import (
    UNTYPED,
    Binding,
    Conversions,
    Locale,
    Value,
    cut,
    may_be_longer,
    type_of,
)
from marq_assets.project.types import BOOLEAN

IGNORE, REDIRECT = "IgnoreFailure", "RedirectRow"
FROM_THE_CLOCK = "it is filled from the clock, and marq has load times of its own"
ABOUT_THE_RUN = "it tells of the SSIS run"
SENSITIVE = "marq.toml lists its source column as `sensitive`"
FROM_STORED_ROWS = "it is looked up in the table that the flow fills"
_CASES = {"1": "lower", "2": "upper", "257": "lower", "258": "upper"}  # a Character Map's flags


@dataclass(frozen=True)
class Step:
    """One output of a component, and the SELECT that it is to join."""

    component: Component
    port: Element
    select: Select
    portable: bool

    @property
    def name(self) -> str:
        """Of its CTE."""
        return self.component.name + ("" if self.port is self.component.ports[0] else f" {self._outlet}")

    @property
    def _outlet(self) -> str:
        said = label(self.port).lower().replace(self.component.name.lower(), "").removesuffix("output").split()
        return "errors" if is_error(self.port) else " ".join(said[-3:]).removeprefix("lookup ")

    def conversions(self, strict: bool = True) -> Conversions:
        return Conversions(Locale.numbered(self.component.element.get("localeId")), strict, self.portable)


class Reading:
    """Gives an expression its columns, and remembers which."""

    def __init__(self, step: Step, rows: PathRows) -> None:
        self._step, self._rows = step, rows
        self.read: list[PathColumn] = []

    def __call__(self, reference: str) -> Value:
        if reference.startswith("@"):
            if not (column := self._rows.fields.get(f"@{reference[1:].rpartition('::')[2].lower()}")):
                raise UnreadableError(f"{reference[1:]} has its value only while the package runs.")
        else:
            column = self._rows.field(reference if reference in self._rows.fields else self._lineage_of(reference))
        self.read.append(column)
        if column.gap or (column.omitted and not column.stand_in):
            return Value("null", column.type)
        return self._step.select.value(column)

    def _lineage_of(self, name: str) -> str:
        taken = [c for port in self._step.component.inputs for c in columns(port) if label(c).lower() == name.lower()]
        named = [own for own, column in self._rows.fields.items() if column.name == free_name(name, ())]
        found = list(map(lineage, taken)) or named
        return found[0] if len(found) == 1 else ""


def expression_of(element: Element) -> str:
    own = properties(element)
    return own.get("Expression") or own.get("FriendlyExpression", "")


def error_columns(port: Element) -> dict[str, PathColumn]:
    return {lineage(column): PathColumn(label(column), omitted=ABOUT_THE_RUN) for column in columns(port)}


def computed(step: Step, rows: PathRows) -> PathRows:
    """Derived Column, Data Conversion, Copy Column, Character Map and Audit."""
    fields, names, added, redirected = dict(rows.fields), set(rows.names), [], []
    for column in computed_columns(step.component):
        type_ = type_of(column) if column.tag == "outputColumn" else rows.field(lineage(column)).type
        made = PathColumn(free_name(label(column) or rows.field(lineage(column)).name, names), type_)
        on_error, on_cut = column.get("errorRowDisposition"), column.get("truncationRowDisposition")
        value, made = _computed_value(step, rows, column, made, step.conversions(on_error not in (IGNORE, REDIRECT)))
        if value:
            too_long = f"length({value.sql}) > {type_.size}"
            if may_be_longer(value, type_) and on_cut == REDIRECT:
                redirected.append(too_long)
            elif may_be_longer(value, type_) and on_cut == IGNORE:
                value = cut(value, type_)
            elif value.type.size and may_be_longer(value, type_):
                step.select.fail(step.component, f"{label(column)} is too long", rows.relation, [too_long])
            if value.fails and on_error == REDIRECT:
                redirected += value.fails
            elif value.fails and on_error == IGNORE and not value.fails[0].endswith(f"{value.sql} is null"):
                value = replace(value, sql=f"case when {_none_of(value.fails)} then {value.sql} end")
            elif value.fails and on_error != IGNORE:
                step.select.fail(step.component, f"{label(column)} has an error", rows.relation, [_any_of(value.fails)])
            made = replace(made, type=value.type if type_ == UNTYPED else type_)
            names.add(made.name)
            added.append(aliased(value.sql, made.name))
        elif made.gap and REDIRECT in (on_error, on_cut):
            step.select.gaps.append(made.gap)
        fields[lineage(column)] = made
    if is_error(step.port):
        failed = step.select.passed_on(step.name, rows, where([_any_of(redirected)]))
        return replace(failed, fields={**rows.fields, **error_columns(step.port)})
    sql = select_sql(["*", *added], rows.relation, where([_none_of(redirected)] if redirected else []))
    return PathRows(step.select.add(step.name, sql), fields, frozenset(names), rows.key)


def computed_columns(component: Component) -> Iterator[Element]:
    """Those changed in place, and those added."""
    for port in component.inputs:
        yield from (c for c in columns(port) if c.get("usageType") == "readWrite" or expression_of(c))
    for port in component.outputs:
        yield from columns(port)


def _computed_value(
    step: Step, rows: PathRows, column: Element, made: PathColumn, convert: Conversions
) -> tuple[Value | None, PathColumn]:
    """No value if the SQL is to have no such column; the field then says why."""
    component, reading, own = step.component, Reading(step, rows), properties(column)
    formula = Formula(component.task, reading, convert)
    try:
        if component.role is Purpose.LINEAGE:
            raise AboutTheRunError(ABOUT_THE_RUN)
        if component.role is Purpose.DERIVED_COLUMN:
            value = formula.translate(expression_of(column))
        else:
            value = reading(
                bare_id(own.get("SourceInputColumnLineageID") or own.get("copyColumnId") or lineage(column))
            )
        if component.role is Purpose.CHARACTER_MAP:
            if own.get("MapFlags") not in _CASES:
                raise UnreadableError("only its changes of case are translated.")
            value = replace(value, sql=f"{_CASES[own['MapFlags']]}({value.sql})")
        value = convert(value, made.type)
    except AboutTheRunError:
        return None, replace(made, omitted=ABOUT_THE_RUN)
    except UnreadableError as error:
        return None, replace(made, gap=f"{component.described()}, column {label(column)}: {error}")
    for used in reading.read:
        if used.gap or (used.omitted and not used.stand_in):
            return None, replace(made, gap=used.gap, omitted=used.omitted)
        if used.omitted == FROM_STORED_ROWS:
            return None, replace(made, omitted=FROM_STORED_ROWS, stand_in=value)
    step.select.notes += formula.notes
    if formula.truncations and (on_cut := column.get("truncationRowDisposition")) != IGNORE:
        if on_cut == column.get("errorRowDisposition") == REDIRECT:
            value = replace(value, fails=(*value.fails, *formula.truncations))
        else:
            step.select.notes.append(f"A cast in `{made.name}` cuts text that is too long, where SSIS has an error.")
    if formula.reads_clock or any(used.omitted == FROM_THE_CLOCK for used in reading.read):
        if all(used.omitted for used in reading.read):
            return None, replace(made, omitted=FROM_THE_CLOCK, stand_in=value)
        step.select.notes.append(f"`{made.name}` takes the run's date for the clock, with no time of day.")
    return value, made


def split(step: Step, rows: PathRows) -> PathRows:
    """A row goes to the first output whose condition is true."""
    component, select = step.component, step.select
    cases = [
        port for port in component.outputs if expression_of(port) and not is_true(properties(port).get("IsDefaultOut"))
    ]
    name = component.name + f" {label(step.port)}" * (step.port in cases) if not is_error(step.port) else step.name
    earlier: list[str] = []
    redirected = []
    for port in sorted(cases, key=lambda port: whole_number(properties(port).get("EvaluationOrder"))):
        on_error, reading = port.get("errorRowDisposition"), Reading(step, rows)
        formula = Formula(component.task, reading, step.conversions(on_error not in (IGNORE, REDIRECT)))
        try:
            condition = formula.translate(expression_of(port))
        except UnreadableError as error:
            select.gaps.append(f"{component.described()}, output {label(port)}: {error}")
            condition = Value("false", BOOLEAN)
        for used in reading.read:
            select.value(used)
        select.notes += formula.notes
        if formula.reads_clock:
            select.notes.append(f'"{component.name}" takes the run\'s date for the clock, with no time of day.')
        is_null = f"{condition.operand} is null"
        if on_error == REDIRECT:
            redirected.append(" and ".join([*earlier, is_null]))
        elif on_error != IGNORE and not condition.is_never_null and all(used.is_real for used in reading.read):
            select.fail(component, f"the condition of {label(port)} is NULL", rows.relation, [*earlier, is_null])
        if port is step.port:
            return select.passed_on(name, rows, where([*earlier, condition.within(Binding.AND)]))
        earlier.append(f"{condition.operand} is {'false' if on_error == REDIRECT else 'not true'}")
    if is_error(step.port):
        failed = select.passed_on(name, rows, where([_any_of(redirected)]))
        return replace(failed, fields={**rows.fields, **error_columns(step.port)})
    return select.passed_on(name, rows, where(earlier))


def unknown(step: Step, rows: PathRows, gap: str) -> PathRows:
    """A component that has no translation. Its columns are there to be filled in."""
    step.select.gaps.append(gap)
    fields, names = dict(rows.fields), set(rows.names)
    for column in columns(step.port):
        fields[lineage(column)] = PathColumn(free_name(label(column), names), type_of(column))
        names.add(fields[lineage(column)].name)
    added = [aliased("null", name) for name in sorted(names - rows.names)]
    sql = select_sql(["*", *added], rows.relation) if rows.relation else f"select {', '.join(added) or 'null'}"
    return PathRows(step.select.add(step.name, sql), fields, frozenset(names))


def _any_of(conditions: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(conditions)) or "false"


def _none_of(conditions: Iterable[str]) -> str:
    return f"({_any_of(conditions)}) is not true"
