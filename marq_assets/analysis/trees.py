"""Small tools for reading and building syntax trees."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import count

import sqlglot
from sqlglot import exp

from marq_assets.project.queries import DUCKDB


class Unsupported(Exception):
    """Names a construct that an engine cannot be made to compute as DuckDB does."""


def build(template: str, **parts: exp.Expr | int | str) -> exp.Expr:
    """DuckDB's SQL with each `$name` filled in. No parentheses are kept: the writer adds its own."""
    tree = _parsed(template).copy()
    for hole in list(tree.find_all(exp.Placeholder)):
        hole.replace(exp.convert(parts[hole.name], copy=True))
    return tree


@cache
def _parsed(template: str) -> exp.Expr:
    tree = sqlglot.parse_one(template, read=DUCKDB)
    drop_parentheses(tree)
    return tree


def drop_parentheses(tree: exp.Expr) -> None:
    for node in list(tree.find_all(exp.Paren, exp.Subquery)):
        if isinstance(node, exp.Paren) or (isinstance(node.this, exp.Subquery) and not node.alias):
            node.replace(node.this)


def whole_number(node: exp.Expr | None) -> int | None:
    """The value of an integer literal, also of a negative one or of an interval's quoted count."""
    node = node.unnest() if node else None
    if isinstance(node, exp.Neg):
        return None if (number := whole_number(node.this)) is None else -number
    return int(node.name) if isinstance(node, exp.Literal) and node.name.removeprefix("-").isdecimal() else None


def unit_of(node: exp.Expr) -> str:
    """The part of a date that an interval or a date function names: `month` for 'Months'."""
    unit = node.this if isinstance(node, exp.Extract) else node.args.get("unit")
    return unit.name.lower().removesuffix("s") if isinstance(unit, exp.Var | exp.Literal) else ""


def sources(select: exp.Expr) -> list[exp.Expr]:
    first = select.args.get("from_")
    return [clause.this for clause in (first, *(select.args.get("joins") or ()))] if first else []


def branches(query: exp.Expr) -> Iterator[exp.Select]:
    """The SELECTs whose rows a query returns, from left to right."""
    if isinstance(query, exp.Select):
        yield query
    elif isinstance(query, exp.SetOperation | exp.Subquery):
        yield from branches(query.this)
        if isinstance(query, exp.SetOperation):
            yield from branches(query.expression)


def innermost_first(tree: exp.Expr) -> list[exp.Select]:
    return list(tree.find_all(exp.Select))[::-1]


def own_nodes(node: exp.Expr) -> list[exp.Expr]:
    """A node and all below it, short of its subqueries."""
    return list(node.walk(prune=lambda below: below is not node and isinstance(below, exp.Query)))


def conjuncts(condition: exp.Expr | None) -> list[exp.Expr]:
    if isinstance(condition, exp.And):
        return list(condition.flatten(unnest=False))
    return [condition] if condition else []


def is_constant(node: exp.Expr) -> bool:
    return not node.find(exp.Column, exp.AggFunc, exp.Window, exp.Query)


def is_comma(join: exp.Join) -> bool:
    return not any(value for part, value in join.args.items() if part != "this")


def is_within(node: exp.Expr | None, holder: exp.Expr) -> bool:
    while node and node is not holder:
        node = node.parent
    return node is holder


def named(node: exp.Expr, name: str) -> exp.Alias:
    return exp.Alias(this=node, alias=exp.to_identifier(name))


def derived(query: exp.Expr, name: str) -> exp.Subquery:
    return exp.Subquery(this=query, alias=exp.TableAlias(this=exp.to_identifier(name)))


def select_from(source: exp.Expr, projections: Iterable[exp.Expr]) -> exp.Select:
    return exp.Select(expressions=list(projections), from_=exp.From(this=source))


def move(clauses: str, origin: exp.Expr, destination: exp.Expr) -> None:
    for clause in clauses.split():
        value = origin.args.get(clause)
        origin.set(clause, None)
        destination.set(clause, value)


class Names:
    """Names for what a rewrite adds, none of which the query uses."""

    def __init__(self, query: exp.Expr) -> None:
        self._taken = {identifier.name.lower() for identifier in query.find_all(exp.Identifier)}

    def new(self, stem: str) -> str:
        name = next(name for number in count(1) if (name := f"{stem}_{number}") not in self._taken)
        self._taken.add(name)
        return name
