"""The Lookup transformation."""

import re
from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from marq_assets.onboarding.ssis.elements import whole_number
from marq_assets.onboarding.ssis.flows import Component, columns, is_error, label, lineage, properties
from marq_assets.onboarding.ssis.relations import FlowRelation
from marq_assets.onboarding.ssis.row_steps import FROM_STORED_ROWS, IGNORE, REDIRECT, Step, error_columns
from marq_assets.onboarding.ssis.rows import (
    STORED,
    KeyLookup,
    PathColumn,
    PathRows,
    aliased,
    free_name,
    select_sql,
    where,
)
from marq_assets.onboarding.ssis.values import UNTYPED, name_sql, null, ssis_type, type_of
from marq_assets.project.names import UNKNOWN_MEMBER
from marq_assets.project.types import SqlType

_PLAIN_PARAMETERS = re.compile(r"\)\s*(as\s+)?\S?reftable\S?\s+where(\s+(and\s+)?[^?=<>()]+=\s*\?)+\s*$", re.IGNORECASE)


class LookupSettings:
    """What a Lookup joins on, what it copies, and where its rows go. Reference columns are in lower case."""

    def __init__(self, component: Component) -> None:
        self.component = component
        self.joins = dict(self._columns("JoinToReferenceColumn"))
        self.copies = dict(self._columns("CopyFromReferenceColumn"))
        self.match = component.outputs[0]
        self.on_miss = self.match.get("errorRowDisposition") or component.inputs[0].get("errorRowDisposition")
        self.has_miss_output = component.properties.get("NoMatchBehavior") == "1"
        self.keeps_misses = not self.has_miss_output and self.on_miss == IGNORE
        self.fails = not self.has_miss_output and self.on_miss not in (IGNORE, REDIRECT)
        self.in_database = component.properties.get("CacheType", "0") != "0"

    def takes_misses(self, port: Element) -> bool:
        if is_error(port):
            return not self.has_miss_output and self.on_miss == REDIRECT
        return self.has_miss_output and port is not self.match

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys([*self.joins.values(), *self.copies.values()]))

    @property
    def reference_columns(self) -> dict[str, SqlType]:
        """As the reference spells them."""
        try:
            listed = fromstring(self.component.properties.get("ReferenceMetadataXml", ""), forbid_dtd=True)
        except (ParseError, DefusedXmlException, ValueError):
            listed = Element("referenceMetadata")
        sizes = ("length", "precision", "scale")
        return {
            label(column): ssis_type(column.get("dataType", ""), *(whole_number(column.get(size)) for size in sizes))
            for column in listed.iter("referenceColumn")
        } or dict.fromkeys(self.used, UNTYPED)

    def _columns(self, setting: str) -> Iterator[tuple[Element, str]]:
        for column in columns(self.component.element):
            if name := properties(column).get(setting):
                yield column, name.lower()


def in_own_table(step: Step, rows: PathRows, lookup: LookupSettings) -> PathRows:
    """A Lookup of the table that the flow fills. A model gives all of its rows, as if that table were empty."""
    if lookup.takes_misses(step.port):
        return replace(rows, fields={**rows.fields, **error_columns(step.port)})
    if not (step.port is lookup.match and lookup.keeps_misses):
        return STORED
    missed = {
        lineage(column): PathColumn(
            label(column), type_of(column), omitted=FROM_STORED_ROWS, stand_in=null(type_of(column))
        )
        for column in lookup.copies
    }
    return replace(rows, fields={**rows.fields, **missed})


def looked_up(step: Step, rows: PathRows, lookup: LookupSettings, reference: FlowRelation) -> PathRows:
    component, select = step.component, step.select
    custom = component.properties.get("SqlCommandParam", "").strip()
    if lookup.in_database and custom and not _PLAIN_PARAMETERS.search(custom):
        select.gaps.append(f"{component.described()} has a query of its own for each row. Write its join by hand.")
    key = _key_lookup(step, rows, lookup, reference)
    keys = {lineage(column): key for column, name in lookup.copies.items() if key and _is_surrogate(name, reference)}
    only_keys = bool(keys) and len(keys) == len(lookup.copies)
    if step.port is lookup.match and only_keys and (lookup.fails or lookup.keeps_misses):
        select.notes.append(f'A row for which "{component.name}" finds no member is kept, with {UNKNOWN_MEMBER}.')
        return replace(rows, fields={**rows.fields, **keys})
    first = _first_matches(step, lookup, reference)
    on = _condition(step, rows, lookup, reference)
    missing = f"not exists (select 1 from {first} as r where {on})"
    if step.port is not lookup.match:
        chosen = missing if lookup.takes_misses(step.port) else "false"
        sql = select_sql(["*"], f"{rows.relation} as i", where([chosen]))
        return replace(rows, relation=select.add(step.name, sql), fields={**rows.fields, **error_columns(step.port)})
    if lookup.fails:
        select.fail(component, "no match", f"{rows.relation} as i", [missing])
    fields, names, added = dict(rows.fields), set(rows.names), []
    for column, name in lookup.copies.items():
        fields[lineage(column)] = source = keys.get(lineage(column)) or reference.column(name)
        if source.is_real:
            type_ = type_of(column) if source.type == UNTYPED else source.type
            fields[lineage(column)] = made = PathColumn(free_name(label(column) or name, names), type_)
            names.add(made.name)
            added.append(aliased(select.value(source, "r").sql, made.name))
    join = f"{'left join' if lookup.keeps_misses or lookup.fails else 'join'} {first} as r\n    on {on}"
    sql = select_sql(["i.*", *added], f"{rows.relation} as i", join)
    return PathRows(select.add(step.name, sql), fields, frozenset(names), rows.key)


