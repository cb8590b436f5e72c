"""Functions said again in simpler DuckDB SQL, so that each engine has few to spell."""

import re
from functools import reduce

from sqlglot import exp

from marq_assets.analysis.rendering.constructs import FORMAT_PARTS, MONTHS_IN, SECONDS_IN
from marq_assets.analysis.trees import build, unit_of, whole_number

# `$this` and `$expression` are the node's first and second arguments.
_TEMPLATES: dict[type[exp.Expr], str] = {
    exp.Year: "extract(year from $this)",
    exp.Quarter: "extract(quarter from $this)",
    exp.Month: "extract(month from $this)",
    exp.Week: "extract(week from $this)",
    exp.Day: "extract(day from $this)",
    exp.DayOfMonth: "extract(day from $this)",
    exp.DayOfYear: "extract(doy from $this)",
    exp.DayOfWeekIso: "extract(isodow from $this)",
    exp.DayOfWeek: "isodow($this) % 7",
    exp.Hour: "extract(hour from $this)",
    exp.Minute: "extract(minute from $this)",
    exp.Second: "extract(second from $this)",
    exp.DateAdd: "$this + $expression",
    exp.Contains: "strpos($this, $expression) > 0",
    exp.StartsWith: "strpos($this, $expression) = 1",
    exp.EndsWith: "right($this, length($expression)) = $expression",
    exp.CountIf: "sum(cast($this as integer))",
    exp.LogicalOr: "max(cast($this as boolean))",
    exp.LogicalAnd: "min(cast($this as boolean))",
}
_MONTH_NAMES = "January February March April May June July August September October November December"
_NAMES = {"%b": ("month", _MONTH_NAMES), "%a": ("isodow", "Monday Tuesday Wednesday Thursday Friday Saturday Sunday")}
_MONTH_NUMBER = "(year({0}) * 12 + month({0}) - 1) // $months"


def simplify(query: exp.Expr) -> None:
    pending = list(query.walk())  # taken from its end, so that arguments go before their function
    while pending:
        node = pending.pop()
        if node.root() is query and (simpler := _simpler(node)):
            pending.extend(node.replace(simpler).walk())


def _simpler(node: exp.Expr) -> exp.Expr | None:
    if template := _TEMPLATES.get(type(node)):
        return build(template, this=node.this, expression=node.expression)
    match node:
        case exp.Extract() if unit_of(node) == "isodow":  # from a Monday after 1582, where all calendars agree
            return build("((cast($day as date) - date '1900-01-01') % 7 + 7) % 7 + 1", day=node.expression)
        case exp.DateTrunc():
            return exp.TimestampTrunc(this=node.this, unit=exp.var(unit_of(node)))
        case exp.TimestampTrunc() if unit_of(node) == "week":
            return build("cast(cast($day as date) - cast(isodow($day) - 1 as integer) as timestamp)", day=node.this)
        case exp.DateDiff():
            return _difference(node.expression, node.this, unit_of(node))
        case exp.TimeToStr():
            return _formatted(node.this, node.text("format"))
        case exp.ILike():
            lowered = {side: exp.Lower(this=node.args[side]) for side in ("this", "expression")}
            return exp.Like(**lowered, negate=node.args.get("negate"))
        case exp.Is() if node.args.get("negate"):
            return exp.Not(this=exp.Is(this=node.this, expression=node.expression))
        case exp.Is(expression=exp.Boolean()):
            test = "$value" if node.expression.this else "not $value"
            return build(f"case when {test} then 1 else 0 end = 1", value=node.this)
        case exp.Between():
            return build("$this >= $low and $this <= $high", **node.args)
        case exp.Case() if node.this:
            for branch in node.args["ifs"]:
                branch.set("this", build("$value = $candidate", value=node.this, candidate=branch.this))
            return exp.Case(ifs=node.args["ifs"], default=node.args.get("default"))
        case exp.If() if node.arg_key != "ifs":
            return exp.Case(ifs=[exp.If(this=node.this, true=node.args["true"])], default=node.args.get("false"))
        case exp.Substring() if (whole_number(node.args["start"]) or 0) < 1 or not _is_count(node.args.get("length")):
            return None if node.meta.get("plain") else _substring(node)
        case exp.Filter():
            return _filtered(node.this, node.expression.this)
        case exp.Avg() if not isinstance(node.parent, exp.Filter | exp.Window):
            return build("sum($value) / nullif(count($value), 0)", value=node.this)
        case exp.Window(this=exp.Avg()):
            total, count = node.copy(), node.copy()
            total.set("this", exp.Sum(this=total.this.this))
            count.set("this", exp.Count(this=count.this.this))
            return build("$total / nullif($count, 0)", total=total, count=count)
    return None


