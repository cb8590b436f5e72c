"""Writes a resolved and simplified query for one engine.

sqlglot's plain generator writes the clauses. Its generators for the engines are not used, because they translate
some functions into others that give another answer.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from sqlglot import exp
from sqlglot.generator import Generator

from marq_assets.dialects.constructs import MONTHS_IN, SECONDS_IN, is_recursive, quoted
from marq_assets.dialects.inference import CONDITIONS, NULL, Types, is_float, is_whole
from marq_assets.dialects.resolution import EXACT, STORED
from marq_assets.dialects.trees import Unsupported, is_constant, unit_of, whole_number
from marq_assets.project.names import TableName
from marq_assets.project.types import BIGINT, DATE, DOUBLE, INTEGER, MAX_DIGITS, TEXT, Column, Kind, SqlType

STAND_IN = "marq_stand_in"  # in a Table's meta: the SQL to write in place of its name
OPERATORS: dict[type[exp.Expr], str] = {
    exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=",
    exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Mod: "%", exp.IntDiv: "/",
}
RANKINGS = (exp.RowNumber, exp.Rank, exp.DenseRank, exp.Ntile, exp.Lag, exp.Lead)
_SPELLED_OTHERWISE = (Kind.REAL, Kind.DOUBLE, Kind.TIME, Kind.INSTANT, Kind.BINARY)
# What DuckDB's trim removes: Unicode's space separators.
_BLANKS = " \u00a0\u1680" + "".join(map(chr, range(0x2000, 0x200B))) + "\u202f\u205f\u3000"


def _wants_condition(node: exp.Expr) -> bool:
    if isinstance(node.parent, exp.Connector | exp.Not | exp.Where | exp.Having):
        return True
    return (type(node.parent), node.arg_key) in {(exp.Join, "on"), (exp.If, "this")}


class Writer(Generator):
    """`spell` gives an expression's text, or None to leave it to sqlglot. An engine's own comes first."""

    ENGINE: ClassVar[str]
    TYPE_NAMES: ClassVar[Mapping[Kind, str]]
    TEMPLATES: ClassVar[Mapping[type[exp.Expr], str]]  # `{this}` and the like are the node's arguments

    def __init__(self, query: exp.Select, columns: Mapping[TableName, Sequence[Column]], upper_case: bool) -> None:
        super().__init__(dialect=self.ENGINE, comments=False)
        self.query = query
        self.types = Types(query, columns)
        self.upper_case = upper_case

    def sql(self, expression: str | exp.Expr | None, key: str | None = None, comment: bool = True) -> str:
        if key or not isinstance(expression, exp.Expr):
            return super().sql(expression, key, comment)
        text = self.spell(expression) or super().sql(expression)
        return self.as_condition(expression, text) if _wants_condition(expression) else self.as_value(expression, text)

    def as_condition(self, node: exp.Expr, text: str) -> str:
        return f"({text}) <> 0" if (type_ := self.types.of(node)) and type_.family in ("number", "float") else text

    def as_value(self, node: exp.Expr, text: str) -> str:
        return text

    def spell(self, node: exp.Expr) -> str | None:
        if template := self.TEMPLATES.get(type(node)):
            return template.format(**{part.arg_key or "": self.operand(part) for part in node.iter_expressions()})
        return self._structure(node) or self._condition(node) or self._value(node)

    def operand(self, node: exp.Expr) -> str:
        text = self.sql(node)
        return f"({text})" if isinstance(node, (exp.Binary, exp.Unary, *CONDITIONS)) else text

    def typed(self, node: exp.Expr, type_: SqlType) -> str:
        """The node's value as that type."""
        own = self.types.of(node)
        return self.operand(node) if own == type_ else self.convert(self.operand(node), own, type_)

    def text(self, node: exp.Expr) -> str:
        return self.operand(node) if self.types.kind(node) in (Kind.TEXT, None) else self.typed(node, TEXT)

    def cast(self, value: str, type_: SqlType) -> str:
        name = self.TYPE_NAMES[type_.kind].format(size=type_.size or MAX_DIGITS, scale=type_.scale)
        return f"CAST({value} AS {name})"

    def convert(self, value: str, own: SqlType | None, wanted: SqlType) -> str:
        """DuckDB's cast."""
        if own and own.kind in _SPELLED_OTHERWISE and wanted.kind is Kind.TEXT:
            raise Unsupported(f"a {own} as text (cast it to a decimal or a timestamp first)")
        if own and own.kind is Kind.DECIMAL and own.size and wanted.kind is Kind.TEXT:
            value = self.cast(value, own)
        if own and own.kind is Kind.BOOLEAN and wanted.kind is Kind.TEXT:
            whole = self.convert(value, own, INTEGER)
            value, own = f"CASE {whole} WHEN 1 THEN 'true' WHEN 0 THEN 'false' END", TEXT
        if is_float(own) and wanted.kind is Kind.DECIMAL:
            value = self.rounded_float(value, wanted.scale)
        elif wanted.is_integer and not (is_whole(own) or is_float(own) or own in (NULL, SqlType(Kind.BOOLEAN))):
            value = self.cast(value, SqlType(Kind.DECIMAL))  # which rounds, as DuckDB does
        return self.plainly_converted(value, own, wanted)

    def plainly_converted(self, value: str, own: SqlType | None, wanted: SqlType) -> str:
        raise NotImplementedError

    def rounded(self, value: str) -> str:
        """A floating-point number to the nearest whole one, and a half away from zero."""
        return f"ROUND({value}, 0)"

    def rounded_float(self, value: str, places: int) -> str:
        scale, there, back = 10 ** abs(places), *("*/" if places > 0 else "/*")
        return f"({self.rounded(f'({value} {there} {scale})')} {back} {scale})" if places else self.rounded(value)

    def shifted(self, time: exp.Expr, count: str, unit: str) -> str:
        """A time, later by some months, days or seconds."""
        raise NotImplementedError

    def sortable(self, node: exp.Expr) -> str:
        return self.operand(node)

    def divided(self, dividend: str, divisor: str, node: exp.Expr) -> str:
        return f"{dividend} / {divisor}"

    def over(self, function: exp.Expr) -> str:
        """The OVER clause, which must follow its function directly: inside any cast of the result."""
        window = function.parent
        if not isinstance(window, exp.Window) or function.arg_key != "this":
            return ""
        keys = ", ".join(self.sql(key) for key in window.args.get("partition_by") or () if not is_constant(key))
        frame = "" if isinstance(function, RANKINGS) else self.sql(window, "spec")
        order = self.order(
            window, needed=bool(frame) or not isinstance(function, exp.Sum | exp.Count | exp.Min | exp.Max)
        )
        return f" OVER ({' '.join(filter(None, (keys and f'PARTITION BY {keys}', order, frame)))})"

    def order(self, holder: exp.Expr, needed: bool = False) -> str:
        order = holder if isinstance(holder, exp.Order) else holder.args.get("order")
        keys = {key.this: key for key in reversed(order.expressions if order else ()) if not is_constant(key.this)}
        written = [self.sql(key) for key in sorted(keys.values(), key=lambda key: key.index or 0)]
        return f"ORDER BY {', '.join(written)}" if written else ""

    def blanks(self, trim: exp.Trim) -> str:
        """A source's character set may lack all but the plain blank."""
        return trim.text("expression") or (_BLANKS if self.types.of(trim.this) else " ")

    def string(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def _structure(self, node: exp.Expr) -> str | None:
        match node:
            case exp.Identifier():
                return '"' + self._spelling(node).replace('"', '""') + '"'
            case exp.Table() if stand_in := node.meta.get(STAND_IN):
                return f"{stand_in}{' AS' * (self.ENGINE != 'oracle')} {self.sql(node, 'alias')}"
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
        is_schema = self.ENGINE == "tsql" and isinstance(owner, exp.Table) and identifier.arg_key != "this"
        return identifier.name.upper() if self.upper_case and not is_schema else identifier.name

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
        if select is self.query and shared.family == "number" and not isinstance(value, exp.Cast):
            return self.cast(self.sql(value), shared) if shared.size or shared.is_integer else self.sql(value)
        return self.sql(value)

    def _condition(self, node: exp.Expr) -> str | None:
        match node:
            case exp.And() | exp.Or():
                terms = (
                    f"({self.sql(term)})" if isinstance(term, exp.Connector) else self.sql(term)
                    for term in node.flatten()
                )
                return f" {node.key.upper()} ".join(terms)
            case exp.Not():
                return f"NOT ({self.sql(node.this)})"
            case exp.Is():
                return f"{self.operand(node.this)} IS NULL"
            case exp.EQ() | exp.NEQ():
                return f"{self.operand(node.left)} {OPERATORS[type(node)]} {self.operand(node.right)}"
            case exp.LT() | exp.LTE() | exp.GT() | exp.GTE():
                common = self.types.common([node.left, node.right])
                left = self.sortable(node.left) if common and common.kind is Kind.TEXT else self.operand(node.left)
                return f"{left} {OPERATORS[type(node)]} {self.operand(node.right)}"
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

    def _value(self, node: exp.Expr) -> str | None:
        type_ = self.types.of(node) if isinstance(node, exp.Condition) else None
        match node:
            case exp.Literal():
                return (
                    self.string(node.name)
                    if node.is_string
                    else self.cast(node.name, DOUBLE)
                    if type_ == DOUBLE
                    else node.name
                )
            case exp.Cast() if type_:
                return self.convert(self.operand(node.this), self.types.of(node.this), type_)
            case exp.Neg():
                return f"-{self.operand(node.this)}"
            case exp.Add() | exp.Sub() | exp.Mul() | exp.Mod() | exp.IntDiv() | exp.Div():
                return self._arithmetic(node, type_)
            case exp.Round():
                return self._round(node, type_)
            case exp.Floor() | exp.Ceil():
                name = "FLOOR" if isinstance(node, exp.Floor) else "CEIL" + "ING" * (self.ENGINE != "oracle")
                return f"{name}({self.typed(node.this, DOUBLE) if type_ == DOUBLE else self.sql(node.this)})"
            case exp.Count():
                return f"COUNT({self.sql(node.this) or '*'}){self.over(node)}"
            case exp.Min() | exp.Max() | exp.Sum():
                return self._aggregate(node, type_)
            case exp.RowNumber() | exp.Rank() | exp.DenseRank() | exp.Ntile() | exp.FirstValue() | exp.LastValue():
                return f"{node.sql_name()}({self.sql(node.this)}){self.over(node)}"
            case exp.Lag() | exp.Lead():
                offset, default = self.sql(node, "offset") or "1", node.args.get("default")
                rest = (
                    f", {offset}, {self.typed(default, type_) if type_ else self.sql(default)}"
                    if default
                    else f", {offset}"
                )
                return f"{node.sql_name()}({self.sql(node.this)}{rest}){self.over(node)}"
            case exp.Coalesce() if not node.expressions:
                return self.operand(node.this)
        return None

    def _aggregate(self, node: exp.Func, type_: SqlType | None) -> str:
        distinct = isinstance(node.this, exp.Distinct)
        value = node.this.expressions[0] if distinct else node.this
        own = self.types.of(value)
        flag = own is not None and own.kind is Kind.BOOLEAN
        argument = self.typed(value, INTEGER) if flag else self.sortable(value)
        if (
            isinstance(node, exp.Sum)
            and type_
            and own
            and (own.kind is Kind.REAL or self.ENGINE == "tsql")
            and own.kind is not Kind.DECIMAL
        ):
            argument = self.cast(argument, type_)
        call = f"{node.sql_name()}({'DISTINCT ' * distinct}{argument}){self.over(node)}"
        return self.convert(call, INTEGER, type_) if flag and type_ and type_ == own else call

    def _round(self, node: exp.Round, type_: SqlType | None) -> str:
        value, places = self.operand(node.this), whole_number(node.args.get("decimals")) or 0
        if is_float(type_):
            return self.rounded_float(self.typed(node.this, DOUBLE), places)
        if type_ is None:
            return f"ROUND({value}, {places})"
        if places >= 0:
            return self.cast(value, type_)
        widened = self.cast(value, SqlType(Kind.DECIMAL, MAX_DIGITS, (self.types.of(node.this) or type_).scale))
        return self.cast(f"ROUND({widened}, {places})", type_)

    def _arithmetic(self, node: exp.Binary, type_: SqlType | None) -> str:
        left, right = node.left, node.right
        if isinstance(left, exp.Interval) or (isinstance(node, exp.Add) and self.types.of(right) == DATE):
            left, right = right, left
        sign = "-" * isinstance(node, exp.Sub)
        if isinstance(right, exp.Interval):
            unit, literal = unit_of(right), whole_number(right.this)
            count = f"({literal})" if literal is not None else self.operand(right.this)
            base, size = ("month", MONTHS_IN[unit]) if unit in MONTHS_IN else ("second", SECONDS_IN[unit])
            base, size = ("day", size // 86400) if size >= 86400 else (base, size)
            return self.shifted(left, f"({sign}{count}{f' * {size}' * (size > 1)})", base)
        if isinstance(node, exp.Div) or (isinstance(node, exp.IntDiv) and is_float(type_)):
            return self.divided(self.typed(left, DOUBLE), self.typed(right, DOUBLE), right)
        if self.types.of(left) == DATE and type_ == BIGINT:
            return self.cast(self.days_between(self.typed(right, DATE), self.operand(left)), BIGINT)
        if self.types.of(left) == DATE and type_ == DATE:
            return self.days_after(self.operand(left), f"({sign}{self.typed(right, INTEGER)})")
        if any((own := self.types.of(side)) and own.is_dated for side in (left, right)):
            raise Unsupported(f"{quoted(node)} (use date_diff or an interval, or cast both sides)")
        if isinstance(node, exp.IntDiv) and not is_whole(type_):
            raise Unsupported(f"{quoted(node)} (cast both sides to integers)")
        if isinstance(node, exp.Mod) and is_float(type_):
            raise Unsupported(f"{quoted(node)} (cast the floating-point side to a decimal)")
        return self.calculated(node, type_)

    def calculated(self, node: exp.Binary, type_: SqlType | None) -> str:
        sides = [
            self.typed(side, type_) if type_ and is_float(type_) else self.operand(side)
            for side in (node.left, node.right)
        ]
        if isinstance(node, exp.IntDiv) and type_ and not type_.is_integer:  # held as decimals, which divide exactly
            sides[0] = f"({sides[0]} - {sides[0]} % {sides[1]})"
            return self.cast(" / ".join(sides), type_)
        return f" {OPERATORS[type(node)]} ".join(sides)

    def days_between(self, start: str, end: str) -> str:
        return f"({end} - {start})"

    def days_after(self, day: str, count: str) -> str:
        return f"{day} + {count}"
