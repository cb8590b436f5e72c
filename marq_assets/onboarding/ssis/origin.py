"""What the project's own source, where it has one and can reach it, adds to a package's word."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from sqlglot import exp

from marq_assets.engine.connections import open_source
from marq_assets.onboarding.draft import Draft, identifier
from marq_assets.onboarding.keys import Candidate, KeyFinder
from marq_assets.onboarding.probes import only_table, written_name
from marq_assets.onboarding.ssis.query import PackageQuery
from marq_assets.project.errors import MarqError
from marq_assets.project.project import Project
from marq_assets.project.tables import StagedTable
from marq_assets.project.types import SqlType
from marq_assets.sources.base import CatalogueTable, Source

_LIKELY_DIALECTS = ("tsql", "oracle", "postgres")


def system_named(project: Project, given: str) -> str:
    """A source's name in place of its system is an easy slip."""
    sources, system = project.settings.sources, given.lower()
    if any(system in source.serves for source in sources.values()):
        return system
    return next((source.serves[0] for name, source in sources.items() if name.lower() == system), system)


class PackageSource:
    """The project's source for the system that the packages read."""

    def __init__(self, project: Project, system: str) -> None:
        sources = project.settings.sources
        self.system = system_named(project, system)
        self._name = next((name for name in sources if self.system in sources[name].serves), None)
        self._source: Source | None = None
        self.schema = sources[self._name].schema_name if self._name else None
        self.warning: str | None = None  # why the source was not asked
        if not self._name:
            self.warning = f"No source in marq.toml serves `{system}`, so no key was looked up or tested."
            return
        try:
            self._source = open_source(project, self._name)
        except MarqError as error:
            self._give_up(error)

    def dialects(self, of_connection: str | None) -> list[str]:
        """Those that a package's query may be written in, the likeliest first."""
        if of_connection:
            return [of_connection]
        ours = self._source.dialect if self._source else None
        return list(dict.fromkeys(d for d in (ours, *_LIKELY_DIALECTS) if d in _LIKELY_DIALECTS))

    def choose_dialect(self, draft: Draft, query: PackageQuery, of_connection: str | None) -> None:
        if query.is_portable:
            return
        if self._source and self._source.dialect != query.dialect:
            draft.notes.append(f"Translated from {query.dialect}, which {self._name} does not speak. Check it.")
        else:
            draft.dialect = query.dialect
            if not self._source and of_connection != query.dialect:
                draft.notes.append("The package does not tell which engine it reads. Check `dialect`.")

    def star_columns(self, query: PackageQuery) -> list[exp.Identifier]:
        with suppress(MarqError):
            if self._source and query.tree.is_star and (entry := self._entry(query)):
                return [identifier(column.name, self._source.dialect) for column in entry.columns]
        return []

    def column_types(self, table: StagedTable) -> dict[str, SqlType]:
        """As the source gives them. Empty if it cannot be asked."""
        with suppress(MarqError):
            if self._keys:
                with self._keys.source.read(table) as reader:
                    return {column.name: column.type for column in reader.columns}
        return {}

    def find_key(self, draft: Draft, table: StagedTable, query: PackageQuery, merged_on: Candidate | None) -> None:
        """The source's key comes first: a wrong join in a merge procedure is a common fault, and a silent one."""
        if merged_on and not set(merged_on.columns) <= set(table.selected):
            draft.notes.append(f"The join of {merged_on.origin} is on columns that are not all staged.")
            merged_on = None
        if self._keys:
            try:
                self._keys.settle(draft, table, self._candidates(self._keys, table, query, merged_on))
            except MarqError as error:
                draft.notes.append(f"No key could be tested: {error}")
            else:
                if merged_on and draft.key and set(draft.key) != set(merged_on.columns):
                    draft.notes.append(f"The key is not that of {merged_on.origin}: {', '.join(merged_on.columns)}.")
                return
        if merged_on:
            draft.key, draft.key_from = merged_on.columns, f"{merged_on.origin}; not tested on the data"

    def _candidates(
        self, keys: KeyFinder, table: StagedTable, query: PackageQuery, merged_on: Candidate | None
    ) -> Iterator[Candidate]:
        staged_as = query.names_of_columns()
        for candidate in keys.declared(entry, table) if (entry := self._entry(query)) else ():
            if set(candidate.columns) <= staged_as.keys():
                yield Candidate(tuple(staged_as[name] for name in candidate.columns), candidate.origin)
        if merged_on:
            yield merged_on

    def _entry(self, query: PackageQuery) -> CatalogueTable | None:
        table = only_table(query.tree)
        if not self._keys or not table:
            return None
        return self._keys.source.catalogue(written_name(table))

    @cached_property
    def _keys(self) -> KeyFinder | None:
        """The source is tried once: three hundred sign-ins with a wrong password would lock the account."""
        try:
            if self._source:
                self._source.table_names()
                return KeyFinder(self._source)
        except MarqError as error:
            self._give_up(error)
        return None

    def _give_up(self, error: MarqError) -> None:
        self.warning = f"{self._name} cannot be reached, so no key was looked up or tested. {error}"
