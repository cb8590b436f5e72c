"""Which columns of the models hand on a column's value, under whatever name."""

from collections.abc import Collection, Iterator
from enum import IntEnum

from sqlglot import exp

from marq_assets.analysis.lineage import Field, Lineage
from marq_assets.analysis.models import lineage_of
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.tables import Model

_HANDS_ON_ITS_FIRST = (
    *(exp.Alias, exp.Paren, exp.Cast, exp.Nullif, exp.Trim, exp.Upper, exp.Lower, exp.Window, exp.Filter),
    *(exp.IgnoreNulls, exp.Min, exp.Max, exp.AnyValue, exp.ArgMin, exp.ArgMax, exp.First, exp.Last),
    *(exp.FirstValue, exp.LastValue, exp.Lag, exp.Lead, exp.Coalesce, exp.Least, exp.Greatest),
)


class Part(IntEnum):
    NONE = 0
    MENTION = 1  # another's row names the person, as their supervisor, say
    OWNER = 2  # the row is the person's


Parts = dict[str, Part]


def person_columns(project: Project, column: str, mentions: Collection[str]) -> dict[TableName, Parts]:
    """A model's column stays the owner's while it comes from the table in FROM. One that a join brings is a mention."""
    found: dict[TableName, Parts] = {}
    for name, table in project.tables.items():
        roles: Parts = {}
        if isinstance(table, Model) and any(found[read] for read in table.upstream):
            lineage = lineage_of(project, table)
            roles = {name: role for name, own in lineage.outputs.items() if (role := _role(lineage, own, found))}
        if column in table.selected:
            roles = dict.fromkeys(roles, Part.MENTION)
        found[name] = roles | by_name(table.selected, column, mentions)
    return found


def by_name(names: Collection[str], column: str, mentions: Collection[str]) -> Parts:
    return {name: Part.OWNER if name == column else Part.MENTION for name in (*mentions, column) if name in names}


def _role(lineage: Lineage, own: Field, stored: dict[TableName, Parts]) -> Part:
    if own.origin:
        return stored[own.origin.table.owner].get(own.origin.column, Part.NONE)
    roles = [_role(lineage, part, stored) for part in own.same_as]
    for value in _values(own.value):
        roles += [_role(lineage, named, stored)] if (named := lineage.field(value)) else []
        roles += [min(_role(lineage, part, stored), Part.MENTION) for part in lineage.relation(value).fields]
    is_joined = own.source and isinstance(own.source.parent, exp.Join)
    return min(max(roles, default=Part.NONE), Part.MENTION if is_joined else Part.OWNER)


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
