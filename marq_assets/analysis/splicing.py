"""Puts a query's inputs and the run's date into its own text, and leaves every other character as it was written."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import lru_cache

import sqlglot
from sqlglot import TokenType, exp

from marq_assets.analysis.trees import sources
from marq_assets.project.queries import DUCKDB, literal, name_of, table_references, text_of

Edit = tuple[int, int, str]  # where it starts and ends, and what is put there


def spliced(query: exp.Query, read: Callable[[exp.Table], str], today: date, dialect: str = DUCKDB) -> str:
    """`query` must be as it was parsed. `read` is asked for each stored table, in the order of `table_references`."""
    text, edits = text_of(query), list[Edit]()
    tables, nodes = table_references(query), list(query.find_all(exp.Column, exp.Anonymous))
    by_schema = [node for node in nodes if node.args.get("db")]
    aliases = _aliases(query, tables, by_schema)
    for table in tables:
        takes_alias = not table.alias and not isinstance(table.parent, exp.Summarize | exp.Describe)
        alias = f" as {_quoted(aliases[id(table)])}" if takes_alias else ""
        edits.append((table.parts[0].meta["start"], table.this.meta["end"] + 1, read(table) + alias))
    for column, alias in _requalified(query, aliases) if by_schema else ():
        edits.append((column.parts[0].meta["start"], column.args["table"].meta["end"] + 1, _quoted(alias)))
    start, end, dates = _outline(text, dialect)
    edits += [(first, last, literal(today).sql()) for first, last in dates]
    for call in (node for node in nodes if isinstance(node, exp.Anonymous) and _is_age(node)):
        opening = text.index("(", call.meta["end"]) + 1
        edits.append((opening, opening, f"{_midnight(today).sql()}, "))
    parts = []
    for first, last, replacement in sorted(edits):
        parts += [text[start:first], replacement]
        start = last
    return "".join(parts) + text[start:end]


def with_aliases(query: exp.Query) -> exp.Query:
    """A copy in which each stored table has an alias, and no column names a schema."""
    query = query.copy()
    tables = table_references(query)
    by_schema: list[exp.Expr] = [column for column in query.find_all(exp.Column) if column.db]
    aliases = _aliases(query, tables, by_schema)
    for column, alias in list(_requalified(query, aliases)) if by_schema else ():
        for part, value in {"table": exp.to_identifier(alias, quoted=True), "db": None, "catalog": None}.items():
            column.set(part, value)
    for table in tables:
        if not table.alias:
            table.set("alias", exp.TableAlias(this=exp.to_identifier(aliases[id(table)], quoted=True)))
    return query


def reads_date(query: exp.Query) -> bool:
    return any(_is_today(node) or _is_age(node) for node in query.find_all(exp.CurrentDate, exp.Anonymous))


def put_in_date(query: exp.Query, today: date) -> None:
    for node in list(query.find_all(exp.CurrentDate, exp.Anonymous)):
        if _is_today(node):
            node.replace(literal(today))
        elif _is_age(node):
            node.set("expressions", [_midnight(today), *node.expressions])


def _is_today(node: exp.Expr) -> bool:
    return isinstance(node, exp.CurrentDate) or node.name.lower() == "today"


def _is_age(node: exp.Expr) -> bool:
    """With one argument, it counts to today."""
    is_method = isinstance(node.parent, exp.Dot) and node.arg_key == "expression"
    return node.name.lower() == "age" and len(node.expressions) == 1 and "end" in node.meta and not is_method


def _midnight(day: date) -> exp.Expr:
    return exp.cast(exp.Literal.string(day.isoformat()), "timestamp")


@lru_cache(maxsize=1024)
def _outline(text: str, dialect: str) -> tuple[int, int, list[tuple[int, int]]]:
    """Where the statement starts and ends, short of a last comment or semicolon, and where it names today."""
    if not re.search(r"current_date|today|;|--.*\s*\Z", text, re.IGNORECASE):
        return len(text) - len(text.lstrip()), len(text.rstrip()), []
    tokens = [token for token in sqlglot.tokenize(text, read=dialect) if token.token_type is not TokenType.SEMICOLON]
    dates = []
    for place, token in enumerate(tokens):
        word = text[token.start : token.end + 1].lower()
        if word in ("current_date", "today") and tokens[place - 1].token_type not in (TokenType.DOT, TokenType.ALIAS):
            following = [after.token_type for after in tokens[place + 1 : place + 3]]
            if following == [TokenType.L_PAREN, TokenType.R_PAREN]:
                dates.append((token.start, tokens[place + 2].end + 1))
            elif word == "current_date":
                dates.append((token.start, token.end + 1))
    return tokens[0].start, tokens[-1].end + 1, dates


def _aliases(query: exp.Query, tables: Sequence[exp.Table], by_schema: Sequence[exp.Expr]) -> dict[int, str]:
    """By the id of each stored table that has none: its own name, unless only a schema tells it from another source."""
    bare, qualified = [t for t in tables if not t.alias], {column.text("table").lower() for column in by_schema}
    named = {alias.name.lower() for alias in query.find_all(exp.TableAlias)} if qualified else set()

    def alias(table: exp.Table) -> str:
        name = name_of(table)
        has_namesake = name.table in named or any(o.table == name.table and o != name for o in map(name_of, bare))
        return f"sys_{name.schema}_{name.table}" if has_namesake and name.table in qualified else name.table

    return {id(table): alias(table) for table in bare}


def _requalified(query: exp.Query, aliases: dict[int, str]) -> Iterator[tuple[exp.Column, str]]:
    for column in query.find_all(exp.Column):
        alias = aliases.get(id(_source_of(column))) if column.table else None
        if alias and (column.db or alias != column.table.lower()):
            yield column, alias


def _source_of(column: exp.Column) -> exp.Expr | None:
    table, schema, select = column.table.lower(), column.db.lower(), column.parent_select
    while select:
        for whole in sources(select):
            for source in whole.walk(prune=lambda node: isinstance(node, exp.Select)):
                is_named = isinstance(source, exp.Table | exp.DerivedTable) and source.alias_or_name.lower() == table
                if is_named and (not schema or (source.text("db").lower() == schema and not source.alias)):
                    return source
        select = select.parent_select
    return None


def _quoted(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql()
