"""The source itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from marq_assets.files.folder import find, open_extract, reading, table_names
from marq_assets.files.reader import FileReader
from marq_assets.files.scratch import open_scratch, running, storable
from marq_assets.project.file_options import FileOptions
from marq_assets.project.settings import SourceSettings
from marq_assets.project.tables import StagedTable
from marq_assets.project.types import Column
from marq_assets.sources.base import CatalogueTable, Reader, Source


class FileSource(Source):
    """A folder of files."""

    dialect = "duckdb"

    def __init__(self, name: str, settings: SourceSettings, folder: Path) -> None:
        super().__init__(name, settings)
        self.folder = folder

    @contextmanager
    def read(self, table: StagedTable) -> Iterator[Reader]:
        overrides = table.header.model_dump(include=set(FileOptions.model_fields), exclude_none=True)
        if table.header.separator:  # in a folder of fixed-width files
            overrides.setdefault("widths", None)
        with open_scratch(spills=not table.header.mask) as scratch:
            with running():
                reader = FileReader(table, self.folder, self.settings.updated(**overrides), scratch)
            yield reader

    def table_names(self) -> list[str]:
        return table_names(self.folder)

    def catalogue(self, table: str) -> CatalogueTable:
        path = find(self.folder, table)
        extract = open_extract(path, self.settings, frozenset())
        names = extract.names
        spelled = {
            n: " ".join(h.split()) for n, h in zip(names, extract.headings, strict=True) if n and names.count(n) == 1
        }
        types: dict[str, str] = {}
        if spelled:
            with open_scratch() as scratch, running(), reading(path):
                scratch.create("headings", pl.DataFrame(schema=extract.schema(list(spelled))))
                types = dict(zip(spelled.values(), scratch.types("headings"), strict=True))
        columns = [Column(name, type_) for name, given in types.items() if (type_ := storable(given))]
        unreadable = {name: given for name, given in types.items() if not storable(given)}
        return CatalogueTable(path.stem, columns, (), frozenset(), unreadable)
