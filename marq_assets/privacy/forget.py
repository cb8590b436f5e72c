"""Erases one person in one transaction, then rebuilds what was computed from their rows."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from marq_assets.audit.report import refresh_report
from marq_assets.engine import Engine, RunOptions
from marq_assets.modeling.export import export
from marq_assets.privacy.log_mentions import Cut
from marq_assets.privacy.search import Person, Search
from marq_assets.project.errors import MarqError, ProjectError, suggestion
from marq_assets.project.names import TableName
from marq_assets.project.project import utc_now
from marq_assets.project.tables import Model, StagedTable
from marq_assets.project.types import Kind
from marq_assets.sources.base import Hashes, MissingTableError, Rows
from marq_assets.state.runs import count_by_year
from marq_assets.state.schema import CHECK_RESULTS, ERASURES, FREEZES
from marq_assets.state.tables import TableState, write_state
from marq_assets.warehouse.syntax import ALWAYS, relation

_TICK = timedelta(microseconds=1)


@dataclass(frozen=True)
class Found:
    """How many rows of a table hold a person's value."""

    table: TableName
    column: str | None  # None stands for whole rows
    rows: int


@dataclass(frozen=True)
class Erasure:
    """What `forget` erased, or would erase."""

    done: bool
    erased: list[Found]
    remains: list[Found]  # columns that hold the same value, and that the call does not cover
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # in rebuilding; the erasure itself stands


def forget(engine: Engine, person: Person, *, act: bool) -> Erasure:
    """Unless `act`, only tells what would be erased, and the engine may be read-only."""
    warehouse, person = engine.warehouse, _checked(engine, person)
    everything = {FREEZES.name, *engine.states(), *engine.project.tables}
    with warehouse.locks.held(everything if act else ()), warehouse.scratch.workspace():
        search = Search(engine, person)
        cuts = list(search.cuts())
        counts = _counted(engine, cuts)
        erased, errors = [Found(*place, rows) for place, rows in counts.items()], []
        if act and erased:
            cut_tables = {found.table for found in erased}
            owners = {s.owner for s in search.stores if s.name == s.owner and s.name in cut_tables}
            owners |= {s.owner for s in search.stores if s.name == s.owner.closed_versions and s.name in cut_tables}
            moment = _erase(engine, search, [cut for cut in cuts if cut.table in cut_tables], owners, erased)
            errors = list(_rebuild(engine, owners, moment + _TICK))
            search = Search(engine, person)
            refresh_report(engine)
        remains = [Found(*found) for found in search.remains([] if act else cuts)]
    return Erasure(act, erased, remains, list(_at_sources(engine, person)), errors)


def _checked(engine: Engine, person: Person) -> Person:
    if not person.value.strip():
        raise ProjectError("The value is blank, which names no one.")
    source = person.source
    if source is not None:
        names = {*engine.project.settings.sources, *(s for state in engine.states().values() for s in state.sources)}
        spellings = {name.lower(): name for name in sorted(names)}
        if source.lower() not in spellings:
            raise ProjectError(f"The project has no source `{source}`.{suggestion(source, spellings)}")
        source = source if source in names else spellings[source.lower()]
    return Person(person.column.lower(), person.value, source, [name.lower() for name in person.also])


def _counted(engine: Engine, cuts: Sequence[Cut]) -> Counter[tuple[TableName, str | None]]:
    conditions: dict[tuple[TableName, str | None], list[str]] = {}
    for cut in cuts:
        conditions.setdefault((cut.table, ", ".join(cut.values) if cut.values else None), []).append(f"({cut.where})")
    count = engine.warehouse.count
    return +Counter({place: count(relation(place[0]), " or ".join(any_of)) for place, any_of in conditions.items()})


