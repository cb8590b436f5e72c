"""Reads one table's file."""

import re
from pathlib import Path
from typing import Any

from sqlglot import exp

from marq_assets.project.declaration import declare, parse_toml, read_text
from marq_assets.project.errors import ProjectError, suggestion
from marq_assets.project.headers import FactHeader, Header, ModelHeader, ProcedureHeader, StageHeader
from marq_assets.project.macros import Macros, expanded
from marq_assets.project.names import ETL_SCHEMA, HISTORY_SUFFIX, LANDING_SUFFIX, WORK_SCHEMA, TableName
from marq_assets.project.queries import (
    DUCKDB,
    column_comments,
    name_of,
    parse_condition,
    parse_query,
    table_references,
    with_variables,
)
from marq_assets.project.settings import SETTINGS_FILE, Settings
from marq_assets.project.tables import KINDS, Procedure, Table, UserCheck

_HEADER = re.compile(r"\s*/\*(.*?)\*/", re.DOTALL)
LONGEST_NAME = 55  # PostgreSQL keeps 63 bytes, and marq adds suffixes


class TableFile:
    """A file whose header is valid. Variables are put in later, since a table left out of the graph needs none."""

    def __init__(self, path: Path, settings: Settings, macros: Macros | None = None) -> None:
        self.path, self._macros = path, macros or {}
        self.place = f"sql/{path.parent.name}/{path.name}"
        self.name = self._name()
        self._parsed: dict[str, exp.Query] = {}
        text = read_text(path, self.place)
        found = _HEADER.match(text)
        if not found:
            raise ProjectError(f'{self.place}: the file must start with a /* */ comment that holds kind = "...".')
        self.header = self._header(parse_toml(found[1], self.place), settings)
        self._lines_above = "\n" * found[0].count("\n")  # so that a parser's line numbers are the file's
        self._variables = {"first_year": settings.first_year, **self.header.vars, **settings.vars}
        self._dialect = self.header.dialect or DUCKDB
        self._body = self._expanded(self._lines_above + text[found.end() :], self.place)[len(self._lines_above) :]

    def upstream(self) -> frozenset[TableName]:
        if isinstance(self.header, ProcedureHeader):
            return frozenset(map(TableName.parse, self.header.depends_on))
        if not isinstance(self.header, ModelHeader):
            return frozenset()
        unset = dict.fromkeys(re.findall(r"\$(\w+)", self._body.lower()), 0)
        query = self._query(with_variables(self._body, unset | self._variables, self.place, self._dialect))
        lookups = self.header.lookups.values() if isinstance(self.header, FactHeader) else ()
        access = self.header.row_access
        # A table of logins may be protected by itself.
        guards = {TableName.parse(access.table)} - {self.name} if access else set()
        dimensions = (TableName.parse(lookup.dimension) for lookup in lookups)
        return frozenset({*map(name_of, table_references(query)), *dimensions, *guards})

    def table(self, upstream: frozenset[TableName]) -> Table:
        """The table, with its columns as written: a model's stars are expanded once its upstream is known."""
        sql = self._bound(self._body, self.place)
        common: dict[str, Any] = {
            "name": self.name,
            "path": self.path,
            "sql": sql.strip(),
            "upstream": upstream,
            "checks": tuple(self._check(name) for name in self.header.checks),
        }
        if isinstance(self.header, ProcedureHeader):
            if not sql.strip():
                raise ProjectError(f"{self.place}: there is no SQL after the header. Add the statement to run.")
            return Procedure(**common, header=self.header, selected=(), comments={})
        query = self._query(sql)
        common |= {"query": query, "selected": output_names(query, self.place), "comments": column_comments(query)}
        if isinstance(self.header, StageHeader):
            common |= self._source_clauses(self.header)
        if not self.header.kind.is_marqs:
            self._refuse_all_but_its_columns(query)
        return KINDS[self.header.kind][1](**common, header=self.header)

    def _refuse_all_but_its_columns(self, query: exp.Query) -> None:
        read, clauses = table_references(query), {clause for clause, value in query.args.items() if value}
        is_plain = all(isinstance(column, exp.Column) and not column.is_star for column in query.selects)
        if list(map(name_of, read)) != [self.name] or clauses != {"expressions", "from_"} or not is_plain:
            raise ProjectError(
                f"{self.place}: an external table's file only lists its columns: `select a, b from {self.name}`. "
                "Filter, join or rename in a view that reads it."
            )
        names = output_names(query, self.place)
        for name in (name for name in self.header.key if name not in names):
            raise ProjectError(f"{self.place}: `key` names `{name}`, which the SELECT does not give.")

    def _name(self) -> TableName:
        name = TableName(self.path.parent.name.lower(), self.path.stem.lower())
        if not all(re.fullmatch(rf"[a-z0-9_]{{1,{LONGEST_NAME}}}", part) for part in (name.schema, name.table)):
            raise ProjectError(f"{self.place}: name folder and file with up to {LONGEST_NAME} letters, digits and _.")
        if name.schema in (ETL_SCHEMA, WORK_SCHEMA) or name.schema.endswith((LANDING_SUFFIX, HISTORY_SUFFIX)):
            raise ProjectError(f"{self.place}: marq keeps the schema `{name.schema}` for itself. Rename the folder.")
        return name

    def _header(self, fields: dict[str, Any], settings: Settings) -> Header:
        overrides = settings.tables.get(str(self.name), {})
        for setting, value in overrides.items():
            merges = isinstance(value, dict) and isinstance(fields.get(setting), dict)
            fields[setting] = fields[setting] | value if merges else value
        kind = fields.get("kind")
        if not isinstance(kind, str) or kind not in KINDS:
            cause = f"kind `{kind}` is unknown.{suggestion(str(kind), KINDS)}" if kind else "`kind` is missing."
            raise ProjectError(f"{self.place}: {cause} The kinds are: {', '.join(KINDS)}.")
        place = f'{self.place} with [tables."{self.name}"] of {SETTINGS_FILE}' if overrides else self.place
        return declare(KINDS[kind][0], fields, place)

    def _expanded(self, text: str, place: str) -> str:
        """SQL in an engine's own dialect is sent as written."""
        return expanded(text, self._macros, place) if self._dialect == DUCKDB and self.header.kind.has_rows else text

    def _bound(self, text: str, place: str) -> str:
        return with_variables(text, self._variables, place, self._dialect)

    def _query(self, sql: str) -> exp.Query:
        if sql not in self._parsed:
            self._parsed[sql] = parse_query(self._lines_above + sql, self.place, self._dialect)
        return self._parsed[sql]

    def _check(self, name: str) -> UserCheck:
        check, place = self.header.checks[name], f"{self.place}, check `{name}`"
        sql = with_variables(expanded(check.sql, self._macros, place), self._variables, place)
        query = parse_query(sql, place)
        reads = frozenset(map(name_of, table_references(query)))
        return UserCheck(name, check.severity, check.description, sql, query, reads)

    def _source_clauses(self, header: StageHeader) -> dict[str, Any]:
        clauses: dict[str, str | None] = {"where": None, "delete_log": None}
        for setting, parse in (("where", parse_condition), ("delete_log", parse_query)):
            if text := getattr(header, setting):
                place = f"{self.place}, `{setting}`"
                clauses[setting] = bound = self._bound(self._expanded(text, place), place)
                parse(bound, place, self._dialect)
        return clauses


def output_names(query: exp.Query, place: str) -> tuple[str, ...]:
    names = []
    for column in query.selects:
        if column.find(exp.Columns) or column.is_star:
            names.append("*")
        elif isinstance(column, exp.Alias | exp.Column) or (isinstance(column, exp.Subquery) and column.alias):
            names.append(column.alias_or_name.lower())
        else:
            shown = column.sql(DUCKDB, comments=False)
            raise ProjectError(f"{place}: the column `{shown}` has no name. Give it one with AS.")
    return tuple(names)
