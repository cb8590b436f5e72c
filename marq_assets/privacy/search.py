"""Finds one person's rows, by the column that names them, in everything that marq stores. Changes nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from marq_assets.audit.values import holds
from marq_assets.engine import Engine
from marq_assets.privacy.log_mentions import LogMentions
from marq_assets.privacy.mentions import SHORTEST_WORD, Cut, Mentions, cells_holding
from marq_assets.privacy.person_columns import Part, Parts, by_name, person_columns
from marq_assets.project.errors import ProjectError, suggestion
from marq_assets.project.names import BOOKKEEPING_PREFIX, TableName
from marq_assets.project.types import Column, Kind
from marq_assets.staging.masks import Masker
from marq_assets.state.freezes import frozen_tables
from marq_assets.state.schema import DELETED_KEYS
from marq_assets.state.tables import present_name
from marq_assets.warehouse.syntax import ALWAYS, flag, quoted, relation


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
    owner: TableName  # the table whose rows it holds
    key: Sequence[str]
    columns: dict[str, Column]
    roles: Parts
    rows: str  # as SQL
    mirrors_source: bool = False  # its live rows must stay as the source has them

    @property
    def texts(self) -> list[Column]:
        return [c for c in self.columns.values() if c.type.kind is Kind.TEXT and not _is_bookkeeping(c.name)]


class Search:
    """Finds a person in everything that marq stores."""

    def __init__(self, engine: Engine, person: Person) -> None:
        self._engine, self._warehouse, self.person = engine, engine.warehouse, person
        self.states = engine.states()
        is_hashed = any(state.masks.get(person.column) == "hash" for state in self.states.values())
        self.spellings = [person.value, *([Masker.of(engine.project).hashed(person.value)] if is_hashed else [])]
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
        for store in filter(self._is_marqs, self.stores):
            if theirs := self._theirs(store):
                yield Cut(store.name, theirs)
            for name in store.roles:
                if not self._identifies(store, name) and (naming := self._holding(store, [name])):
                    naming += f" and {flag(theirs)} = 0" if theirs else ""
                    naming += " and stage_deleteflag <> 0" if store.mirrors_source else ""
                    yield Cut(store.name, naming, {name: "null"})
        if self.states:
            columns = (store.columns.get(self.person.column) for store in self.stores)
            numeric = any(column and column.type.family == "number" for column in columns)
            yield from LogMentions(self._warehouse, self.mentions, self.person.source, numeric).cuts()

    @cached_property
    def mentions(self) -> Mentions:
        """With the texts, such as a name, that the person's staged rows have and no other live row of that table."""
        words, stores = set[str](), {store.name: store for store in self.stores}
        for live in (store for store in self.stores if store.mirrors_source and self._theirs(store)):
            parts = [part for name in (live.name, live.name.closed_versions) if (part := stores.get(name))]
            parts = [part for part in parts if self._warehouse.count(part.rows, self._theirs(part))]
            for column in live.texts if parts else ():
                value, theirs = quoted(column.name), self._theirs(live)
                others = f"select 1 from {live.rows} as t where t.{value} = s.{value} and {flag(theirs)} = 0"
                own = " union ".join(f"select {value} from {part.rows} as t where {theirs}" for part in parts)
                found = self._warehouse.rows(f"select {value} from ({own}) as s where not exists ({others})")
                words.update(word.strip() for (word,) in found if word and len(word.strip()) >= SHORTEST_WORD)
        return Mentions(self.person.column, self.spellings, words - set(self.spellings))

    def first_seen(self, cuts: Sequence[Cut]) -> datetime:
        """Nothing that was computed before this can be from the rows that these cuts change."""
        stores, times = {store.name: store for store in self.stores}, []
        for cut in cuts:
            if (store := stores.get(cut.table)) and self._is_staged(store) and store.name != store.owner.landing:
                stamp = next((name for name in ("psa_valid_from", "stage_created") if name in store.columns), None)
                asked = f"select min({stamp}) from {store.rows} as t where {cut.where}"
                times.append(self._warehouse.value(asked) if stamp else datetime.min)
        return min(filter(None, times), default=datetime.min)

    def remains(self, cuts: Sequence[Cut]) -> Iterator[tuple[TableName, str, int]]:
        """Each column that would still hold the value after these cuts, even within a text, and in how many rows."""
        warehouse = self._warehouse
        for store in self.stores:
            own, tests = [cut for cut in cuts if cut.table == store.name], {}
            within = cells_holding(warehouse, store.rows, store.texts, self.spellings)
            for name in dict.fromkeys((*store.roles, *(column.name for column in store.texts))):
                if found := " or ".join(filter(None, (self._equals(store, name), within.get(name)))):
                    spared = (f"{flag(cut.where)} = 0" for cut in own if not cut.values or name in cut.values)
                    tests[name] = " and ".join((f"({found})", *spared))
            for name, test in tests.items() if within else ():  # some engines take no subquery within a count
                if rows := warehouse.count(store.rows, f"{test} and {self.of_source(store) or ALWAYS}"):
                    yield store.name, name, rows
            if tests and not within:
                counts = f"select {', '.join(map(warehouse.sql.count, tests.values()))} from {store.rows} as t"
                found_in = zip(
                    tests, warehouse.rows(f"{counts} where {self.of_source(store) or ALWAYS}")[0], strict=True
                )
                yield from ((store.name, name, int(rows)) for name, rows in found_in if rows)

    def _stores(self) -> Iterator[Store]:
        for name, state in sorted(self.states.items()):
            if not state.kind.is_marqs:
                columns = {column.name: column for column in state.columns}
                roles = by_name(columns, self.person.column, self.person.also)
                if state.relation and self._warehouse.catalogue.kind_of(name):
                    yield Store(name, name, (), columns, roles, state.relation)
            elif state.kind.keeps_history:
                yield from self._store(name, name, state.key, mirrors_source=True)
                for part in (name.closed_versions, name.undone_versions, name.landing):
                    yield from self._store(part, name, state.key)
            else:
                yield from self._store(name, name, state.key)
                yield from self._store(name.replaced_rows, name, state.key)
        for frozen in frozen_tables(self._warehouse):
            owner = present_name(self.states, frozen.model)
            model = self._engine.project.tables.get(owner)
            for store in self._store(frozen.place, owner, (*frozen.key, *(model.key if model else ()))):
                yield self._under_former_names(store)

    def _under_former_names(self, store: Store) -> Store:
        """A freeze keeps the names that its columns had."""
        former = self.states[store.owner].former_columns if store.owner in self.states else {}
        former = {old: new for old, new in former.items() if old in store.columns and new not in store.columns}
        parts = self._person_columns.get(store.owner, {})
        roles = {old: parts[new] for old, new in former.items() if new in parts}
        return replace(
            store, roles=store.roles | roles, key=(*store.key, *(o for o, n in former.items() if n in store.key))
        )

    def _store(
        self, name: TableName, owner: TableName, key: Sequence[str], *, mirrors_source: bool = False
    ) -> Iterator[Store]:
        if self._warehouse.catalogue.kind_of(name) == "table":
            columns = {column.name.lower(): column for column in self._warehouse.catalogue.columns(name)}
            roles = {column: role for column, role in self._person_columns.get(owner, {}).items() if column in columns}
            roles |= by_name(columns, self.person.column, self.person.also)
            yield Store(name, owner, key, columns, roles, relation(name), mirrors_source)

    def _is_marqs(self, store: Store) -> bool:
        return store.owner not in self.states or self.states[store.owner].kind.is_marqs

    def _is_staged(self, store: Store) -> bool:
        return store.owner in self.states and self.states[store.owner].kind.keeps_history

    def _identifies(self, store: Store, name: str) -> bool:
        """A key cannot be blanked, so its row goes; but no other person's staged row does, nor another member."""
        if store.owner in self.states and self.states[store.owner].kind.keeps_members:
            return name in store.key or name == self.person.column
        return store.roles[name] is Part.OWNER or (name in store.key and not self._is_staged(store))

    def _theirs(self, store: Store) -> str:
        return self._holding(store, [name for name in store.roles if self._identifies(store, name)])

    def _equals(self, store: Store, name: str) -> str:
        tests = (holds(self._warehouse.sql, store.columns[name], spelling) for spelling in self.spellings)
        return " or ".join(filter(None, tests))

    def _holding(self, store: Store, names: Sequence[str]) -> str:
        tests = [test for name in names if (test := self._equals(store, name))]
        if not tests or self.is_ambiguous(store):
            return ""
        return " and ".join(filter(None, (f"({' or '.join(tests)})", self.of_source(store))))

    def of_source(self, store: Store) -> str:
        source = self.person.source
        return (
            f"stage_source = {self._warehouse.sql.text(source)}" if source and "stage_source" in store.columns else ""
        )

    def is_ambiguous(self, store: Store) -> bool:
        """With no stage_source, a row may be that of another source's person with the same number."""
        is_unmarked = "stage_source" not in store.columns and store.name != store.owner.landing
        return bool(self.person.source) and is_unmarked and self._is_shared

    @cached_property
    def _is_shared(self) -> bool:
        other = f"stage_source <> {self._warehouse.sql.text(self.person.source or '')}"
        return any(
            self._warehouse.count(store.rows, f"({found}) and {other}")
            for store in self.stores
            if {"stage_source", self.person.column} <= store.columns.keys()
            and (found := self._equals(store, self.person.column))
        )

    def _deleted_keys(self, store: Store, theirs: str) -> Cut:
        """Of rows whose key does not name the person."""
        sql, key = self._warehouse.sql, [store.columns[name] for name in store.key]
        keys, _ = self._warehouse.scratch.of(
            f"select stage_source, {sql.json_object(key, 't')} as row_key from {store.rows} as t where {theirs}"
        )
        found = self._warehouse.match(keys, DELETED_KEYS.columns[1:3]).found_in(keys, "t")
        return Cut(DELETED_KEYS.name, f"table_name = {sql.text(str(store.name))} and {found}")


def _is_bookkeeping(name: str) -> bool:
    return name.startswith((BOOKKEEPING_PREFIX, "stage_", "psa_")) or name in ("modified_by_user", "last_loaded")
