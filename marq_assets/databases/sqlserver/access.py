"""Permissions in SQL Server."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from marq_assets.warehouse.access import Access
from marq_assets.warehouse.syntax import quoted

if TYPE_CHECKING:
    from marq_assets.databases.sqlserver.warehouse import SqlServerWarehouse  # noqa: F401


class SqlServerAccess(Access["SqlServerWarehouse"]):
    def readers_wait(self) -> str:
        return "" if self.warehouse.readers_see_snapshots else "alter database current set read_committed_snapshot on;"

    def lacking(self, schemas: Sequence[str]) -> list[str]:
        return self._granting(self._needed(schemas))

    def _needed(self, schemas: Sequence[str]) -> Iterator[str]:
        warehouse = self.warehouse
        present = {name.lower() for (name,) in warehouse.rows("select name from sys.schemas")}
        for right in ("create table", "create view", *(() if present >= set(schemas) else ("create schema",))):
            if not warehouse.value(f"select has_perms_by_name(quotename(db_name()), 'database', '{right}')"):
                yield f"grant {right}"
        for name in (name for name in schemas if name in present):
            for right in ("alter", "select", "insert", "update", "delete"):
                if not warehouse.value(f"select has_perms_by_name({warehouse.sql.text(name)}, 'schema', '{right}')"):
                    yield f"grant {right} on schema::{quoted(name)}"
