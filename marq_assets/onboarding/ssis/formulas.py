"""Translates an SSIS expression into SQL that gives the same value."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from pathlib import PureWindowsPath

from lark import Tree

from marq_assets.onboarding.ssis.elements import is_true, setting, whole_number
from marq_assets.onboarding.ssis.files import UnreadableError
from marq_assets.onboarding.ssis.functions import WITHIN_A_DAY, called, unit_of
from marq_assets.onboarding.ssis.grammar import Node, bare_id, parse, unquoted, variable_name
from marq_assets.onboarding.ssis.package import Task
from marq_assets.onboarding.ssis.values import (
    UNTYPED,
    Binding,
    Conversions,
    Value,
    cut,
    made_of,
    may_be_longer,
    null,
    ssis_type,
    text_sql,
    unsized,
)
from marq_assets.project.types import BIGINT, BOOLEAN, DATE, DOUBLE, INTEGER, SMALLINT, TIMESTAMP, Kind, SqlType

TODAY = Value("current_date", DATE)
_CLOCK_VARIABLES = ("system::starttime", "system::containerstarttime")
_NUMBER_CODES = ("2", "3", "4", "5", "14", "16", "17", "18", "19", "20", "21")
_BOOLEAN_CODE, _DATE_CODE = "11", "7"
_LONGEST = 100_000  # some translations repeat their argument, so nesting them can double the text at each step


class AboutTheRunError(UnreadableError):
    """An expression gives a fact of the SSIS run, such as its id or its user."""


class Formula:
    """The translation of one expression. `column` is asked for columns, and for `@variables` that a run sets."""

    def __init__(self, task: Task, column: Callable[[str], Value], convert: Conversions) -> None:
        self._task, self._column, self._convert = task, column, convert
        self.reads_clock = False
        self.truncations: list[str] = []  # conditions under which a cast cuts text
        self.notes: list[str] = []

    def translate(self, text: str) -> Value:
        try:
            return self._value(parse(text))
        except RecursionError:
            raise UnreadableError("its expression is nested too deeply.") from None

    def _value(self, node: Node) -> Value:
        parts = [self._value(part) for part in node.children if isinstance(part, Tree) and part.data != "type"]
        words = [str(part) for part in node.children if not isinstance(part, Tree)]
        if sum(len(text) for part in parts for text in (part.sql, *part.fails)) > _LONGEST:
            raise UnreadableError(f"its expression is longer in SQL than the limit of {_LONGEST:,} characters.")
        match node.data:
            case "number":
                return _number(words[0])
            case "text":
                return _text(unquoted(words[0]))
            case "variable":
                return self._variable(variable_name(words[0]))
            case "lineage":
                return self._column(bare_id(words[0]))
            case "name":
                is_truth = words[-1].lower() in ("true", "false")
                return Value(words[-1].lower(), BOOLEAN) if is_truth else self._column(words[-1].strip("[]"))
            case "null":
                return null(_type(node))
            case "cast":
                return self._cast(parts[0], _type(node))
            case "call":
                return self._call(words[0].strip("[]").upper(), parts)
            case "unary":
                return _unary(words[0], parts[0])
            case "binary":
                return self._binary(parts[0], words[0], parts[1])
        return self._choice(*parts)

    def _cast(self, value: Value, type_: SqlType) -> Value:
        converted = self._convert(value, type_)
        if value.is_text and may_be_longer(value, type_):
            self.truncations.append(f"length({value.sql}) > {type_.size}")
        return cut(converted, type_)

    def _call(self, name: str, arguments: list[Value]) -> Value:
        if name in ("GETDATE", "GETUTCDATE"):
            return self._clock()
        is_about_now = name in ("DATEDIFF", "DATEPART") and any(TODAY.sql in value.sql for value in arguments)
        if is_about_now and unit_of(arguments[0]) in WITHIN_A_DAY:
            raise UnreadableError("it needs the time of day, and a model knows only the run's date.")
        return called(name, arguments, self._convert)

    def _clock(self) -> Value:
        self.reads_clock = True
        return TODAY

    def _variable(self, name: str) -> Value:
        package = self._task.package
        names = {
            "system::packagename": setting(package.root, "ObjectName") or PureWindowsPath(package.name).stem,
            "system::taskname": self._task.name,
        }
        if name.lower() in _CLOCK_VARIABLES:
            return self._clock()
        if name.lower() in names:
            return _text(names[name.lower()])
        if name.lower().startswith("system::"):
            raise AboutTheRunError(f"{name} is a fact of the SSIS run.")
        found = self._task.variables.find(name)
        if found and found.expression:
            return self._value(parse(found.expression))
        if not found or found.set_at_run_time:
            return self._column(f"@{name}")
        self.notes.append(f"{name} has its saved value here. A job may give it another.")
        return saved_value(found.value, found.type_code)

    def _binary(self, left: Value, sign: str, right: Value) -> Value:
        if sign in ("&&", "||"):
            word, binding, goes_on = ("and", Binding.AND, "false") if sign == "&&" else ("or", Binding.OR, "true")
            fails = left.fails + _only_when(f"{left.operand} is not {goes_on}", right)
            return Value(f"{left.within(binding)} {word} {right.within(binding)}", BOOLEAN, binding, fails)
        if sign in ("&", "|", "^"):
            sql = f"xor({left.sql}, {right.sql})" if sign == "^" else f"({left.operand} {sign} {right.operand})"
            return made_of([left, right], sql, _common(left, right))
        if sign == "+" and (left.is_text or right.is_text):
            size = left.type.size + right.type.size if left.type.size and right.type.size else None
            sql = f"{left.within(Binding.SUM)} || {right.operand}"
            return made_of([left, right], sql, SqlType(Kind.TEXT, size), Binding.SUM)
        if sign in "+-*/%":
            return self._arithmetic(left, sign, right)
        left, right = self._alike(left, right)
        sql = f"{left.within(Binding.SUM)} { {'==': '=', '!=': '<>'}.get(sign, sign) } {right.within(Binding.SUM)}"
        return made_of([left, right], sql, BOOLEAN, Binding.COMPARISON)

    def _arithmetic(self, left: Value, sign: str, right: Value) -> Value:
        if sign in "+/" and UNTYPED in (left.type, right.type) and not (sign == "+" and _either_number(left, right)):
            raise UnreadableError(f"the package does not give the types on which `{sign}` depends.")
        type_ = _common(left, right)
        if type_.is_integer:  # SSIS computes in four bytes at least
            type_ = type_.widened(INTEGER) or type_
            left = self._convert(left, type_) if left.type == SMALLINT else left
        elif type_.kind is Kind.DECIMAL:  # its digits are the engine's to choose, so a cast always follows
            type_ = DOUBLE if sign == "/" else SqlType(Kind.DECIMAL)
        binding = Binding.SUM if sign in "+-" else Binding.PRODUCT
        operand, fails = right.within(Binding(binding + 1)), left.fails + right.fails
        if sign in "/%" and not (right.sql.replace(".", "").isdigit() and Decimal(right.sql)):
            operand, fails = f"nullif({right.sql}, 0)", (*fails, f"{left.operand} is not null and {right.operand} = 0")
        sign = "//" if sign == "/" and type_.is_integer else sign
        return Value(f"{left.within(binding)} {sign} {operand}", type_, binding, fails)

    def _choice(self, condition: Value, first: Value, second: Value) -> Value:
        """With no ELSE, since a NULL condition gives NULL."""
        first, second = self._alike(first, second)
        otherwise = f"not {condition.operand}"
        rest = "else" if condition.is_never_null else f"when {otherwise} then"
        fails = condition.fails + _only_when(condition.operand, first) + _only_when(otherwise, second)
        sql = f"case when {condition.sql} then {first.sql} {rest} {second.sql} end"
        return Value(sql, _common(first, second), fails=fails)

    def _alike(self, left: Value, right: Value) -> tuple[Value, Value]:
        if left.is_text and right.type.is_dated:
            return self._convert(left, TIMESTAMP), right
        return left, self._convert(right, TIMESTAMP) if right.is_text and left.type.is_dated else right


def saved_value(text: str, type_code: str) -> Value:
    """A variable's or a parameter's."""
    try:
        if type_code in _NUMBER_CODES:
            return _number(text)
        if type_code == _DATE_CODE:
            moment = (
                datetime.strptime(text, "%m/%d/%Y %I:%M:%S %p" if " " in text else "%m/%d/%Y") if "/" in text else None
            )
            return Value(f"timestamp '{moment or datetime.fromisoformat(text)}'", TIMESTAMP)
    except (ValueError, ArithmeticError):
        raise UnreadableError("a variable's saved value cannot be read.") from None
    return Value(str(is_true(text)).lower(), BOOLEAN) if type_code == _BOOLEAN_CODE else _text(text)


def _text(text: str) -> Value:
    return Value(text_sql(text), SqlType(Kind.TEXT, len(text) or 1))


def _number(text: str) -> Value:
    text = text.strip().lower()
    text = str(int(text.rstrip("ul"), 16)) if text.startswith("0x") else text.rstrip("ulf")
    number, binding = Decimal(text), Binding.SUM if text.startswith("-") else Binding.WHOLE
    if "e" in text:
        return Value(text, DOUBLE, binding)
    if "." in text:
        return Value(format(number, "f"), SqlType(Kind.DECIMAL), binding)
    return Value(str(int(number)), INTEGER if abs(number) < 2**31 else BIGINT, binding)


def _type(node: Node) -> SqlType:
    name, *given = map(str, next(part for part in node.children if isinstance(part, Tree)).children)
    first, second = [*map(whole_number, given), 0, 0][:2]
    return ssis_type(name, first, first, first if name.upper() == "DT_DECIMAL" else second)


def _unary(sign: str, value: Value) -> Value:
    if sign == "!":
        return made_of([value], f"not {value.operand}", BOOLEAN, Binding.NOT)
    return replace(value, sql=f"{sign}{value.operand}", binding=Binding.PRODUCT if sign == "-" else Binding.OR)


def _either_number(left: Value, right: Value) -> bool:
    return left.is_number or right.is_number


def _common(left: Value, right: Value) -> SqlType:
    if {left.type.family, right.type.family} == {"number", "float"}:
        return DOUBLE
    return left.type.widened(right.type) or unsized(right.type if left.type == UNTYPED else left.type)


def _only_when(condition: str, value: Value) -> tuple[str, ...]:
    return tuple(f"{condition} and {fault}" for fault in value.fails)
