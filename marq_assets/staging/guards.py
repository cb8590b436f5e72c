"""What a load refuses to write, since it looks more like a fault at the source than a change."""

from dataclasses import dataclass

from marq_assets.project.errors import TableError
from marq_assets.sources.base import Rows
from marq_assets.staging.changes import Changes
from marq_assets.staging.copying import RowCopier
from marq_assets.staging.scope import Scope
from marq_assets.staging.stored import StoredTable
from marq_assets.state.runs import RunOptions

_FEW = 100


@dataclass(frozen=True)
class Guards:
    """The limits on one load."""

    scope: Scope
    stored: StoredTable
    options: RunOptions

    def deletes(self, gone: str | None) -> None:
        share = self.scope.layout.table.header.max_deletes
        if gone and not self.options.allow_deletes and (told := self._beyond(gone, "max_deletes", share)):
            raise TableError(
                f"The load would delete {told}. The source may be empty or still being filled: check it. "
                "If the rows are really gone, run again with --allow-deletes."
            )

    def updates(self, pairs: str) -> None:
        """A column that the file has gained is being filled, not changed."""
        layout, sql = self.scope.layout, self.scope.warehouse.sql
        if (share := layout.table.header.max_updates) is None or self.options.allow_updates:
            return
        watched = [
            column for column in self.scope.filled(self.stored.state) if column.name not in layout.table.header.ignore
        ]
        changed = f"(select 1 as found from {pairs} where not {sql.all_same(watched, 'c', 's')})"
        if told := self._beyond(changed, "max_updates", share):
            raise TableError(
                f"The load would change {told}. The source may be another copy, or half converted: check it. "
                "If the changes are real, run again with --allow-updates."
            )

    def bad_rows(self, copier: RowCopier, changes: Changes) -> None:
        """A night may well read nothing but bad rows, so then the source is asked for a good one."""
        bad = copier.rejects.count
        if bad and copier.rows_read <= bad and (changes.source_rows or 0) <= bad and not copier.has_good_row(Rows()):
            raise TableError(
                f"Every row from {self.scope.source} would be set aside, as in: {copier.rejects.examples}. "
                f"Correct the source, or [types] in {self.scope.layout.table.file}."
            )

    def _beyond(self, rows: str, setting: str, share: float) -> str:
        count, live = self.scope.warehouse.count(rows), self.stored.live[self.scope.source]
        if share == 1 or (count < live and count <= max(_FEW, share * live)):
            return ""
        part = f"all {live:,}" if count >= live else f"{count:,} (more than `{setting}`, {share:.0%}) of the {live:,}"
        return f"{part} live rows from {self.scope.source}"
