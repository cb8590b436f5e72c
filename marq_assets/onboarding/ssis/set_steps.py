"""Transformations that make new rows: Union All, Merge, Merge Join, Sort and Aggregate."""

from collections.abc import Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element

from marq_assets.onboarding.ssis.elements import is_true, whole_number
from marq_assets.onboarding.ssis.flows import columns, id_of, label, lineage, properties
from marq_assets.onboarding.ssis.grammar import bare_id
from marq_assets.onboarding.ssis.row_steps import Step
from marq_assets.onboarding.ssis.rows import STORED, VALID_FROM, PathColumn, PathRows, aliased, free_name, select_sql
from marq_assets.onboarding.ssis.values import UNTYPED, Value, name_sql, null, type_of
from marq_assets.project.types import BIGINT

Inputs = Sequence[tuple[Element, PathRows]]

_JOINS = {"0": "full join", "1": "left join", "2": "join"}
_AGGREGATES = {
    "1": "count({})",
    "3": "count(distinct {})",
    "4": "sum({})",
    "5": "avg({})",
    "6": "min({})",
    "7": "max({})",
}
_GROUP, _COUNT_ALL, _COUNT_DISTINCT = "0", "2", "3"
_IGNORE_CASE = 1


def union(step: Step, inputs: Inputs) -> PathRows:
    """An output that an input does not map is NULL there."""
    inputs = [(port, rows) for port, rows in inputs if not rows.stored]
    given = [
        {bare_id(properties(c).get("OutputColumnLineageID", "")): rows.field(lineage(c)) for c in columns(port)}
        | rows.versioning
        for port, rows in inputs
    ]
    outputs = {lineage(column): (label(column), type_of(column)) for column in columns(step.port)}
    if not inputs:
        return STORED
    if len(inputs) == 1 and outputs.keys() <= given[0].keys():
        return replace(step.select.passed_on(step.name, inputs[0][1]), fields=given[0])
    if all(rows.versioning for _, rows in inputs):
        outputs |= {own: (column.name, column.type) for own, column in inputs[0][1].versioning.items()}
    fields: dict[str, PathColumn] = {}
    branches: list[list[str]] = [[] for _ in inputs]
    for own, (name, type_) in outputs.items():
        parts = [fields_given.get(own) for fields_given in given]
        present = [part for part in parts if part]
        fields[own] = made = PathColumn(free_name(name, {column.name for column in fields.values()}), type_)
        if present and (all(part.omitted for part in present) or any(part.gap for part in present)):
            fields[own] = next((part for part in present if part.gap), present[0])
            continue
        for branch, part in zip(branches, parts, strict=True):
            value = step.conversions()(step.select.value(part), type_) if part else null(type_)
            branch.append(aliased(value.sql, made.name))
    sql = "\nunion all\n".join(
        select_sql(b or ["1 as one"], rows.relation) for b, (_, rows) in zip(branches, inputs, strict=True)
    )
    return _made(step, sql, fields)


def merge_join(step: Step, inputs: Inputs) -> PathRows:
    settings, select = step.component.properties, step.select
    if len(inputs) != 2 or any(rows.stored for _, rows in inputs):
        select.gaps.append(f"{step.component.described()} joins rows that its flow's own table holds, or none.")
        return STORED
    sides = list(zip(("l", "r"), inputs, strict=True))
    count = whole_number(settings.get("NumKeyColumns"))
    left, right = (_sort_keys(step, port, rows, alias)[:count] for alias, (port, rows) in sides)
    if not len(left) == len(right) == count > 0:
        select.gaps.append(f"{step.component.described()} does not tell by which columns its inputs are sorted.")
    equals = "is not distinct from" if is_true(settings.get("TreatNullsAsEqual", "true")) else "="
    on = "\n    and ".join(f"{a} {equals} {b}" for a, b in zip(left, right, strict=False)) or "false"
    taken = {id_of(c): (alias, rows.field(lineage(c))) for alias, (port, rows) in sides for c in columns(port)}
    fields: dict[str, PathColumn] = {}
    listed = []
    for column in columns(step.port):
        alias, source = taken.get(bare_id(properties(column).get("InputColumnID", "")), ("", STORED.field("")))
        made = PathColumn(free_name(label(column), {other.name for other in fields.values()}), source.type)
        fields[lineage(column)] = source if source.gap or source.omitted else made
        listed += [] if source.gap or source.omitted else [aliased(select.value(source, alias).sql, made.name)]
    join = f"{_JOINS.get(settings.get('JoinType', ''), 'join')} {inputs[1][1].relation} as r\n    on {on}"
    return _made(step, select_sql(listed or ["1 as one"], f"{inputs[0][1].relation} as l", join), fields)


