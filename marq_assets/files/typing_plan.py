"""Decides when each column of text gets its type, and what a bad line does to the SELECT's result.

A column that is only passed on is typed after the SELECT, so a bad value spoils just its own row, and only if that row
is selected. One that the SELECT compares, groups or computes with is typed before, so that 9 is less than 10.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set

import polars as pl
from sqlglot import exp

from marq_assets.analysis.lineage import Lineage, Origin
from marq_assets.project.queries import DUCKDB, table_references
from marq_assets.project.types import TEXT, TIMESTAMP, UNSCALED_NUMBER, Kind, SqlType
from marq_assets.sources.base import SourceError
from marq_assets.sources.fitting import fit

_TEXT_FUNCTIONS = (
    *(exp.Like, exp.ILike, exp.Glob, exp.SimilarTo, exp.StartsWith, exp.EndsWith, exp.Contains, exp.StrPosition),
    *(exp.RegexpLike, exp.RegexpFullMatch, exp.RegexpExtract, exp.RegexpReplace, exp.Replace, exp.Translate),
    *(exp.Substring, exp.Left, exp.Right, exp.Trim, exp.Pad, exp.Split, exp.SplitPart, exp.Length),
    *(exp.Upper, exp.Lower, exp.MD5, exp.StrToTime, exp.TryCast),
)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Neg, exp.Abs, exp.Round, exp.Sum, exp.Avg)
_CALENDAR = (exp.Year, exp.Month, exp.Day, exp.Extract, exp.DateTrunc, exp.TimestampTrunc, exp.DateDiff, exp.TimeToStr)
_CHOOSING = (exp.Paren, exp.Min, exp.Max, exp.Coalesce, exp.Greatest, exp.Least, exp.Nullif)
_ORDERING = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.Min, exp.Max, exp.Greatest, exp.Least, exp.Ordered)
_INDIFFERENT = (exp.Alias, exp.Select, exp.DPipe, exp.Concat, exp.ConcatWs)
_ACROSS_ROWS = (exp.Window, exp.Limit, exp.Offset, exp.Except, exp.Pivot, exp.Rollup, exp.Cube, exp.GroupingSets)


class TypingPlan:
    """Which of the files' columns are typed before the SELECT, and which after."""

    def __init__(self, lineage: Lineage, outputs: Mapping[str, SqlType | None], text: Set[Origin]) -> None:
        """`outputs` has each selected column's declared type; `text` the files' columns that come as text."""
        self._lineage = lineage
        self._ends = {name: list(lineage.ends(lineage.outputs[name])) for name in outputs}
        self._results = {id(end.value): type_ for name, type_ in outputs.items() if type_ for end in self._ends[name]}
        declared: dict[Origin, set[SqlType]] = defaultdict(set)
        for name, ends in self._ends.items():
            for origin in filter(None, (end.origin for end in ends)):
                declared[origin].add(outputs[name] or TEXT)
        self._declared = {origin: types.pop() if len(types) == 1 else TEXT for origin, types in declared.items()}
        self.before = {origin: type_ for origin, type_ in self._typed_before().items() if origin in text}
        self.after = {o: type_ for o, type_ in self._declared.items() if o in text and o not in self.before}
        self.aggregates = bool(lineage.query.find(exp.AggFunc, exp.Group))

    def passed_on(self, output: str) -> Origin | None:
        """The one file column that an output is, if it is one."""
        ends = self._ends[output]
        return ends[0].origin if len(ends) == 1 else None

    def key_columns(self, file: str, key: Sequence[str]) -> list[str] | None:
        """The columns of a file that give the key of all that its line becomes."""
        origins = [origin for origin in map(self.passed_on, key) if origin and origin.table.table == file]
        return (
            [origin.column for origin in origins] if len(origins) == len(key) and len(self._uses(file)) == 1 else None
        )

    def can_leave_out_lines(self, file: str) -> bool:
        """Whether leaving out a line only takes rows from the result, or changes the groups that the line is in."""
        query = self._lineage.query
        picks_rows = any(distinct.args.get("on") for distinct in query.find_all(exp.Distinct))
        return not (picks_rows or query.find(*_ACROSS_ROWS)) and all(map(self._only_adds_rows, self._uses(file)))

    def _passed_on(self, node: exp.Expr) -> list[Origin]:
        """The files' columns whose values a node gives unchanged."""
        named = self._lineage.field(node)
        return [end.origin for end in self._lineage.ends(named) if end.origin] if named else []

    def _uses(self, file: str) -> list[exp.Table]:
        return [table for table in table_references(self._lineage.query) if table.name == file]

    def _only_adds_rows(self, node: exp.Expr) -> bool:
        while parent := node.parent:
            if isinstance(node, exp.CTE):
                uses = [table for table in self._lineage.query.find_all(exp.Table) if table.name == node.alias]
                once = len(uses) == 1 or not self.aggregates
                return once and not parent.args.get("recursive") and all(map(self._only_adds_rows, uses))
            if isinstance(node, exp.Join) and (node.side or node.method or node.kind == "ANTI"):
                return False
            if isinstance(parent, exp.Select):
                joins = parent.args.get("joins") or ()
                keeps_unmatched = any(j.side in ("RIGHT", "FULL") or j.method == "POSITIONAL" for j in joins)
                if keeps_unmatched or not isinstance(node, exp.From | exp.Join):
                    return False
            elif isinstance(parent, exp.Join) and node.arg_key != "this":
                return False
            node = parent
        return True

    def _typed_before(self) -> dict[Origin, SqlType]:
        uses: dict[Origin, list[exp.Expr]] = defaultdict(list)
        for column in self._lineage.query.find_all(exp.Column):
            for origin in self._passed_on(column) if not isinstance(column.parent, _INDIFFERENT) else ():
                uses[origin].append(column)
        for ends in self._ends.values():  # the files of a union may each have their own conventions
            for origin in filter(None, (end.origin for end in ends if len(ends) > 1)):
                uses.setdefault(origin, [])
        typed: dict[Origin, SqlType] = {}
        for origin in sorted(uses, key=lambda origin: origin not in self._declared):
            implied = [type_ for use in uses[origin] if (type_ := self._implied(use, typed))]
            type_ = self._declared.get(origin) or _common(implied)
            as_text = [use for use in uses[origin] if _needs_text(use, type_)]
            if type_.kind is not Kind.TEXT and not as_text:
                typed[origin] = type_
            elif type_.kind is not Kind.TEXT and any(isinstance(use.parent, _ORDERING) for use in uses[origin]):
                raise SourceError(
                    f"The SELECT compares `{origin.column}` as {type_}, and also treats it as text. Keep to one of the "
                    "two (test for an empty cell with `is null`), and do the other in a model."
                )
        return typed

    def _implied(self, node: exp.Expr, typed: Mapping[Origin, SqlType]) -> SqlType | None:
        """The type that its use asks of a column which [types] does not cover."""
        while isinstance(node.parent, _CHOOSING) or (
            isinstance(node.parent, exp.If | exp.Case) and node.arg_key != "this"
        ):
            node = node.parent
        use = node.parent
        if id(node) in self._results:
            return self._results[id(node)]
        if isinstance(use, exp.Cast):
            return _cast_type(use)
        if isinstance(use, _CALENDAR) or any(isinstance(other, exp.Interval) for other in _beside(node)):
            return TIMESTAMP
        for other in _beside(node) if isinstance(use, exp.Predicate) else ():
            known = [typed[origin] for origin in self._passed_on(other) if origin in typed]
            if type_ := next(iter(known), None) or _type_of_constant(other):
                return UNSCALED_NUMBER if type_.family == "number" else TIMESTAMP if type_.kind is Kind.DATE else type_
        return UNSCALED_NUMBER if isinstance(use, _ARITHMETIC) else None


def _common(types: Sequence[SqlType]) -> SqlType:
    common = types[0] if types else None
    for type_ in types:
        common = common and common.widened(type_)
    return common or TEXT


def _beside(node: exp.Expr) -> list[exp.Expr]:
    return [other.unnest() for other in node.parent.iter_expressions() if other is not node] if node.parent else []


def _cast_type(cast: exp.Cast) -> SqlType | None:
    try:
        return SqlType.parse(cast.to.sql(DUCKDB), DUCKDB)
    except ValueError:
        return None


def _type_of_constant(node: exp.Expr) -> SqlType | None:
    if isinstance(node, exp.Cast):
        return _cast_type(node)
    return UNSCALED_NUMBER if node.is_number else TIMESTAMP if node.find(exp.CurrentDate) else None


def _needs_text(column: exp.Expr, type_: SqlType) -> bool:
    """As in `trim(hired)`, or in `id <> 'Total'` where `id` is a number."""
    if isinstance(column.parent, exp.Predicate | exp.Nullif | exp.Coalesce):
        literals = pl.Series([other.name for other in _beside(column) if other.is_string], dtype=pl.String)
        if fit(literals, type_).null_count():
            return True
    return isinstance(column.parent, _TEXT_FUNCTIONS)
