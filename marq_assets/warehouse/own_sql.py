"""What a warehouse can say of, and do with, a user's SQL that is sent as written."""

from collections.abc import Mapping
from datetime import date

from marq_assets.project.names import TableName
from marq_assets.warehouse.role import Owner, Role


class OwnSql(Role[Owner]):
    """Judges and runs queries in the engine's own dialect."""

    def untracked(self, query: str) -> list[str]:
        """The constructs by which its result could change while its tables do not."""
        return self.sql.dialect.unlisted(query)

    def over_views(self, query: str, views: Mapping[TableName, str], today: date) -> str:
        """A scratch table of a table file's own SELECT, while these names mean these SELECTs."""
        raise NotImplementedError("Only the engine whose SQL the files are written in can run them as they are.")

    def stored_name(self, table: str) -> str:
        """How one of those views names a stored table."""
        return table

    def confine(self) -> None:
        """From now on, let no query reach beyond the warehouse."""
        return