def _is_surrogate(name: str, reference: FlowRelation) -> bool:
    return reference.dimension is not None and reference.column(name).name == reference.dimension.surrogate


def _key_lookup(step: Step, rows: PathRows, lookup: LookupSettings, reference: FlowRelation) -> PathColumn | None:
    """A dimension's own key, left to the fact's `[lookups]`, if the Lookup joins on just what identifies a member."""
    component, select, dimension = step.component, step.select, reference.dimension
    joined = {reference.column(name).name: rows.field(lineage(column)) for column, name in lookup.joins.items()}
    if not dimension or component in select.joined or joined.keys() != dimension.key.keys():
        return None
    if lookup.in_database and any(select.value(column).is_text for column in joined.values()):
        select.notes.append(
            f'The database compared the text in "{component.name}". For its key, case and blanks count.'
        )
    on = tuple(step.conversions()(select.value(joined[name]), dimension.key[name]) for name in dimension.key)
    return PathColumn("", key_lookup=KeyLookup(component, dimension.name, on, dimension.has_versions))


def _first_matches(step: Step, lookup: LookupSettings, reference: FlowRelation) -> str:
    """A CTE with one reference row for each value that is looked up, so that no row is ever multiplied."""
    select = step.select
    joined = [reference.column(name) for name in lookup.joins.values()]
    listed = list(dict.fromkeys(name_sql(c.name) for c in map(reference.column, lookup.used) if c.is_real))
    keys = list(dict.fromkeys(_compared(lookup, select.value(column).sql, column) for column in joined))
    is_unique = bool(reference.key) and set(map(name_sql, reference.key)) <= set(keys)
    others = [name for name in listed if name not in keys]
    order = [*reference.order, *(name for name in (*map(name_sql, reference.key), *others) if name not in keys)]
    if others and not (is_unique or reference.order):
        least = "the least key" if reference.key else "the least values"
        select.notes.append(
            f'Of several matches, "{step.component.name}" takes that with {least}. Its query has no ORDER BY.'
        )
    window = f"partition by {', '.join(keys)} order by {', '.join(dict.fromkeys(order or keys))}"
    first = "" if is_unique else f"qualify row_number() over ({window}) = 1"
    sql = select_sql(listed or ["1 as one"], reference.sql, where(reference.filters), first)
    written = next((name for name, own in select.ctes.items() if own == sql), None)
    return name_sql(written) if written else select.add(f"{step.component.name} reference", sql)


def _condition(step: Step, rows: PathRows, lookup: LookupSettings, reference: FlowRelation) -> str:
    """SSIS's own cache matches NULL with NULL, and a database does not."""
    conditions = []
    for column, name in lookup.joins.items():
        theirs = reference.column(name)
        ours = step.select.value(rows.field(lineage(column)), "i")
        ours = ours if ours.type.family == theirs.type.family else step.conversions()(ours, theirs.type)
        sides = (_compared(lookup, sql, theirs) for sql in (ours.operand, step.select.value(theirs, "r").sql))
        conditions.append((" = " if lookup.in_database else " is not distinct from ").join(sides))
        if _compared(lookup, "", theirs):
            step.select.notes.append(
                f'"{step.component.name}" ignores case and end blanks, as SQL Server usually does.'
            )
    if not conditions:
        step.select.gaps.append(f"{step.component.described()} does not tell on which columns it joins.")
    return " and ".join(conditions) or "false"


def _compared(lookup: LookupSettings, sql: str, column: PathColumn) -> str:
    by_collation = lookup.in_database and lookup.component.connection.dialect == "tsql"
    return f"lower(rtrim({sql}, ' '))" if by_collation and null(column.type).is_text else sql
