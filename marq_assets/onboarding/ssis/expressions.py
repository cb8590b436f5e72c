"""The text that SSIS expressions build, as far as it is known before a package runs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from marq_assets.onboarding.ssis.files import UnreadableError

UNKNOWN = "marq_run_time_value"  # stands for what only a run can tell; it reads as a name, and inside quotes
_MAX_LENGTH = 1_000_000
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|@\[[^\]]*\]|@?\w+|\S', re.DOTALL)
_QUERY = re.compile(r"\s*(select|with)\b", re.IGNORECASE)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass(frozen=True)
class Variable:
    value: str  # as last saved
    expression: str = ""
    set_at_run_time: bool = False


class Variables:
    def __init__(self, by_name: Mapping[str, Variable]) -> None:
        self._by_name = by_name

    def within(self, inner: Mapping[str, Variable]) -> "Variables":
        return Variables({**self._by_name, **inner})

    def find(self, name: str) -> Variable | None:
        """By its full name, or else the innermost one so called in any namespace and letter case."""
        namesakes = (full for full in reversed([*self._by_name]) if full.lower().endswith(f"::{name.lower()}"))
        return self._by_name.get(name) or self._by_name.get(next(namesakes, ""))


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
        return self._text(_TOKEN.findall(text), place)

    def _text(self, tokens: Sequence[str], place: str) -> str:
        _, *choices = _split(tokens, "?", once=True)
        if choices:
            return self._choice(choices[0], place)
        text = ""
        for term in _split(tokens, "+"):
            text += self._term(term, place)
            if len(text) > _MAX_LENGTH:
                raise UnreadableError(f"{place} builds a text longer than the limit of {_MAX_LENGTH:,} characters.")
        return text

    def _choice(self, tokens: Sequence[str], place: str) -> str:
        """`full ? a : b` chooses between a full and a nightly load. marq wants every row, and narrows by itself."""
        noted = len(self.notes)
        branches = [self._text(branch, place) for branch in _split(tokens, ":", once=True)]
        if all(map(_QUERY.match, branches)):
            self.notes.append(f"{place} chooses between queries. The shortest was taken.")
            return min(branches, key=len)
        if all(re.match(r"\s*((and|where)\b|$)", branch, re.IGNORECASE) for branch in branches):
            self.notes[noted:] = [f"Left out the filter that {place} chooses at run time: marq finds changes itself."]
            return " "
        return UNKNOWN

    def _term(self, tokens: Sequence[str], place: str) -> str:
        match tokens:
            case [text] if text.startswith('"'):
                return re.sub(r"\\(x[0-9a-fA-F]{4}|.)", _unescaped, text[1:-1])
            case [name] if name.startswith("@"):
                return self.variable(name[1:].strip("[]"))
            case ["(", first, *rest, ")"] if not first.upper().startswith("DT_"):
                return self._text([first, *rest], place)
        return UNKNOWN


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else _ESCAPES.get(escape[1], escape[1])


def _split(tokens: Sequence[str], separator: str, once: bool = False) -> list[list[str]]:
    """At the separators that stand outside parentheses."""
    parts: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token == "(") - (token == ")")
        if token == separator and not depth and not (once and len(parts) > 1):
            parts.append([])
        else:
            parts[-1].append(token)
    return parts
