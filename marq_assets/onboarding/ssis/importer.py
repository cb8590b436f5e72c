"""`marq import-ssis`: reads every package, writes the tables' files, and keeps the checklist."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from marq_assets.onboarding.ssis.copies import audit_columns
from marq_assets.onboarding.ssis.files import File, UnreadableError, find_inputs, packages_in
from marq_assets.onboarding.ssis.flows import Component, Flow, Purpose
from marq_assets.onboarding.ssis.origin import PackageSource
from marq_assets.onboarding.ssis.package import Package, Task
from marq_assets.onboarding.ssis.scripts import Scripts
from marq_assets.onboarding.ssis.sql_tasks import SqlTasks
from marq_assets.onboarding.ssis.surroundings import loops_replaced
from marq_assets.onboarding.ssis.table_text import ImportedFile, TableText, existing_table
from marq_assets.onboarding.ssis.tables import ImportedTables
from marq_assets.onboarding.ssis.upkeep import Upkeep
from marq_assets.project.errors import ProjectError
from marq_assets.project.project import Project
from marq_assets.project.tables import Table


@dataclass
class PackageReport:
    """One package's part of the checklist."""

    package: str
    tables: list[ImportedFile] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)  # steps that marq's own load does
    not_carried_over: list[str] = field(default_factory=list)
    error: str | None = None  # why none of it could be read
    loads: int = 0  # its destinations
    whole_loads: int = 0  # those that came over with nothing left to do


