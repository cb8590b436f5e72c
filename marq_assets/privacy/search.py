"""Finds one person in everything that marq stores. Changes nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from marq_assets.audit.values import holds
from marq_assets.engine import Engine
from marq_assets.privacy.log_mentions import Cut, LogMentions
from marq_assets.privacy.person_columns import Part, Parts, by_name, person_columns
from marq_assets.project.errors import ProjectError, suggestion
from marq_assets.project.names import BOOKKEEPING_PREFIX, UNKNOWN_MEMBER, TableName
from marq_assets.project.placement import prefixed
from marq_assets.project.tables import Model
from marq_assets.project.types import Column, Kind
from marq_assets.state.freezes import frozen_tables
from marq_assets.state.schema import DELETED_KEYS
from marq_assets.warehouse.syntax import flag, quoted, relation


@dataclass(frozen=True)
class Person:
    """Whom to forget."""

    column: str
    value: str
    source: str | None = None
    also: Sequence[str] = ()  # columns in which others' rows name them


@dataclass(frozen=True)
class Store:
    """One physical table."""

    name: TableName
    owner: TableName  # the staged table or model whose rows it holds
    key: Sequence[str]
    columns: dict[str, Column]
    roles: Parts
    mirrors_source: bool = False  # its live rows must stay as the source has them
    freeze: str = ""


class Search:
    """Finds a person in everything that marq stores."""

    def __init__(self, engine: Engine, person: Person) -> None:
        self._engine, self._warehouse, self.person = engine, engine.warehouse, person
        self.states = engine.states()
        self._person_columns = person_columns(engine.project, person.column, person.also)
        self.stores = list(self._stores())
        known = {name for store in self.stores for name in store.columns if not _is_bookkeeping(name)}
        known |= {name for table in engine.project.tables.values() for name in table.selected}
        for name in (person.column, *person.also):
            if name not in known or _is_bookkeeping(name):
                raise ProjectError(f"No table has a column `{name}` that could name a person.{suggestion(name, known)}")

    def cuts(self) -> Iterator[Cut]:
        """In the order in which they must be made."""
        for store in self.stores:
            if store.mirrors_source and self.person.column not in store.key and (theirs := self._theirs(store)):
                yield self._deleted_keys(store, theirs)
        for store in self.stores:
            if theirs := self._theirs(store):
                yield from self._frozen_keys(store, theirs)
                yield Cut(store.name, theirs)
            for name in store.roles:
                if not self._identifies(store, name) and (naming := self._holding(store, [name])):
                    naming += f" and {flag(theirs)} = 0" if theirs else ""
                    naming += " and stage_deleteflag <> 0" if store.mirrors_source else ""
                    yield Cut(store.name, naming, {name: "null"})
        if self.states:
            columns = (store.columns.get(self.person.column) for store in self.stores)
            numeric = any(column and column.type.family == "number" for column in columns)
            yield from LogMentions(
                self._warehouse, self.person.column, self.person.value, self.person.source, numeric
            ).cuts()

    def remains(self, cuts: Sequence[Cut]) -> Iterator[tuple[TableName, str, int]]:
        """Each column of text that would still hold the value after these cuts, and in how many rows."""
        sql = self._warehouse.sql
        for store in self.stores:
            own, tests = [cut for cut in cuts if cut.table == store.name], {}
            for name, column in store.columns.items():
                if (name in store.roles or (column.type.kind is Kind.TEXT and not _is_bookkeeping(name))) and (
                    found := holds(sql, column, self.person.value)
                ):
                    spared = (f"{flag(cut.where)} = 0" for cut in own if not cut.values or name in cut.values)
                    tests[name] = " and ".join((found, *spared))
            if tests:
                counts = f"select {', '.join(map(sql.count, tests.values()))} from {relation(store.name)} as t"
                found_in = zip(
                    tests, self._warehouse.rows(f"{counts} where {self._of_source(store) or '1 = 1'}")[0], strict=True
                )
                yield from ((store.name, name, int(rows)) for name, rows in found_in if rows)

    def _stores(self) -> Iterator[Store]:
        for name, state in sorted(self.states.items()):
            if state.kind.keeps_history:
                yield from self._store(name, name, state.key, mirrors_source=True)
                yield from self._store(name.closed_versions, name, state.key)
                yield from self._store(name.landing, name, state.key)
            else:
                yield from self._store(name, name, state.key)
                yield from self._store(name.replaced_rows, name, state.key)
        for frozen in frozen_tables(self._warehouse):
            model = self._engine.project.tables.get(frozen.model)
            key = (*frozen.key, *(model.key if model else ()))
            yield from self._store(frozen.place, frozen.model, key, freeze=frozen.freeze)

    def _store(
        self, name: TableName, owner: TableName, key: Sequence[str], *, mirrors_source: bool = False, freeze: str = ""
    ) -> Iterator[Store]:
        if self._warehouse.catalogue.kind_of(name) == "table":
            columns = {column.name.lower(): column for column in self._warehouse.catalogue.columns(name)}
            roles = {column: role for column, role in self._person_columns.get(owner, {}).items() if column in columns}
            roles |= by_name(columns, self.person.column, self.person.also)
            yield Store(name, owner, key, columns, roles, mirrors_source, freeze)

    def _identifies(self, store: Store, name: str) -> bool:
        """A key cannot be blanked, so its row goes; but no live row of another person leaves the stage."""
        is_staged = store.owner in self.states and self.states[store.owner].kind.keeps_history
        return store.roles[name] is Part.OWNER or (name in store.key and not is_staged)

    def _theirs(self, store: Store) -> str:
        return self._holding(store, [name for name in store.roles if self._identifies(store, name)])

    def _holding(self, store: Store, names: Sequence[str]) -> str:
        tests = [test for name in names if (test := holds(self._warehouse.sql, store.columns[name], self.person.value))]
        if not tests or (self.person.source and "stage_source" not in store.columns and self._is_ambiguous(store)):
            return ""
        return " and ".join(filter(None, (f"({' or '.join(tests)})", self._of_source(store))))

    def _of_source(self, store: Store) -> str:
        source = self.person.source
        return (
            f"stage_source = {self._warehouse.sql.text(source)}" if source and "stage_source" in store.columns else ""
        )

    def _is_ambiguous(self, store: Store) -> bool:
        """With no stage_source, a row may be that of another source's person with the same number."""
        return store.name != store.owner.landing and self._is_shared

    @cached_property
    def _is_shared(self) -> bool:
        sql, person = self._warehouse.sql, self.person
        return any(
            self._warehouse.count(relation(store.name), f"{found} and stage_source <> {sql.text(person.source or '')}")
            for store in self.stores
            if {"stage_source", person.column} <= store.columns.keys()
            and (found := holds(sql, store.columns[person.column], person.value))
        )

    def _deleted_keys(self, store: Store, theirs: str) -> Cut:
        """Of rows whose key does not name the person."""
        sql, key = self._warehouse.sql, [store.columns[name] for name in store.key]
        keys, _ = self._warehouse.scratch.of(
            f"select stage_source, {sql.json_object(key, 't')} as row_key "
            f"from {relation(store.name)} as t where {theirs}"
        )
        found = self._warehouse.match(keys, DELETED_KEYS.columns[1:3]).found_in(keys, "t")
        return Cut(DELETED_KEYS.name, f"table_name = {sql.text(str(store.name))} and {found}")

    def _frozen_keys(self, store: Store, theirs: str) -> Iterator[Cut]:
        """A frozen fact is never built again, so its keys to a member that goes become the unknown member's."""
        tables = self._engine.project.tables
        dimension = tables.get(store.owner)
        if not store.freeze or not isinstance(dimension, Model) or dimension.identity[0] not in store.columns:
            return
        members = f"select {quoted(dimension.identity[0])} from {relation(store.name)} as t where {theirs}"
        for fact in self.stores:
            model = tables.get(fact.owner)
            if isinstance(model, Model) and fact.name == prefixed(store.freeze, model.name):
                for name, lookup in model.lookups.items():
                    if lookup.dimension == str(store.owner) and name in fact.columns:
                        others = f" and {flag(own)} = 0" if (own := self._theirs(fact)) else ""
                        yield Cut(fact.name, f"{quoted(name)} in ({members}){others}", {name: str(UNKNOWN_MEMBER)})


def _is_bookkeeping(name: str) -> bool:
    return name.startswith((BOOKKEEPING_PREFIX, "stage_", "psa_")) or name in ("modified_by_user", "last_loaded")
