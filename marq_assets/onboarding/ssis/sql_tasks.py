"""Execute SQL tasks: those that marq's load makes needless, and those that become procedures."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from sqlglot import exp

from marq_assets.onboarding.draft import table_name
from marq_assets.onboarding.ssis.connections import Connection
from marq_assets.onboarding.ssis.expressions import UNKNOWN
from marq_assets.onboarding.ssis.files import UnreadableError
from marq_assets.onboarding.ssis.merges import without_comments
from marq_assets.onboarding.ssis.package import Package, Task
from marq_assets.onboarding.ssis.query import holds_a_secret
from marq_assets.onboarding.ssis.rows import free_name
from marq_assets.onboarding.ssis.scripts import BATCH_END, OBJECT_NAME, named_tables, written_tables
from marq_assets.onboarding.ssis.table_text import TableText
from marq_assets.onboarding.ssis.tables import ImportedTables
from marq_assets.project.errors import ProjectError
from marq_assets.project.kinds import TableKind
from marq_assets.project.names import LANDING_SUFFIX
from marq_assets.project.project import Project
from marq_assets.project.queries import parse_statements

_SCHEMA = "tasks"
_FLAGS = re.IGNORECASE | re.DOTALL
_STEP_OF_ANY_LOAD = re.compile(
    r"alter\s+index\s+\S+\s+on\s+\S+\s+(disable|rebuild)|set\s+nocount\s+on"
    rf"|exec(ute)?\s+\S*{LANDING_SUFFIX}\]?\.\S+[\s?,@\w=]*|update\s+\S+\s+set\s+\[?sys_hash_id\]?\s*=.*"
    rf"|(truncate\s+table|delete(\s+from)?)\s+\S*{LANDING_SUFFIX}\]?\.\S+|merge\s.*\busing\s.*{LANDING_SUFFIX}\]?\..*",
    _FLAGS,
)
# Whatever a statement does beyond testing and reading, with the object that it does it to.
_ACTION = re.compile(
    rf"\b(truncate\s+table|(?:drop|create|alter)\s+table(?:\s+if\s+exists)?|delete(?:\s+from)?|update|insert(?:\s+into)?"
    rf"|merge(?:\s+into)?|exec(?:ute)?|into|drop|create|alter|call|grant|revoke|backup|dbcc)\b\s*({OBJECT_NAME})?",
    _FLAGS,
)
_PLAIN = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Create, exp.Drop, exp.TruncateTable, exp.Query)
_SETS_UP = ("truncate", "drop table", "create table", "delete")


class SqlTasks:
    """Sorts them, once the flows' tables are known."""

    def __init__(self, project: Project, tables: ImportedTables, packages: Sequence[Package]) -> None:
        self._project, self._tables, self._packages = project, tables, packages
        self._procedures: dict[Task, TableText] = {}
        self._names = {target.name.table for target in tables.targets if target.name.schema == _SCHEMA}
        self._by_old_name = {t.place.name: text for t, text in tables.texts.items() if t.place}

    def is_needless(self, task: Task) -> bool:
        """It only empties or makes the flows' tables, or does a step of marq's own load."""
        code = without_comments(BATCH_END.sub(";", task.statement))
        statements = [own.strip() for own in code.split(";") if own.strip()]
        rest = re.sub(r"'[^']*'", "''", ";".join(own for own in statements if not _STEP_OF_ANY_LOAD.fullmatch(own)))
        filled = {target.place.name for target in self._tables.targets if target.place} | self._tables.scratch
        filled |= {
            name for part in self._tables.needless for name in named_tables(part.properties.get("OpenRowset", ""))
        }
        actions = [(" ".join(verb.lower().split()), named_tables(name)) for verb, name in _ACTION.findall(rest)]
        sets_up = all(verb.startswith(_SETS_UP) and names and names <= filled for verb, names in actions)
        if re.search(r"(?i)\bdelete\b[^;]*\b(where|join)\b(?!\s*\S+\s*>=?\s*-?[01]\s*(;|$))", rest):
            sets_up = False
        applies_updates = bool(self._tables.scratch & named_tables(rest)) and written_tables(rest) <= filled
        applies_updates &= not any(verb.startswith("exec") for verb, _ in actions)
        return bool(statements) and (not rest or (bool(actions) and (sets_up or applies_updates)))

    def procedure(self, task: Task) -> TableText:
        """Raises UnreadableError for a task that cannot be one."""
        if task not in self._procedures:
            self._procedures[task] = self._written(task)
        return self._procedures[task]

    def _written(self, task: Task) -> TableText:
        assert task.sql_data is not None
        sql, connection = task.statement.strip(), task.package.connection(task.sql_data.get("Connection", ""))
        if not sql or UNKNOWN in sql:
            raise UnreadableError("its statement is in a file, or is known only while the package runs.")
        if holds_a_secret(sql):
            raise UnreadableError("its statement may hold a password.")
        if not _ACTION.search(re.sub(r"'[^']*'", "''", without_comments(sql))) and _reads_only(sql):
            raise UnreadableError("it only reads, as for a variable. marq keeps its own record of what it has loaded.")
        if self._is_at_a_source(connection):
            raise UnreadableError("it runs at a source, and marq only reads those.")
        self._names.add(name := free_name(f"{PurePath(task.package.name).stem} {task.name}", self._names))
        text = TableText(table_name(_SCHEMA, name), TableKind.PROCEDURE, f'"{task.name}" of {task.package.name}.')
        text.body = self._in_the_warehouses_sql(BATCH_END.sub(";", sql), connection.dialect or "tsql", text)
        self._procedures[task] = text  # ends a cycle
        before = [
            *self._before(task.earlier, set()),
            *(self._by_old_name.get(own) for own in sorted(named_tables(sql))),
        ]
        earlier = list(dict.fromkeys(own for own in before if own and own is not text and not self._follows(own, task)))
        text.settings["depends_on"] = [str(own.name) for own in earlier] or None
        text.gaps += [f"it follows {own.name}, which is a draft." for own in earlier if own.gaps]
        text.gaps += self._hindrances(task, text)
        try:
            text.table(self._project)
        except ProjectError as error:
            text.gaps.append(str(error))
        return text

    def _hindrances(self, task: Task, text: TableText) -> Iterator[str]:
        if task.condition or task.loops:
            yield f"it ran only {task.condition}." if task.condition else f"it ran in {task.loops[0].described()}."
        if task.element.find(".//ParameterBinding") is not None:
            yield "its parameters have their values only while the package runs."
        for target in self._tables.faults:
            if any(own.task in task.earlier for own in target.destinations):
                yield f"it follows {target.name}, which was not imported."
        if any(task in own.task.earlier for target in self._tables.targets for own in target.destinations):
            text.notes.append("It ran before a data flow. marq's tables do not wait for procedures.")
        written = written_tables(task.statement)
        for name in sorted(written & self._by_old_name.keys()):
            table = self._by_old_name[name]
            if table.kind.is_rebuildable and not self._follows(table, task):
                text.to_do.append(f"it changes {table.name}, which marq also writes. Say that in the table's SELECT.")
            else:
                yield f"it changes {table.name}, which only marq may write. Say that in a model."
        for part, place in self._tables.places_read():
            if place.name in written - self._by_old_name.keys() and task in part.task.earlier:
                text.to_do.append(
                    f'"{part.task.name}" reads {place.name}, which this fills, and no longer waits for it.'
                )
        for name in sorted(named_tables(task.statement) & self._by_old_name.keys()):
            if name != self._by_old_name[name].name:
                yield f"it names {name}, which is now {self._by_old_name[name].name}."

    def _follows(self, table: TableText, task: Task) -> bool:
        """Whether the flows that fill a table all come after a task."""
        flows = [own.task for t, text in self._tables.texts.items() if text is table for own in t.destinations]
        return bool(flows) and all(task in flow.earlier for flow in flows)

    def _before(self, tasks: Sequence[Task], seen: set[Package]) -> Iterator[TableText]:
        for task in (task for task in tasks if not task.disabled):
            yield from (
                text for t, text in self._tables.texts.items() if any(own.task is task for own in t.destinations)
            )
            for child in self._packages:
                if child.name.lower() == task.child_package and child not in seen:
                    yield from self._before(child.tasks, seen | {child})
            if task.sql_data is not None and not self.is_needless(task):
                try:
                    yield self.procedure(task)
                except UnreadableError:
                    continue

    def _is_at_a_source(self, connection: Connection) -> bool:
        filled = {own.connection.database for target in self._tables.targets for own in target.destinations}
        read = {part.connection.database for part, _ in self._tables.places_read()}
        return connection.database in read - filled

    def _in_the_warehouses_sql(self, sql: str, dialect: str, text: TableText) -> str:
        ours = self._tables.dialect
        if dialect == ours:
            return sql
        try:
            statements = list(filter(None, parse_statements(sql, "", dialect)))
        except ProjectError:
            statements = []
        is_plain = all(isinstance(own, _PLAIN) and not own.find(exp.Parameter, exp.Command) for own in statements)
        if statements and is_plain:
            text.notes.append(f"Translated from {dialect}, which the warehouse does not speak. Check it.")
            return ";\n\n".join(own.sql(ours, pretty=True) for own in statements)
        text.to_do.append(f"it is in {dialect}, which the warehouse does not speak, so it fails until it is rewritten.")
        return sql


def _reads_only(sql: str) -> bool:
    return bool(re.match(r"\s*(select|with|declare|set|if)\b", without_comments(sql), re.IGNORECASE))
