"""What a model or a check sees when it names a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from sqlglot import exp

from marq_assets.analysis.rendering.dialect import Rendered
from marq_assets.analysis.slicing import LEAF
from marq_assets.analysis.splicing import put_in_date, spliced, with_aliases
from marq_assets.analysis.splicing import reads_date as reads_date
from marq_assets.project.errors import ProjectError, TableError
from marq_assets.project.names import ETL_SCHEMA, HISTORY_COLUMNS, STAGE_COLUMNS, TableName
from marq_assets.project.placement import PRODUCTION, Placement
from marq_assets.project.project import Project
from marq_assets.project.queries import DUCKDB, name_of, parse_query, table_references
from marq_assets.project.types import Column
from marq_assets.state.reading import changed_rows, readable
from marq_assets.state.schema import ETL_TABLES
from marq_assets.state.tables import TableState
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import WarehouseSql, listed, quoted, relation

_ETL_COLUMNS: dict[TableName, Sequence[Column]] = {table.name: table.columns for table in ETL_TABLES}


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

    def render(self, query: exp.Query, written_in: str = DUCKDB) -> Rendered:
        """`query` must be as it was parsed."""
        if self.takes_own_text(query, written_in):
            return Rendered("", spliced(query, lambda table: self.rows(name_of(table)), self.today))
        return self.rewritten(with_aliases(query), written_in)

    def takes_own_text(self, query: exp.Query, written_in: str) -> bool:
        """Unless DuckDB knows it only as sqlglot spells it: `nvl`, say, or a reserved word as a name."""
        if not written_in == self.sql.dialect.name == DUCKDB:
            return False

        def empty(table: exp.Table) -> str:
            name = name_of(table)
            columns = _ETL_COLUMNS.get(name, ()) if name.schema == ETL_SCHEMA else self.columns(name)
            return f"(select {', '.join(f'{self.sql.literal(None, c.type)} as {quoted(c.name)}' for c in columns)})"

        binds = self.sql.dialect.binds
        return binds(spliced(query, empty, self.today)) or not binds(spliced(_respelled(query), empty, self.today))

    def rewritten(self, query: exp.Query, written_in: str, narrowing: Mapping[int, str] = {}) -> Rendered:
        """`narrowing` has a condition on `t` for some of the query's tables, by their LEAF numbers."""
        if reads_date(query):
            put_in_date(query := query.copy(), self.today)
        names = {name for name in map(name_of, table_references(query)) if name.schema != ETL_SCHEMA}
        return self.sql.dialect.render(
            query,
            _ETL_COLUMNS | {name: self.columns(name) for name in names},
            lambda table: self.rows(name_of(table), narrowing.get(table.meta.get(LEAF, -1), "")),
            written_in,
        )

    def changes_since(self, name: TableName, moment: datetime) -> list[str]:
        """Relations, with conditions, that hold each row changed since then as it is and as it was."""
        return changed_rows(self.sql, self.place(name.owner), self.state(name), moment)


def untracked(warehouse: Warehouse, query: exp.Query, written_in: str = DUCKDB) -> list[str]:
    """The constructs by which a query's result could change while its tables and the date do not."""
    if written_in != warehouse.sql.dialect.name:
        return []  # only constructs that marq knows are rendered for another engine
    return warehouse.own_sql.untracked(spliced(query, lambda _: "(select 1 as x)", date.min, written_in))


def _respelled(query: exp.Query) -> exp.Query:
    try:
        return parse_query(query.sql(DUCKDB, comments=False), "")
    except ProjectError:
        return query
