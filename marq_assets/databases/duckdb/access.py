"""DuckDB has no logins: whoever may open the file may do anything."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from marq_assets.warehouse.access import Access

if TYPE_CHECKING:
    from marq_assets.databases.duckdb.warehouse import DuckDbWarehouse  # noqa: F401


class DuckDbAccess(Access["DuckDbWarehouse"]):
    def lacking(self, schemas: Sequence[str]) -> list[str]:
        path = self.warehouse.path
        folder = next(parent for parent in path.parents if parent.exists())
        if folder.is_dir() and all(os.access(part, os.W_OK) for part in (folder, path) if part.exists()):
            return []
        return [f"Let this user write {path} and its folder, or change the warehouse's `url`."]
