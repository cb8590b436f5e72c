"""Named expressions from macros/*.sql, put into a table's SQL as text before it is parsed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token

from marq_assets.project.declaration import read_text
from marq_assets.project.errors import ProjectError, suggestion
from marq_assets.project.queries import DUCKDB, parse_statements

_FORM = "Write each as `create macro name(x, y) as expression;`."
_DEPTH = dict.fromkeys((TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE), 1)
_DEPTH |= dict.fromkeys((TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE), -1)
_MOST_CHARACTERS = 2_000_000


@dataclass(frozen=True)
class Macro:
    """An expression with parameters."""

    name: str
    parameters: Mapping[str, str | None]  # and their defaults
    body: str  # on one line, so that an expansion moves no line numbers
    place: str

    def applied(self, arguments: Sequence[str], place: str) -> str:
        values = dict(self.parameters)
        for position, argument in enumerate(arguments):
            first, *rest = _tokens(argument)
            if rest[1:] and rest[0].token_type is TokenType.COLON_EQ:
                values[first.text.lower()] = argument[rest[1].start :]
            else:
                values[[*self.parameters, *[""] * len(arguments)][position]] = argument
        if values.keys() != self.parameters.keys() or not all(values.values()):
            raise ProjectError(
                f"{place}: the macro `{self.name}` takes ({', '.join(self.parameters)}), and is given "
                f"{len(arguments)} value(s) that do not fit those. See {self.place}."
            )
        text, body = self.body, _expression(self.body, self.place)
        for name in sorted(_free_names(body), key=lambda name: -name.meta["start"]):
            if value := values.get(name.name.lower()):
                text = text[: name.meta["start"]] + _whole(value, place) + text[name.meta["end"] + 1 :]
        return text if _stands_alone(body) else f"({text})"


Macros = Mapping[str, Macro]


def read_macros(root: Path) -> Macros:
    macros: dict[str, Macro] = {}
    for path in sorted((root / "macros").rglob("*.[sS][qQ][lL]")):
        file = path.relative_to(root).as_posix()
        for macro in () if "/." in file else _macros_in(read_text(path, file), file):
            if (first := macros.setdefault(macro.name, macro)) is not macro:
                raise ProjectError(f"{macro.place}: `{macro.name}` is also defined at {first.place}. Remove one.")
    for macro in macros.values():
        expanded(macro.body, macros, macro.place, (macro.name,))  # a fault shows here, not in some table's file
    return macros


def expanded(text: str, macros: Macros, place: str, within: Sequence[str] = ()) -> str:
    """The SQL with each call replaced, and the rest as written."""
    tokens = _tokens(text) if any(name in text.lower() for name in macros) else []
    parts, done = [], 0
    for index, (token, following) in enumerate(pairwise(tokens)):
        macro = macros.get(token.text.lower()) if token.start >= done and text[token.start] != "'" else None
        if not macro or following.token_type is not TokenType.L_PAREN or _is_not_a_call(tokens, index):
            continue
        if macro.name in within:
            raise ProjectError(f"{place}: the macro `{macro.name}` calls itself. Write it without that.")
        arguments, end = _bracketed(text, tokens, index + 1)
        at = place if within else f"{place}, line {token.line}"
        inner = Macro(
            macro.name, macro.parameters, expanded(macro.body, macros, place, (*within, macro.name)), macro.place
        )
        call = inner.applied([expanded(argument, macros, place, within) for argument in arguments], at)
        if len(call) > _MOST_CHARACTERS:
            raise ProjectError(f"{at}: `{macro.name}` expands to over {_MOST_CHARACTERS:,} characters. Simplify it.")
        stop = tokens[end].end + 1
        parts += [text[done : token.start], "\n" * max(text.count("\n", token.start, stop) - call.count("\n"), 0), call]
        done = stop
    return "".join(parts) + text[done:]


def _is_not_a_call(tokens: Sequence[Token], index: int) -> bool:
    """A schema's own function, or an alias or CTE that names its columns."""
    end = _bracketed("", tokens, index + 1)[1]
    after = [token.token_type for token in tokens[end + 1 : end + 3]]
    is_cte = after == [TokenType.ALIAS, TokenType.L_PAREN]
    return is_cte or (index > 0 and tokens[index - 1].token_type in (TokenType.DOT, TokenType.ALIAS))


