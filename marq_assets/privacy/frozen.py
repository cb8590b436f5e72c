"""Recomputes a frozen table in its place, where today's file still says what it holds."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from marq_assets.audit.comparison import Comparer
from marq_assets.engine import Engine, RunOptions
from marq_assets.engine.engine import update_model
from marq_assets.modeling.inputs import Inputs
from marq_assets.modeling.query import ModelQuery
from marq_assets.privacy.members import RecomputingError
from marq_assets.project.errors import MarqError
from marq_assets.project.names import AUDIT_COLUMNS, UNKNOWN_MEMBER, TableName
from marq_assets.project.placement import Placement, prefixed
from marq_assets.project.tables import Model
from marq_assets.project.types import Column
from marq_assets.state.freezes import Frozen
from marq_assets.state.tables import TableState
from marq_assets.warehouse.syntax import ALWAYS, listed, quoted, relation


class _TrialEndedError(Exception):
    pass


class FrozenTable:
    """One table of a freeze, with the others that it may read."""

    def __init__(
        self, engine: Engine, frozen: Frozen, others: Sequence[Frozen], states: Mapping[TableName, TableState]
    ) -> None:
        self._engine, self._warehouse, self._states, self.frozen = engine, engine.warehouse, states, frozen
        self._others = {other.model: other for other in others if other.freeze == frozen.freeze}
        model = engine.project.tables.get(frozen.model)
        self._model = model if isinstance(model, Model) else None

    def is_as_defined(self) -> bool:
        """By the versions on record. Failing that, by a trial that is rolled back, before anything is erased."""
        if not self._model:
            return False
        if self._is_on_record(self._model):
            return True
        warehouse, place, is_same = self._warehouse, self.frozen.place, False
        with suppress(_TrialEndedError, MarqError), warehouse.scratch.workspace(), warehouse.transaction():
            held = self._columns(place)
            columns = [column for column in held if column.name not in {audit.name for audit in AUDIT_COLUMNS}]
            before, _ = warehouse.scratch.of(f"select {listed(columns)} from {relation(place)}")
            self.recompute()
            if {column.name for column in self._columns(place)} == {column.name for column in held}:
                is_same = not Comparer(warehouse, columns, [], 1).compare(before, relation(place)).differences
            raise _TrialEndedError
        return is_same

    def recompute(self) -> None:
        """Within a transaction. The table keeps its grants and indexes."""
        warehouse, model, place = self._warehouse, self._model, self.frozen.place
        assert model
        try:
            with warehouse.scratch.workspace():
                inputs = self._inputs(model)
                if model.kind.is_view:
                    rows, columns = ModelQuery(model, inputs).render(), self._columns(place)
                    warehouse.write.delete(relation(place), ALWAYS)
                    select = f"select {listed(columns)} from ({rows.body}) as q"
                    warehouse.write.insert(relation(place), columns, select, rows.ctes)
                else:
                    update_model(warehouse, model, inputs, self._engine.begin(RunOptions(now=self.frozen.as_of)))
                    warehouse.catalogue.drop(place.replaced_rows)
        except MarqError:
            raise RecomputingError(place) from None

    def unlink_members(self) -> None:
        """For a fact that is not recomputed: its keys to members that are gone become the unknown member's."""
        held = {column.name for column in self._columns(self.frozen.place)}
        for name, lookup in self._model.lookups.items() if self._model else ():
            if name in held and (dimension := self._others.get(TableName.parse(lookup.dimension))):
                members = f"select {quoted(dimension.key[0])} from {relation(dimension.place)}"
                orphans = f"{quoted(name)} not in ({members})"
                self._warehouse.write.update(relation(self.frozen.place), {name: str(UNKNOWN_MEMBER)}, orphans)

    def _is_on_record(self, model: Model) -> bool:
        """A view's SELECT is part of its readers'. An external table is no longer as it was then."""
        project, freeze = self._engine.project, self.frozen.freeze
        read = [project.tables[name] for name in model.upstream]
        state = self._states.get(model.name)
        return (
            bool(state and state.frozen.get(freeze) == model.version)
            and all(table.kind.is_marqs for table in read)
            and all(self._is_on_record(table) for table in read if isinstance(table, Model) and table.kind.is_view)
        )

    def _inputs(self, model: Model) -> Inputs:
        project, warehouse, frozen = self._engine.project, self._warehouse, self.frozen
        needed = [project.tables[name] for name in (model.name, *project.above(model.name))]
        models = [table for table in needed if isinstance(table, Model)]
        states = {name: s for name, s in self._states.items() if s.kind.keeps_history or not s.kind.is_marqs}
        for table in models:
            if table.name in self._others and warehouse.catalogue.kind_of(place := prefixed(frozen.freeze, table.name)):
                states[place] = TableState(table.kind, table.key, self._columns(place), changed_at=frozen.as_of)
        live = self._states.get(model.name, TableState(model.kind))
        rows = warehouse.count(relation(frozen.place))
        states[frozen.place] = replace(states[frozen.place], rows=rows, last_key=live.last_key)
        placement = Placement(frozen.freeze, frozenset(table.name for table in models), frozen.as_of)
        return Inputs(project, warehouse.sql, states, project.date_of(frozen.as_of), placement)

    def _columns(self, place: TableName) -> tuple[Column, ...]:
        return tuple(Column(c.name.lower(), c.type) for c in self._warehouse.catalogue.columns(place))
