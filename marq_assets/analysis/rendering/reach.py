"""Refuses a name that DuckDB finds in a place where other engines do not look."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from marq_assets.analysis.rendering.constructs import quoted
from marq_assets.analysis.rendering.resolution import source_of
from marq_assets.analysis.trees import Unsupported, is_comma, is_within, sources
from marq_assets.project.names import TableName
from marq_assets.project.queries import cte_of, name_of
from marq_assets.project.types import Column


def refuse_out_of_reach(query: exp.Select, columns: Mapping[TableName, Sequence[Column]]) -> None:
    """The query is resolved, so a column with no table is one that sqlglot did not find."""

    def offers(source: exp.Expr, name: str) -> bool:
        inner = (cte_of(source) if isinstance(source, exp.Table) else None) or source
        if isinstance(inner, exp.CTE | exp.Subquery):
            return name in (inner.alias_column_names or inner.named_selects)
        stored = columns.get(name_of(inner), ()) if isinstance(inner, exp.Table) else ()
        return name in (*inner.alias_column_names, *(column.name for column in stored))

    for column in query.find_all(exp.Column):
        source, select = source_of(column), column.parent_select
        if source:
            _refuse_beside(column, source)
            continue
        if column.table or not columns or not select or any(offers(own, column.name) for own in sources(select)):
            continue
        while (outer := select.parent_select) and not any(is_within(column, cte) for cte in outer.ctes):
            select = outer
            others = [other for other in sources(select) if not is_within(column, other)]
            if source := next((other for other in others if offers(other, column.name)), None):
                _refuse_beside(column, source)
                break
            if any(part.alias == column.name and not is_within(column, part) for part in select.selects):
                raise Unsupported(f"the alias {quoted(column)} within a subquery")


def _refuse_beside(column: exp.Column, source: exp.Expr) -> None:
    select = source.parent_select
    assert select
    if any(is_within(column, other) for other in sources(select)):
        raise Unsupported(f"{quoted(column)} in a subquery beside its table in FROM (a lateral join)")
    joins, place = select.args.get("joins") or [], [own is source for own in sources(select)].index(True)
    commas = [number for number, join in enumerate(joins) if number >= place and is_comma(join)]
    if commas and any(is_within(column, join) for join in joins[commas[0] :]):
        raise Unsupported(f"a join on {quoted(column)} after a comma (write JOIN or CROSS JOIN for the comma)")
