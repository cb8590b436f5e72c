"""Finds what a dimension's rows owe to a person, by running its SELECT as of then with and without them.

No run recomputes a retained member, a replaced row or their copies in a freeze. Each was given by the SELECT at a
known time, and the staged history can give that time's rows again.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime

from marq_assets.audit.freeze import build_frozen
from marq_assets.engine import Engine, RunOptions
from marq_assets.modeling.inputs import Inputs
from marq_assets.modeling.query import ModelQuery
from marq_assets.modeling.target import REPLACED_AT
from marq_assets.project.errors import MarqError
from marq_assets.project.names import AUDIT_COLUMNS, UNKNOWN_MEMBER, VERSION_COLUMN_NAMES, TableName
from marq_assets.project.placement import Placement
from marq_assets.project.tables import Dimension, Model
from marq_assets.project.types import TIMESTAMP, Column
from marq_assets.state.freezes import frozen_tables
from marq_assets.state.tables import TableState
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.syntax import flag, listed, quoted, relation

MOST_TIMES = 100  # each costs two builds of the dimension, and of the models that it reads
_TRIAL = "marq_t"
_ADDED = {*VERSION_COLUMN_NAMES, *(column.name for column in AUDIT_COLUMNS)}


class RecomputingError(MarqError):
    """A table cannot be computed without the person. The transaction must start again, and leave it out."""

    def __init__(self, what: object) -> None:
        super().__init__(f"{what} cannot be recomputed.")
        self.what = what


@dataclass(frozen=True)
class _Copy:
    """A table of a dimension's rows, and a scratch table of the time at which each was given."""

    name: TableName
    columns: Mapping[str, Column]
    times: str


