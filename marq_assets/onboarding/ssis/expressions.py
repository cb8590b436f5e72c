"""The text that SSIS expressions build, as far as it is known before a package runs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from lark import Tree

from marq_assets.onboarding.ssis.files import UnreadableError
from marq_assets.onboarding.ssis.grammar import Node, parse, unquoted, variable_name

UNKNOWN = "marq_run_time_value"  # stands for what only a run can tell; it reads as a name, and inside quotes
_MAX_LENGTH = 1_000_000
_QUERY = re.compile(r"\s*(select|with)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Variable:
    value: str  # as last saved
    expression: str = ""
    set_at_run_time: bool = False
    type_code: str = ""  # as Windows numbers the types of a variant
    guid: str = ""


class Variables:
    """The variables and parameters that a task can see."""

    def __init__(self, by_name: Mapping[str, Variable]) -> None:
        self._by_name = by_name

    def within(self, inner: Mapping[str, Variable]) -> "Variables":
        return Variables({**self._by_name, **inner})

    def find(self, name: str) -> Variable | None:
        """By its full name, or else the innermost one so called in any namespace and letter case."""
        namesakes = (full for full in reversed([*self._by_name]) if full.lower().endswith(f"::{name.lower()}"))
        return self._by_name.get(name) or self._by_name.get(next(namesakes, ""))

    def name_of(self, guid: str) -> str:
        return next((name for name, found in self._by_name.items() if found.guid.lower() == guid.lower()), guid)


class Evaluation:
    """Follows texts, variables and `+`. Casts, functions and what tasks assign are UNKNOWN."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._values: dict[str, str] = {}
        self.notes: list[str] = []

    def variable(self, name: str) -> str:
        if name not in self._values:
            self._values[name] = UNKNOWN  # ends a cycle
            found = self._variables.find(name)
            if found and found.expression:
                self._values[name] = self.expression(found.expression, name)
                if self._values[name] == UNKNOWN and _QUERY.match(found.value):
                    self._values[name] = found.value
                    self.notes.append(f"{name} is taken as it was last saved. Check the query for a fixed window.")
            elif found and not found.set_at_run_time:
                self._values[name] = found.value
                if name.startswith("$"):
                    self.notes.append(f"The parameter {name} has its saved value here. A job may give it another.")
        return self._values[name]

    def expression(self, text: str, place: str) -> str:
        try:
            tree = parse(text)
        except UnreadableError:
            return UNKNOWN
        return self._text(tree, place)

    def _text(self, node: Node, place: str) -> str:
        match node.data, node.children:
            case "text", [literal]:
                return unquoted(str(literal))
            case "variable", [name]:
                return self.variable(variable_name(str(name)))
            case "choice", [_, Tree() as first, Tree() as second]:
                return self._choice(first, second, place)
            case "binary", [Tree() as left, "+", Tree() as right]:
                if len(text := self._text(left, place) + self._text(right, place)) > _MAX_LENGTH:
                    raise UnreadableError(f"{place} builds a text longer than the limit of {_MAX_LENGTH:,} characters.")
                return text
        return UNKNOWN

    def _choice(self, first: Node, second: Node, place: str) -> str:
        """`full ? a : b` chooses between a full and a nightly load. marq wants every row, and narrows by itself."""
        noted = len(self.notes)
        branches = [self._text(branch, place) for branch in (first, second)]
        if all(map(_QUERY.match, branches)):
            self.notes.append(f"{place} chooses between queries. The shortest was taken.")
            return min(branches, key=len)
        if all(re.match(r"\s*((and|where)\b|$)", branch, re.IGNORECASE) for branch in branches):
            self.notes[noted:] = [f"Left out the filter that {place} chooses at run time: marq finds changes itself."]
            return " "
        return UNKNOWN
