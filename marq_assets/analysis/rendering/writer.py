"""Writes a resolved and simplified query for one engine.

sqlglot's plain generator writes the clauses. Its generators for the engines are not used, because they translate
some functions into others that give another answer.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from sqlglot import exp

from marq_assets.analysis.rendering.constructs import is_recursive
from marq_assets.analysis.rendering.inference import NULL, SPREADS, Types, is_float
from marq_assets.analysis.rendering.resolution import EXACT, STORED
from marq_assets.analysis.rendering.values import ValueWriter, must_be_cast
from marq_assets.analysis.trees import is_constant
from marq_assets.project.names import TableName
from marq_assets.project.types import BOOLEAN, DOUBLE, INTEGER, TEXT, Column, Kind

STAND_IN = "marq_stand_in"  # in a Table's meta: the SQL to write in place of its name
_COMPARISONS: dict[type[exp.Expr], str] = {exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_RANKS = (exp.RowNumber, exp.Rank, exp.DenseRank, exp.PercentRank, exp.CumeDist, exp.Ntile)
_WITHOUT_FRAME = (*_RANKS, exp.Lag, exp.Lead)
_WITHOUT_ORDER = (exp.Sum, exp.Count, exp.Min, exp.Max, *SPREADS)
# What DuckDB's trim removes: Unicode's space separators.
_BLANKS = " \u00a0\u1680" + "".join(map(chr, range(0x2000, 0x200B))) + "\u202f\u205f\u3000"


def _wants_condition(node: exp.Expr) -> bool:
    if isinstance(node.parent, exp.Connector | exp.Not | exp.Where | exp.Having):
        return True
    return (type(node.parent), node.arg_key) in {(exp.Join, "on"), (exp.If, "this")}


class Writer(ValueWriter):
    """`spell` gives an expression's text, or None to leave it to sqlglot. An engine's own comes first."""

    SUMS_IN_OWN_TYPE: ClassVar[bool] = False
    TEMPLATES: ClassVar[Mapping[type[exp.Expr], str]]  # `{this}` and the like are the node's arguments

    def __init__(
        self,
        query: exp.Select,
        columns: Mapping[TableName, Sequence[Column]],
        dialect: str,
        string: Callable[[str], str],
        upper_case: bool,
    ) -> None:
        super().__init__(Types(query, columns), dialect, string)
        self.query = query
        self.upper_case = upper_case

    def sql(self, expression: str | exp.Expr | None, key: str | None = None, comment: bool = True) -> str:
        if key or not isinstance(expression, exp.Expr):
            return super().sql(expression, key, comment)
        text = self.spell(expression) or super().sql(expression)
        return self.as_condition(expression, text) if _wants_condition(expression) else self.as_value(expression, text)

    def as_condition(self, node: exp.Expr, text: str) -> str:
        return f"({text}) <> 0" if (type_ := self.types.of(node)) and type_.family in ("number", "float") else text

    def as_value(self, node: exp.Expr, text: str) -> str:
        holder, shared = node.parent.parent if isinstance(node.parent, exp.If) else node.parent, None
        if isinstance(holder, exp.Case | exp.Coalesce | exp.Greatest | exp.Least):
            shared = self.types.of(holder)
        elif isinstance(holder, exp.EQ | exp.NEQ) and self.types.of(node) == BOOLEAN:
            shared = self.types.common(holder.iter_expressions())
        if shared and must_be_cast(own := self.types.of(node), shared):
            return self.convert(f"({text})", own, shared)
        return text

    def spell(self, node: exp.Expr) -> str | None:
        if template := self.TEMPLATES.get(type(node)):
            return template.format(**{part.arg_key or "": self.operand(part) for part in node.iter_expressions()})
        if name := self.ON_DOUBLES.get(type(node)):
            return f"{name}({', '.join(self.typed(part, DOUBLE) for part in node.iter_expressions())}){self.over(node)}"
        return self._structure(node) or self._condition(node) or self._over_rows(node) or self.value(node)

    def sortable(self, node: exp.Expr) -> str:
        return self.operand(node)

    def over(self, function: exp.Expr) -> str:
        """The OVER clause, which must follow its function directly: inside any cast of the result."""
        window = function.parent
        if not isinstance(window, exp.Window) or function.arg_key != "this":
            return ""
        keys = ", ".join(self.sql(key) for key in window.args.get("partition_by") or () if not is_constant(key))
        frame = "" if isinstance(function, _WITHOUT_FRAME) else self.sql(window, "spec")
        order = self.order(window, needed=bool(frame) or not isinstance(function, _WITHOUT_ORDER))
        return f" OVER ({' '.join(filter(None, (keys and f'PARTITION BY {keys}', order, frame)))})"

    def order(self, holder: exp.Expr, needed: bool = False) -> str:
        order = holder if isinstance(holder, exp.Order) else holder.args.get("order")
        keys = {key.this: key for key in reversed(order.expressions if order else ()) if not is_constant(key.this)}
        written = [self.sql(key) for key in sorted(keys.values(), key=lambda key: key.index or 0)]
        return f"ORDER BY {', '.join(written)}" if written else ""

    def blanks(self, trim: exp.Trim) -> str:
        """A source's character set may lack all but the plain blank."""
        return trim.text("expression") or (_BLANKS if self.types.of(trim.this) else " ")

    def _structure(self, node: exp.Expr) -> str | None:
        match node:
            case exp.Identifier():
                return '"' + self._spelling(node).replace('"', '""') + '"'
            case exp.Table() if stand_in := node.meta.get(STAND_IN):
                return f"{stand_in} {self.sql(node, 'alias')}"
            case exp.Alias(parent=exp.Select() as select):
                return f"{self._projection(node, select)} AS {self.sql(node, 'alias')}"
            case exp.Order():
                return f" {self.order(node)}"
            case exp.Ordered():
                nulls = "FIRST" if node.args.get("nulls_first") else "LAST"
                return f"{self.sortable(node.this)}{' DESC' * bool(node.args.get('desc'))} NULLS {nulls}"
            case exp.Window():
                return self.sql(node.this)
            case exp.Limit():
                return f" FETCH NEXT {self.sql(node.expression)} ROWS ONLY"
            case exp.Offset():
                return f" OFFSET {self.sql(node.expression)} ROWS"
        return None

    def offset_limit_modifiers(
        self, expression: exp.Expr, fetch: bool, limit: exp.Fetch | exp.Limit | None
    ) -> list[str]:
        return [self.sql(expression, "offset"), self.sql(limit)]

    def _spelling(self, identifier: exp.Identifier) -> str:
        owner = identifier.parent
        if isinstance(owner, exp.Alias) and owner.parent is self.query:
            return identifier.name
        stored = isinstance(owner, exp.Table) and owner.meta.get(STORED)
        if isinstance(owner, exp.Column) and identifier.arg_key == "this":
            stored = self.types.is_stored(owner) and not self.types.of(owner)
        if stored and EXACT in identifier.meta:
            return str(identifier.meta[EXACT])
        return identifier.name.upper() if self.upper_case else identifier.name

    def _projection(self, projection: exp.Alias, select: exp.Select) -> str:
        """Casts a value wherever the engine would settle on another type than DuckDB's."""
        value, whole = projection.this, select
        while isinstance(whole.parent, exp.SetOperation):
            whole = whole.parent  # type: ignore[assignment]
        own, shared = self.types.of(value), self.types.output(whole, projection.index or 0)
        if shared is None or shared.kind is Kind.NATIVE:
            return self.cast("NULL", INTEGER) if shared == NULL and select is self.query else self.sql(value)
        if isinstance(whole.parent, exp.CTE) and is_recursive(whole.parent):  # its branches must agree exactly
            return self.convert(self.operand(value), own, TEXT if shared.kind is Kind.TEXT else shared)
        if own == NULL or (own and shared.kind is Kind.TEXT and own.kind is not Kind.TEXT):
            return self.convert(self.operand(value), own, shared)
        is_output = select is self.query and not isinstance(value, exp.Column if shared.is_integer else exp.Cast)
        if (
            shared.family == "number"
            and (shared.size or shared.is_integer)
            and (is_output or must_be_cast(own, shared))
        ):
            return self.convert(self.operand(value), own, shared)
        return self.sql(value)

    def _condition(self, node: exp.Expr) -> str | None:
        match node:
            case exp.And() | exp.Or():
                terms = (
                    f"({self.sql(term)})" if isinstance(term, exp.Connector) else self.sql(term)
                    for term in node.flatten(unnest=False)
                )
                return f" {node.key.upper()} ".join(terms)
            case exp.Not():
                return f"NOT ({self.sql(node.this)})"
            case exp.Is():
                return f"{self.operand(node.this)} IS NULL"
            case exp.EQ() | exp.NEQ():
                return (
                    f"{self.operand(node.left)} {'=' if isinstance(node, exp.EQ) else '<>'} {self.operand(node.right)}"
                )
            case exp.LT() | exp.LTE() | exp.GT() | exp.GTE():
                common = self.types.common([node.left, node.right])
                left = self.sortable(node.left) if common and common.kind is Kind.TEXT else self.operand(node.left)
                return f"{left} {_COMPARISONS[type(node)]} {self.operand(node.right)}"
            case exp.In():
                values = self.sql(node, "query") or f"({', '.join(map(self.sql, node.expressions))})"
                return f"{self.operand(node.this)} IN {values}"
            case exp.Like():
                return f"{self.operand(node.left)} {'NOT ' * bool(node.args.get('negate'))}LIKE {self.pattern(node)}"
            case exp.Escape():
                return self.spell(node.this)
        return None

    def pattern(self, like: exp.Like) -> str:
        escape = like.parent.expression.name if isinstance(like.parent, exp.Escape) else ""
        return self.operand(like.right) + (escape and f" ESCAPE {self.string(escape)}")

    def _over_rows(self, node: exp.Expr) -> str | None:
        match node:
            case exp.Count():
                return f"COUNT({self.sql(node.this) or '*'}){self.over(node)}"
            case exp.Min() | exp.Max() | exp.Sum():
                return self._aggregate(node)
            case exp.Lag() | exp.Lead():
                type_ = self.types.of(node) if node.args.get("default") else None
                values = filter(None, (node.this, node.args.get("default")))
                value, *default = (self.typed(part, type_) if type_ else self.sql(part) for part in values)
                arguments = [value, self.sql(node, "offset") or "1", *default]
                return f"{node.sql_name()}({', '.join(arguments)}){self.over(node)}"
            case _ if isinstance(node, (*_RANKS, exp.FirstValue, exp.LastValue)):
                return f"{node.sql_name()}({self.sql(node.this)}){self.over(node)}"
        return None

    def _aggregate(self, node: exp.Func) -> str:
        distinct = isinstance(node.this, exp.Distinct)
        value = node.this.expressions[0] if distinct else node.this
        own, type_ = self.types.of(value), self.types.of(node)
        flag = own is not None and own.kind is Kind.BOOLEAN
        argument = self.typed(value, INTEGER) if flag else self.sortable(value)
        if isinstance(node, exp.Sum) and own and type_ and type_.kind is not own.kind:  # lest the sum overflow
            argument = self.cast(argument, type_) if self.SUMS_IN_OWN_TYPE or is_float(own) else argument
        call = f"{node.sql_name()}({'DISTINCT ' * distinct}{argument}){self.over(node)}"
        return self.convert(call, INTEGER, type_) if flag and type_ and type_ == own else call
