"""Clauses that only DuckDB has, rewritten as nested SELECTs."""

from sqlglot import exp

from marq_assets.analysis.rendering.asof import rewrite_asof_joins
from marq_assets.analysis.trees import (
    Names,
    Unsupported,
    build,
    derived,
    drop_parentheses,
    innermost_first,
    move,
    named,
    own_nodes,
    select_from,
    sources,
)

_ROW_CLAUSES = "from_ joins where"


def reshape(query: exp.Select, names: Names) -> None:
    for select in innermost_first(query):
        _rewrite_semi_joins(select)
        rewrite_asof_joins(select, names)
        _rewrite_arg_max(select, names)
        if qualify := select.args.get("qualify"):
            _keep_rows(select, qualify.pop().this, names)
        _rewrite_distinct_and_order(select, names)
    drop_parentheses(query)


def _rewrite_semi_joins(select: exp.Select) -> None:
    for join in list(select.args.get("joins", ())):
        if join.is_semi_or_anti_join:
            matches = select_from(join.pop().this, [named(exp.convert(1), "found")]).where(join.args["on"], copy=False)
            exists = exp.Exists(this=matches)
            select.where(exp.Not(this=exists) if join.kind == "ANTI" else exists, copy=False)


def _rewrite_arg_max(select: exp.Select, names: Names) -> None:
    """Ranks the rows of each group before they are grouped, and takes the value of the first."""
    calls = [node for node in own_nodes(select) if isinstance(node, exp.ArgMax | exp.ArgMin)]
    if not calls:
        return
    ranked, aliases = names.new("ranked"), {source.alias_or_name for source in sources(select)}
    rows = exp.Select()
    move(_ROW_CLAUSES, select, rows)
    for call in calls:
        whole = call.parent if isinstance(call.parent, exp.Filter) else call
        counts = build("$by is not null", by=call.expression)
        if not call.args.get("include_nulls"):
            counts = build("$counts and $value is not null", counts=counts, value=call.this)
        if whole is not call:
            counts = build("$counts and $wanted", counts=counts, wanted=whole.expression.this)
        order = f"case when $counts then 0 else 1 end, $by {'desc' if isinstance(call, exp.ArgMax) else 'asc'}"
        template = f"case when $counts and row_number() over (order by {order}) = 1 then $value end"
        best = build(template, counts=counts, by=call.expression, value=call.this)
        if (group := select.args.get("group")) and (window := best.find(exp.Window)):
            window.set("partition_by", [key.copy() for key in group.expressions])
        rows.append("expressions", named(best, name := names.new("best")))
        whole.replace(exp.Max(this=exp.column(name, ranked)))
    passed_on: dict[exp.Column, str] = {}
    for column in list(select.find_all(exp.Column)):
        if _is_read_from(column, aliases, select):
            if column not in passed_on:
                passed_on[column.copy()] = names.new(column.name)
            column.replace(exp.column(passed_on[column], ranked))
    rows.select(*(named(column, name) for column, name in passed_on.items()), copy=False)
    select.set("from_", exp.From(this=derived(rows, ranked)))


def _is_read_from(column: exp.Column, aliases: set[str], select: exp.Select) -> bool:
    if column.find_ancestor(exp.With) is not select.find_ancestor(exp.With):
        return False
    inner = column.parent_select
    while inner and inner is not select:
        if not column.table or column.table in {source.alias_or_name for source in sources(inner)}:
            return False
        inner = inner.parent_select
    return not column.table or column.table in aliases


def _rewrite_distinct_and_order(select: exp.Select, names: Names) -> None:
    distinct, order = select.args.get("distinct"), select.args.get("order")
    if distinct and (on := distinct.args.get("on")):
        distinct.pop()
        rank = exp.Window(this=exp.RowNumber(), partition_by=on.expressions, order=order.copy() if order else None)
        if any(isinstance(node, exp.Window) for part in (*on.expressions, order) if part for node in own_nodes(part)):
            raise Unsupported("DISTINCT ON by a window function")
        _keep_rows(select, build("$rank = 1", rank=rank), names)
    elif distinct and order:  # what NULLs and collations add to a sort key may not stand beside DISTINCT
        move("distinct", select, _nested(select, names))
    elif order and any(_is_hidden_by_an_alias(ordered.this, select) for ordered in order.expressions):
        _nested(select, names)


def _is_hidden_by_an_alias(key: exp.Expr, select: exp.Select) -> bool:
    is_bare = isinstance(key, exp.Column) and not key.table
    return is_bare and any(output.alias == key.name and output.this != key for output in select.selects)


def _keep_rows(select: exp.Select, condition: exp.Expr, names: Names) -> None:
    keep, on = names.new("keep"), (distinct := select.args.get("distinct")) and distinct.args.get("on")
    inner = _nested(select, names, *(on.expressions if on else ()))
    inner.append("expressions", named(build("case when $condition then 1 else 0 end", condition=condition), keep))
    # Not `= 1`, of which PostgreSQL would expect too few rows to plan the next join well.
    select.where(build("$keep > 0", keep=exp.column(keep, sources(select)[0].alias)), copy=False)


def _nested(select: exp.Select, names: Names, *keys: exp.Expr) -> exp.Select:
    """Moves all but DISTINCT, ORDER BY and LIMIT into a subquery, which also gives the sort keys and those given."""
    if select.is_star:
        raise Unsupported("`*` beside QUALIFY or DISTINCT, over a table whose columns it does not know")
    inner, alias = exp.Select(), names.new("nested")
    move(f"expressions {_ROW_CLAUSES} group having", select, inner)
    outputs = [projection.alias_or_name for projection in inner.selects]
    for position, projection in enumerate(inner.selects):
        if outputs.index(outputs[position]) != position:
            projection.set("alias", exp.to_identifier(names.new(outputs[position])))
    given = {projection.unalias().copy(): projection.alias for projection in inner.selects}
    columns = [exp.column(projection.alias, alias) for projection in inner.selects]
    select.set("expressions", [named(column, name) for column, name in zip(columns, outputs, strict=True)])
    order = select.args.get("order")
    for key in (*keys, *(ordered.this for ordered in (order.expressions if order else ()))):
        if key not in given:
            given[key.copy()] = names.new("sort_key")
            inner.append("expressions", named(key.copy(), given[key]))
        key.replace(exp.column(given[key], alias))
    select.set("from_", exp.From(this=derived(inner, alias)))
    return inner