def _is_count(node: exp.Expr | None) -> bool:
    return node is None or (node.is_int and not isinstance(node, exp.Neg))


def _substring(node: exp.Substring) -> exp.Expr:
    """A negative start counts from the end, and a negative length reaches back."""
    text, start, length = node.this, node.args["start"], node.args.get("length")
    if (whole_number(start) or 0) < 1:
        start = build("case when $at < 0 then length($text) + $at + 1 else $at end", at=start, text=text)
    if length is None:
        plain = build("substr($text, greatest($start, $start * 0 + 1))", text=text, start=start)
    else:
        parts = {"text": text, "start": start, "length": length}
        back = "case when $length < 0 then $length else 0 end"
        plain = build(f"substr($text, $start + {back}, abs($length))", **parts)
    plain.meta["plain"] = True
    return plain


def _difference(start: exp.Expr, end: exp.Expr, unit: str) -> exp.Expr:
    """The boundaries that lie between two times."""
    if unit in MONTHS_IN:
        template = f"{_MONTH_NUMBER.format('$end')} - {_MONTH_NUMBER.format('$start')}"
        return build(template, start=start, end=end, months=MONTHS_IN[unit])
    difference = build("cast($end as date) - cast($start as date)", start=start, end=end)
    for part, within in (("hour", 24), ("minute", 60), ("second", 60)):
        if SECONDS_IN[part] >= SECONDS_IN[unit]:
            template = f"$larger * {within} + {part}($end) - {part}($start)"
            difference = build(template, larger=difference, start=start, end=end)
    return difference


def _formatted(time: exp.Expr, format_: str) -> exp.Expr:
    def piece(text: str) -> exp.Expr:
        if text == "%y":
            return build("right(strftime($time, '%Y'), 2)", time=time)
        if text.lower() in _NAMES:
            part, names = _NAMES[text.lower()]
            shown = (name if text.isupper() else name[:3] for name in names.split())
            cases = " ".join(f"when {number} then '{name}'" for number, name in enumerate(shown, start=1))
            return build(f"case {part}($time) {cases} end", time=time)
        if text not in FORMAT_PARTS:
            return exp.Literal.string(text)
        digits = 4 if text == "%Y" else 2
        template = f"substr(cast({FORMAT_PARTS[text]}($time) + {10**digits} as varchar), 2, {digits})"
        return build(template, time=time)

    pieces = map(piece, filter(None, re.split("(%.)", format_)))
    return reduce(lambda left, right: exp.DPipe(this=left, expression=right), pieces)


def _filtered(aggregate: exp.Expr, condition: exp.Expr) -> exp.Expr:
    """Every aggregate that is rendered skips NULLs."""
    holder = aggregate.this if isinstance(aggregate.this, exp.Order) else aggregate
    value = holder.this.expressions[0] if isinstance(holder.this, exp.Distinct) else holder.this
    if value is None or isinstance(value, exp.Star):
        aggregate.set("this", value := exp.convert(1))
    value.replace(build("case when $condition then $value end", condition=condition, value=value))
    return aggregate
