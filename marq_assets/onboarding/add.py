"""`marq add`: staged tables' files from a source's catalogue."""

from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase

from sqlglot import exp

from marq_assets.engine.connections import open_source
from marq_assets.onboarding.draft import (
    Draft,
    Outcome,
    column_name,
    existing_file,
    file_of,
    identifier,
    named,
    table_name,
)
from marq_assets.onboarding.keys import Candidate, KeyFinder
from marq_assets.onboarding.proposals import is_likely_secret, likely_stamp, likely_year
from marq_assets.project.errors import MarqError, ProjectError, TableError, suggestion
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.sensitive import is_sensitive
from marq_assets.project.tables import StagedTable
from marq_assets.project.types import Column
from marq_assets.sources.base import CatalogueTable, MissingTableError, Source, SourceError


class Adder:
    """Drafts staged tables' files from a source's catalogue."""

    def __init__(self, project: Project, source: str, system: str | None, key: Sequence[str]) -> None:
        self._project = project
        self._source = open_source(project, source)
        self._keys = KeyFinder(self._source)
        self._key = tuple(dict.fromkeys(name.strip().lower() for name in key))
        serves = self._source.settings.serves
        if system and system.lower() not in serves:
            raise ProjectError(f"{self._source.name} does not serve `{system}`. It serves: {', '.join(serves)}.")
        self._system = (system or serves[0]).lower()

    def run(self, patterns: Sequence[str], schema: str | None) -> Iterator[Outcome]:
        targets: dict[TableName, str] = {}
        for table in _matching(self._source, patterns):
            name = table_name(schema or self._source.name, table.rpartition(".")[2])
            if targets.setdefault(name, table) != table:
                raise ProjectError(f"{targets[name]} and {table} would both be {name}. Add one with another --schema.")
        for name, table in targets.items():
            if path := existing_file(self._project.root, name):
                yield Outcome(name, path.relative_to(self._project.root).as_posix(), written=False)
                continue
            try:
                yield self._draft(name, table).save(self._project.root)
            except (SourceError, TableError) as error:
                yield Outcome(name, file_of(name), written=False, error=str(error))

    def _draft(self, name: TableName, table: str) -> Draft:
        entry = self._source.catalogue(table)
        description = f"{entry.name}, from {self._source.name}."
        draft = Draft(name, self._system, description, self._select(table, entry))
        self._find_key(draft, entry)
        secrets = [column for column in draft.columns if self._is_secret(column)]
        if left_out := [column for column in secrets if column not in draft.key]:
            draft.query = self._select(table, entry, left_out)
            draft.notes.append(f"Left out as likely secrets: {', '.join(left_out)}. Add one only if you must keep it.")
        in_key = tuple(column for column in secrets if column in draft.key)
        if in_key and self._project.settings.mask_key:
            draft.hashed = in_key
            draft.notes.append(f"The key holds a likely secret, which is therefore masked: {', '.join(in_key)}.")
        elif in_key:
            draft.notes.append(f"The key holds a likely secret, which is therefore staged: {', '.join(in_key)}.")
        for column, type_ in entry.unreadable.items():
            draft.notes.append(f"Left out {column.lower()}, which is of type {type_}. To stage it, cast it to text.")
        columns = [Column(column_name(c.name), c.type) for c in entry.columns if column_name(c.name) not in left_out]
        columns = [column for column in columns if column.name not in draft.hashed]
        draft.changed_at = None if draft.keyless else likely_stamp(columns)
        draft.year = likely_year(columns, draft.key)
        return draft

    def _is_secret(self, column: str) -> bool:
        return is_likely_secret(column) or is_sensitive(column, self._project.settings)

    def _unmaskable(self, key: Sequence[str]) -> str:
        """Why the project would refuse this key, if it would."""
        settings = self._project.settings
        listed = [] if settings.mask_key else [column for column in key if is_sensitive(column, settings)]
        return (
            f"`{listed[0]}` is `sensitive`, and can be in a key only with a `mask_key` in marq.toml." if listed else ""
        )

    def _select(self, table: str, entry: CatalogueTable, left_out: Collection[str] = ()) -> exp.Select:
        dialect = self._source.dialect
        columns = [
            named(exp.Column(this=identifier(column.name, dialect)), column_name(column.name))
            for column in entry.columns
            if column_name(column.name) not in left_out
        ]
        if not columns:
            raise TableError(f"{table} has no column but secrets and types that marq cannot stage. Write it by hand.")
        schema = table[: -len(entry.name)].removesuffix(".")
        origin = exp.Table(this=identifier(entry.name, dialect), db=identifier(schema) if schema else None)
        return exp.select(*columns).from_(origin)

    def _find_key(self, draft: Draft, entry: CatalogueTable) -> None:
        table = draft.table(self._project.settings)
        if unknown := [column for column in self._key if column not in table.selected]:
            raise ProjectError(f"{entry.name} has no column `{unknown[0]}`.{suggestion(unknown[0], table.selected)}")
        if refusal := self._unmaskable(self._key):
            raise ProjectError(refusal)
        try:
            candidates = [Candidate(self._key, "--key")] if self._key else self._declared(entry, table, draft)
            self._keys.settle(draft, table, candidates)
        except MarqError as error:
            draft.notes.append(f"No key could be tested: {error}")
            return
        if not (draft.key or self._key):
            draft.keyless = True
            draft.notes.append("If some columns do identify a row, give them as `key` in place of `keyless`.")

    def _declared(self, entry: CatalogueTable, table: StagedTable, draft: Draft) -> Iterator[Candidate]:
        """Keys that hold a secret come last."""
        with_secrets = []
        for found in self._keys.declared(entry, table):
            candidate = Candidate(tuple(map(column_name, found.columns)), found.origin)
            if not set(candidate.columns) <= set(table.selected):
                continue
            if refusal := self._unmaskable(candidate.columns):
                draft.notes.append(refusal)
            elif any(map(self._is_secret, candidate.columns)):
                with_secrets.append(candidate)
            else:
                yield candidate
        yield from with_secrets


def _matching(source: Source, patterns: Sequence[str]) -> list[str]:
    """In any letter case. A pattern that matches nothing is refused before any file is written."""
    names = source.table_names()
    found = []
    for pattern in patterns:
        wanted = pattern.lower().replace("%", "*")
        matches = [pattern] if pattern in names else [name for name in names if fnmatchcase(name.lower(), wanted)]
        if not matches:
            try:  # a synonym, or a table in another schema, is not listed
                source.catalogue(pattern)
            except MissingTableError:
                cure = suggestion(pattern, map(str.lower, names)) or " Check `schema` in marq.toml, and the grants."
                raise ProjectError(f"{source.name} has no table that matches `{pattern}`.{cure}") from None
        found += matches or [pattern]
    return found
