"""An asof join as a sort and a join on equality, so that it needs no index and is never quadratic.

The right side's rows are sorted together with the keys and times that the left side asks for. Each question then
takes its answer from the last right row before it, and the left side is joined to the answers.
"""

from dataclasses import dataclass, field

from sqlglot import exp

from marq_assets.analysis.rendering.constructs import quoted
from marq_assets.analysis.rendering.resolution import source_of
from marq_assets.analysis.trees import Names, Unsupported, build, conjuncts, derived, named, select_from, sources

_MIRRORED: dict[type[exp.Expr], type[exp.Expr]] = {
    exp.GT: exp.LT,
    exp.GTE: exp.LTE,
    exp.LT: exp.GT,
    exp.LTE: exp.GTE,
    exp.EQ: exp.EQ,
    exp.NullSafeEQ: exp.NullSafeEQ,
}


@dataclass
class _Condition:
    """The ON clause in its parts. In each comparison, the left side's value comes first."""

    keys: list[exp.Expr] = field(default_factory=list)
    times: list[exp.Expr] = field(default_factory=list)
    of_left: list[exp.Expr] = field(default_factory=list)
    of_right: list[exp.Expr] = field(default_factory=list)


def rewrite_asof_joins(select: exp.Select, names: Names) -> None:
    for join in select.args.get("joins", ()):
        if join.method == "ASOF":
            _rewrite(select, join, names)


def _rewrite(select: exp.Select, join: exp.Join, names: Names) -> None:
    right, condition = join.this, _taken_apart(join)
    alias, compared = right.alias_or_name, [*condition.keys, *condition.times]
    join.set("on", None)
    read = [column for column in select.find_all(exp.Column) if column.table == alias and source_of(column) is right]
    if select.is_star:
        raise Unsupported("`*` over an asof join of tables whose columns it does not know")
    carried = {column.name: column for column in read}
    keys = [names.new("asof_key") for _ in compared]
    asks, seen = names.new("asks"), names.new("seen")

    offered = select_from(
        right.copy(),
        [
            *(named(comparison.expression.copy(), key) for comparison, key in zip(compared, keys, strict=True)),
            named(exp.convert(0), asks),
            *(named(column.copy(), name) for name, column in carried.items()),
        ],
    ).where(build("$time is not null", time=compared[-1].expression), *condition.of_right, copy=False)
    asked = _questions(select, join, [comparison.this for comparison in compared], keys, names)
    asked.select(named(exp.convert(1), asks), *(named(exp.null(), name) for name in carried), copy=False)

    merged = derived(exp.Union(this=offered, expression=asked, distinct=False), names.new("merged"))
    timeline = _timeline(merged, keys, asks, seen, compared[-1], [*keys, asks, *carried])
    answers = _answers(derived(timeline, names.new("timeline")), keys, asks, seen, list(carried))
    join.set("this", derived(answers, alias))
    on = [
        type(key)(this=key.this, expression=exp.column(name, alias)) for key, name in zip(compared, keys, strict=True)
    ]
    on[-1] = exp.EQ(**on[-1].args)
    # `> 0` rather than `= 1`, and a left join with a filter rather than an inner join: otherwise PostgreSQL
    # expects a handful of rows, and reads the next table in a nested loop.
    on += [build("$flag > 0", flag=exp.column(flag, alias)) for flag in (asks, seen)]
    join.set("on", exp.and_(*on, *condition.of_left, copy=False, wrap=False))
    if not join.side:
        select.where(build("coalesce($seen, 0) > 0", seen=exp.column(seen, alias)), copy=False)
    for part, value in {"method": None, "kind": None, "side": "LEFT"}.items():
        join.set(part, value)


def _taken_apart(join: exp.Join) -> _Condition:
    def sides(node: exp.Expr) -> set[bool]:
        columns = list(node.find_all(exp.Column))
        if not all(column.table for column in columns):
            raise Unsupported(f"{quoted(node)} in an asof join (write each column with its table's alias)")
        return {source_of(column) is join.this for column in columns}

    condition = _Condition()
    for part in conjuncts(join.args.get("on")):
        if len(read := sides(part)) < 2:
            (condition.of_right if True in read else condition.of_left).append(part)
            continue
        if type(part) not in _MIRRORED or len(sides(part.this)) != 1 or len(sides(part.expression)) != 1:
            raise Unsupported(f"{quoted(part)} in an asof join (compare a value of one side with one of the other)")
        if True in sides(part.this):
            part = _MIRRORED[type(part)](this=part.expression, expression=part.this)
        (condition.keys if isinstance(part, exp.EQ | exp.NullSafeEQ) else condition.times).append(part)
    if len(condition.times) != 1:
        raise Unsupported(f"{quoted(join)} (an asof join needs exactly one inequality between its sides)")
    return condition


def _questions(select: exp.Select, join: exp.Join, values: list[exp.Expr], keys: list[str], names: Names) -> exp.Select:
    """Each set of keys and time that the left side can hold, once."""
    position = join.index or 0
    before = sources(select)[: position + 1]
    tables = {value.table if isinstance(value, exp.Column) else None for value in values}
    only = next((source for source in before if tables == {source.alias_or_name}), None)
    projections = [named(value.copy(), key) for value, key in zip(values, keys, strict=True)]
    distinct = select_from((only or before[0]).copy(), projections).distinct(copy=False)
    if not only:
        distinct.set("joins", [earlier.copy() for earlier in select.args["joins"][:position]])
    alias = names.new("asked")
    return select_from(derived(distinct, alias), [named(exp.column(key, alias), key) for key in keys])


def _timeline(
    merged: exp.Subquery, keys: list[str], asks: str, seen: str, time: exp.Expr, columns: list[str]
) -> exp.Select:
    """Counts the right rows up to each row. A right row at the very time comes first if it may match."""
    direction = "asc" if isinstance(time, exp.GT | exp.GTE) else "desc"
    ties = "asc" if isinstance(time, exp.GTE | exp.LTE) else "desc"
    count = build(
        f"count(nullif($asks, 1)) over (order by $time {direction}, $asks {ties} rows unbounded preceding)",
        asks=exp.column(asks, merged.alias),
        time=exp.column(keys[-1], merged.alias),
    )
    count.set("partition_by", [exp.column(key, merged.alias) for key in keys[:-1]])
    return select_from(merged, [*(named(exp.column(name, merged.alias), name) for name in columns), named(count, seen)])


def _answers(timeline: exp.Subquery, keys: list[str], asks: str, seen: str, carried: list[str]) -> exp.Select:
    def column(name: str) -> exp.Column:
        return exp.column(name, timeline.alias)

    def answer(name: str) -> exp.Expr:
        template = "first_value($value) over (order by $asks rows unbounded preceding)"
        window = build(template, value=column(name), asks=column(asks))
        window.set("partition_by", [column(key) for key in (*keys[:-1], seen)])
        return named(window, name)

    return select_from(timeline, [*(named(column(name), name) for name in (*keys, asks, seen)), *map(answer, carried)])
