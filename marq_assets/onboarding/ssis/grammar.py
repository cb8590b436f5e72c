"""The syntax of SSIS expressions."""

import re
from functools import cache
from typing import Any

from lark import Lark, Tree
from lark.exceptions import LarkError

from marq_assets.onboarding.ssis.files import UnreadableError

Node = Tree[Any]

_GRAMMAR = r"""
?start: choice
?choice: either | either "?" choice ":" choice
?either: both | either OR both -> binary
?both: bit_or | both AND bit_or -> binary
?bit_or: bit_xor | bit_or PIPE bit_xor -> binary
?bit_xor: bit_and | bit_xor CARET bit_and -> binary
?bit_and: equality | bit_and AMPERSAND equality -> binary
?equality: relation | equality EQUALITY relation -> binary
?relation: sum | relation RELATION sum -> binary
?sum: product | sum (PLUS | MINUS) product -> binary
?product: prefixed | product PRODUCT prefixed -> binary
?prefixed: atom | (MINUS | NOT) prefixed -> unary | "(" type ")" prefixed -> cast
?atom: NUMBER -> number
    | TEXT -> text
    | VARIABLE -> variable
    | LINEAGE -> lineage
    | NAME ("." NAME)? -> name
    | NAME "(" type ")" -> null
    | NAME "(" (choice ("," choice)*)? ")" -> call
    | "(" choice ")"
type: TYPE ("," NUMBER)*

OR: "||"
AND: "&&"
PIPE: "|"
CARET: "^"
AMPERSAND: "&"
EQUALITY: "==" | "!="
RELATION: "<=" | ">=" | "<" | ">"
PLUS: "+"
MINUS: "-"
PRODUCT: "*" | "/" | "%"
NOT: "!" | "~"
TYPE.2: /DT_(U?I[1248]|R[48]|W?STR|N?TEXT|BOOL|NUMERIC|DECIMAL|CY|GUID|BYTES|IMAGE|DATE|FILETIME|DBDATE|DBTIME\w*)\b/i
NUMBER: /0x[0-9a-f]+[ul]*|(\d+\.?\d*|\.\d+)(e[+-]?\d+)?[ulf]*/i
TEXT: /"(?:[^"\\]|\\.)*"/s
VARIABLE: /@\[[^\]]*\]|@\w+/
LINEAGE: /#\{[^}]*\}|#\d+/
NAME: /\[[^\]]*\]|[^\W\d]\w*/
%ignore /\s+/
"""
_ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def parse(text: str) -> Node:
    try:
        return _parser().parse(text)
    except LarkError:
        raise UnreadableError("its expression cannot be read.") from None


def unquoted(literal: str) -> str:
    return re.sub(r"\\(x[0-9a-fA-F]{4}|.)", _unescaped, literal[1:-1], flags=re.DOTALL)


def variable_name(token: str) -> str:
    return token[1:].strip("[]")


def bare_id(reference: str) -> str:
    """An id as a property or an expression refers to it: `#{id}`, `#12` or `12`."""
    return re.sub(r"^#\{(.*)\}$|^#(\d+)$", r"\1\2", reference.strip())


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else _ESCAPES.get(escape[1], escape[1])