def sort(step: Step, inputs: Inputs) -> PathRows:
    """A table has no order, so only the removal of duplicates is left."""
    (port, rows), select = inputs[0], step.select
    fields = {lineage(c): rows.field(bare_id(properties(c).get("SortColumnId", ""))) for c in columns(step.port)}
    fields |= rows.versioning
    if not is_true(step.component.properties.get("EliminateDuplicates")):
        return replace(select.passed_on(step.name, rows), fields=fields)
    keys = [
        (rows.field(lineage(c)), own)
        for c in columns(port)
        if whole_number((own := properties(c)).get("NewSortKeyPosition"))
    ]
    compared = [_compared(step, select.value(key), own.get("NewComparisonFlags")) for key, own in keys]
    compared += [name_sql(rows.fields[VALID_FROM].name)] if rows.versioning else []
    kept = list(dict.fromkeys(name_sql(column.name) for column in fields.values() if column.is_real))
    others = [name for name in kept if name not in compared]
    if others:
        select.notes.append(f'Of rows with one sort key, "{step.component.name}" keeps the least. SSIS keeps any one.')
    window = f"partition by {', '.join(compared) or 1} order by {', '.join(others or compared) or 1}"
    unique = select.passed_on(step.name, rows, f"qualify row_number() over ({window}) = 1")
    return replace(unique, fields=fields, key=tuple(key.name for key, _ in keys))


def aggregate(step: Step, inputs: Inputs) -> PathRows:
    rows, select = inputs[0][1], step.select
    fields: dict[str, PathColumn] = {}
    listed, groups, key = [], [], []
    for column in columns(step.port):
        own = properties(column)
        kind, source = own.get("AggregationType", _GROUP), rows.field(bare_id(own.get("AggregationColumnId", "")))
        name = free_name(label(column), {other.name for other in fields.values()})
        if kind != _COUNT_ALL and (source.stand_in if kind == _GROUP else source.gap or source.omitted):
            fields[lineage(column)] = source
            continue
        value = Value("count(*)", BIGINT)
        if kind != _COUNT_ALL:
            value = select.value(source)
            compared = _compared(step, value, own.get("AggregationComparisonFlags"))
            if kind == _GROUP:
                groups.append(compared)
                key.append(name)
                value = value if compared == value.sql else replace(value, sql=f"min({value.sql})")
            elif kind not in _AGGREGATES:
                select.gaps.append(f"{step.component.described()} has an operation that is unknown.")
            else:
                sql = _AGGREGATES[kind].format(compared if kind == _COUNT_DISTINCT else value.sql)
                value = Value(sql, {"c": BIGINT, "m": value.type}.get(sql[0], UNTYPED))
                value = value if value.type != UNTYPED else step.conversions()(value, type_of(column))
        fields[lineage(column)] = PathColumn(name, value.type)
        listed.append(aliased(value.sql, name))
    sql = select_sql(listed or ["count(*) as row_count"], rows.relation, f"group by {', '.join(groups)}" * bool(groups))
    return replace(_made(step, sql, fields), key=tuple(key))


def _made(step: Step, sql: str, fields: dict[str, PathColumn]) -> PathRows:
    return PathRows(step.select.add(step.name, sql), fields, frozenset(column.name for column in fields.values()))


def _sort_keys(step: Step, port: Element, rows: PathRows, alias: str) -> list[str]:
    """Where a sort key is made, it has its place; an input keeps a copy of that."""
    made = {lineage(c): c for part in step.component.above for c in part.element.iter("outputColumn")}
    keys = {}
    for own in rows.fields:
        copy = next((c for c in columns(port) if lineage(c) == own), Element("inputColumn"))
        origin = made.get(own, copy)
        if place := abs(whole_number(origin.get("sortKeyPosition") or copy.get("cachedSortKeyPosition"))):
            flags = origin.get("comparisonFlags") or copy.get("cachedComparisonFlags")
            keys[place] = _compared(step, step.select.value(rows.field(own), alias), flags)
    return [keys[place] for place in sorted(keys)]


def _compared(step: Step, value: Value, flags: str | None) -> str:
    if not value.is_text or not whole_number(flags):
        return value.sql
    if whole_number(flags) != _IGNORE_CASE:
        step.select.gaps.append(f"{step.component.described()} ignores more than case when it compares {value.sql}.")
    return f"lower({value.sql})"
