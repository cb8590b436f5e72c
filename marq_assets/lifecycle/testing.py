"""`marq test`: builds a model in memory from the rows that a file gives, and compares it with those it expects."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, time
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from marq_assets.engine.connections import open_in_memory
from marq_assets.engine.engine import update_model
from marq_assets.lifecycle.compiling import Compiler
from marq_assets.lifecycle.testing_file import Example, ExampleFile, example_files
from marq_assets.lifecycle.testing_inputs import GivenTables
from marq_assets.lifecycle.testing_values import as_compared
from marq_assets.project.errors import MarqError, ProjectError, suggestion
from marq_assets.project.loader import load_project
from marq_assets.project.macros import read_macros
from marq_assets.project.names import UNKNOWN_MEMBER, TableName
from marq_assets.project.project import Project, utc_now
from marq_assets.project.queries import DUCKDB
from marq_assets.project.settings import SourceSettings
from marq_assets.project.table_file import TableFile
from marq_assets.project.tables import Dimension, Model
from marq_assets.project.types import Column
from marq_assets.state.runs import Run, RunOptions
from marq_assets.state.schema import create_etl_schema
from marq_assets.warehouse.base import Row, Warehouse
from marq_assets.warehouse.syntax import listed, quoted, relation

_TYPES_CURE = " A column with no values may need its type under [types]. Write dates and numbers with no quotes."


@dataclass(frozen=True)
class ExampleResult:
    """How one test ended."""

    name: str
    file: str
    table: str = ""
    columns: list[str] = field(default_factory=list)
    missing: list[Row] = field(default_factory=list)  # expected, and not given by the model
    unexpected: list[Row] = field(default_factory=list)
    error: str = ""  # the model failed
    mistake: str = ""  # the test's file is wrong

    @property
    def passed(self) -> bool:
        return not (self.missing or self.unexpected or self.error or self.mistake)


def run_tests(project: Project, names: Sequence[str] = ()) -> Iterator[ExampleResult]:
    """A name is that of a test, of a folder of them, or of the table tested."""
    files = _chosen(project.root, names)
    with closing(open_in_memory(project)) as memory:
        tester = _Tester(project, memory)
        for file in files:
            try:
                yield tester.run(file)
            except ProjectError as error:
                yield ExampleResult(file.name, file.place, mistake=str(error))


def _chosen(root: Path, names: Sequence[str]) -> list[ExampleFile]:
    files = example_files(root)
    called = {file: _names_of(file) for file in files} if names else {}
    patterns = {name: name.lower().replace("\\", "/").removeprefix("./").rstrip("/") for name in names}
    chosen = set[ExampleFile]()
    for name, pattern in patterns.items():
        if not (found := {file for file in files if any(fnmatchcase(own, pattern) for own in called[file])}):
            cure = suggestion(name, set[str]().union(*called.values())) or " Name a file in tests/, or a model."
            raise ProjectError(f"There is no test `{name}`.{cure}")
        chosen |= found
    return [file for file in files if file in chosen or not names]


def _names_of(file: ExampleFile) -> set[str]:
    paths = (Path(file.place), Path(file.place.removeprefix("tests/")), Path(file.path.name))
    names = {part.as_posix().lower() for path in paths for part in (path, path.with_suffix(""), *path.parents)}
    with suppress(ProjectError):
        names.add(file.read().table)
    return names


class _Tester:
    def __init__(self, project: Project, memory: Warehouse) -> None:
        self._served, self._memory = Compiler(project, memory), memory

    @cached_property
    def _whole(self) -> Compiler:
        """A test needs no source, so a table is tested even if none serves its system."""
        project = self._served.project
        sources = project.settings.sources | {"": SourceSettings(path="", serves=tuple(project.unserved))}
        return Compiler(load_project(project.root, project.settings.updated(sources=sources)), self._memory)

    def run(self, file: ExampleFile) -> ExampleResult:
        example, served = file.read(), self._served.project
        is_left_out = served.unserved and TableName.parse(example.table) not in served.tables
        compiler = self._whole if is_left_out else self._served
        model = _model(file, example, compiler.project)
        given = GivenTables(file, example, compiler.project, model)
        project = _with_variables(file, example, compiler.project, given.computed)
        today = example.today or project.date_of(utc_now())
        result = ExampleResult(file.name, file.place, example.table)
        with closing(open_in_memory(project)) as warehouse:
            try:
                create_etl_schema(warehouse)
                inputs = given.stored_in(warehouse, compiler, project, today)
                run = Run("test", datetime.combine(today, time()), today, RunOptions())
                _, state = update_model(warehouse, _model(file, example, project), inputs, run)
                return _compared(result, example, model, warehouse, state.columns)
            except ProjectError:
                raise
            except MarqError as error:
                is_of_types = "explicit type cast" in str(error) or "Cannot compare" in str(error)
                cause = str(error).partition("\n\tCandidate functions")[0]
                return replace(result, error=f"{model.file}: {cause}{_TYPES_CURE * is_of_types}")


def _model(file: ExampleFile, example: Example, project: Project) -> Model:
    model = project.tables.get(TableName.parse(example.table))
    if model is None:
        cure = suggestion(example.table, map(str, project.tables)) or " Name a model as schema.table."
        raise file.mistake(f"the project has no table `{example.table}`.{cure}", "table")
    if not isinstance(model, Model):
        raise file.mistake(f"{model.name} is not a model. Test a table, view, dimension or fact.", "table")
    if model.dialect != DUCKDB:
        raise file.mistake(f"{model.file} has a `dialect`, and tests run only DuckDB's SQL. Use a check.", "table")
    for number, row in enumerate(example.expect):
        for name in (name for name in row if name not in model.columns):
            cure = suggestion(name, model.columns) or f" Its columns are: {', '.join(model.columns)}."
            raise file.mistake(f"{model.name} has no column `{name}`.{cure}", "expect", number, name)
    return model


def _with_variables(file: ExampleFile, example: Example, project: Project, models: Sequence[Model]) -> Project:
    if not example.vars:
        return project
    known = {"first_year", *project.settings.vars, *(name for model in models for name in model.header.vars)}
    for name in (name for name in example.vars if name not in known):
        cure = suggestion(name, known) or " Remove it."
        raise file.mistake(f"{example.table} has no variable `{name}`.{cure}", "vars", name)
    settings, macros = project.settings.updated(vars=project.settings.vars | example.vars), read_macros(project.root)
    read_again = {
        model.name: replace(TableFile(model.path, settings, macros).table(model.upstream), selected=model.selected)
        for model in models
    }
    return replace(project, tables={**project.tables, **read_again})


def _compared(
    result: ExampleResult, example: Example, model: Model, warehouse: Warehouse, stored: Sequence[Column]
) -> ExampleResult:
    """With no column named, all are shown, and only the number of rows can agree."""
    types = {column.name: column.type for column in stored}
    names = list(dict.fromkeys(name for row in example.expect for name in row))
    names = names or ([] if example.expect else [name for name in model.selected if name in types])
    query = f"select {listed(names) or 1} from {relation(model.name)}"
    if isinstance(model, Dimension) and UNKNOWN_MEMBER not in (row.get(model.surrogate_key) for row in example.expect):
        query += f" where {quoted(model.surrogate_key)} <> {UNKNOWN_MEMBER}"

    def bag(rows: Sequence[Sequence[object]]) -> Counter[Row]:
        return Counter(
            tuple(as_compared(value, types[n]) for n, value in zip(names, row, strict=False)) for row in rows
        )

    found = bag(warehouse.rows(f"{query} order by all"))
    expected = bag([[row.get(name) for name in names] for row in example.expect])
    missing, unexpected = list((expected - found).elements()), list((found - expected).elements())
    return replace(result, columns=names, missing=missing, unexpected=unexpected)
