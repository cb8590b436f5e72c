"""Staged tables for what the packages read from a database."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from sqlglot import exp

from marq_assets.onboarding.draft import Draft, column_name, in_house_style, table_name
from marq_assets.onboarding.keys import Candidate
from marq_assets.onboarding.proposals import is_likely_secret
from marq_assets.onboarding.ssis.expressions import UNKNOWN, Evaluation
from marq_assets.onboarding.ssis.files import UnreadableError
from marq_assets.onboarding.ssis.formulas import TODAY
from marq_assets.onboarding.ssis.origin import PackageSource
from marq_assets.onboarding.ssis.query import PackageQuery
from marq_assets.onboarding.ssis.reads import FlowRead, plain_table
from marq_assets.onboarding.ssis.relations import FlowRelation, Namer, Stage, table_sql
from marq_assets.onboarding.ssis.row_steps import FROM_THE_CLOCK, SENSITIVE
from marq_assets.onboarding.ssis.rows import PathColumn
from marq_assets.onboarding.ssis.table_text import TableText, existing_table
from marq_assets.onboarding.ssis.values import UNTYPED, name_sql, unsized
from marq_assets.project.kinds import TableKind
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.queries import DUCKDB, table_references
from marq_assets.project.sensitive import unmasked_sensitive
from marq_assets.project.tables import StagedTable
from marq_assets.project.types import SqlType


@dataclass
class _Shared:
    text: TableText
    query: PackageQuery
    saved: dict[str, SqlType] = field(default_factory=dict)


class DatabaseStages:
    """Writes each once, however many flows read it."""

    def __init__(self, project: Project, origin: PackageSource, namer: Namer) -> None:
        self._project, self._origin, self._namer = project, origin, namer
        self._first_database = ""
        self._shared: dict[tuple[str, str], list[_Shared]] = {}

    def copy(self, read: FlowRead, name: TableName, mapping: Mapping[str, str], merged_on: Candidate | None) -> Stage:
        """For a flow that only copies. `mapping` gives each destination column's source; none means all."""
        query = read.at_source()
        selected = _selected(query)
        mapping = dict(mapping or zip(selected, selected, strict=True))
        if unused := [own for own in selected if own not in map(str.lower, mapping.values())]:
            query.notes.append(
                f"Left out, since the destination does not take them from the source: {', '.join(unused)}."
            )
        saved = {own.lower(): type_ for own, type_ in read.saved.items()}
        types = {new.lower(): saved.get(old.lower(), UNTYPED) for new, old in mapping.items()}
        text = TableText(name, TableKind.STAGE, f"Imported from {read.component.task.package.name}.")
        columns = self._choose(query, mapping, types)
        self._fill(text, read, query, {column.name: column.type for column in columns.values()}, merged_on)
        text.to_do += _lost(query)
        return Stage(text, _relation(text, columns))

    def shared(self, read: FlowRead, used: Collection[str], ordered: bool) -> Stage:
        """For a model to read. All columns are staged, so that the source's key is there, but for unused secrets."""
        query = read.at_source()
        order = query.ordering() if ordered else []
        saved = {own.lower(): type_ for own, type_ in read.saved.items()}
        own_key = query.own_key
        needed = {*used, *(own for own, _ in order)}
        kept = [own for own in _selected(query) if own in needed or not is_likely_secret(own)]
        columns = self._choose(query, {own: own for own in kept}, saved)
        if whole := _whole_table(query.tree):
            whole.set("alias", None)
            for column in query.tree.find_all(exp.Column):
                column.set("table", None)
        identity = (
            ", ".join(dict.fromkeys(place.database or place.server for place in read.places)),
            (whole or query.tree).sql(comments=False),
        )
        shared = self._find(identity, read, query)
        present = _selected(shared.query)
        if (added := [c for c in query.tree.selects if c.alias_or_name.lower() not in present]) or not shared.text.body:
            shared.query.tree.selects.extend(added)
            shared.saved |= {column.name: column.type for column in columns.values()}
            self._fill(shared.text, read, shared.query, shared.saved, None)
        sort = tuple(
            f"{name_sql(columns[own].name)}{' desc' * descends}{_nulls(descends, query.dialect)}"
            for own, descends in order
            if columns[own].is_real
        )
        relation = _relation(shared.text, columns, sort)
        if not relation.key and all(own in columns and columns[own].is_real for own in own_key):
            relation = replace(relation, key=tuple(columns[own].name for own in own_key))
        return Stage(shared.text, relation, _lost(query))

    def _find(self, identity: tuple[str, str], read: FlowRead, query: PackageQuery) -> _Shared:
        def serves(table: StagedTable) -> bool:
            theirs, ours = (_whole_table(tree) or tree for tree in (table.query, query.tree))
            has_all = set(_selected(query)) <= set(table.selected) and not table.header.where
            return has_all and _spelled(theirs) == _spelled(ours) and self._origin.system in table.header.source

        for shared in self._shared.setdefault(identity, []):
            if not (table := existing_table(self._project, shared.text.name)) or (
                isinstance(table, StagedTable) and serves(table)
            ):
                return shared
        first = next((table.name for table in table_references(query.tree)), read.component.name)
        name = self._namer(table_name(self._origin.system, first), read.component.name, serves)
        text = TableText(name, TableKind.STAGE, f"Imported from {read.component.task.package.name}.")
        if any(database != identity[0] and sql == identity[1] for database, sql in self._shared):
            text.gaps.append(f"the packages read this from two databases. Set `source` to the system of {identity[0]}.")
        self._shared[identity].append(_Shared(text, query))
        return self._shared[identity][-1]

    def _choose(
        self, query: PackageQuery, mapping: Mapping[str, str], types: Mapping[str, SqlType]
    ) -> dict[str, PathColumn]:
        """Gives the query these columns, but for those that are not to be staged."""
        clocks = query.clock_columns
        timed = {new: old for new, old in mapping.items() if old.lower() not in clocks}
        if not timed:
            raise UnreadableError("no column of the source reaches the destination.")
        query.choose_columns(timed)
        query.refuse_run_time_values()
        draft = self._draft(TableName("any", "table"), query)
        sensitive = unmasked_sensitive(draft.table(self._project.settings), self._project.settings)
        if not (kept := {own: own for own in _selected(query) if own not in sensitive}):
            raise UnreadableError("all of its columns are listed as `sensitive`. Stage them under [mask] by hand.")
        query.choose_columns(kept)
        columns = {}
        for new in mapping:
            name = column_name(new)
            omitted = FROM_THE_CLOCK if new not in timed else SENSITIVE if name in sensitive else ""
            stand_in = TODAY if new not in timed else None
            columns[new.lower()] = PathColumn(name, types.get(new.lower(), UNTYPED), omitted=omitted, stand_in=stand_in)
        return columns

    def _draft(self, name: TableName, query: PackageQuery) -> Draft:
        return Draft(name, self._origin.system, "", query.tree, dialect=query.dialect, notes=list(query.notes))

    def _fill(
        self,
        text: TableText,
        read: FlowRead,
        query: PackageQuery,
        saved: Mapping[str, SqlType],
        merged_on: Candidate | None,
    ) -> None:
        draft = self._draft(text.name, query)
        draft.dialect = None
        database = next((place.database for place in read.places), "")
        self._first_database = self._first_database or database
        if database not in ("", self._first_database):
            draft.notes.append(
                f"The package read it from {database}, and others from {self._first_database}. Check `source`."
            )
        self._origin.choose_dialect(draft, query, read.component.connection.dialect)
        table = draft.table(self._project.settings)
        found = self._origin.column_types(table)
        types = {name: found.get(name) or saved.get(name, UNTYPED) for name in table.selected}
        evaluation = Evaluation(read.component.task.variables)
        stamp = _named_column(evaluation.variable("cdcField"), query.stamps, query, draft)
        year = _named_column(evaluation.variable("yearField"), [], query, draft)
        if stamp and not (types[stamp].is_dated or types[stamp] == UNTYPED):
            draft.notes.append(f"The package narrows its reads by {stamp}, which is no date, so marq does not.")
            stamp = None
        if not existing_table(self._project, text.name):
            self._origin.find_key(draft, table, query, merged_on)
        text.key, text.key_from, text.notes = draft.key, draft.key_from, draft.notes
        text.settings = {"source": draft.system, "changed_at": stamp, "year": year, "dialect": draft.dialect}
        text.body = in_house_style(query.tree, draft.dialect or DUCKDB)
        if not found:  # so that models can be compiled before the source is reached
            text.sections["types"] = {name: str(unsized(own)) for name, own in types.items() if own != UNTYPED}


