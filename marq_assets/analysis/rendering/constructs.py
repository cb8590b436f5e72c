"""The constructs that marq renders for other engines. What is not listed here is refused."""

import re
from collections.abc import Callable, Iterator
from itertools import chain

from sqlglot import exp

from marq_assets.analysis.trees import Unsupported, is_constant, unit_of, whole_number
from marq_assets.project.queries import DUCKDB
from marq_assets.project.types import DOUBLE, Kind, SqlType

Constructs = dict[type[exp.Expr], frozenset[str]]


def constructs_of(parts: dict[str, str]) -> Constructs:
    return {getattr(exp, node): frozenset(held.split()) for nodes, held in parts.items() for node in nodes.split()}


# sqlglot's node types, each with the parts that it may have.
EVERYWHERE = constructs_of(
    {
        "Select": "expressions from_ joins where group having qualify windows order limit offset distinct with_",
        "Union Except": "this expression distinct order limit offset with_",
        "With": "expressions recursive",
        "CTE": "this alias materialized",
        "Subquery Alias": "this alias",
        "Table": "this db catalog alias joins",
        "TableAlias": "this columns",
        "Join": "this on using side kind method",
        "Column": "this table db catalog",
        "Star": "except_ replace",
        "Identifier": "this quoted",
        "Literal": "this is_string",
        "Distinct": "expressions on",
        "Group": "expressions all",
        "Order Coalesce": "this expressions",
        "Ordered": "this desc nulls_first",
        "Limit Offset": "expression",
        "Window": "this partition_by order spec alias over",
        "WindowSpec": "kind start start_side end end_side",
        "From Where Having Qualify Paren Not Neg Exists Boolean Var DataTypeParam": "this",
        "Null CurrentDate RowNumber Rank DenseRank PercentRank CumeDist": "",
        "And Or EQ NEQ LT LTE GT GTE NullSafeEQ NullSafeNEQ Nullif Escape Filter": "this expression",
        "Is Like ILike": "this expression negate",
        "In": "this expressions query",
        "Between": "this low high",
        "Case": "this ifs default",
        "If": "this true false",
        "Greatest Least": "this expressions ignore_nulls",
        "Cast": "this to",
        "DataType": "this expressions nested",
        "Tuple Rollup Cube GroupingSets Grouping": "expressions",
        "Add Sub Mul Div IntDiv Mod Pow": "this expression",
        "Abs Sign Floor Ceil Trunc Sqrt Ln Exp": "this",
        "Round": "this decimals",
        "DPipe": "this expression safe",
        "Concat": "expressions safe coalesce",
        "Length Upper Lower": "this",
        "Trim": "this expression position",
        "Substring": "this start length",
        "Left Right": "this expression",
        "Replace": "this expression replacement",
        "StrPosition": "this substr",
        "Contains StartsWith EndsWith": "this expression",
        "Pad": "this expression fill_pattern is_left",
        "Year Quarter Month Week Day DayOfMonth DayOfYear DayOfWeekIso Hour Minute Second LastDay": "this",
        "DayOfWeek": "this zero_based",
        "Extract DateAdd": "this expression",
        "Interval TimestampTrunc DateTrunc": "this unit",
        "DateDiff": "this expression unit date_part_boundary",
        "DateFromParts": "year month day",
        "TimeToStr": "this format",
        "Count": "this big_int",
        "Sum Avg Min Max CountIf LogicalOr LogicalAnd Ntile FirstValue LastValue": "this",
        "StddevSamp StddevPop Variance VariancePop": "this",
        "Lag Lead": "this offset default",
        "ArgMax ArgMin": "this expression include_nulls",
    }
)
IN_WAREHOUSES = EVERYWHERE | constructs_of(
    {
        "Intersect": "this expression distinct order limit offset with_",
        "Values": "expressions alias",
        "GenerateSeries": "start end step is_end_exclusive",
        "ConcatWs": "expressions safe coalesce",
        "GroupConcat": "this separator",
    }
)

