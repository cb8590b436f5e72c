"""Applies a staged table's edited `key` to its stored rows and history."""

from dataclasses import dataclass, replace

from marq_assets.engine import Engine
from marq_assets.lifecycle.restaging import begin_repair, loaded_state, record_repair, staged_rows
from marq_assets.project.errors import ProjectError, TableError
from marq_assets.project.names import SOURCE
from marq_assets.project.tables import StagedTable
from marq_assets.project.types import SMALLINT, Column
from marq_assets.staging.layout import Layout
from marq_assets.state.runs import SAMPLE_KEYS, Load, shown_keys
from marq_assets.state.schema import DELETED_KEYS
from marq_assets.state.tables import TableState
from marq_assets.warehouse.syntax import listed, relation


@dataclass(frozen=True)
class KeyChange:
    """What a rekey does."""

    old: tuple[str, ...]
    new: tuple[str, ...]
    versions: int
    added: tuple[Column, ...]  # the new key's columns that no load has filled yet


class Rekey:
    """The versions stay as they are. Which of them follow one another, and which a delete ended, is worked out anew."""

    def __init__(self, engine: Engine, table: StagedTable) -> None:
        self._engine, self._warehouse, self._table = engine, engine.warehouse, table
        self._history = relation(table.name.history)

    def preview(self) -> KeyChange | None:
        """None where the key is the stored one. Raises TableError where the history does not allow the new one."""
        table, state = self._table, loaded_state(self._engine, self._table)
        if set(table.identity) == set(state.key):
            return None
        stored = {column.name for column in state.columns}
        if any(old in stored and new not in stored for new, old in table.header.renamed.items()):
            raise ProjectError(f"{table.name} has a column to rename. Run it first, which does that; then rekey.")
        if table.header.keyless:
            raise ProjectError(
                f"{table.name} has a history by key, which a keyless table cannot take over. Put a key back in "
                f"{table.file}, or rename the file to start a new table."
            )
        self._refuse_overlaps([state.column(name) for name in table.key if name in stored])
        added = self._source_columns([name for name in table.key if name not in stored])
        return KeyChange(state.key, table.key, self._warehouse.count(self._history), added)

    def apply(self) -> KeyChange | None:
        warehouse, table = self._warehouse, self._table
        with warehouse.locks.held([table.name]):
            if not (change := self.preview()):
                return None
            run, before = begin_repair(self._engine), loaded_state(self._engine, table)
            state = replace(before, key=table.key, columns=(*before.columns, *change.added))
            layout = Layout.stored(table, state)
            indexes = tuple(i for i in table.header.indexes if set(i) <= {column.name for column in layout.staged})
            layout = replace(layout, table=replace(layout.table, header=layout.table.header.updated(indexes=indexes)))
            with warehouse.scratch.workspace(), warehouse.transaction():
                layout.apply(warehouse)
                self._rewrite(layout, before)
                layout.index(warehouse)
                load = Load(method="rekey", message=f"`key` was {list(change.old)}, and is now {list(change.new)}.")
                record_repair(warehouse, layout, replace(state, layout=""), run, load, run.time)
        return change

    def _refuse_overlaps(self, key: list[Column]) -> None:
        sql, key = self._warehouse.sql, [*key, SOURCE]
        following = f"lead(psa_valid_from) over (partition by {sql.grouping(key)} order by psa_valid_from)"
        versions = (
            f"select {listed(key)}, psa_valid_to, {following} as sys_next from {self._history} "
            "where psa_valid_to is null or psa_valid_to > psa_valid_from"
        )
        shared = (
            f"select {listed(key)}, min(sys_next) as sys_when from ({versions}) as v "
            f"where sys_next < psa_valid_to or (sys_next is not null and psa_valid_to is null) "
            f"group by {sql.grouping(key)}"
        )
        if found := self._warehouse.rows(sql.first_rows(shared, SAMPLE_KEYS, listed(key))):
            examples = "; ".join(f"{shown_keys(key, [row])} (at {row[-1].isoformat()})" for row in found)
            raise TableError(
                f"{self._table.name} cannot be keyed by {list(self._table.key)}: two live rows have held one key, as "
                f"in {examples}. Nothing was changed. Add the column that tells them apart to `key` in "
                f"{self._table.file}, or put the old key back."
            )

    def _source_columns(self, names: list[str]) -> tuple[Column, ...]:
        if not names:
            return ()
        with self._engine.source(self._engine.project.sources_of(self._table)[0]).read(self._table) as reader:
            return tuple(column for column in reader.columns if column.name in names)

    def _rewrite(self, layout: Layout, before: TableState) -> None:
        warehouse, sql, name = self._warehouse, self._warehouse.sql, self._table.name
        stage, closed, key = relation(name), relation(name.closed_versions), [*layout.key, SOURCE]
        versions, _ = warehouse.scratch.of(self._versions(layout, [*map(before.column, before.key), SOURCE]))
        ended = "case when sys_next is null or sys_next > psa_valid_to then psa_valid_to end"
        warehouse.write.delete(closed, "1 = 1")
        warehouse.write.insert(
            closed,
            layout.closed,
            f"select {listed(layout.closed[:-1])}, {ended} from {versions} where psa_valid_to is not null",
        )
        deleted = (
            f"(select {listed([*layout.data, SOURCE])}, stage_created, psa_valid_to as stage_modified, "
            f"{sql.literal(1, SMALLINT)} as stage_deleteflag from {versions} "
            "where sys_next is null and psa_valid_to is not null)"
        )
        flagged = staged_rows(warehouse, layout, deleted)
        live, _ = warehouse.scratch.of(
            f"select {listed(key)}, stage_created from {versions} where psa_valid_to is null"
        )
        warehouse.write.delete(stage, "stage_deleteflag <> 0")
        moved = f"{warehouse.match(live, key).on('t', 's')} and t.stage_created <> s.stage_created"
        warehouse.write.update(stage, {"stage_created": "s.stage_created"}, moved, live)
        warehouse.write.insert(stage, layout.staged, f"select {listed(layout.staged)} from {flagged}")
        warehouse.write.delete(str(DELETED_KEYS), f"table_name = {sql.text(str(name))}")
        warehouse.write.insert(
            str(DELETED_KEYS),
            DELETED_KEYS.columns,
            f"select {sql.text(str(name))}, c.stage_source, {sql.json_object(layout.key, 'c')}, c.psa_deleted_at "
            f"from {closed} as c where c.psa_deleted_at is not null",
        )

    def _versions(self, layout: Layout, old_key: list[Column]) -> str:
        """Each version, with the start of the next under the new key, and when that key was first seen."""
        sql, stage = self._warehouse.sql, relation(self._table.name)
        first = f"min(h.psa_valid_from) over (partition by {sql.grouping(old_key, 'h')})"
        # An adopted row was created before its first version.
        created = f"case when h.psa_valid_from = {first} then s.stage_created end"
        dated = (
            f"select {listed(layout.closed, 'h')}, coalesce({created}, h.psa_valid_from) as sys_created "
            f"from {self._history} as h left join {stage} as s on {self._warehouse.match(stage, old_key).on('h', 's')}"
        )
        by_key = f"partition by {sql.grouping([*layout.key, SOURCE])}"
        in_order = "order by psa_valid_from, case when psa_valid_to is null then 1 else 0 end, psa_valid_to"
        return (
            f"select {listed(layout.closed)}, min(sys_created) over ({by_key}) as stage_created, "
            f"lead(psa_valid_from) over ({by_key} {in_order}) as sys_next from ({dated}) as v"
        )
