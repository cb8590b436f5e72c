"""The rows that one load answers for, as SQL conditions."""

from dataclasses import dataclass

from marq_assets.project.names import TableName
from marq_assets.project.types import Column
from marq_assets.project.years import Years
from marq_assets.sources.base import MATCHES
from marq_assets.staging.layout import Layout
from marq_assets.state.tables import TableState
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import flag, quoted, relation


@dataclass(frozen=True)
class Scope:
    """One table, one source and some years."""

    warehouse: Warehouse
    layout: Layout
    source: str
    years: Years
    stale: bool = False  # some of these years were last loaded in another shape, or never

    @property
    def name(self) -> TableName:
        return self.layout.table.name

    @property
    def stage(self) -> str:
        return relation(self.name)

    @property
    def landing(self) -> str:
        return relation(self.name.landing)

    def of_source(self, alias: str) -> str:
        return f"{alias}.stage_source = {self.warehouse.sql.text(self.source)}"

    def live(self, alias: str) -> str:
        return f"{self.of_source(alias)} and {alias}.stage_deleteflag = 0"

    def in_years(self, alias: str) -> str:
        return self.warehouse.sql.in_years(self.years, self.layout.year, alias)

    def wanted(self, alias: str) -> str:
        """Of a row just read."""
        return f"{self.in_years(alias)} and coalesce({alias}.{MATCHES}, 1) = 1"  # NULL in a row put in by hand

    def stored(self, alias: str) -> str:
        """Of a staged row. Under another shape, `where` may have been another too."""
        return f"{self.live(alias)} and {self.in_years(alias) if self.stale else self.wanted(alias)}"

    def filled(self, state: TableState) -> list[Column]:
        """The selected columns that these rows have had a load for. Another source or year may have had it first."""
        known = [column for column in self.layout.selected if column.name in state.selected]
        if not (self.stale and known):
            return known
        counts = ", ".join(f"max({flag(f'{quoted(column.name)} is not null')})" for column in known)
        found = self.warehouse.rows(f"select {counts} from {self.stage} as t where {self.stored('t')}")[0]
        return [column for column, has_values in zip(known, found, strict=True) if has_values]
