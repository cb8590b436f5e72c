"""A project: its settings and the graph of its tables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo

from marq_assets.project.environment import EnvironmentVariables
from marq_assets.project.errors import ProjectError, suggestion
from marq_assets.project.names import TableName
from marq_assets.project.settings import Settings
from marq_assets.project.tables import StagedTable, Table
from marq_assets.project.years import Years


def utc_now() -> datetime:
    """Load times are UTC without a zone."""
    return datetime.now(UTC).replace(tzinfo=None)


@dataclass(frozen=True, eq=False)
class Project:
    """Everything that a project's folder declares."""

    root: Path
    settings: Settings
    tables: Mapping[TableName, Table]  # each after those that it waits for
    waits_for: Mapping[TableName, frozenset[TableName]]  # its upstream, and the other tables that its checks read
    unserved: Mapping[str, tuple[TableName, ...]]  # systems that no source serves, and their staged tables

    @property
    def home(self) -> Path:
        return self.root / ".marq"

    @property
    def environment(self) -> EnvironmentVariables:
        return EnvironmentVariables(self.root)

    def date_of(self, moment: datetime) -> date:
        return moment.replace(tzinfo=UTC).astimezone(ZoneInfo(self.settings.timezone)).date()

    def partitions(self, moment: datetime | None = None) -> range:
        return range(self.settings.first_year, self.date_of(moment or utc_now()).year + 1)

    def years(self, first: int, last: int) -> Years:
        """The partitions that a user named."""
        partitions = self.partitions()
        if first > last:
            raise ProjectError(f"The years {first}..{last} run backwards. Give the earlier one first.")
        if first not in partitions or last not in partitions:
            raise ProjectError(
                f"The project has no year {last if first in partitions else first}. "
                f"Its years are {partitions[0]}..{partitions[-1]}, from `first_year` to the present."
            )
        return Years.of_partitions(first, last, partitions)

    def table(self, name: str) -> Table:
        """The table that a user named."""
        wanted = TableName.parse(name.lower().replace("/", "."))
        if wanted not in self.tables:
            raise ProjectError(f"The project has no table `{name}`.{suggestion(name, map(str, self.tables))}")
        return self.tables[wanted]

    def sources_of(self, table: StagedTable) -> list[str]:
        return [name for name, s in self.settings.sources.items() if set(s.serves) & set(table.header.source)]

    def is_optional(self, table: StagedTable, source: str) -> bool:
        """Whether a run goes on where this source lacks the table."""
        optional, serves = table.header.optional, self.settings.sources[source].serves
        return optional if isinstance(optional, bool) else set(table.header.source) & set(serves) <= set(optional)

    def staged_from(self, source: str) -> list[StagedTable]:
        return [t for t in self.tables.values() if isinstance(t, StagedTable) and source in self.sources_of(t)]

    def columns_of(self, name: TableName) -> tuple[str, ...]:
        """What a model sees in a table, or in a staged table's history."""
        table = self.tables[name.owner]
        return table.history_columns if name.is_history and isinstance(table, StagedTable) else table.columns

    def above(self, name: TableName) -> frozenset[TableName]:
        """Every table upstream, however far."""
        return self._ancestors[name]

    def below(self, names: Iterable[TableName]) -> list[TableName]:
        """Every table downstream of any of these, in load order."""
        starts = set(names)
        return [name for name in self.tables if self._ancestors[name] & starts]

    @cached_property
    def _ancestors(self) -> dict[TableName, frozenset[TableName]]:
        ancestors: dict[TableName, frozenset[TableName]] = {}
        for name, table in self.tables.items():
            ancestors[name] = table.upstream.union(*(ancestors[parent] for parent in table.upstream))
        return ancestors
