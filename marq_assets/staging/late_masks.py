"""Applies a new mask to the values that are stored already, so that no version opens."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from marq_assets.analysis.lineage import Origin
from marq_assets.analysis.models import column_origins, lineage_of
from marq_assets.project.errors import TableError
from marq_assets.project.names import SOURCE, TableName
from marq_assets.project.project import Project
from marq_assets.project.tables import Model, StagedTable
from marq_assets.project.types import Column
from marq_assets.sources.base import KEY_HASH, ROW_HASH
from marq_assets.sources.frames import polars_type
from marq_assets.staging.layout import HASH_ID, Layout
from marq_assets.staging.masks import Masker, masked_column
from marq_assets.staging.redacted_logs import in_column, redact_logs, rewrite_log
from marq_assets.staging.redaction import Redaction
from marq_assets.state.freezes import frozen_tables
from marq_assets.state.schema import DELETED_KEYS
from marq_assets.state.tables import TableState, present_name, read_states, write_state
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import ALWAYS, listed, quoted, relation

HASHES = (HASH_ID.name, KEY_HASH, ROW_HASH)  # each was made from the clear values


@dataclass
class LateMasks:
    """Works within a transaction. Tables and facts downstream need nothing: the run recomputes them."""

    project: Project
    warehouse: Warehouse
    table: StagedTable
    masker: Masker
    masks: Mapping[str, str]
    warnings: list[str] = field(default_factory=list)

    def apply(self, state: TableState, moment: datetime) -> TableState:
        state = self._staged(state)
        self._logs()
        self._models()
        self.warnings.append(
            f"The stored values of {', '.join(self.masks)} are now masked. Backups, environments and the logs of "
            "earlier runs in Dagster are not."
        )
        return state.changed(moment, traceably=False)

    def _staged(self, state: TableState) -> TableState:
        warehouse, name = self.warehouse, self.table.name
        after = replace(state, columns=self._typed(state.columns, self.masks))
        layout = Layout.stored(self.table, after)
        places = filter(warehouse.catalogue.kind_of, (name, name.closed_versions))
        aside = {place: self._taken_out(place, self.masks, HASHES) for place in places}
        layout.apply(warehouse, empty=True)  # the two change together, under the history's view
        for place, (rows, columns) in aside.items():
            warehouse.write.insert(relation(place), columns, f"select {listed(columns)} from {rows}")
        layout.index(warehouse)
        if warehouse.repeated_keys(relation(name), [*layout.key, SOURCE], 1):
            raise TableError(f'Under its mask, the key no longer tells rows apart. Use "hash" in {self.table.file}.')
        self._rewrite(name.undone_versions, self.masks, HASHES)
        warehouse.catalogue.drop(name.landing)
        return after

    def _logs(self) -> None:
        warehouse, redaction = self.warehouse, Redaction(self.table, self.masker)
        redact_logs(self.project, warehouse, redaction, partial(redaction.set_aside, key_unreadable=True))
        if not self.masks.keys().isdisjoint(self.table.identity):
            own = f"table_name = {warehouse.sql.text(str(self.table.name))}"
            rewrite_log(warehouse, DELETED_KEYS, own, in_column("row_key", redaction.row))

    def _models(self) -> None:
        """A dimension keeps rows that no run recomputes, and so does a freeze."""
        warehouse, states, frozen = self.warehouse, read_states(self.warehouse), frozen_tables(self.warehouse)
        for model, copies, derived in self._reached():
            name, state = model.name, states.get(model.name)
            for place in (table.place for table in frozen if present_name(states, table.model) == name):
                former = state.former_columns if state else {}
                self._rewrite(place, {old: copies[new] for old, new in former.items() if new in copies} | copies)
                self._warn(place, derived, "drop the freeze")
            if state and state.kind.keeps_members:
                fixed = derived & {*state.key, "effective_from", "effective_to"}
                for place in (name, name.replaced_rows):
                    self._rewrite(place, copies, derived - fixed)
                self._warn(name, fixed, "drop that table, which the next run then starts afresh")
                columns = self._typed(state.columns, copies)
                write_state(warehouse, name, replace(state, columns=columns, definition=""))
            elif state and state.kind.is_rebuildable:
                warehouse.catalogue.drop(name.replaced_rows)

    def _reached(self) -> Iterable[tuple[Model, dict[str, str], set[str]]]:
        """Each model downstream, the masks of its columns that are plain copies, and those otherwise made from one."""
        copied = {Origin(self.table.name, name): mask for name, mask in self.masks.items()}
        reached = set(copied)
        for model in map(self.project.tables.get, self.project.below([self.table.name])):
            if isinstance(model, Model):
                lineage, copies = lineage_of(self.project, model), {}
                for name, output in lineage.outputs.items():
                    origins = (end.origin for end in lineage.ends(output))
                    masks = {o and copied.get(Origin(o.table.owner, o.column)) for o in origins}
                    if len(masks) == 1 and (mask := masks.pop()):
                        copies[name] = mask
                made = {name for name, origins in column_origins(self.project, model).items() if origins & reached}
                made -= model.lookups.keys()
                copied |= {Origin(model.name, name): mask for name, mask in copies.items()}
                reached |= {Origin(model.name, name) for name in made}
                yield model, copies, made - copies.keys()

    def _warn(self, place: TableName, columns: set[str], cure: str) -> None:
        if columns and self.warehouse.catalogue.kind_of(place) == "table":
            self.warnings.append(
                f"{place} keeps what was computed from the clear values, in {', '.join(sorted(columns))}. "
                f"To clear it, {cure}."
            )

    def _typed(self, columns: Iterable[Column], masks: Mapping[str, str]) -> tuple[Column, ...]:
        return tuple(masked_column(masks.get(column.name), column, self.table.file) for column in columns)

    def _rewrite(self, place: TableName, masks: Mapping[str, str], blanked: Iterable[str] = ()) -> None:
        if (masks or blanked) and self.warehouse.catalogue.kind_of(place) == "table":
            rows, columns = self._taken_out(place, masks, blanked)
            self.warehouse.catalogue.reshape(place, columns, empty=True)
            self.warehouse.write.insert(relation(place), columns, f"select {listed(columns)} from {rows}")

    def _taken_out(
        self, place: TableName, masks: Mapping[str, str], blanked: Iterable[str]
    ) -> tuple[str, Sequence[Column]]:
        """Moves a table's rows, masked, to a scratch table: an empty table can take any type."""
        warehouse, joins = self.warehouse, []
        columns = [Column(column.name.lower(), column.type) for column in warehouse.catalogue.columns(place)]
        values = {c.name: warehouse.sql.literal(None, c.type) for c in columns if c.name in blanked}
        for number, column in enumerate(column for column in columns if column.name in masks):
            pairs, clear = self._pairs(place, column, masks[column.name]), [Column("clear", column.type)]
            same = warehouse.match(pairs, clear).on("t", f"m{number}", [column.name])
            joins.append(f"left join {pairs} as m{number} on {same}")
            values[column.name] = f"m{number}.masked"
        row = ", ".join(f"{values.get(c.name, quoted(c.name, 't'))} as {quoted(c.name)}" for c in columns)
        rows, _ = warehouse.scratch.of(f"select {row} from {relation(place)} as t {' '.join(joins)}")
        warehouse.write.delete(relation(place), ALWAYS)
        return rows, self._typed(columns, masks)

    def _pairs(self, place: TableName, column: Column, mask: str) -> str:
        """Each distinct value with its mask. They are read first, as a connection does one thing at a time."""
        warehouse, value = self.warehouse, quoted(column.name)
        query = (
            f"select {value} as clear from {relation(place)} as t where {value} is not null "
            f"group by {warehouse.sql.grouping([column])}"
        )
        batches = list(warehouse.batches(query, {"clear": polars_type(column.type)}))
        columns = [Column("clear", column.type), Column("masked", masked_column(mask, column, self.table.file).type)]
        return warehouse.scratch.of_batches(
            columns, (batch.with_columns(masked=self.masker.masked(mask, batch["clear"])) for batch in batches)
        )
