"""The type that DuckDB gives each expression of a resolved query; None where a table's columns are not known."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce

from sqlglot import exp

from marq_assets.analysis.rendering.constructs import cast_type, is_recursive
from marq_assets.analysis.rendering.resolution import STORED, output_names, source_of
from marq_assets.analysis.trees import branches, whole_number
from marq_assets.project.names import TableName
from marq_assets.project.queries import name_of
from marq_assets.project.types import (
    BIGINT,
    BOOLEAN,
    DATE,
    DOUBLE,
    INTEGER,
    MAX_DIGITS,
    SMALLINT,
    TEXT,
    TIMESTAMP,
    Column,
    Kind,
    SqlType,
)

HUGEINT = SqlType(Kind.DECIMAL, MAX_DIGITS, spelling="hugeint")  # a sum of integers: stored as a decimal, but whole
NULL = SqlType(Kind.NATIVE, spelling="null")  # of a bare NULL, which takes the type of what it meets
CONDITIONS = (exp.Predicate, exp.Connector, exp.Not, exp.Escape)
SPREADS = (exp.StddevSamp, exp.StddevPop, exp.Variance, exp.VariancePop)

_FIXED: list[tuple[tuple[type[exp.Expr], ...], SqlType]] = [
    ((*CONDITIONS, exp.Boolean), BOOLEAN),
    ((exp.Count, exp.RowNumber, exp.Rank, exp.DenseRank, exp.Ntile, exp.Grouping), BIGINT),
    ((exp.Extract, exp.Length, exp.StrPosition), BIGINT),
    ((exp.Sign,), SMALLINT),
    ((exp.Div, exp.Pow, exp.Sqrt, exp.Ln, exp.Exp, exp.PercentRank, exp.CumeDist, *SPREADS), DOUBLE),
    ((exp.CurrentDate, exp.LastDay, exp.DateFromParts), DATE),
    ((exp.Replace, exp.ConcatWs, exp.GroupConcat, exp.SplitPart), TEXT),
    ((exp.Null,), NULL),
]
_AS_FIRST_ARGUMENT = (
    *(exp.Alias, exp.Window, exp.Neg, exp.Abs, exp.Nullif, exp.Min, exp.Max),
    *(exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue),
)
_PART_OF_TEXT = (exp.Upper, exp.Lower, exp.Trim, exp.Substring, exp.Left, exp.Right)
_LONGEST_SPELLED_VALUE = 50


def is_whole(type_: SqlType | None) -> bool:
    return type_ is not None and (type_.is_integer or type_ == HUGEINT)


def is_float(type_: SqlType | None) -> bool:
    return type_ is not None and type_.family == "float"


def _digits(type_: SqlType) -> int:
    """Before the point."""
    as_decimal = type_.widened(SqlType(Kind.DECIMAL, 1)) or type_
    return (as_decimal.size or MAX_DIGITS) - as_decimal.scale


def _decimal(digits: int, scale: int) -> SqlType:
    return SqlType(Kind.DECIMAL, min(digits + scale, MAX_DIGITS), min(scale, MAX_DIGITS))


def _common(first: SqlType | None, second: SqlType | None) -> SqlType | None:
    if first is None or second is None:
        return None
    if NULL in (first, second):
        return second if first == NULL else first
    if {first.family, second.family} == {"boolean", "number"}:
        return second if first == BOOLEAN else first
    if is_whole(first) and is_whole(second) and HUGEINT in (first, second):
        return HUGEINT
    if {first.family, second.family} == {"number", "float"}:
        return first if is_float(first) else second
    if first.is_dated and second.is_dated and Kind.INSTANT in (first.kind, second.kind):
        return SqlType(Kind.INSTANT)
    if first.family == second.family == "number":
        digits = max(_digits(first), _digits(second))
        if is_whole(first) or is_whole(second):
            return first.widened(second) or _decimal(digits, max(first.scale, second.scale))
        return first.widened(second) or _decimal(digits, MAX_DIGITS - digits)  # two decimals give up places
    return first.widened(second)


class Types:
    """The type that DuckDB gives each expression of a resolved query."""

    def __init__(self, query: exp.Select, columns: Mapping[TableName, Sequence[Column]]) -> None:
        self._stored = {name: {column.name: column.type for column in held} for name, held in columns.items()}
        self._ctes = {cte.alias: cte for cte in query.ctes}
        self._known: dict[int, tuple[exp.Expr, SqlType | None]] = {}  # holding the node keeps its id its own
        self._outputs: dict[tuple[int, int], SqlType | None] = {}

    def of(self, node: exp.Expr) -> SqlType | None:
        if id(node) not in self._known:
            self._known[id(node)] = (node, None)
            self._known[id(node)] = (node, self._inferred(node))
        return self._known[id(node)][1]

    def kind(self, node: exp.Expr) -> Kind | None:
        return type_.kind if (type_ := self.of(node)) else None

    def common(self, nodes: Iterable[exp.Expr]) -> SqlType | None:
        """A quoted literal takes the type of the values beside it, as in coalesce(effdt, '1900-01-01')."""
        nodes = list(nodes)
        firm = reduce(_common, [NULL, *(self.of(node) for node in nodes if not node.is_string)])
        return reduce(_common, map(self.of, nodes)) if firm and (firm == NULL or firm.kind is Kind.TEXT) else firm

    def output(self, query: exp.Expr, position: int) -> SqlType | None:
        if (id(query), position) not in self._outputs:
            self._outputs[id(query), position] = self._of_output(query, position)
        return self._outputs[id(query), position]

    def _of_output(self, query: exp.Expr, position: int) -> SqlType | None:
        selects = list(branches(query))
        if isinstance(query.parent, exp.CTE) and is_recursive(query.parent):
            selects = selects[:-1]
        if any(select.is_star or position >= len(select.selects) for select in selects):
            return None
        types = [self.of(select.selects[position]) for select in selects]
        has_text = all(types) and any(type_ and type_.kind is Kind.TEXT for type_ in types)
        return reduce(_common, types) or (TEXT if has_text else None)

    def is_stored(self, column: exp.Column) -> bool:
        """Whether the engine's catalogue, not the query, says how this column's name is spelled."""
        query, names = self._definition(source_of(column))
        return query is None or column.name not in names

    def _definition(self, source: exp.Expr | None) -> tuple[exp.Expr | None, list[str]]:
        if isinstance(source, exp.Table) and not source.meta.get(STORED):
            source = self._ctes.get(source.name, source)
        if isinstance(source, exp.CTE | exp.Subquery):
            return source.this, source.alias_column_names or output_names(source.this)
        return (source, source.alias_column_names) if source and not source.meta.get(STORED) else (None, [])

    def _of_column(self, column: exp.Column) -> SqlType | None:
        source = source_of(column)
        if isinstance(source, exp.Table) and source.meta.get(STORED):
            return self._stored.get(name_of(source), {}).get(column.name)
        query, names = self._definition(source)
        if query is None or column.name not in names:
            return None
        if isinstance(query, exp.Values):
            return self.common(row.expressions[names.index(column.name)] for row in query.expressions)
        return BIGINT if isinstance(query, exp.Table) else self.output(query, names.index(column.name))

    def _inferred(self, node: exp.Expr) -> SqlType | None:
        match node:
            case exp.Column():
                return self._of_column(node)
            case exp.Literal():
                return _of_literal(node)
            case exp.Cast():
                return self._of_cast(node)
            case exp.Subquery():
                return self.output(node.this, 0)
            case exp.Distinct():
                return self.of(node.expressions[0])
            case exp.Case():
                results = [*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default")]
                return self.common(filter(None, results))
            case exp.Coalesce() | exp.Greatest() | exp.Least():
                return self.common([node.this, *node.expressions])
            case exp.DPipe() | exp.Concat() if not isinstance(node, exp.ConcatWs):
                sizes = [self._as_text(part).size for part in node.iter_expressions()]
                return replace(TEXT, size=sum(filter(None, sizes)) if all(sizes) else None)
            case exp.Lag() | exp.Lead() if self.kind(node.this) is Kind.TEXT and node.args.get("default"):
                return self.common([node.this, node.args["default"]])
            case exp.Pad():
                return replace(TEXT, size=whole_number(node.expression) or 1)
            case exp.Add() | exp.Sub() | exp.Mul() | exp.Mod() | exp.IntDiv():
                return self._of_arithmetic(node)
            case exp.Sum() | exp.Round() | exp.Floor() | exp.Ceil() | exp.Trunc():
                return self._of_number_function(node)
            case exp.TimestampTrunc():
                return self.of(node.this) if self.kind(node.this) is Kind.INSTANT else TIMESTAMP
        if isinstance(node, _PART_OF_TEXT):
            return self._as_text(node.this)
        if isinstance(node, _AS_FIRST_ARGUMENT):
            return self.of(node.this)
        return next((type_ for kinds, type_ in _FIXED if isinstance(node, kinds)), None)

    def _as_text(self, node: exp.Expr) -> SqlType:
        type_ = self.of(node) or TEXT
        return type_ if type_.kind is Kind.TEXT else replace(TEXT, size=_LONGEST_SPELLED_VALUE)

    def _of_cast(self, cast: exp.Cast) -> SqlType | None:
        if cast.to.is_type("int128"):
            return HUGEINT
        type_ = cast_type(cast)
        return self._as_text(cast.this) if type_ and type_.kind is Kind.TEXT else type_

    def _of_arithmetic(self, node: exp.Binary) -> SqlType | None:
        if interval := next((side for side in (node.left, node.right) if isinstance(side, exp.Interval)), None):
            time = self.of(node.right if interval is node.left else node.left)
            return time if time and time.kind in (Kind.INSTANT, Kind.TIME) else TIMESTAMP
        left, right = self.of(node.left), self.of(node.right)
        if DATE in (left, right):
            dates = self.common([node.left, node.right]) == DATE and NULL not in (left, right)
            return BIGINT if dates else DATE if left and right else None
        common = _common(left, right)
        if common is None or left is None or right is None or common.kind is not Kind.DECIMAL or is_whole(common):
            return common
        if isinstance(node, exp.IntDiv):
            return DOUBLE
        if common.size is None:
            return common
        if isinstance(node, exp.Mul):
            return _decimal(_digits(left) + _digits(right), left.scale + right.scale)
        return _decimal(_digits(common) + (not isinstance(node, exp.Mod)), max(left.scale, right.scale))

    def _of_number_function(self, node: exp.Func) -> SqlType | None:
        type_ = self.of(node.this)
        if type_ is None or is_float(type_):
            return type_ and DOUBLE
        if is_whole(type_) or type_ == BOOLEAN:
            return (
                HUGEINT if isinstance(node, exp.Sum) else type_ if isinstance(node, exp.Round | exp.Trunc) else DOUBLE
            )
        if type_.kind is not Kind.DECIMAL:
            return None
        if isinstance(node, exp.Sum):
            return replace(type_, size=type_.size and MAX_DIGITS)
        places = max(whole_number(node.args.get("decimals")) or 0, 0)
        return replace(type_, scale=min(places, type_.scale) if type_.size else places, size=type_.size or MAX_DIGITS)


def _of_literal(literal: exp.Literal) -> SqlType:
    text = literal.name
    if literal.is_string:
        return replace(TEXT, size=len(text.encode("utf-16-le")) // 2 or 1)
    if text.isdecimal():
        return INTEGER if int(text) < 2**31 else BIGINT if int(text) < 2**63 else HUGEINT
    whole, _, fraction = text.partition(".")
    return DOUBLE if "e" in text.lower() else _decimal(len(whole), len(fraction))
