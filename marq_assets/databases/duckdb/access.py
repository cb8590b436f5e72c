"""DuckDB has no logins: whoever may open the file may do anything."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from marq_assets.project.names import TableName
from marq_assets.warehouse.access import Access
from marq_assets.warehouse.errors import WarehouseBusyError, WarehouseError
from marq_assets.warehouse.syntax import quoted, relation

if TYPE_CHECKING:
    from marq_assets.databases.duckdb.warehouse import DuckDbWarehouse  # noqa: F401


_COPY = "marq_copy"
_OLDEST_READER = "v1.0.0"  # the drivers of reporting tools lag behind


class DuckDbAccess(Access["DuckDbWarehouse"]):
    has_logins = False

    def write_copy(self, path: Path, names: Sequence[TableName]) -> None:
        """A reader who has the old file open keeps it, whole, until they open the path again."""
        warehouse = self.warehouse
        with _replacing(path) as new, self._attached(new, f"(storage_version '{_OLDEST_READER}')"):
            for name in names:
                warehouse.execute(f"create schema if not exists {_COPY}.{quoted(name.schema)}")
                warehouse.execute(f"create table {_COPY}.{relation(name)} as from {relation(name)}")

    def wipe_free_space(self) -> bool:
        """Deleted rows stay in the file until their blocks are used again, so it is written anew."""
        warehouse, own = self.warehouse, self.warehouse.value("select current_database()")
        try:
            with _replacing(warehouse.path) as new:
                with self._attached(new):
                    warehouse.execute("set preserve_insertion_order = true")
                    warehouse.execute(f"copy from database {own} to {_COPY}")
                warehouse.execute(f"checkpoint {own}; use memory; detach {own}")
        except WarehouseError:
            return False
        finally:
            with suppress(WarehouseBusyError):  # a reader was waiting, and the command is at its end
                warehouse.execute(f"attach if not exists {self.sql.text(str(warehouse.path))} as {own}; use {own}")
            warehouse.execute("set preserve_insertion_order = false")
        return True

    @contextmanager
    def _attached(self, path: Path, options: str = "") -> Iterator[None]:
        self.warehouse.execute(f"attach {self.sql.text(str(path))} as {_COPY} {options}")
        try:
            yield
            self.warehouse.execute(f"checkpoint {_COPY}")
        finally:
            self.warehouse.execute(f"detach {_COPY}")

    def lacking(self, schemas: Sequence[str]) -> list[str]:
        path = self.warehouse.path
        folder = next(parent for parent in path.parents if parent.exists())
        if folder.is_dir() and all(os.access(part, os.W_OK) for part in (folder, path) if part.exists()):
            return []
        return [f"Let this user write {path} and its folder, or change the warehouse's `url`."]


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Gives a file to write, which then takes the place of `path` in one step."""
    unfinished = path.with_name(f".{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove(unfinished)  # a killed run's
        yield unfinished
        if path.exists():
            unfinished.chmod(path.stat().st_mode)
        Path(f"{path}.wal").unlink(missing_ok=True)  # of a reader who wrote to the old one
        unfinished.replace(path)
    except OSError as error:
        raise WarehouseError(
            f"{path} cannot be replaced: {error.strerror}. On Windows, close the programs that have it open."
        ) from None
    finally:
        with suppress(OSError):
            _remove(unfinished)


def _remove(database: Path) -> None:
    for path in (database, Path(f"{database}.wal")):
        path.unlink(missing_ok=True)
