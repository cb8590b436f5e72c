"""Holds each table to its source or its SELECT, by value. Trusts no hash or cursor, and writes only scratch tables."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from marq_assets.analysis.rendering.dialect import Rendered
from marq_assets.audit.comparison import Comparer, Comparison
from marq_assets.audit.recomputing import as_stored, recomputed, with_keys
from marq_assets.engine import Engine
from marq_assets.modeling.dimensions import DimensionBuilder
from marq_assets.modeling.inputs import Inputs
from marq_assets.modeling.query import ModelQuery
from marq_assets.modeling.target import Target, refuse_repeats
from marq_assets.modeling.update import builder_for
from marq_assets.project.errors import MarqError, TableError
from marq_assets.project.names import AUDIT_COLUMNS, SOURCE, UNKNOWN_MEMBER, TableName
from marq_assets.project.project import Project
from marq_assets.project.tables import Model, StagedTable, Table
from marq_assets.project.types import Column, Kind, SqlType
from marq_assets.project.years import ALL_YEARS
from marq_assets.sources.base import MATCHES, Hashes, MissingTableError, Rows
from marq_assets.staging.copying import RowCopier
from marq_assets.staging.layout import SET_ASIDE, Layout, as_staged
from marq_assets.staging.rejects import Rejects
from marq_assets.state.tables import TableState
from marq_assets.warehouse.syntax import listed, quoted, relation

SAMPLES = 50
_MARKS = (MATCHES, SET_ASIDE.name)


@dataclass(frozen=True)
class Verdict:
    """What `verify` found for one table."""

    table: TableName
    against: str  # a source's name, "its SELECT", or "its history"
    comparison: Comparison = field(default_factory=Comparison)
    problem: str = ""  # what is wrong beyond rows, or kept them from being compared; with its cure
    note: str = ""  # what was left out, as agreed

    @property
    def ok(self) -> bool:
        return not self.problem and not self.comparison.differences


def verify(engine: Engine, names: Iterable[TableName] | None = None, samples: int = SAMPLES) -> Iterator[Verdict]:
    """In load order: one verdict for each source of a staged table, and one for a model. The engine may be read-only.

    A model is recomputed from its inputs as they are stored, so a fault shows in the table where it starts.
    """
    project, warehouse = engine.project, engine.warehouse
    chosen = set(project.tables if names is None else names)
    for name, table in project.tables.items():
        if name in chosen and table.kind.has_rows and table.kind.is_marqs:
            with warehouse.locks.held([], [name, *project.above(name)]), warehouse.scratch.workspace():
                verdicts = list(_Verifier(engine, table, samples).verdicts())
            yield from verdicts


def repair(project: Project, verdicts: Iterable[Verdict]) -> str:
    """The command that mends the rows that differ; empty if none do."""
    tables = [project.tables[name] for name in dict.fromkeys(v.table for v in verdicts if not v.ok)]
    starts = [t.name for t in tables if project.above(t.name).isdisjoint(other.name for other in tables)]
    cut = any(
        isinstance(t, StagedTable) and t.year and (t.header.year_cutoff or project.settings.year_cutoff) for t in tables
    )
    options = [f"--year-cutoff {project.settings.first_year}"] if cut else []
    options += [f'--select "{name}*"' for name in starts]  # what is downstream must follow, and be re-keyed
    return f"marq run --full {' '.join(options)}" if tables else ""


def _holds(stored: SqlType, given: SqlType) -> bool:
    """An engine may find another length for the same text."""
    return stored.kind is given.kind is Kind.TEXT or stored.widened(given) == stored


class _Verifier:
    def __init__(self, engine: Engine, table: Table, samples: int) -> None:
        self._engine, self._warehouse, self._table, self._samples = engine, engine.warehouse, table, samples
        self._states = engine.states()
        self._stored = relation(table.name)

    def verdicts(self) -> Iterator[Verdict]:
        table, state = self._table, self._states.get(self._table.name)
        against = "its SELECT" if isinstance(table, Model) else "its sources"
        try:
            if not state or not state.changed_at:
                raise TableError("It has never been loaded.")
            if not self._warehouse.catalogue.kind_of(table.name):
                raise TableError("Someone has dropped it.")
            key = table.identity if table.kind.keeps_history else table.key
            if state.kind != table.kind or set(state.key) != set(key):
                raise TableError(f"Its kind or key in {table.file} has changed since it was loaded.")
            if isinstance(table, StagedTable):
                yield from self._staged(table, state)
            elif isinstance(table, Model):
                yield self._model(table, state)
        except MarqError as error:
            yield Verdict(table.name, against, problem=str(error))

    def _staged(self, table: StagedTable, state: TableState) -> Iterator[Verdict]:
        warehouse, serving = self._warehouse, self._engine.project.sources_of(table)
        for source in serving:
            try:
                with warehouse.scratch.workspace():
                    yield self._against_source(table, state, source)
            except MarqError as error:
                yield Verdict(table.name, source, problem=f"It could not be compared. {error}")
        key = [*map(state.column, table.identity), SOURCE]
        known = ", ".join(map(warehouse.sql.text, serving))
        stray = f"stage_source is null or (stage_deleteflag = 0 and stage_source not in ({known}))"
        keys = f"select {listed(key)} from {self._stored} as t"
        if warehouse.count(self._stored, stray):
            found = self._comparer(key, key).compare(f"({keys} where 1 = 0)", f"({keys} where {stray})")
            problem = "It has rows of no source in marq.toml. Add --allow-deletes to the repair to flag them deleted."
            yield Verdict(table.name, "other sources", found, problem)
        if not (history := self._against_history(table, state, key)).ok:
            yield history

    def _against_source(self, table: StagedTable, state: TableState, source: str) -> Verdict:
        try:
            verdict = self._read_and_compare(table, state, source, Rows())
            if table.where and verdict.comparison.extra:  # they may only have stopped matching
                return self._read_and_compare(table, state, source, Rows(matching=False))
            return verdict
        except MissingTableError:
            if not self._engine.project.is_optional(table, source):
                raise
            return Verdict(table.name, source, note="Skipped: it is optional, and the source does not have it.")

    def _read_and_compare(self, table: StagedTable, state: TableState, source: str, wanted: Rows) -> Verdict:
        warehouse = self._warehouse
        with self._engine.source(source).read(as_staged(table, state)) as reader:
            layout = Layout.following(table, state, reader.columns, empty=False)
            if added := [name for name in table.selected if name not in state.selected]:
                raise TableError(f"`{added[0]}` was added to {table.file} after its last load.")
            landed = [column for column in layout.landed if column in layout.selected or column.name in _MARKS]
            read, rejects = warehouse.scratch.of_batches(landed, []), Rejects(warehouse, table, source)
            copier = RowCopier(warehouse, layout, reader, Hashes.NONE, rejects)
            copier.copy(wanted, read, landed)
        warehouse.write.refresh_statistics(read)
        if not (keyless := table.header.keyless):
            copier.refuse_repeats(read)
        key, live = (
            warehouse.match(read, layout.source_key),
            f"stage_source = {warehouse.sql.text(source)} and coalesce(stage_deleteflag, 0) = 0",
        )

        def in_read(condition: str) -> str:
            return key.found_in(f"(select {listed(layout.source_key)} from {read} as r where {condition})", "t")

        # The promise leaves out rows set aside, and those that `where` matches neither now nor when last read.
        found = [live, *([f"not {in_read(f'{SET_ASIDE.name} = 1')}"] if rejects.seen and not keyless else [])]
        found += [f"(coalesce({MATCHES}, 1) = 1 or {in_read(f'{MATCHES} = 1')})"] if table.where else []
        found += [in_read("1 = 1")] if rejects.key_unreadable else []
        held = f"(select {listed(layout.selected)} from {self._stored} as t where {' and '.join(found)})"
        given = f"select {listed(layout.selected)} from {read} as t where {SET_ASIDE.name} = 0"
        expected = f"{given} and {MATCHES} = 1"
        expected += f" union all {given} and {MATCHES} <> 1 and {key.found_in(held, 't')}" if table.where else ""
        comparison = self._comparer(layout.selected, [] if keyless else layout.key).compare(f"({expected})", held)
        if keyless and comparison.extra <= rejects.count:  # each bad row may stand for its last good version
            comparison = replace(comparison, extra=0, samples=[x for x in comparison.samples if x.kind != "extra"])
        notes = [f"{len(rejects.seen):,} bad row(s) at the source are set aside."] if rejects.seen else []
        notes += ["A row's key cannot be read, so extra rows cannot be told."] if rejects.key_unreadable else []
        return Verdict(table.name, source, comparison, note=" ".join(notes))

    def _against_history(self, table: StagedTable, state: TableState, key: Sequence[Column]) -> Verdict:
        name, columns = table.name, [*map(state.column, state.selected), SOURCE]
        if not (
            self._warehouse.catalogue.kind_of(name.history) and self._warehouse.catalogue.kind_of(name.closed_versions)
        ):
            return Verdict(name, "its history", problem=f"Someone has dropped {name.history}, or the table behind it.")
        found = self._comparer(columns, [] if table.header.keyless else key).compare(
            f"(select {listed(columns)} from {self._stored} as t where stage_deleteflag = 0)",
            f"(select {listed(columns)} from {relation(name.history)} as t where psa_valid_to is null)",
        )
        problem = (
            f"The open versions are not the live rows. Drop the view {name.history}, which the repair makes again, "
            f"and give each row of {name.closed_versions} back its psa_valid_to."
        )
        return Verdict(name, "its history", found, problem if found.differences else "")

    def _model(self, model: Model, state: TableState) -> Verdict:
        warehouse = self._warehouse
        assert state.run_date
        inputs = Inputs(self._engine.project, warehouse.sql, self._states, state.run_date)
        given, selected = recomputed(warehouse, model, inputs)
        builder = builder_for(warehouse, model, inputs, state)
        columns, varying, note = self._columns(model, state, builder.columns(selected)), list[str](), ""
        if untracked := ModelQuery(model, inputs).untracked(warehouse):
            note = f"It may differ since its last load: {untracked}."
            if varying := self._varying(given, recomputed(warehouse, model, inputs)[0], selected):
                note = f"Not compared, since they differ each time that it is computed: {', '.join(varying)}."
                if model.kind.keeps_members or set(varying) & set(model.key) or len(varying) == len(selected):
                    return Verdict(model.name, "its SELECT", note=f"Skipped. {note}")
        key, problem = builder.identity(columns), ""
        if isinstance(builder, DimensionBuilder):
            expected = self._members(builder, state, given, columns)
            key = [*map(state.column, (*model.key, "effective_from")), *key]
            if (count := warehouse.count(self._stored)) != state.rows:  # no SELECT gives the members that it retains
                problem = f"It has {count:,} rows, and its last load left {state.rows:,}."
        else:
            own = [column for column in columns if column.name not in model.lookups]
            expected = with_keys(warehouse, model, inputs, as_stored(warehouse, given, own), own)
            if not model.kind.is_view:
                refuse_repeats(warehouse, model, expected, key)
            elif key and warehouse.repeated_keys(expected, key, 1):
                key = []  # a view's key is only checked, never enforced
        found = as_stored(warehouse, self._stored, columns) if model.kind.is_view else self._stored
        comparer = replace(self._comparer([c for c in columns if c.name not in varying], key), computed=True)
        comparison = comparer.compare(expected, found)
        return Verdict(model.name, "its SELECT", comparison, problem, note if varying or comparison.differences else "")

    def _columns(self, model: Model, state: TableState, computed: Sequence[Column]) -> list[Column]:
        """The stored ones, if they can hold those that it gives now."""
        audit = () if model.kind.is_view else {column.name for column in AUDIT_COLUMNS}
        wanted = {column.name: column.type for column in computed if column.name not in audit}
        columns = [column for column in state.columns if column.name not in audit]
        for held in (columns, self._warehouse.catalogue.columns(model.name)):
            if odd := sorted(wanted.keys() ^ {column.name.lower() for column in held}.difference(audit)):
                raise TableError(f"The table and {model.file} do not have the same columns: {', '.join(odd)}.")
        for column in columns:
            if not _holds(column.type, given := wanted[column.name]):
                raise TableError(f"`{column.name}` is stored as {column.type}, and its SELECT gives {given}.")
        return columns

    def _varying(self, first: str, second: str, columns: Sequence[Column]) -> list[str]:
        return [column.name for column in columns if self._comparer([column], []).compare(first, second).differences]

    def _members(self, builder: DimensionBuilder, state: TableState, given: str, columns: Sequence[Column]) -> str:
        """One row for each version, and none of those that the merge has only now marked deleted: they are extra."""
        assert state.changed_at
        warehouse, model, key = self._warehouse, builder.model, builder.identity(columns)
        target = Target(warehouse, model.name, columns, key, None, ALL_YEARS, state.changed_at, False, state.rows)
        merged, number = builder.merged(target, Rendered("", f"select * from {given}"))[1], quoted(model.surrogate_key)
        version = warehouse.sql.grouping(map(state.column, (*model.key, "effective_from")))
        unmarked = f"select {number} from {self._stored} as s where deleted_at is null"
        gone = f"deleted_at = {warehouse.sql.literal(state.changed_at)} and {number} in ({unmarked})"
        ranked = (
            f"select t.*, row_number() over (partition by {version}, case when {number} = {UNKNOWN_MEMBER} then 1 end "
            f"order by {number}) as sys_copy, case when {gone} then 1 else 0 end as sys_gone from {merged} as t"
        )
        return warehouse.scratch.of(
            f"select {listed(columns)} from ({ranked}) as t where sys_copy = 1 and sys_gone = 0"
        )[0]

    def _comparer(self, columns: Sequence[Column], key: Sequence[Column]) -> Comparer:
        return Comparer(self._warehouse, columns, key, self._samples)
