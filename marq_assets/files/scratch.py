"""The in-memory DuckDB in which a table's SELECT runs over its files."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from tempfile import TemporaryDirectory

import duckdb
import polars as pl

from marq_assets.files.extract import BATCH_ROWS, batch_rows
from marq_assets.project.queries import DUCKDB
from marq_assets.project.types import Kind, SqlType
from marq_assets.sources.base import SourceError

MEMORY_LIMIT = "512MB"
_OTHER_TYPES = {"TIME_NS": SqlType(Kind.TIME), '"NULL"': SqlType(Kind.TEXT)}


class ScratchDatabase:
    """Tables are named by the caller, never by a user."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._batch_rows = BATCH_ROWS

    def run(self, sql: str) -> None:
        self._connection.execute(sql)

    def create(self, table: str, like: pl.DataFrame) -> None:
        self._connection.register("batch", like.clear().to_arrow())
        self.run(f"create table {table} as from batch")

    def append(self, table: str, frame: pl.DataFrame) -> None:
        self._batch_rows = min(self._batch_rows, batch_rows(len(frame), frame.estimated_size()))
        self._connection.register("batch", frame.to_arrow())
        self.run(f"insert into {table} by name from batch")
        self._connection.unregister("batch")

    def types(self, sql: str) -> list[str]:
        return [row[1] for row in self._connection.execute(f"describe {sql}").fetchall()]

    def batches(self, table: str) -> Iterator[pl.DataFrame]:
        with self._connection.cursor() as cursor:
            for batch in cursor.table(table).to_arrow_reader(self._batch_rows):
                yield pl.DataFrame(batch)


@contextmanager
def open_scratch(*, spills: bool = True) -> Iterator[ScratchDatabase]:
    with TemporaryDirectory(prefix="marq-") if spills else nullcontext("") as spill:
        settings = {"memory_limit": MEMORY_LIMIT, "temp_directory": spill, "autoinstall_known_extensions": "false"}
        with duckdb.connect(config={**settings, "threads": 2}) as connection:
            connection.execute("set global timezone = 'UTC'; set enable_progress_bar = false")
            connection.execute("set enable_external_access = false")  # the SELECT sees its source's files only
            yield ScratchDatabase(connection)


def storable(duckdb_type: str) -> SqlType | None:
    try:
        return _OTHER_TYPES.get(duckdb_type) or SqlType.parse(duckdb_type, DUCKDB)
    except ValueError:
        return None


@contextmanager
def running() -> Iterator[None]:
    """Turns what DuckDB raises into the source's errors."""
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise SourceError(
            f"The SELECT needs more than {MEMORY_LIMIT} of memory, or the disk for temporary files is full. "
            "Free some disk, or stage the files as they are and combine them in a model. A table with [mask] writes "
            "no temporary files, so its files must fit in that memory."
        ) from None
    except duckdb.Error as error:
        raise SourceError(f"The SELECT failed over its files: {str(error).splitlines()[0]}") from None