MONTHS_IN = {"year": 12, "quarter": 3, "month": 1}
SECONDS_IN = {"week": 604800, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
FORMAT_PARTS = {"%Y": "year", "%m": "month", "%d": "day", "%H": "hour", "%M": "minute", "%S": "second"}
FORMATS = [*FORMAT_PARTS, "%y", "%B", "%b", "%A", "%a"]
_UNITS = MONTHS_IN.keys() | SECONDS_IN.keys()
_UNITS_OF: dict[type[exp.Expr], set[str]] = {
    exp.Interval: _UNITS,
    exp.TimestampTrunc: _UNITS - {"second"},
    exp.DateTrunc: _UNITS - {"second"},
    exp.DateDiff: _UNITS - {"week"},
    exp.Extract: _UNITS | {"doy", "isodow"},
}
# Arguments that must be written out, as a whole number or as text that is not empty.
_NUMBERS: dict[type[exp.Expr], str] = {
    exp.Round: "decimals",
    exp.Pad: "expression",
    exp.Lag: "offset",
    exp.Lead: "offset",
    exp.Limit: "expression",
    exp.Offset: "expression",
    exp.SplitPart: "part_index",
}
_TEXTS: dict[type[exp.Expr], str] = {
    exp.Trim: "expression",
    exp.Pad: "fill_pattern",
    exp.TimeToStr: "format",
    exp.SplitPart: "delimiter",
    exp.Escape: "expression",
}
_BITS_OF_A_REAL = 24
_SUBTOTALS = (exp.Rollup, exp.Cube, exp.GroupingSets)
_CLAUSES = (exp.Query, exp.Join, exp.Group, exp.Table, exp.Window, exp.WindowSpec, exp.With, exp.CTE, exp.Limit)


def check_constructs(query: exp.Expr, allowed: Constructs, faults: Callable[[exp.Expr], Iterator[str]]) -> None:
    for node in query.walk():
        if type(node) not in allowed:
            raise Unsupported(quoted(node))
        parts = allowed[type(node)]
        if extra := next((part for part, value in node.args.items() if value and part not in parts), None):
            if isinstance(node, _CLAUSES):
                raise Unsupported(f"`{extra.replace('_', ' ').strip()}` in {quoted(node)}")
            raise Unsupported(quoted(node))
        if not isinstance(node, exp.Identifier | exp.Column) and (
            fault := next(chain(_faults(node), faults(node)), None)
        ):
            raise Unsupported(f"{quoted(node)} ({fault})")


def quoted(node: exp.Expr) -> str:
    text = node.sql(DUCKDB, comments=False).strip()
    return f"`{text}`" if len(text) <= 80 else f"`{text[:77]}...`"


def _faults(node: exp.Expr) -> Iterator[str]:
    """What is wrong with this use of a listed construct."""
    if (units := _UNITS_OF.get(type(node))) and unit_of(node) not in units:
        yield f"the unit must be one of {', '.join(sorted(units))}"
    if (number := node.args.get(_NUMBERS.get(type(node), ""))) and not _is_fit_number(node, whole_number(number)):
        yield f"{quoted(number)} must be a whole number, written out and in range"
    if (text := node.args.get(_TEXTS.get(type(node), ""))) and not (text.is_string and text.name):
        yield f"{quoted(text)} must be text in quotes"
    match node:
        case exp.Interval() if not isinstance(node.parent, exp.Add | exp.Sub | exp.DateAdd | exp.GenerateSeries):
            yield "an interval can only be added to a date or taken from it"
        case exp.Interval() if node.this.is_string and whole_number(node.this) is None:
            yield "an interval must be a whole number of one unit"
        case exp.TimeToStr() if not set(re.findall("%.?", node.text("format"))) <= set(FORMATS):
            yield f"the format may hold only {' '.join(FORMATS)}"
        case exp.Cast() if cast_type(node) is None:
            yield "marq does not render casts to that type"
        case exp.Is() if not isinstance(node.expression, exp.Null | exp.Boolean):
            yield "write IS NOT DISTINCT FROM"
        case exp.Tuple() if not isinstance(node.parent, exp.Values | exp.Distinct | exp.GroupingSets):
            yield "compare the columns one by one, or use EXISTS"
        case exp.ConcatWs() if not node.expressions[0].is_string:
            yield "the separator must be text in quotes"
        case exp.GroupConcat() if isinstance(node.this, exp.Distinct) or isinstance(node.this.this, exp.Distinct):
            yield "make the rows distinct in a subquery"
        case exp.StddevSamp() | exp.StddevPop() | exp.Variance() | exp.VariancePop() if node.find(exp.Distinct):
            yield "make the rows distinct in a subquery"
        case exp.Distinct() if len(node.expressions) > 1:
            yield "DISTINCT takes one value here"
        case exp.Order() if node.this and not isinstance(node.parent, exp.GroupConcat):
            yield "only string_agg takes an order"
        case exp.Table() if node.args.get("joins") and not isinstance(node.parent, exp.From):
            yield "give each join its ON before the next"
        case exp.Table() if node.alias_column_names and isinstance(node.this, exp.Identifier):
            yield "rename the columns in a SELECT"
        case exp.Values() if not node.alias_column_names:
            yield "name its columns, as in `(values ...) as t (a, b)`"
        case exp.Subquery() if not isinstance(node.this, exp.Query):
            yield "write the joins without parentheses"
        case exp.Window() | exp.WindowSpec():
            yield from _window_faults(node)
        case exp.Join():
            yield from _join_faults(node)
        case exp.GenerateSeries():
            yield from _series_faults(node)
        case exp.ArgMax() | exp.ArgMin() if (select := node.parent_select) and select.find(*_SUBTOTALS):
            yield "not together with ROLLUP, CUBE or GROUPING SETS"


def _is_fit_number(node: exp.Expr, number: int | None) -> bool:
    return number is not None and (isinstance(node, exp.Round) or number >= isinstance(node, exp.SplitPart))


def cast_type(cast: exp.Cast) -> SqlType | None:
    try:
        type_ = SqlType.parse(cast.to.sql(DUCKDB), DUCKDB)
    except ValueError:
        return None
    if type_.kind is Kind.REAL and any(int(bits.name) > _BITS_OF_A_REAL for bits in cast.to.expressions):
        return DOUBLE
    rounds = cast.to.is_type("timestamp_s", "timestamp_ms", "timestamp_ns", "uuid", "bit")
    return (
        None
        if rounds or type_.kind is Kind.BINARY or ((type_.is_dated or type_.kind is Kind.TIME) and cast.to.expressions)
        else type_
    )


def _window_faults(node: exp.Expr) -> Iterator[str]:
    if isinstance(node, exp.WindowSpec):
        counted = [node.args[edge] for edge in ("start", "end") if isinstance(node.args.get(edge), exp.Expr)]
        if node.text("kind").lower() != "rows" and (counted or node.text("kind").lower() != "range"):
            yield "only a ROWS frame may reach a given distance"
        if any(whole_number(edge) is None for edge in counted):
            yield "a frame's distance must be written out"
        return
    function = node.this.this if isinstance(node.this, exp.Filter) else node.this
    if isinstance(function, exp.ArgMax | exp.ArgMin | exp.GroupConcat) or isinstance(function.this, exp.Distinct):
        yield "not as a window function"


def _join_faults(join: exp.Join) -> Iterator[str]:
    later = join.parent.args["joins"][(join.index or 0) + 1 :] if join.parent else []
    if join.method not in ("", "ASOF", "NATURAL") or join.kind not in ("", "INNER", "OUTER", "CROSS", "SEMI", "ANTI"):
        yield "this kind of join"
    if join.method == "ASOF" and (join.side in ("RIGHT", "FULL") or join.is_semi_or_anti_join):
        yield "only ASOF JOIN and ASOF LEFT JOIN are rendered"
    if (join.method == "ASOF" or join.is_semi_or_anti_join) and any(j.side in ("RIGHT", "FULL") for j in later):
        yield "a RIGHT or FULL join follows it; move it into a CTE"


def _series_faults(series: exp.GenerateSeries) -> Iterator[str]:
    step = series.args.get("step")
    if not isinstance(series.parent, exp.Table):
        yield "a series must stand after FROM or JOIN"
    if not is_constant(series):
        yield "its bounds may not depend on a table; filter a longer series"
    if step and (whole_number(step.this if isinstance(step, exp.Interval) else step) or 0) < 1:
        yield "the step must be positive and written out"
    if isinstance(step, exp.Interval) and unit_of(step) in MONTHS_IN and not _is_in_every_month(series.args["start"]):
        yield "a series of months must start on a written day from 1 to 28, or at a date_trunc"


def _is_in_every_month(day: exp.Expr) -> bool:
    if isinstance(day, exp.Cast):
        return bool(re.match(r"\d+-\d+-([01]\d|2[0-8])", day.name)) or _is_in_every_month(day.this)
    if isinstance(day, exp.DateFromParts):
        return (whole_number(day.args["day"]) or 31) <= 28
    return isinstance(day, exp.TimestampTrunc | exp.DateTrunc) and unit_of(day) in MONTHS_IN


def beyond_plain_sql(node: exp.Expr) -> Iterator[str]:
    """For an engine that lacks the finer points of the standard."""
    match node:
        case exp.Except() | exp.Intersect() if not node.args.get("distinct"):
            yield "ALL is for UNION only"
        case exp.Union(parent=exp.CTE() as cte) if node.args.get("distinct") and is_recursive(cte):
            yield "a recursive CTE needs UNION ALL"
        case exp.Escape() if not node.this.expression.is_string or "[" in node.this.expression.name:
            yield "with ESCAPE, the pattern must be text in quotes, without ["


def is_recursive(cte: exp.CTE) -> bool:
    tables = cte.this.find_all(exp.Table) if isinstance(cte.parent, exp.With) and cte.parent.recursive else ()
    return any(not table.db and table.name.lower() == cte.alias.lower() for table in tables)
