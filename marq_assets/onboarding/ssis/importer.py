"""`marq import-ssis`."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sqlglot import exp
from sqlglot.errors import SqlglotError

from marq_assets.onboarding.draft import Draft, Outcome, existing_file, identifier, table_name
from marq_assets.onboarding.keys import Candidate
from marq_assets.onboarding.ssis.expressions import UNKNOWN, Evaluation
from marq_assets.onboarding.ssis.files import File, UnreadableError, find_inputs, packages_in
from marq_assets.onboarding.ssis.flows import Component, Flow, Route
from marq_assets.onboarding.ssis.merges import merge_keys
from marq_assets.onboarding.ssis.origin import PackageSource
from marq_assets.onboarding.ssis.package import Package, Task
from marq_assets.onboarding.ssis.query import PackageQuery
from marq_assets.project.errors import MarqError, ProjectError
from marq_assets.project.names import AUDIT_COLUMNS, LANDING_SUFFIX, STAGE_COLUMNS, TableName
from marq_assets.project.project import Project
from marq_assets.project.table_file import TableFile

_STAGE_AUDIT = {column.name for column in STAGE_COLUMNS}
_AUDIT = _STAGE_AUDIT | {column.name for column in AUDIT_COLUMNS}
_DEFAULT_SCHEMA = "dbo"
# Execute SQL tasks whose one statement is a step of any load.
_STEP_OF_A_LOAD = re.compile(
    r"(truncate\s+table\s+\S+|alter\s+index\s+\S+\s+on\s+\S+\s+(disable|rebuild)"
    rf"|exec(ute)?\s+\S*{LANDING_SUFFIX}\]?\.\S+[\s?,@\w=]*|update\s+\S+\s+set\s+\[?sys_hash_id\]?\s*=[^;]*)[\s;]*",
    re.IGNORECASE,
)


@dataclass
class PackageReport:
    package: str
    tables: list[Outcome] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)  # steps that marq's own load does
    not_carried_over: list[str] = field(default_factory=list)
    error: str | None = None  # why none of it could be read


class Importer:
    def __init__(self, project: Project, system: str) -> None:
        self._project = project
        self.origin = PackageSource(project, system)
        self._merges: dict[TableName, Candidate] = {}
        self._imported_from: dict[TableName, str] = {}

    def run(self, paths: Sequence[Path]) -> Iterator[PackageReport]:
        inputs = find_inputs(paths)
        for script in inputs.scripts:
            try:
                content = script.read()  # Management Studio saves scripts as UTF-16 unless told otherwise
                self._learn_keys(content.decode(json.detect_encoding(content), "replace"), Path(script.name).name)
            except UnreadableError as error:
                yield PackageReport(script.name, error=str(error))
        for path in inputs.packages:
            try:
                yield from map(self._package, packages_in(path))
            except UnreadableError as error:
                yield PackageReport(str(path), error=str(error))

    def _learn_keys(self, script: str, place: str) -> None:
        for target, key in merge_keys(script):
            self._merges.setdefault(_staged_name(target), Candidate(key, f"the MERGE in {place}"))

    def _package(self, file: File) -> PackageReport:
        report = PackageReport(file.name)
        try:
            package = Package(file)
            tasks = list(package.tasks())
            for task in tasks:
                self._learn_keys("" if task.disabled else task.statement, f'the task "{task.name}"')
            for task in tasks:
                self._task(package, task, report)
        except UnreadableError as error:
            report.error = str(error)
        except RecursionError:
            report.error = "it is nested too deeply to be read."
        return report

    def _task(self, package: Package, task: Task, report: PackageReport) -> None:
        described = f'{task.kind} "{task.name}"'
        if task.disabled:
            report.not_carried_over.append(f"{described}, which is disabled")
        elif task.pipeline is not None:
            self._flow(package, Flow(task, task.pipeline), report)
        elif _STEP_OF_A_LOAD.fullmatch(task.statement.strip()):
            report.replaced.append(described)
        else:
            report.not_carried_over.append(described)

    def _flow(self, package: Package, flow: Flow, report: PackageReport) -> None:
        accounted_for: list[Component] = []
        for route in flow.routes():
            accounted_for += [route.destination, *route.sources]
            try:
                report.tables.append(self._route(package, route, Path(report.package).name))
            except (UnreadableError, ProjectError) as error:
                sources = " and ".join(source.described() for source in route.sources)
                report.not_carried_over.append(f'{sources} into "{route.destination.name}": {error}')
        for part in flow.components:
            if part not in accounted_for:
                (report.replaced if _only_audits(part) else report.not_carried_over).append(part.described())

    def _route(self, package: Package, route: Route, package_name: str) -> Outcome:
        source, *others = route.sources
        if others:
            raise UnreadableError("it combines several sources. Stage each, and combine them in a model.")
        if not source.is_database_source:
            raise UnreadableError("it reads no database. For a file, use `marq add` on a source with `path`.")
        evaluation = Evaluation(source.task.variables)
        name = _destination(route.destination.table(evaluation))
        if name in self._imported_from:
            raise UnreadableError(f"it also fills {name}, which was imported from {self._imported_from[name]}.")
        dialect = package.dialect_of(source.connection)
        query = PackageQuery(source.query(evaluation), self.origin.dialects(dialect))
        query.tidy_names(self.origin.schema)
        saved = [identifier(column, query.dialect) for column in route.source_columns.values()]
        query.name_columns(saved or self.origin.star_columns(query))
        notes = [*_take_mapped_columns(query, route), *evaluation.notes, *query.notes]
        query.refuse_run_time_values()
        notes += [f"Not carried over: {part.described()}." for part in route.between if not _only_audits(part)]
        draft = Draft(name, self.origin.system, f"Imported from {package_name}.", query.tree, notes=notes)
        self.origin.choose_dialect(draft, query, dialect)
        draft.changed_at = _column_in_variable("cdcField", evaluation, query, draft, query.stamps)
        draft.year = _column_in_variable("yearField", evaluation, query, draft)
        if path := existing_file(self._project.root, name):
            return self._kept(draft, path)
        table = draft.table(self._project.settings)
        self.origin.find_key(draft, table, query, self._merges.get(name))
        self._imported_from[name] = package_name
        return draft.save(self._project.root)

    def _kept(self, draft: Draft, path: Path) -> Outcome:
        notes = []
        with suppress(MarqError):
            present = TableFile(path, self._project.settings).table(frozenset()).selected
            if lacking := [name for name in draft.columns if name not in present]:
                notes.append(f"The package also stages {', '.join(lacking)}. Add to the file those that you need.")
        return Outcome(draft.name, draft.file, written=False, notes=notes)


def _only_audits(component: Component) -> bool:
    columns = {name.lower() for name in component.computed_columns}
    return bool(columns) and columns <= _AUDIT


def _staged_name(table: exp.Table) -> TableName:
    return table_name((table.db or _DEFAULT_SCHEMA).lower().removesuffix(LANDING_SUFFIX), table.name)


def _destination(text: str) -> TableName:
    if text.strip() and UNKNOWN not in text:
        with suppress(SqlglotError):
            return _staged_name(exp.to_table(text, dialect="tsql"))
    raise UnreadableError("the destination's table is not named, or only while the package runs.")


def _take_mapped_columns(query: PackageQuery, route: Route) -> Iterator[str]:
    """Give the query the destination's columns, under its names, so that `marq adopt` finds the same table."""
    selected = [column.alias_or_name.lower() for column in query.tree.selects]
    filled = route.mapping()
    mapping = {new: old for new, old in filled.items() if old} or {name: name for name in selected}
    taken = {old.lower() for old in mapping.values()}
    if unused := [name for name in selected if name not in taken]:
        yield f"Left out, since the destination does not take them from the source: {', '.join(unused)}."
    if computed := [new for new, old in filled.items() if not old and new.lower() not in {*_AUDIT, *taken}]:
        yield f"Left out, since the data flow computes them: {', '.join(computed)}. Compute them in a model."
    if not (mapping := {new: old for new, old in mapping.items() if new.lower() not in _STAGE_AUDIT}):
        raise UnreadableError("no column of the source reaches the destination.")
    query.choose_columns(mapping)


def _column_in_variable(
    variable: str, evaluation: Evaluation, query: PackageQuery, draft: Draft, otherwise: Sequence[str] = ()
) -> str | None:
    text = evaluation.variable(variable).strip()
    if text in ("", UNKNOWN):
        text = next(iter(otherwise), "")
    if not text:
        return None
    name = re.sub(r"^[\w.]+\.", "", re.sub(r'["\[\]]', "", text)).lower()
    if column := query.names_of_columns().get(name) or (name if name in draft.columns else None):
        return column
    draft.notes.append(f"The package narrows its reads by {text}, which is not a staged column, so marq does not.")
    return None
