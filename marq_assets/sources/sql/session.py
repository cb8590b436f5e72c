"""One open, read-only connection to a source."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl
from sqlalchemy import URL

from marq_assets.analysis.rendering.dialect import Rendered
from marq_assets.project.settings import SourceSettings
from marq_assets.sources.base import SourceError
from marq_assets.sources.sql.columns import QueryColumn, SourceColumn
from marq_assets.sources.sql.queries import Query
from marq_assets.sources.sql.syntax import SourceSql

Batches = Generator[pl.DataFrame, None, None]


@dataclass(frozen=True)
class Address:
    """Where a source is."""

    url: URL
    settings: SourceSettings
    folder: Path  # the project's, to which a file's path is relative

    @property
    def file(self) -> Path:
        path = self.folder / Path(self.url.database or "").expanduser()
        if not path.is_file():
            raise SourceError(f"there is no file {path}. Correct the source's `url` in marq.toml.")
        return path


class IndexPart(NamedTuple):
    """A column of an index. Parts come in their order, the primary key's first."""

    index_name: object
    unique: bool  # over all rows
    column: str | None  # None for an expression


class Session(ABC):
    """Its methods raise the driver's own errors, which `sort` then names."""

    errors: tuple[type[Exception], ...]
    one_snapshot = True
    can_filter = True
    can_hash = True
    is_embedded = False  # it runs in this process, and hands over whole columns
    warnings: Sequence[str] = ()

    def __init__(self, address: Address, syntax: SourceSql) -> None:
        self.address = address
        self.syntax = syntax
        self.timeout = address.settings.timeout

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Safe after a failed `open`, and on a lost connection."""

    @abstractmethod
    def sort(self, error: Exception) -> type[SourceError]: ...

    def explain(self, error: Exception) -> str:
        return str(error).partition("\nLINE ")[0]  # what follows points into SQL that the user did not write

    @abstractmethod
    def describe(self, query: Rendered) -> list[SourceColumn]: ...

    @abstractmethod
    def batches(self, query: Query) -> Batches:
        """Of about BATCH_BYTES at most, named as the query's fields, in any types that lose nothing."""

    @abstractmethod
    def default_schema(self) -> str: ...

    @abstractmethod
    def table_names(self, schema: str) -> list[str]: ...

    @abstractmethod
    def indexes(self, schema: str, table: str) -> list[IndexPart]: ...

    def hash_version(self, fields: Sequence[QueryColumn]) -> str:
        """Whatever decides the hashes of these columns, beyond the SQL and the types."""
        return ""
