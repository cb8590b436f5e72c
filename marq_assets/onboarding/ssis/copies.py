"""Tells a flow that only copies one source."""

from marq_assets.onboarding.ssis.flows import Component, Purpose, columns, external, is_error, label, lineage
from marq_assets.onboarding.ssis.row_steps import IGNORE, Step, computed, computed_columns
from marq_assets.onboarding.ssis.rows import PathColumn, PathRows, Select
from marq_assets.onboarding.ssis.translation import SOURCES
from marq_assets.onboarding.ssis.upkeep import mapping
from marq_assets.project.names import AUDIT_COLUMNS, STAGE_COLUMNS

_AUDIT = {column.name for column in (*STAGE_COLUMNS, *AUDIT_COLUMNS)}
_MARQS_OWN = "marq has audit columns of its own"


def audit_columns(component: Component) -> dict[str, PathColumn] | None:
    """The columns that a component adds, if all that it does is to count rows or to tell of the run."""
    if component.role is Purpose.ROW_COUNT:
        return {}
    if component.role not in (Purpose.DERIVED_COLUMN, Purpose.LINEAGE) or not component.outputs:
        return None
    fields = computed(Step(component, component.outputs[0], Select(), False), PathRows("rows", {})).fields
    named = {
        lineage(c): PathColumn(label(c), omitted=_MARQS_OWN)
        for c in computed_columns(component)
        if label(c).lower() in _AUDIT
    }
    fields = {**fields, **named}
    return fields if all(column.omitted for column in fields.values()) else None


def copied_columns(destination: Component) -> tuple[Component, dict[str, str], dict[str, PathColumn]] | None:
    """Its source, the source's column for each of the destination's, and the destination's audit columns."""
    *between, source = destination.above
    added = list(map(audit_columns, between))
    ports = [port for part in (destination, *between) for _, port in destination.flow.feeding(part)]
    if source.role not in SOURCES or None in added or any(map(is_error, ports)):
        return None
    if any(c.get("truncationRowDisposition") == IGNORE for port in source.outputs for c in columns(port)):
        return None
    read = {lineage(column): label(external(column, port)) for port in source.outputs for column in columns(port)}
    audits = {own: column for fields in added for own, column in (fields or {}).items()}
    copied, omitted = {}, {}
    for name, own in mapping(destination).items():
        if own in audits or name.lower() in {column.name for column in STAGE_COLUMNS}:
            omitted[name.lower()] = audits.get(own) or PathColumn(name, omitted=_MARQS_OWN)
        elif own in read or not read:
            copied[name] = read.get(own, name)
        else:
            return None
    return (source, copied, omitted) if copied or not omitted else None
