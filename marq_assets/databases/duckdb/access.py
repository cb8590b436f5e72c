"""DuckDB has no logins: whoever may open the file may do anything."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from marq_assets.project.names import TableName
from marq_assets.warehouse.access import Access
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.syntax import quoted, relation

if TYPE_CHECKING:
    from marq_assets.databases.duckdb.warehouse import DuckDbWarehouse  # noqa: F401


_COPY = "marq_copy"
_OLDEST_READER = "v1.0.0"  # the drivers of reporting tools lag behind


class DuckDbAccess(Access["DuckDbWarehouse"]):
    has_logins = False

    def write_copy(self, path: Path, names: Sequence[TableName]) -> None:
        """A reader who has the old file open keeps it, whole, until they open the path again."""
        warehouse, unfinished = self.warehouse, path.with_name(f".{path.name}.part")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            _remove(unfinished)  # a killed run's
            warehouse.execute(
                f"attach {self.sql.text(str(unfinished))} as {_COPY} (storage_version '{_OLDEST_READER}')"
            )
            try:
                for name in names:
                    warehouse.execute(f"create schema if not exists {_COPY}.{quoted(name.schema)}")
                    warehouse.execute(f"create table {_COPY}.{relation(name)} as from {relation(name)}")
                warehouse.execute(f"checkpoint {_COPY}")
            finally:
                warehouse.execute(f"detach {_COPY}")
            if path.exists():
                unfinished.chmod(path.stat().st_mode)
            unfinished.replace(path)
            Path(f"{path}.wal").unlink(missing_ok=True)  # of a reader who wrote to the old one
        except OSError as error:
            raise WarehouseError(
                f"{path} cannot be replaced: {error.strerror}. On Windows, close the programs that have it open."
            ) from None
        finally:
            with suppress(OSError):
                _remove(unfinished)

    def lacking(self, schemas: Sequence[str]) -> list[str]:
        path = self.warehouse.path
        folder = next(parent for parent in path.parents if parent.exists())
        if folder.is_dir() and all(os.access(part, os.W_OK) for part in (folder, path) if part.exists()):
            return []
        return [f"Let this user write {path} and its folder, or change the warehouse's `url`."]


def _remove(database: Path) -> None:
    for path in (database, Path(f"{database}.wal")):
        path.unlink(missing_ok=True)