def _selected(query: PackageQuery) -> list[str]:
    return [column.alias_or_name.lower() for column in query.tree.selects]


def _spelled(tree: exp.Expr) -> str:
    return tree.sql(comments=False, identify=True).lower()


def _whole_table(query: exp.Query) -> exp.Table | None:
    renames = any(isinstance(column, exp.Alias) for column in query.selects)
    return None if renames or query.args.get("where") else plain_table(query)


def _nulls(descends: bool, dialect: str) -> str:
    """NULL is the least value to SQL Server, and the greatest to the others."""
    return " nulls first" * (descends != (dialect == "tsql"))


def _lost(query: PackageQuery) -> list[str]:
    return [
        f"the filter {shown} has its value only while the package runs. Put it back." for shown in query.lost_filters
    ]


def _relation(text: TableText, columns: Mapping[str, PathColumn], order: tuple[str, ...] = ()) -> FlowRelation:
    return FlowRelation(table_sql(text.name), columns, text.key, order=order, history=table_sql(text.name.history))


def _named_column(spelled: str, otherwise: list[exp.Expr], query: PackageQuery, draft: Draft) -> str | None:
    """The staged column that a variable names, or else the first of some that the package compares."""
    if spelled.strip() not in ("", UNKNOWN):
        *qualifiers, name = (part.strip('"[] ') for part in spelled.split("."))
        otherwise = [exp.column(name, *qualifiers[-1:])]
    for value in otherwise[:1]:
        is_alias = isinstance(value, exp.Column) and not value.table and value.name.lower() in draft.columns
        if found := query.output_of(value) or (value.name.lower() if is_alias else None):
            return found
        shown = value.sql(query.dialect, comments=False)
        draft.notes.append(f"The package narrows its reads by {shown}, which is not a staged column, so marq does not.")
    return None
