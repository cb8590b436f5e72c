"""Follows a SELECT's columns back to the files that they come from."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope

from marq_assets.project.queries import DUCKDB


class Origin(NamedTuple):
    file: str
    column: str


class Lineage:
    def __init__(self, query: exp.Query, columns: Mapping[str, Sequence[str]]) -> None:
        """`columns` holds each file's names. Raises SqlglotError."""
        schema: dict[str, object] = {file: dict.fromkeys(names, "unknown") for file, names in columns.items() if names}
        self.query = qualify(query.copy(), dialect=DUCKDB, schema=schema, validate_qualify_columns=False)
        self._columns = columns
        self._scopes = {id(scope.expression): scope for scope in traverse_scope(self.query)}

    def expressions(self, output: str) -> list[exp.Expr]:
        """What an output is in the end, past aliases, CTEs and unions: files' columns and computations."""
        return list(self._selected(self._scopes[id(self.query.unnest())], output))

    def origin(self, node: exp.Expr) -> Origin | None:
        """The file's column that a node names directly."""
        source = self._source(node) if isinstance(node, exp.Column) else None
        known = isinstance(source, exp.Table) and node.name in self._columns.get(source.name, ())
        return Origin(source.name, node.name) if known and isinstance(source, exp.Table) else None

    def origins(self, node: exp.Expr) -> list[Origin]:
        """The files' columns whose values a node gives unchanged."""
        return [origin for end in self._resolved(node) if (origin := self.origin(end))]

    def _resolved(self, node: exp.Expr) -> Iterator[exp.Expr]:
        node = node.unalias().unnest()
        source = self._source(node) if isinstance(node, exp.Column) else None
        if isinstance(source, Scope) and id(source.expression) in self._scopes and not self._is_recursive(node):
            yield from self._selected(self._scopes[id(source.expression)], node.name)
        else:
            yield node

    def _selected(self, scope: Scope, name: str) -> Iterator[exp.Expr]:
        query = scope.expression
        if isinstance(query, exp.Query) and name in query.named_selects:
            yield from self._selected_at(query, name, query.named_selects.index(name))

    def _selected_at(self, query: exp.Expr, name: str, place: int) -> Iterator[exp.Expr]:
        query = query.unnest()
        if isinstance(query, exp.SetOperation):
            for branch in (query.left, query.right):
                by_name = query.args.get("by_name")
                if not by_name or name in branch.named_selects:
                    yield from self._selected_at(branch, name, branch.named_selects.index(name) if by_name else place)
        elif isinstance(query, exp.Select) and place < len(query.selects):
            yield from self._resolved(query.selects[place])

    def _source(self, column: exp.Column) -> exp.Expr | Scope | None:
        query = column.find_ancestor(exp.Select)
        while query:
            if (scope := self._scopes.get(id(query))) and column.table in scope.sources:
                return scope.sources[column.table]
            query = query.find_ancestor(exp.Select)
        return None

    @staticmethod
    def _is_recursive(node: exp.Expr) -> bool:
        ctes = node.find_ancestor(exp.With)
        return bool(ctes and ctes.args.get("recursive"))
