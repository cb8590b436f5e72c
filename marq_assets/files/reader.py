"""One staged table over its files: the SELECT runs once, and its result is given in batches."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

import duckdb
import polars as pl
from sqlglot.errors import SqlglotError

from marq_assets.analysis.lineage import Origin
from marq_assets.files.bad_lines import stand_ins
from marq_assets.files.conventions import Convention, conform_as_written, conventions_for
from marq_assets.files.folder import open_extract, reading
from marq_assets.files.loading import FileLoader
from marq_assets.files.scratch import ScratchDatabase, running, storable
from marq_assets.files.statement import Statement
from marq_assets.files.typing_plan import TypingPlan
from marq_assets.project.file_options import FileOptions
from marq_assets.project.names import TableName
from marq_assets.project.tables import StagedTable
from marq_assets.project.types import Column, Kind, SqlType
from marq_assets.sources.base import KEY_HASH, KEY_UNREADABLE, MATCHES, ROW_HASH, Hashes, Reader, Rows, SourceError
from marq_assets.sources.frames import polars_schema

_RESULT = "sys_result"


class FileReader(Reader):
    """Runs a table's SELECT over its files."""

    one_snapshot = True

    def __init__(self, table: StagedTable, folder: Path, options: FileOptions, scratch: ScratchDatabase) -> None:
        self._table = table
        self._scratch = scratch
        self._options, self._statement = options, Statement(table, folder)
        self._given = self._bind(self._statement, options)
        self.columns = [Column(name, self._type_of(name, self._given[name])) for name in table.selected]

    @cached_property
    def _conventions(self) -> dict[str, Convention]:
        """Reads the files and runs the SELECT, which `columns` alone does not need."""
        for loader in self._loaders.values():
            with reading(loader.extract.path):
                loader.fill()
        self._scratch.run(f"create table {_RESULT} as {self._statement.sql}")
        text = {column.name: column.type for column in self.columns if self._given[column.name] == "VARCHAR"}
        settled = self._settled(text, self._options)
        extracts = [loader.extract for loader in self._loaders.values()]
        conventions = [c for loader in self._loaders.values() for c in loader.conventions.values()]
        doubts = (*(e.doubts for e in extracts), *(c.doubts for c in (*conventions, *settled.values())))
        self.warnings = [warning for extract in extracts for warning in extract.warnings]
        self.doubts = list(dict.fromkeys(doubt for some in doubts for doubt in some))
        return settled

    def rows(self, wanted: Rows, hashes: Hashes) -> Iterator[pl.DataFrame]:
        key = list(self._table.key)
        withheld = pl.DataFrame(schema=polars_schema(self.columns)).select(key)
        with running():
            conventions = self._conventions
            for loader in self._loaders.values():
                for rows in stand_ins(loader, self._plan, self.columns, key):
                    if self._plan.aggregates:  # a group without one of its lines would be wrong
                        rows = _without(rows.unique(key, keep="first"), withheld)
                        withheld = pl.concat([withheld, rows.select(key)])
                    if self._table.header.keyless:  # cells out of place would pass for another row's values
                        rows = rows.with_columns(pl.when(~pl.col(KEY_UNREADABLE)).then(rows[name]) for name in key)
                    yield self._completed(rows)
            for frame in self._result():
                rows = conform_as_written(frame, self.columns, key, conventions)
                yield self._completed(_without(rows, withheld))

    def _bind(self, statement: Statement, options: FileOptions) -> dict[str, str]:
        """Holds the SELECT to the files' headings before any row is read. Gives each output's type in DuckDB."""
        extracts = {name: open_extract(path, options, statement.names) for path, name in statement.files.items()}
        columns = {name: statement.columns_in(extract) for name, extract in extracts.items()}
        text = set[Origin]()
        for file, extract in extracts.items():
            with reading(extract.path):
                text |= {
                    Origin(TableName("", file), name)
                    for name, dtype in extract.schema(columns[file]).items()
                    if dtype == pl.String
                }
        declared = {name: self._table.header.types.get(name) for name in self._table.selected}
        try:
            self._plan = plan = TypingPlan(statement.lineage(columns), declared, text)
            self._loaders = {
                file: FileLoader(
                    self._scratch, file, extract, columns[file], _of(file, plan.before), _of(file, plan.after)
                )
                for file, extract in extracts.items()
            }
            return dict(zip(self._table.selected, self._scratch.types(statement.sql), strict=False))
        except (SqlglotError, duckdb.BinderException) as error:
            raise statement.refusal(error, extracts) from None

    def _type_of(self, name: str, given: str) -> SqlType:
        if not (own := storable(given)):
            raise SourceError(f"The column `{name}` is of type {given}, which marq cannot stage. Cast it to varchar.")
        return self._table.header.types.get(name, own)

    def _settled(self, text: Mapping[str, SqlType], options: FileOptions) -> dict[str, Convention]:
        """A file's column is read as the whole of it shows; text that the SELECT computes, as the result shows."""
        inherited = {}
        for name, type_ in text.items():
            origin = self._plan.passed_on(name)
            if origin and self._plan.after.get(origin) == type_ and type_.kind not in (Kind.TEXT, Kind.BINARY):
                inherited[name] = self._loaders[origin.table.table].conventions[origin.column]
        computed = conventions_for({n: t for n, t in text.items() if n not in inherited}, self._table.file)
        for frame in self._result() if computed else ():
            for name, convention in computed.items():
                convention.survey(frame[name])
        point_is_usual = all(loader.extract.point_is_usual for loader in self._loaders.values())
        for convention in computed.values():
            convention.settle(options, [*inherited.values(), *computed.values()], point_is_usual)
        return inherited | computed

    def _result(self) -> Iterator[pl.DataFrame]:
        for frame in self._scratch.batches(_RESULT):
            yield frame.rename(dict(zip(frame.columns, self._table.selected, strict=False)))

    def _completed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With every column, in one order."""
        schema = polars_schema(self.columns) | {KEY_HASH: pl.Int64(), ROW_HASH: pl.Int64(), MATCHES: pl.Int16()}
        blanks = {name: pl.lit(1 if name == MATCHES else None, dtype) for name, dtype in schema.items()}
        rows = rows.with_columns(**{name: blank for name, blank in blanks.items() if name not in rows.columns})
        marks = sorted(set(rows.columns) - schema.keys())
        return pl.DataFrame([rows[name] for name in (*schema, *marks)]).cast({MATCHES: pl.Int16})


def _without(rows: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    return rows.join(keys, on=keys.columns, how="anti", nulls_equal=True) if len(keys) else rows


def _of(file: str, types: Mapping[Origin, SqlType]) -> dict[str, SqlType]:
    return {origin.column: type_ for origin, type_ in types.items() if origin.table.table == file}
