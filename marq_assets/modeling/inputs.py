"""What a model or a check sees when it names a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime

from sqlglot import exp

from marq_assets.analysis.rendering.dialect import Rendered
from marq_assets.analysis.slicing import LEAF
from marq_assets.project.errors import TableError
from marq_assets.project.names import ETL_SCHEMA, HISTORY_COLUMNS, STAGE_COLUMNS, TableName
from marq_assets.project.placement import PRODUCTION, Placement
from marq_assets.project.project import Project
from marq_assets.project.queries import DUCKDB, literal, name_of, table_references
from marq_assets.project.types import Column
from marq_assets.state.reading import readable
from marq_assets.state.tables import TableState
from marq_assets.warehouse.syntax import WarehouseSql, listed, relation


@dataclass(frozen=True)
class Inputs:
    """The tables as they stand on a date, under a placement. `states` are by the placed names."""

    project: Project
    sql: WarehouseSql
    states: Mapping[TableName, TableState]
    today: date
    placement: Placement = PRODUCTION

    def place(self, name: TableName) -> TableName:
        return self.placement.of(name)

    def state(self, name: TableName) -> TableState:
        state = self.states.get(self.place(name.owner))
        if state is None or state.changed_at is None:
            raise TableError(f"It reads {name.owner}, which has never been loaded. Run that table first, or with it.")
        return state

    def columns(self, name: TableName) -> tuple[Column, ...]:
        state = self.state(name)
        if not state.kind.keeps_history:
            return state.columns
        return (*map(state.column, state.selected), *(HISTORY_COLUMNS if name.is_history else STAGE_COLUMNS))

    def rows(self, name: TableName, narrowing: str = "") -> str:
        if name.schema == ETL_SCHEMA:
            return relation(name)
        table, conditions = readable(self.sql, self.placement, name, self.state(name))
        where = " and ".join(filter(None, (*conditions, narrowing)))
        return f"(select {listed(self.columns(name))} from {table} as t{where and f' where {where}'})"

    def render(self, query: exp.Query, written_in: str = DUCKDB, narrowing: Mapping[int, str] = {}) -> Rendered:
        """`narrowing` has a condition on `t` for some of the query's tables, by their LEAF numbers."""
        if reads_date(query):
            query = query.copy()
            query.transform(lambda node: literal(self.today) if _is_date(node) else node, copy=False)
        names = {name for name in map(name_of, table_references(query)) if name.schema != ETL_SCHEMA}
        return self.sql.dialect.render(
            query,
            {name: self.columns(name) for name in names},
            lambda table: self.rows(name_of(table), narrowing.get(table.meta.get(LEAF, -1), "")),
            written_in,
        )

    def changes_since(self, name: TableName, moment: datetime) -> list[str]:
        """Relations, with conditions, that hold each row changed since then as it is and as it was."""
        owner, since = self.place(name.owner), self.sql.literal(moment)
        if self.state(name).kind.keeps_history:
            parts = ((owner, "stage_modified"), (owner.closed_versions, "psa_valid_to"))
        else:
            parts = ((owner, "last_loaded"), (owner.replaced_rows, "sys_replaced_at"))
        return [f"{relation(table)} where {stamp} > {since}" for table, stamp in parts]


def reads_date(query: exp.Query) -> bool:
    return any(map(_is_date, query.find_all(exp.CurrentDate, exp.Anonymous)))


def _is_date(node: exp.Expr) -> bool:
    return isinstance(node, exp.CurrentDate) or (isinstance(node, exp.Anonymous) and node.name.lower() == "today")