def _bracketed(text: str, tokens: Sequence[Token], opening: int) -> tuple[list[str], int]:
    """The texts between a parenthesis's commas, and the index of the token that closes it."""
    depth, parts, index = 0, [list[Token]()], opening
    for index in range(opening, len(tokens)):
        depth += _DEPTH.get(tokens[index].token_type, 0)
        if not depth:
            break
        if depth == 1 and tokens[index].token_type is TokenType.COMMA:
            parts.append([])
        elif index > opening:
            parts[-1].append(tokens[index])
    return [text[part[0].start : part[-1].end + 1] for part in parts if part], index


def _macros_in(text: str, file: str) -> Iterator[Macro]:
    try:
        tokens = sqlglot.tokenize(text, read=DUCKDB)
    except SqlglotError:
        raise ProjectError(f"{file}: a quote or comment is not closed.") from None
    ends = [index for index, token in enumerate(tokens) if token.token_type is TokenType.SEMICOLON]
    for before, end in pairwise([-1, *ends, len(tokens)]):
        if statement := tokens[before + 1 : end]:
            yield _macro(text, statement, f"{file}, line {statement[0].line}")


def _macro(text: str, tokens: Sequence[Token], place: str) -> Macro:
    words = [token.text.lower() for token in tokens]
    opening = words.index("(") if "(" in words else 0
    given, closing = _bracketed(text, tokens, opening)
    heading = " ".join(words[: max(opening - 1, 0)]).replace(" or replace", "")
    if heading not in ("create macro", "create function") or words[closing + 1 : closing + 2] != ["as"]:
        raise ProjectError(f"{place}: this is not a macro. {_FORM}")
    parameters: dict[str, str | None] = {}
    for parameter in given:
        name, _, default = (part.strip() for part in parameter.partition(":="))
        if not name.isidentifier() or name.lower() in parameters:
            raise ProjectError(f"{place}: `{parameter}` is no parameter. Give each a plain name of its own.")
        parameters[name.lower()] = default or None
    own = tokens[closing + 2 :]
    gaps = ["", *(" " * (after.start > before.end + 1) for before, after in pairwise(own))]
    body = "".join(gap + text[token.start : token.end + 1] for gap, token in zip(gaps, own, strict=False))
    tree = _expression(body, place)
    if tree.find(exp.Query, exp.Lambda):  # their own names could capture an argument's
        raise ProjectError(f"{place}: a macro is one expression, with no subquery or lambda. Make this a view.")
    for unit in (word.name.lower() for word in tree.find_all(exp.Var) if word.name.lower() in parameters):
        raise ProjectError(f"{place}: `{unit}` stands for a part of a date, which must be written out in the macro.")
    for unknown in (name.name for name in _free_names(tree) if name.name.lower() not in parameters):
        cure = suggestion(unknown, parameters) or " Add it to the parameters."
        raise ProjectError(f"{place}: `{unknown}` is not a parameter of the macro.{cure}")
    return Macro(words[opening - 1], parameters, body, place)


@lru_cache(1024)
def _parsed(text: str) -> exp.Expr | None:
    try:
        return parse_statements(text, "", DUCKDB)[0]
    except ProjectError:
        return None


def _expression(text: str, place: str) -> exp.Expr:
    tree = _parsed(text)
    if tree is None or isinstance(tree, exp.Alias | exp.Command | exp.Select):
        raise ProjectError(f"{place}: `{text[:80]}` cannot be read as one expression. {_FORM}")
    return tree


def _free_names(body: exp.Expr) -> list[exp.Expr]:
    names: list[exp.Expr] = [column.parts[0] for column in body.find_all(exp.Column)]
    names += [call.this for call in body.find_all(exp.Dot) if isinstance(call.this, exp.Identifier)]  # x.trim()
    return list({name.meta["start"]: name for name in names if "start" in name.meta}.values())


def _whole(value: str, place: str) -> str:
    return value if _stands_alone(_expression(value, place)) else f"({value})"


def _stands_alone(node: exp.Expr) -> bool:
    """Whether it needs no parentheses beside an operator."""
    is_call = isinstance(node, exp.Anonymous | exp.Nullif | exp.Coalesce | exp.Case)
    return is_call or isinstance(node, exp.Column | exp.Literal | exp.Null | exp.Paren | exp.Subquery)


def _tokens(text: str) -> list[Token]:
    try:
        return sqlglot.tokenize(text, read=DUCKDB)
    except SqlglotError:
        return []  # parsing names the fault