class Importer:
    """Reads all packages before it writes, since one's flow may read or fill another's table."""

    def __init__(self, project: Project, system: str, files: str | None = None) -> None:
        self._project, self._files = project, files
        self._origin = PackageSource(project, system)
        self._scripts = Scripts()
        self._reports: list[PackageReport] = []
        self._packages: dict[Package, PackageReport] = {}
        self._flows: dict[Task, Flow] = {}
        self._saved: dict[TableText, ImportedFile] = {}
        self.warnings: list[str] = []

    def run(self, paths: Sequence[Path]) -> list[PackageReport]:
        with _without_parser_noise():
            self._read(paths)
            self._tables = ImportedTables(
                self._project, self._origin, self._files, self._scripts, [*self._flows.values()]
            )
            self._tables.write_all()
            self._sql_tasks = SqlTasks(self._project, self._tables, list(self._packages))
            for package, report in self._packages.items():
                for task in package.tasks:
                    try:
                        self._task(task, report)
                    except UnreadableError as error:
                        report.not_carried_over.append(f"{task.described()}: {error}")
                report.replaced = list(dict.fromkeys(report.replaced))
                report.not_carried_over = list(dict.fromkeys(report.not_carried_over))
        self.warnings = list(filter(None, (self._origin.warning, self._tables.files.warning)))
        return self._reports

    def _read(self, paths: Sequence[Path]) -> None:
        inputs = find_inputs(paths)
        for script in inputs.scripts:
            try:
                content = script.read()  # Management Studio saves scripts as UTF-16 unless told otherwise
                self._scripts.learn(content.decode(json.detect_encoding(content), "replace"), Path(script.name).name)
            except UnreadableError as error:
                self._reports.append(PackageReport(script.name, error=str(error)))
        for path in inputs.packages:
            try:
                self._reports += map(self._read_package, packages_in(path))
            except UnreadableError as error:
                self._reports.append(PackageReport(str(path), error=str(error)))

    def _read_package(self, file: File) -> PackageReport:
        try:
            package = Package(file)
            enabled = [task for task in package.tasks if not task.disabled]
            for task in enabled:
                self._scripts.learn(task.statement, f'the task "{task.name}"')
        except UnreadableError as error:
            return PackageReport(file.name, error=str(error))
        except RecursionError:
            return PackageReport(file.name, error="it is nested too deeply to be read.")
        self._flows |= {task: Flow(task, task.pipeline) for task in enabled if task.pipeline is not None}
        return self._packages.setdefault(package, PackageReport(file.name))

    def _task(self, task: Task, report: PackageReport) -> None:
        if task.disabled:
            report.not_carried_over.append(f"{task.described()}, which is disabled")
        elif task in self._flows:
            self._flow(self._flows[task], report)
        elif self._is_needless(task):
            report.replaced.append(task.described())
        elif task.sql_data is None:
            report.not_carried_over.append(task.described())
        else:
            self._save(self._sql_tasks.procedure(task), report)

    def _is_needless(self, task: Task) -> bool:
        if task.sql_data is not None:
            return self._sql_tasks.is_needless(task)
        runs_an_import = any(package.name.lower() == task.child_package for package in self._packages)
        inside = (flow for own, flow in self._flows.items() if task in own.loops)
        return (runs_an_import and not (task.condition or task.loops)) or any(task in loops_replaced(f) for f in inside)

    def _flow(self, flow: Flow, report: PackageReport) -> None:
        tables, carried, needless = self._tables, set[Component](), set[Component]()
        for part in (part for part in flow.components if part.is_destination):
            if part in tables.needless:
                report.replaced.append(f"{part.described()}: {tables.needless[part]}")
                needless |= set(part.above)
            else:
                self._destination(part, report)
                carried |= set(part.above)
            if (target := tables.target_of(part)) and target in tables.texts:
                said = " ".join(tables.texts[target].gaps)
                commands = [own for own in Upkeep(part, tables.reads_own_table).commands if own.described() not in said]
                needless |= {own for command in commands for own in (command, *command.above)} - carried
                needless |= set(commands)
        for part in (part for part in flow.components if not part.is_destination):
            is_own_lookup = part.role is Purpose.LOOKUP and tables.reads_own_table(part)
            is_command = part.role is Purpose.OLEDB_COMMAND
            if (
                is_own_lookup
                or audit_columns(part) is not None
                or (part in needless and (is_command or part not in carried))
            ):
                report.replaced.append(part.described())
            elif is_command or part not in carried:
                report.not_carried_over.append(part.described() + ", which leads to no table" * (not is_command))

    def _destination(self, destination: Component, report: PackageReport) -> None:
        tables = self._tables
        report.loads += 1
        if not (target := tables.target_of(destination)):
            unnamed = destination.role is Purpose.TABLE_DESTINATION and destination.above
            cause = ": its table is not named, or only while the package runs." if unnamed else ""
            report.not_carried_over.append(destination.described() + cause)
        elif target in tables.faults:
            sources = " and ".join(part.described() for part in destination.above if not part.inputs)
            report.not_carried_over.append(f'{sources} into "{destination.name}": {tables.faults[target]}')
        else:
            stages = [tables.stages[part] for part in reversed(destination.above) if part in tables.stages]
            texts = [*stages, tables.texts[target]]
            for text in texts:
                self._save(text, report)
            report.whole_loads += not any(text.gaps or text.to_do for text in texts)

    def _save(self, text: TableText, report: PackageReport) -> None:
        if any(own.table == text.name for own in report.tables):
            return
        if text in self._saved:
            report.tables.append(replace(self._saved[text], written=False, notes=["An earlier package has it too."]))
        else:
            present = existing_table(self._project, text.name)
            lacking = self._lacking(text, present) if present else []
            said = present.header.description if present else ""
            if said.startswith("Imported from") and said != text.description and text in self._tables.texts.values():
                text.to_do.append(
                    "its file is from another package. If both fill it, remove it and import them together."
                )
            self._saved[text] = text.save(self._project.root)
            report.tables.append(replace(self._saved[text], notes=[*self._saved[text].notes, *lacking]))
        report.not_carried_over += [f"{text.name}: {said}" for said in (*text.gaps, *text.to_do)]

    def _lacking(self, text: TableText, present: Table) -> list[str]:
        """Of a file that is kept."""
        try:
            lacking = ", ".join(name for name in text.table(self._project).selected if name not in present.selected)
        except ProjectError:
            return []
        verb = "stages" if text.kind.keeps_history else "fills"
        return [f"The package also {verb} {lacking}. Add to the file those that you need."] if lacking else []


@contextmanager
def _without_parser_noise() -> Iterator[None]:
    """sqlglot logs each statement that it does not know. The checklist says what that means."""
    logger = logging.getLogger("sqlglot")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