def _erase(
    engine: Engine, search: Search, cuts: Sequence[Cut], owners: Collection[TableName], erased: Sequence[Found]
) -> datetime:
    """Its time is just after the last load, not the clock's, so that a replay with --now can go on."""
    warehouse, states, person = engine.warehouse, search.states, search.person
    moment = max((state.loaded_at for state in states.values() if state.loaded_at), default=utc_now()) + _TICK
    with warehouse.transaction():
        for cut in cuts:
            if cut.values:
                warehouse.write.update(relation(cut.table), cut.values, cut.where)
            else:
                warehouse.write.delete(relation(cut.table), cut.where)
        for name in owners:
            state = _recounted(engine, name, states[name]).changed(moment, traceably=False)
            write_state(warehouse, name, replace(state, loaded_at=moment))
        for name in {*owners, *engine.project.below(owners)} & states.keys():
            if states[name].kind.is_rebuildable:
                # Without them the model is compared whole, and keeps none of the rows that it then replaces.
                warehouse.catalogue.drop(name.replaced_rows)
        _drop_samples(engine, {*owners, *engine.project.below(owners)})
        record = {"erased_at": utc_now(), "erased_by": warehouse.user, "column_name": person.column}
        rows = sum(found.rows for found in erased)
        ERASURES.append(warehouse, record | {"stage_source": person.source, "rows_erased": rows})
    return moment


def _drop_samples(engine: Engine, changed: set[TableName]) -> None:
    """A check's sample may show a name without the number. The next run that reaches the check takes a new one."""
    text = engine.warehouse.sql.text
    for name, table in engine.project.tables.items():
        if changed & {name, *(read.owner for check in table.checks for read in check.reads)}:
            blank = {"sample": text("[]"), "inputs": text("")}
            engine.warehouse.write.update(str(CHECK_RESULTS), blank, f"table_name = {text(str(name))} and passed = 0")


def _recounted(engine: Engine, name: TableName, state: TableState) -> TableState:
    table = engine.project.tables.get(name)
    year = next((column for column in state.columns if table and column.name == table.year), None)
    live = "t.stage_deleteflag = 0" if state.kind.keeps_history else ALWAYS
    by_year = count_by_year(engine.warehouse, relation(name), year, live)
    state = replace(state, rows=engine.warehouse.count(relation(name)), rows_by_year=by_year)
    return state if state.kind.keeps_history else replace(state, definition="")


def _rebuild(engine: Engine, changed: Collection[TableName], moment: datetime) -> Iterator[str]:
    """Each model as of its last run's date. One that fails stays pending, and its file is still written again."""
    project, states, run = engine.project, engine.states(), engine.begin(RunOptions(), time=moment)
    touched = {*changed, *project.below(changed)}
    for name, model in project.tables.items():
        state = states.get(name)
        if name in touched and isinstance(model, Model) and state and state.run_date:
            result = engine.load(model, replace(run, date=state.run_date))
            if result.error:
                yield result.error
            if not result.ok and (wanted := model.header.export) and (path := project.root / wanted.path).exists():
                try:
                    export(engine.warehouse, model, engine.states()[name], path, spreadsheet=wanted.spreadsheet)
                except MarqError as error:
                    yield f"{name}: {error}"


def _at_sources(engine: Engine, person: Person) -> Iterator[str]:
    for source in [person.source] if person.source else engine.project.settings.sources:
        tables = (table for table in engine.project.staged_from(source) if person.column in table.selected)
        try:
            if holder := next((table for table in tables if _source_has(engine, table, source, person)), None):
                yield (
                    f"The source {source} still has this person, as in the rows of {holder.name}. The next run loads "
                    "them again: erase them there first, or leave them out in the table's SELECT."
                )
        except MarqError as error:
            yield f"The source {source} could not be asked whether it still has this person. {error}"


def _source_has(engine: Engine, table: StagedTable, source: str, person: Person) -> bool:
    try:
        with engine.source(source).read(table) as reader:
            column = next(column for column in reader.columns if column.name == person.column)
            for batch in reader.rows(Rows(), Hashes.NONE):
                values = batch[column.name]
                wanted = values.clear(1).cast(str).fill_null(person.value)
                if column.type.kind is not Kind.TEXT:
                    wanted = wanted.cast(values.dtype, strict=False)
                if (values == wanted).any():
                    return True
    except MissingTableError:
        if not table.header.optional:
            raise
    return False
