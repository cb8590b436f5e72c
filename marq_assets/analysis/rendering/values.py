"""Writes literals, casts and arithmetic so that an engine computes what DuckDB does."""

from collections.abc import Callable, Mapping
from typing import ClassVar

from sqlglot import exp
from sqlglot.generator import Generator

from marq_assets.analysis.rendering.constructs import MONTHS_IN, SECONDS_IN, quoted
from marq_assets.analysis.rendering.inference import CONDITIONS, NULL, Types, is_float, is_whole
from marq_assets.analysis.trees import Unsupported, unit_of, whole_number
from marq_assets.project.types import BIGINT, BOOLEAN, DATE, DOUBLE, INTEGER, MAX_DIGITS, TEXT, Kind, SqlType

OPERATORS: dict[type[exp.Expr], str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Mod: "%", exp.IntDiv: "/"}
_SPELLED_OTHERWISE = (Kind.REAL, Kind.DOUBLE, Kind.TIME, Kind.INSTANT, Kind.BINARY)


def must_be_cast(own: SqlType | None, shared: SqlType | None) -> bool:
    """To the type of the numbers beside it: a boolean, or a decimal that loses places."""
    if own is None or shared is None or shared.family != "number":
        return False
    return own == BOOLEAN or bool(shared.size and own.scale > shared.scale)


class ValueWriter(Generator):
    """The part of a writer that spells values."""

    TYPE_NAMES: ClassVar[Mapping[Kind, str]]
    CEILING: ClassVar[str] = "CEILING"
    ON_DOUBLES: ClassVar[Mapping[type[exp.Expr], str]] = {
        exp.Pow: "POWER",
        exp.Sqrt: "SQRT",
        exp.Ln: "LN",
        exp.Exp: "EXP",
        exp.StddevSamp: "STDDEV_SAMP",
        exp.StddevPop: "STDDEV_POP",
        exp.Variance: "VAR_SAMP",
        exp.VariancePop: "VAR_POP",
    }

    def __init__(self, types: Types, dialect: str, string: Callable[[str], str]) -> None:
        super().__init__(dialect=dialect, comments=False)
        self.types, self.string = types, string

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
        elif wanted.is_integer and not (is_whole(own) or is_float(own) or own in (NULL, BOOLEAN)):
            value = self.cast(value, SqlType(Kind.DECIMAL))  # which rounds, as DuckDB does
        return self.plainly_converted(value, own, wanted)

    def plainly_converted(self, value: str, own: SqlType | None, wanted: SqlType) -> str:
        raise NotImplementedError

    def rounded(self, value: str) -> str:
        """A floating-point number to the nearest whole one, and a half away from zero."""
        return f"ROUND({value}, 0)"

    def rounded_float(self, value: str, places: int) -> str:
        scale = 10 ** abs(places)
        there, back = ("*", "/") if places > 0 else ("/", "*")
        return f"({self.rounded(f'({value} {there} {scale})')} {back} {scale})" if places else self.rounded(value)

    def shifted(self, time: exp.Expr, count: str, unit: str) -> str:
        """A time, later by some months, days or seconds."""
        raise NotImplementedError

    def divided(self, dividend: str, divisor: str, node: exp.Expr) -> str:
        return f"{dividend} / {divisor}"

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

    def value(self, node: exp.Expr) -> str | None:
        type_ = self.types.of(node) if isinstance(node, exp.Condition) else None
        match node:
            case exp.Literal(is_string=True):
                return self.string(node.name)
            case exp.Literal():
                return self.cast(node.name, DOUBLE) if type_ == DOUBLE else node.name
            case exp.Cast() if type_:
                return self.convert(self.operand(node.this), self.types.of(node.this), type_)
            case exp.Neg():
                return f"-{self.operand(node.this)}"
            case exp.Add() | exp.Sub() | exp.Mul() | exp.Mod() | exp.IntDiv() | exp.Div():
                return self._arithmetic(node, type_)
            case exp.Round():
                return self._round(node, type_)
            case exp.Floor() | exp.Ceil():
                name = "FLOOR" if isinstance(node, exp.Floor) else self.CEILING
                return f"{name}({self.typed(node.this, DOUBLE) if type_ == DOUBLE else self.sql(node.this)})"
            case exp.Trunc():
                value = self.operand(node.this)
                cut = f"CASE WHEN {value} < 0 THEN {self.CEILING}({value}) ELSE FLOOR({value}) END"
                return value if is_whole(type_) else cut
            case exp.Coalesce() if not node.expressions:
                return self.operand(node.this)
        return None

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
            if literal is None and not is_whole(self.types.of(right.this) or INTEGER):
                raise Unsupported(f"{quoted(right)} (cast the count to an integer)")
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
