"""Erases a column that a staged table's file no longer selects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from marq_assets.engine import Engine
from marq_assets.lifecycle.environments import drop_environment, environment_names, environment_tables
from marq_assets.privacy.derived import Uncleared
from marq_assets.privacy.forget import Found
from marq_assets.privacy.rebuilding import refresh_files
from marq_assets.project.errors import ProjectError, suggestion
from marq_assets.project.names import BOOKKEEPING_PREFIX, TableName
from marq_assets.project.project import utc_now
from marq_assets.project.tables import StagedTable
from marq_assets.project.years import ByYear
from marq_assets.sources.base import MATCHES
from marq_assets.staging.late_masks import HASHES
from marq_assets.staging.layout import define_history
from marq_assets.staging.masks import Masker
from marq_assets.staging.redacted_logs import redact_logs
from marq_assets.staging.redaction import Redaction
from marq_assets.state.freezes import frozen_tables
from marq_assets.state.schema import ERASURES, ERROR_ROWS, FREEZES
from marq_assets.state.tables import TableState, write_state
from marq_assets.warehouse.syntax import ALWAYS, quoted, relation


@dataclass(frozen=True)
class Purged:
    """What `purge` erased, or would erase."""

    done: bool
    erased: list[Found]
    environments: list[str]  # dropped
    uncleared: list[Uncleared]
    free_space_wiped: bool


def purge(engine: Engine, name: str, column: str, *, act: bool) -> Purged:
    """Unless `act`, only tells, and the engine may be read-only."""
    warehouse, table, column = engine.warehouse, engine.project.table(name), column.lower()
    if not isinstance(table, StagedTable):
        raise ProjectError(f"{table.name} is not a staged table. A model loses a column when it is run without it.")
    with warehouse.locks.held([table.name, FREEZES.name] if act else ()), warehouse.scratch.workspace():
        work = _Purge(engine, table, column)
        erased, environments = list(work.found()), work.environments()
        uncleared = list(work.copies())
        if act:
            for environment in environments:
                drop_environment(warehouse, environment)
            with warehouse.transaction():
                work.erase()
                record = {"erased_at": utc_now(), "erased_by": warehouse.user, "column_name": f"{table.name}.{column}"}
                ERASURES.append(warehouse, record | {"rows_erased": sum(found.rows for found in erased)})
            uncleared += refresh_files(engine)
    return Purged(act, erased, environments, uncleared, act and warehouse.access.wipe_free_space())


class _Purge:
    def __init__(self, engine: Engine, table: StagedTable, column: str) -> None:
        self._engine, self._warehouse, self._table, self._column = engine, engine.warehouse, table, column
        self._states = engine.states()
        self._state = state = self._states.get(table.name, TableState(table.kind))
        self._own = f"table_name = {self._warehouse.sql.text(str(table.name))}"
        held = [c.name for c in state.columns if not c.name.startswith(BOOKKEEPING_PREFIX)]
        if column in table.selected:
            raise ProjectError(f"{table.file} still selects `{column}`. Take it out there first.")
        if column not in held or not state.kind.keeps_history:
            raise ProjectError(f"{table.name} has no stored column `{column}`.{suggestion(column, held)}")
        if column in state.key:
            raise ProjectError(f"`{column}` is in the stored key. Run `marq rekey {table.name}` first.")
        if any(old == column and state.former_columns.get(old) != new for new, old in table.header.renamed.items()):
            raise ProjectError(f"`{column}` is about to be renamed, by [renamed] in {table.file}. Run the table first.")

    def found(self) -> Iterator[Found]:
        name, warehouse = self._table.name, self._warehouse
        for place in (name, name.closed_versions, name.undone_versions):
            if self._has_column(place):
                rows = warehouse.count(relation(place), f"{quoted(self._column)} is not null")
                yield Found(place, self._column, rows)
        if rows := warehouse.count(str(ERROR_ROWS), self._own):
            yield Found(ERROR_ROWS.name, self._column, rows)

    def environments(self) -> list[str]:
        """Those with a copy of the table, or a model of it."""
        reached = {self._table.name, *self._engine.project.below([self._table.name])}
        names = environment_names(self._warehouse)
        return [name for name in names if reached & environment_tables(self._warehouse, name).keys()]

    def copies(self) -> Iterator[Uncleared]:
        """No file reads the column any more, so a copy is known only by its name, or by its model's being edited."""
        project, below = self._engine.project, self._engine.project.below([self._table.name])
        for name, state in sorted(self._states.items()):
            table = project.tables.get(name)
            reads = any(str(self._table.name) in c.changed_at for c in state.consumed.values())
            if (reads or name in below) and state.kind.stores_rows and not (table and table.version == state.version):
                why = "It has not been built from today's file, so may hold the column's values."
                yield Uncleared(str(name), why, "marq run" if table else f"marq drop {name}")
        for frozen in frozen_tables(self._warehouse):
            table, own = project.tables.get(frozen.model), self._states.get(frozen.model)
            is_edited = not table or (own and own.frozen.get(frozen.freeze, table.version) != table.version)
            if (frozen.model in below or not table) and (is_edited or self._has_column(frozen.place)):
                why = "It was frozen from an earlier file, so may hold the column's values."
                yield Uncleared(str(frozen.place), why, f"marq freeze {frozen.freeze} --drop")

    def erase(self) -> None:
        warehouse, name, column, state = self._warehouse, self._table.name, self._column, self._state
        after = replace(
            state,
            columns=tuple(c for c in state.columns if c.name != column),
            selected=tuple(other for other in state.selected if other != column),
            overwritten=tuple(other for other in state.overwritten if other != column),
            masks={other: mask for other, mask in state.masks.items() if other != column},
        )
        define_history(warehouse, name, after.columns)
        for place in (name, name.closed_versions, name.undone_versions):
            if self._has_column(place):
                with warehouse.catalogue.altering(place, [column]):
                    warehouse.catalogue.drop_column(place, column)
        warehouse.catalogue.drop(name.landing)
        redaction = Redaction(self._table, Masker(""))
        redact_logs(self._engine.project, warehouse, redaction, redaction.only_selected)
        write_state(warehouse, name, replace(self._without_hashes(after), layout=""))

    def _without_hashes(self, state: TableState) -> TableState:
        """A hash of a row gives its values away by trial, until the row is read again without the column."""
        name, blank = self._table.name, dict.fromkeys(HASHES, "null")
        shapes = [{read.shape for read in source.years.values()} for source in state.sources.values()]
        was_read_again = self._column not in self._state.selected and all(len(found) <= 1 for found in shapes)
        unread = f"stage_deleteflag <> 0 or {MATCHES} = 0" if was_read_again else ALWAYS
        self._warehouse.write.update(relation(name), blank, unread)
        if was_read_again:
            return state
        sources = {
            name: replace(source, years=ByYear(tuple((y, replace(read, shape="")) for y, read in source.years.ranges)))
            for name, source in state.sources.items()
        }
        return replace(state, sources=sources)

    def _has_column(self, place: TableName) -> bool:
        catalogue = self._warehouse.catalogue
        return catalogue.kind_of(place) == "table" and self._column in {c.name for c in catalogue.columns(place)}
