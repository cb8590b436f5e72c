"""Other ways to say what marq renders, brought to one spelling before the constructs are checked."""

from sqlglot import exp

from marq_assets.analysis.trees import Names, branches, build, derived, named, select_from, whole_number

_PARTS = {"dayofyear": "doy", "dayofmonth": "day", "weekofyear": "week", "weekday": "dow", "dayofweek": "dow"}
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_WHOLE_MONTHS = """
    (date_diff('month', $start, $end) - case
        when $start <= $end and $start + interval (date_diff('month', $start, $end)) month > $end then 1
        when $start > $end and $end + interval (date_diff('month', $end, $start)) month > $start then -1
        else 0 end) // $months"""


def replace_synonyms(query: exp.Expr) -> None:
    for node in reversed(list(query.walk())):
        if usual := _usual(node, query):
            node.replace(usual)


def _usual(node: exp.Expr, query: exp.Expr) -> exp.Expr | None:
    match node:
        case exp.Anonymous(expressions=[exp.Literal(is_string=True) as unit, *times]):
            return _date_function(node.name.lower().replace("_", ""), unit.name.lower(), times)
        case exp.WeekOfYear():
            return exp.Week(this=node.this)
        case exp.Monthname() | exp.Dayname():
            format_ = "%B" if isinstance(node, exp.Monthname) else "%A"
            return exp.TimeToStr(this=node.this, format=exp.Literal.string(format_))
        case exp.Stddev():
            return exp.StddevSamp(this=node.this)
        case exp.IgnoreNulls(this=exp.AnyValue(this=value)) if not isinstance(node.parent, exp.Window):
            return None if isinstance(value, exp.Order) else exp.Min(this=value)
        case exp.Chr(expressions=[code]) if 0 < (number := whole_number(code) or 0) < 0xD800:
            return exp.Literal.string(chr(number))
        case exp.Fetch() if not any(map(node.args["limit_options"].args.get, ("percent", "with_ties"))):
            return exp.Limit(expression=node.args.get("count") or exp.convert(1))
        case exp.EQ(expression=exp.Any(this=exp.Subquery() as rows)):
            return exp.In(this=node.this, query=rows)
        case exp.NEQ(expression=exp.All(this=exp.Query() as rows)):
            return exp.Not(this=exp.In(this=node.this, query=exp.Subquery(this=rows)))
        case exp.In(this=exp.Tuple()) if node.args.get("query") and _only_filters(node):
            return _exists(node.this.expressions, node.args["query"].unnest(), Names(query))
    return None


def _date_function(name: str, unit: str, times: list[exp.Expr]) -> exp.Expr | None:
    if name == "datepart" and len(times) == 1:
        if (unit := _PARTS.get(unit, unit)) == "dow":
            return build("dayofweek($day)", day=times[0])
        return exp.Extract(this=exp.var(unit), expression=times[0])
    if name == "datesub" and len(times) == 2 and (months := _MONTHS.get(unit.removesuffix("s"))):
        return exp.Paren(this=build(_WHOLE_MONTHS, start=times[0], end=times[1], months=months))
    return None


def _only_filters(condition: exp.Expr) -> bool:
    """Whether unknown has the same effect as false."""
    holder = condition.parent
    while isinstance(holder, exp.And | exp.Or | exp.Paren):
        holder = holder.parent
    return isinstance(holder, exp.Where | exp.Join)


def _exists(values: list[exp.Expr], rows: exp.Expr, names: Names) -> exp.Expr | None:
    """The rows' columns get new names, so that none hides a column among the values."""
    first = next(branches(rows), None)
    if first is None or first.is_star or len(first.selects) != len(values):
        return None
    listed, keys = names.new("listed"), [names.new("key") for _ in values]
    own = [(p if isinstance(p, exp.Alias) else p.replace(named(p.copy(), names.new("part")))) for p in first.selects]
    renamed = select_from(
        derived(rows, given := names.new("given")),
        (named(exp.column(part.alias, given), key) for part, key in zip(own, keys, strict=True)),
    )
    equal = (exp.column(key, listed).eq(exp.paren(value)) for key, value in zip(keys, values, strict=True))
    return exp.Exists(this=select_from(derived(renamed, listed), [exp.convert(1)]).where(*equal, copy=False))
