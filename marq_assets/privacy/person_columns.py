"""Which columns of the models hand on a column's value, under whatever name."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, build_scope

from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.queries import name_of, qualified, table_references
from marq_assets.project.tables import Model

_HANDS_ON_ITS_FIRST = (
    *(exp.Alias, exp.Paren, exp.Cast, exp.Nullif, exp.Trim, exp.Upper, exp.Lower, exp.Window, exp.Filter),
    *(exp.IgnoreNulls, exp.Min, exp.Max, exp.AnyValue, exp.ArgMin, exp.ArgMax, exp.First, exp.Last),
    *(exp.FirstValue, exp.LastValue, exp.Lag, exp.Lead, exp.Coalesce, exp.Least, exp.Greatest),
)


class Role(IntEnum):
    NONE = 0
    MENTION = 1  # another's row names the person, as their supervisor, say
    OWNER = 2  # the row is the person's


Roles = dict[str, Role]


def person_columns(project: Project, column: str, mentions: Collection[str]) -> dict[TableName, Roles]:
    """A model's column stays the owner's while it comes from the table in FROM. One that a join brings is a mention."""
    found: dict[TableName, Roles] = {}
    for name, table in project.tables.items():
        roles: Roles = {}
        if isinstance(table, Model) and any(found[read] for read in table.upstream):
            read = {read: project.columns_of(read) for read in map(name_of, table_references(table.query))}
            with suppress(SqlglotError):  # its columns are then known by their names alone
                if scope := build_scope(qualified(table.query, read, table.dialect)):
                    roles = _Tracer(found).outputs(scope)
        if column in table.selected:
            roles = dict.fromkeys(roles, Role.MENTION)
        found[name] = roles | by_name(table.selected, column, mentions)
    return found


def by_name(names: Collection[str], column: str, mentions: Collection[str]) -> Roles:
    return {name: Role.OWNER if name == column else Role.MENTION for name in (*mentions, column) if name in names}


@dataclass(frozen=True)
class _Tracer:
    stored: dict[TableName, Roles]

    def outputs(self, scope: Scope) -> Roles:
        return {name: role for name, role in self._in_order(scope) if role}

    def _in_order(self, scope: Scope) -> list[tuple[str, Role]]:
        query = scope.expression
        if branches := [self._in_order(branch) for branch in scope.set_operation_scopes]:
            return [(parts[0][0], max(role for _, role in parts)) for parts in zip(*branches, strict=False)]
        if not isinstance(query, exp.Select):
            return []
        first = query.args["from_"].alias_or_name if query.args.get("from_") else None
        sources = {
            alias: self.outputs(source) if isinstance(source, Scope) else self.stored.get(name_of(source).owner, {})
            for alias, (_, source) in scope.selected_sources.items()
        }
        nested = {id(inner.expression): inner for inner in scope.subquery_scopes}

        def role_of(value: exp.Expr) -> Role:
            if isinstance(value, exp.Column):
                role = sources.get(value.table, {}).get(value.name.lower(), Role.NONE)
                return role if value.table == first else min(role, Role.MENTION)
            inner = nested.get(id(value.unnest()))
            return Role.MENTION if inner and self.outputs(inner) else Role.NONE

        return [
            (output.alias_or_name.lower(), max(map(role_of, _values(output)), default=Role.NONE))
            for output in query.selects
        ]


def _values(node: exp.Expr | None) -> Iterator[exp.Expr]:
    """The columns and subqueries whose value an expression can give unchanged. A count of them is none."""
    parts: list[exp.Expr | None] = []
    if isinstance(node, exp.Column | exp.Subquery):
        yield node
    elif isinstance(node, exp.Case):
        parts = [*node.args["ifs"], node.args.get("default")]
    elif isinstance(node, exp.If):
        parts = [node.args.get("true"), node.args.get("false")]
    elif isinstance(node, _HANDS_ON_ITS_FIRST):
        parts = [node.this, *node.expressions]
    for part in parts:
        yield from _values(part)