class MemberHistory:
    """One dimension. `observe` comes before the person's staged rows are erased, and `cleanse` after."""

    def __init__(self, engine: Engine, model: Dimension, states: Mapping[TableName, TableState]) -> None:
        self._engine, self._warehouse, self.model, self._states = engine, engine.warehouse, model, states
        self._state, self._number = states[model.name], quoted(model.surrogate_key)
        self._version = [*model.key, "effective_from"]
        self._copies: list[_Copy] = []
        self._with_person: dict[datetime, tuple[str, Sequence[Column]]] = {}
        self.unexplained: dict[TableName, int] = {}  # rows that no SELECT gave again, and that may be the person's

    def is_by_person(self, column: str, affected: set[TableName]) -> bool:
        """Whether each member is proven to come from one person's staged rows, so that the column finds them all."""
        state, project = self._state, self._engine.project
        if column not in state.key or state.version != self.model.version or not state.run_date:
            return False
        with suppress(MarqError):
            query = ModelQuery(self.model, Inputs(project, self._warehouse.sql, self._states, state.run_date))
            tied = query.tied(state, (column,))
            reached = [(leaf, name) for leaf, name in enumerate(query.leaves) if name.owner in affected]
            return all(tied.get(n) == (column,) and project.tables[x.owner].kind.keeps_history for n, x in reached)
        return False

    def observe(self, since: datetime) -> None:
        warehouse = self._warehouse
        self._copies = list(self._found_copies(since))
        times = " union all ".join(f"select sys_at, sys_rank from {copy.times}" for copy in self._copies)
        order = "group by sys_at order by min(sys_rank), sys_at desc"
        for (moment,) in warehouse.rows(f"select sys_at from ({times}) as t {order}")[:MOST_TIMES] if times else ():
            with suppress(RecomputingError), warehouse.transaction():
                self._with_person[moment] = self._given_at(moment)
        self.drop_trial_schemas()

    def leave_out(self, moment: datetime) -> None:
        del self._with_person[moment]

    def cleanse(self) -> dict[TableName, int]:
        """Within the erasure's transaction. Gives the number of rows changed, by table."""
        changed, write = {copy.name: 0 for copy in self._copies}, self._warehouse.write
        for moment, (before, columns) in self._with_person.items():
            after, _ = self._given_at(moment)
            for copy in self._copies:
                changed[copy.name] += self._correct(copy, moment, before, after, columns)
        for copy in self._copies:
            if copy.name == self.model.name.replaced_rows:  # a later freeze can compute these again
                unproven = f"{_is_selected('t')} and {self._is_unexplained(copy)}"
                changed[copy.name] += write.delete(relation(copy.name), unproven)
        self.unexplained = {copy.name: rows for copy in self._copies if (rows := self._unexplained(copy))}
        return changed

    def forget_replaced_since(self, moment: datetime) -> None:
        """The rebuild keeps the rows that it replaces, which differ only where the person still counted."""
        if self._warehouse.catalogue.kind_of(replaced := self.model.name.replaced_rows):
            current = f"select {self._number} from {relation(self.model.name)} as s where {_is_selected('s')}"
            since = f"{REPLACED_AT.name} > {self._warehouse.sql.literal(moment)}"
            self._warehouse.write.delete(relation(replaced), f"{since} and {self._number} in ({current})")

    def drop_trial_schemas(self) -> None:
        """Some engines make them outside the transaction."""
        for schema in {self._placement(datetime.min).of(model.name).schema for model in self._chain}:
            with suppress(WarehouseError):
                self._warehouse.execute(f"drop schema if exists {quoted(schema)}")

    def _found_copies(self, since: datetime) -> Iterator[_Copy]:
        """A retained row was last given when the row that it replaced was written."""
        warehouse, sql, name = self._warehouse, self._warehouse.sql, self.model.name
        places = {name: (sql.literal(self._state.loaded_at), 0), name.replaced_rows: ("t.last_loaded", 2)}
        places |= {f.place: (sql.literal(f.as_of), 0) for f in frozen_tables(warehouse) if f.model == name}
        earlier = sql.literal(None, TIMESTAMP)
        if warehouse.catalogue.kind_of(name.replaced_rows):
            earlier = (
                f"(select max(r.last_loaded) from {relation(name.replaced_rows)} as r "
                f"where r.{self._number} = t.{self._number} and {_is_selected('r')} and r.last_loaded < t.last_loaded)"
            )
        for place, (own, rank) in places.items():
            held = warehouse.catalogue.columns(place) if warehouse.catalogue.kind_of(place) == "table" else []
            columns = {column.name.lower(): column for column in held}
            if {self.model.surrogate_key, *self._version, *_ADDED} <= columns.keys():
                at = f"case when {_is_selected('t')} then {own} else coalesce({earlier}, {own}) end"
                rows = (
                    f"select {listed([self.model.surrogate_key, *self._version])}, last_loaded, {at} as sys_at, "
                    f"case when {_is_selected('t')} then {rank} else 1 end as sys_rank, 0 as sys_explained "
                    f"from {relation(place)} as t where {self._number} <> {UNKNOWN_MEMBER}"
                )
                times, _ = warehouse.scratch.of(f"select * from ({rows}) as t where sys_at >= {sql.literal(since)}")
                yield _Copy(place, columns, times)

    def _given_at(self, moment: datetime) -> tuple[str, Sequence[Column]]:
        """A scratch table of what the SELECT gives as of then, for the versions that were given at that time."""
        warehouse, then = self._warehouse, self._warehouse.sql.literal(moment)
        try:
            with self._built(moment) as (rows, state):
                columns = [c for c in state.columns[1:] if c.name in self._version or c.name not in _ADDED]
                same = warehouse.match(rows, list(map(state.column, self._version))).on("t", "w")
                wanted = " or ".join(
                    f"exists (select 1 from {copy.times} as w where w.sys_at = {then} and {same})"
                    for copy in self._copies
                )
                members = f"from {rows} as t where {self._number} <> {UNKNOWN_MEMBER} and ({wanted})"
                return warehouse.scratch.of(f"select {listed(columns)}, 1 as sys_given {members}")[0], columns
        except MarqError:
            raise RecomputingError((self.model.name, moment)) from None

    @contextmanager
    def _built(self, moment: datetime) -> Iterator[tuple[str, TableState]]:
        """As a freeze would, but for the dimension itself, which starts empty."""
        engine, placement = self._engine, self._placement(moment)
        states = {name: s for name, s in self._states.items() if s.kind.keeps_history or not s.kind.is_marqs}
        inputs = Inputs(engine.project, self._warehouse.sql, states, engine.project.date_of(moment), placement)
        run = engine.begin(RunOptions(now=moment))
        for model in self._chain:
            live = None if model is self.model else self._states.get(model.name)
            states[placement.of(model.name)] = build_frozen(self._warehouse, model, inputs, run, live)
        yield relation(placement.of(self.model.name)), states[placement.of(self.model.name)]
        for model in reversed(self._chain):
            self._warehouse.catalogue.drop(placement.of(model.name))

    @property
    def _chain(self) -> list[Model]:
        project = self._engine.project
        needed = {self.model.name, *project.above(self.model.name)}
        return [table for name, table in project.tables.items() if name in needed and isinstance(table, Model)]

    def _placement(self, moment: datetime) -> Placement:
        return Placement(_TRIAL, frozenset(model.name for model in self._chain), moment)

    def _correct(self, copy: _Copy, moment: datetime, before: str, after: str, columns: Sequence[Column]) -> int:
        """A version that only the person gave goes. In others, a value that they changed is as it would have been."""
        warehouse, sql, table = self._warehouse, self._warehouse.sql, relation(copy.name)
        version = [column for column in columns if column.name in self._version]
        families = {name: column.type.family for name, column in copy.columns.items()}
        values = [c for c in columns if c not in version and families.get(c.name) == c.type.family]
        differs = {c.name: f"not {sql.same(quoted(c.name, 'a'), quoted(c.name, 'b'), c.type)}" for c in values}
        pairs = (
            f"{quoted(name, 'b')} as sys_new_{n}, {flag(differs[name])} as sys_differs_{n}, "
            for n, name in enumerate(differs)
        )
        same = warehouse.match(before, version)
        then = sql.literal(moment)
        warehouse.write.update(copy.times, {"sys_explained": "1"}, f"sys_at = {then} and {same.found_in(before, 't')}")
        edits, count = warehouse.scratch.of(
            f"select w.{self._number}, w.last_loaded, {''.join(pairs)}b.sys_given from {copy.times} as w "
            f"inner join {before} as a on {same.on('w', 'a')} left join {after} as b on {same.on('b', 'a')} "
            f"where w.sys_at = {then} and ({' or '.join(['b.sys_given is null', *differs.values()])})"
        )
        if not count:
            return 0
        row = self._same_row
        gone = warehouse.write.delete(table, f"exists (select 1 from {edits} as s where {row} and s.sys_given is null)")
        corrected = {
            name: f"case when s.sys_differs_{n} = 1 then s.sys_new_{n} else {quoted(name, 't')} end"
            for n, name in enumerate(differs)
        }
        return gone + (warehouse.write.update(table, corrected, row, edits) if corrected else 0)

    def _unexplained(self, copy: _Copy) -> int:
        """The dimension's own selected rows are left out, since the rebuild recomputes them."""
        recomputed = f" and not ({_is_selected('t')})" if copy.name == self.model.name else ""
        return self._warehouse.count(relation(copy.name), self._is_unexplained(copy) + recomputed)

    def _is_unexplained(self, copy: _Copy) -> str:
        return f"exists (select 1 from {copy.times} as s where {self._same_row} and s.sys_explained = 0)"

    @property
    def _same_row(self) -> str:
        return f"s.{self._number} = t.{self._number} and s.last_loaded = t.last_loaded"


def _is_selected(alias: str) -> str:
    return f"{alias}.deleted_at is null and {alias}.effective_from < {alias}.effective_to"
