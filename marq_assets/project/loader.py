"""Reads a project's folder into its graph."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from sqlglot.errors import SqlglotError

from marq_assets.project.errors import ProjectError, suggestion
from marq_assets.project.headers import StageHeader
from marq_assets.project.macros import read_macros
from marq_assets.project.names import ETL_SCHEMA, TableName
from marq_assets.project.project import Project
from marq_assets.project.queries import name_of, outside_names, qualified, table_references
from marq_assets.project.sensitive import refuse_sensitive
from marq_assets.project.settings import SETTINGS_FILE, Settings, read_settings
from marq_assets.project.table_file import TableFile
from marq_assets.project.tables import Model, Table
from marq_assets.project.validation import validate

Graph = dict[TableName, frozenset[TableName]]


def project_root(given: Path | None = None) -> Path:
    return (given or Path(os.environ.get("MARQ_PROJECT") or ".")).resolve()


def load_project(root: Path, settings: Settings | None = None) -> Project:
    settings = settings or read_settings(root)
    files = _table_files(root, settings)
    upstream = {name: _owners(file.upstream(), file, files) for name, file in files.items()}
    served = {system for source in settings.sources.values() for system in source.serves}
    tables: dict[TableName, Table] = {}
    unserved: dict[str, tuple[TableName, ...]] = {}
    unfinished = Project(root, settings, tables, upstream, unserved)
    if not unfinished.partitions():
        raise ProjectError(f"{SETTINGS_FILE}: `first_year` lies in the future. Give the year of the first partition.")
    for name in _in_order(upstream, files):
        header = files[name].header
        if isinstance(header, StageHeader) and served.isdisjoint(header.source):
            unserved.update({system: (*unserved.get(system, ()), name) for system in header.source})
        elif upstream[name] <= tables.keys():
            tables[name] = _with_stars_expanded(files[name].table(upstream[name]), unfinished)
            validate(tables[name], tables)
            refuse_sensitive(tables[name], settings)
    tables = {name: _with_checks_that_can_run(table, tables, files) for name, table in tables.items()}
    waits_for = _waits_for(tables)
    return Project(root, settings, {name: tables[name] for name in _in_order(waits_for, files)}, waits_for, unserved)


def _table_files(root: Path, settings: Settings) -> dict[TableName, TableFile]:
    files, macros = dict[TableName, TableFile](), read_macros(root)
    for path in sorted((root / "sql").rglob("*.[sS][qQ][lL]")):
        parts = path.relative_to(root).parts
        if any(part.startswith(".") for part in parts):
            continue
        if len(parts) != 3:
            raise ProjectError(f"{'/'.join(parts)}: a table's file belongs at sql/<schema>/<table>.sql. Move it.")
        file = TableFile(path, settings, macros)
        if files.setdefault(file.name, file) is not file:
            raise ProjectError(f"{file.place}: {files[file.name].place} is also {file.name}. Remove one of them.")
    heirs: dict[str, TableFile] = {}
    for file in files.values():
        old = file.header.renamed_from
        if old and not TableName.parse(old).schema:
            raise ProjectError(f'{file.place}: write `renamed_from` with its schema, as "{file.name.schema}.{old}".')
        if old and heirs.setdefault(old, file) is not file:
            raise ProjectError(f"{file.place}: {heirs[old].place} is also `renamed_from` {old}. Only one can be.")
    for name in settings.tables:
        if TableName.parse(name) not in files:
            cure = suggestion(name, map(str, files)) or ' Write it as [tables."schema.table"].'
            raise ProjectError(f'{SETTINGS_FILE}: [tables."{name}"] names no table of this project.{cure}')
    return files


def _owners(read: Iterable[TableName], file: TableFile, files: Mapping[TableName, TableFile]) -> frozenset[TableName]:
    for name in sorted(read):
        owner = files.get(name.owner)
        if owner is None or (name.is_history and not isinstance(owner.header, StageHeader)):
            namesakes = [f" Did you mean `{other}`?" for other in files if other.table == name.table]
            cure = next(iter(namesakes), suggestion(str(name), map(str, files)))
            raise ProjectError(
                f"{file.place}: unknown table `{str(name).lstrip('.')}`."
                + (cure or " Name it as schema.table, and give it a file at sql/<schema>/<table>.sql.")
            )
    return frozenset(name.owner for name in read)


def _in_order(graph: Graph, files: Mapping[TableName, TableFile]) -> list[TableName]:
    try:
        return list(TopologicalSorter({name: sorted(graph[name]) for name in sorted(graph)}).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise ProjectError(
            f"{files[cycle[0]].place}: these tables form a cycle: {' reads '.join(map(str, cycle))}. "
            "Move what they share into a table of its own."
        ) from None


def _with_stars_expanded(table: Table, project: Project) -> Table:
    if not isinstance(table, Model):
        return table
    read = set(map(name_of, table_references(table.query)))
    if procedures := sorted(name for name in read if not project.tables[name.owner].kind.has_rows):
        raise ProjectError(f"{table.file}: {procedures[0]} is a procedure, which has no rows to read.")
    if "*" not in table.selected:
        return table
    try:
        expanded = qualified(table.query, {name: project.columns_of(name) for name in read}, table.dialect)
        selected = tuple(name.lower() for name in expanded.named_selects)
    except SqlglotError:
        selected = ("*",)
    if "*" in selected or any(name.startswith("_col_") for name in selected):
        raise ProjectError(f"{table.file}: marq cannot tell which columns the star stands for. Name them.")
    return replace(table, selected=selected)


def _with_checks_that_can_run(
    table: Table, tables: Mapping[TableName, Table], files: Mapping[TableName, TableFile]
) -> Table:
    def can_run(read: frozenset[TableName]) -> bool:
        in_project = [name for name in read if name.schema != ETL_SCHEMA]
        return _owners(in_project, files[table.name], files) <= tables.keys()

    return replace(table, checks=tuple(check for check in table.checks if can_run(check.reads)))


def _waits_for(tables: Mapping[TableName, Table]) -> Graph:
    """Wherever it makes no cycle, a table also waits for what its checks read, and for what a procedure makes."""
    graph = {name: table.upstream for name, table in tables.items()}

    procedures = [table for table in tables.values() if not table.kind.has_rows]

    def reaches(start: TableName, goal: TableName) -> bool:
        seen, front = set[TableName](), {start}
        while front:
            seen |= front
            front = {parent for name in front for parent in graph[name]} - seen
        return goal in seen

    for name, table in tables.items():
        read = {read.owner for check in table.checks for read in check.reads} & tables.keys()
        for other in sorted(read | _makers(table, procedures)):
            if not reaches(other, name):
                graph[name] |= {other}
    return graph


def _makers(table: Table, procedures: Sequence[Table]) -> set[TableName]:
    """The procedures that name a function, type or file that the table uses."""
    queries = [*([table.query] if isinstance(table, Model) else []), *(check.query for check in table.checks)]
    names = [name for query in queries for name in outside_names(query)] if procedures else []
    used = [re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.IGNORECASE) for name in names]
    return {procedure.name for procedure in procedures if any(name.search(procedure.sql) for name in used)}
