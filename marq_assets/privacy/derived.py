"""Clears the derived rows that no run recomputes: a dimension's past, and freezes."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime

from marq_assets.analysis.lineage import Origin
from marq_assets.analysis.models import column_origins
from marq_assets.engine import Engine
from marq_assets.privacy.frozen import FrozenTable
from marq_assets.privacy.members import MemberHistory, RecomputingError
from marq_assets.privacy.mentions import Cut, cells_holding
from marq_assets.privacy.search import Search, Store
from marq_assets.project.names import TableName
from marq_assets.project.tables import Dimension, Model
from marq_assets.project.types import Column
from marq_assets.state.freezes import frozen_tables
from marq_assets.warehouse.syntax import ALWAYS


@dataclass(frozen=True)
class Uncleared:
    """A place that may still hold something of a person's, or of a column's."""

    place: str
    why: str
    cure: str


class Derived:
    """What was computed from some tables. `observe` comes before their rows are erased, and `clear` after."""

    def __init__(self, engine: Engine, search: Search, changed: Collection[TableName]) -> None:
        self._engine, self._search = engine, search
        project, states = engine.project, search.states
        self.tables = self._reached(set(changed))
        built = {name for name in self.tables if name in states and states[name].run_date}
        self.models = [name for name, table in project.tables.items() if name in built and isinstance(table, Model)]
        known = frozen_tables(engine.warehouse)
        self._frozen = [
            FrozenTable(engine, frozen, known, states)
            for frozen in known
            if changed
            and (frozen.model in self.tables or not self._is_as_built(frozen.model, frozen.freeze))
            and engine.warehouse.catalogue.kind_of(frozen.place) == "table"
        ]
        stored = {name for name, state in states.items() if name in self.tables and state.kind.keeps_members}
        dimensions = (
            MemberHistory(engine, table, states)
            for name, table in project.tables.items()
            if name in stored and isinstance(table, Dimension)
        )
        person = search.person
        self.dimensions = [d for d in dimensions if person.also or not d.is_by_person(person.column, self.tables)]
        self._as_defined: set[TableName] = set()

    @property
    def frozen_places(self) -> list[TableName]:
        return [table.frozen.place for table in self._frozen]

    @property
    def recomputed(self) -> list[TableName]:
        return [place for place in self.frozen_places if place in self._as_defined]

    def observe(self, since: datetime) -> None:
        self._frozen = [table for table in self._frozen if table.frozen.as_of >= since]
        self._as_defined = {table.frozen.place for table in self._frozen if table.is_as_defined()}
        for dimension in self.dimensions:
            dimension.observe(since)

    def clear(self) -> Counter[TableName]:
        """Within the erasure's transaction. Gives the rows changed. Raises RecomputingError."""
        changed = Counter[TableName]()
        for dimension in self.dimensions:
            changed.update(dimension.cleanse())
            for place in dimension.unexplained:
                changed[place] += self._cut_by_text(place)
        for table in self._frozen:
            if (place := table.frozen.place) in self._as_defined:
                table.recompute()
            else:
                changed[place] += self._cut_by_text(place)
                table.unlink_members()
        return +changed

    def leave_out(self, error: RecomputingError) -> None:
        if isinstance(error.what, TableName):
            self._as_defined.remove(error.what)
        elif isinstance(error.what, tuple):
            next(d for d in self.dimensions if d.model.name == error.what[0]).leave_out(error.what[1])

    def uncleared(self) -> Iterator[Uncleared]:
        for frozen in (table.frozen for table in self._frozen if table.frozen.place not in self._as_defined):
            why = "It cannot be recomputed from today's file, so only the rows that name the person were cleared."
            yield Uncleared(str(frozen.place), why, f"marq freeze {frozen.freeze} --drop")
        for dimension in self.dimensions:
            for place, rows in dimension.unexplained.items():
                why = f"{rows:,} of its past row(s) cannot be recomputed, so were searched for the value alone."
                yield Uncleared(str(place), why, "Look through its deleted and emptied versions, or drop the table.")

    def _reached(self, tables: set[TableName]) -> set[TableName]:
        """By today's files, and by what each table read when it was last built."""
        while True:
            read = set(map(str, tables))
            states = self._search.states.items()
            readers = {n for n, state in states if any(read & c.changed_at.keys() for c in state.consumed.values())}
            if (more := {*readers, *self._engine.project.below(tables)}) <= tables:
                return tables
            tables |= more

    def _is_as_built(self, name: TableName, freeze: str) -> bool:
        """Otherwise there is no telling which tables it read. A freeze from before versions were kept has none."""
        table, state = self._engine.project.tables.get(name), self._search.states.get(name)
        return bool(table and (not state or state.frozen.get(freeze, table.version) == table.version))

    def _cut_by_text(self, place: TableName) -> int:
        """Where a column that is made from the person's has their value within it. A key takes its row along."""
        search, warehouse = self._search, self._engine.warehouse
        store = next(store for store in search.stores if store.name == place)
        if search.is_ambiguous(store):
            return 0
        held = cells_holding(warehouse, store.rows, self._made_from_person(store), search.spellings)
        ours = search.of_source(store) or ALWAYS
        return sum(
            Cut(place, f"{found} and {ours}", None if name in store.key else {name: "null"}).make(warehouse)
            for name, found in held.items()
        )

    def _made_from_person(self, store: Store) -> list[Column]:
        project, column = self._engine.project, self._search.person.column
        if store.owner not in project.tables:
            return store.texts
        made, needed = {Origin(name, column) for name in project.tables}, {store.owner, *project.above(store.owner)}
        for name in filter(needed.__contains__, project.tables):
            origins = column_origins(project, project.tables[name])
            made |= {Origin(name, own) for own in origins if origins[own] & made}
        return [text for text in store.texts if Origin(store.owner, text.name) in made]
