"""Erases one person in one transaction, then rebuilds what was computed from their rows."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from marq_assets.engine import Engine
from marq_assets.lifecycle.environments import drop_environment
from marq_assets.privacy.derived import Derived, Uncleared
from marq_assets.privacy.elsewhere import at_sources, beyond_reach, environments_holding
from marq_assets.privacy.members import RecomputingError
from marq_assets.privacy.mentions import Cut, Mentions
from marq_assets.privacy.rebuilding import rebuild, unfinished
from marq_assets.privacy.search import Person, Search
from marq_assets.project.errors import ProjectError, suggestion
from marq_assets.project.names import TableName
from marq_assets.project.project import utc_now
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
    recomputed: list[TableName]  # models and frozen tables
    environments: list[str]  # dropped
    uncleared: list[Uncleared]
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # in rebuilding; the erasure itself stands
    free_space_wiped: bool = False


def forget(engine: Engine, person: Person, *, act: bool) -> tuple[Erasure, Mentions]:
    """Unless `act`, only tells, and the engine may be read-only. Also gives what to seek in other logs."""
    warehouse, person = engine.warehouse, _checked(engine, person)
    everything = {FREEZES.name, *engine.states(), *engine.project.tables}
    with warehouse.locks.held(everything if act else ()), warehouse.scratch.workspace():
        search = Search(engine, person)
        mentions, cuts = search.mentions, list(search.cuts())
        erased = [Found(*place, rows) for place, rows in _counted(engine, cuts).items()]
        cuts = [cut for cut in cuts if any(cut.table == found.table for found in erased)]
        changed = {store.owner for store in search.stores if any(cut.table == store.name for cut in cuts)}
        derived, environments = Derived(engine, search, changed), environments_holding(engine, search, bool(erased))
        told = Erasure(act, erased, [], [], environments, [])
        erasure = _done(engine, search, cuts, derived, told) if act else _foreseen(search, cuts, derived, told)
        beyond = beyond_reach(engine, search, derived.tables, remains_in={found.table for found in erasure.remains})
        erasure = replace(erasure, uncleared=[*erasure.uncleared, *beyond])
    wiped = act and bool(erased or environments or erasure.recomputed) and warehouse.access.wipe_free_space()
    return replace(erasure, warnings=list(at_sources(engine, search)), free_space_wiped=wiped), mentions


def _foreseen(search: Search, cuts: Sequence[Cut], derived: Derived, told: Erasure) -> Erasure:
    recomputed = [*derived.models, *derived.frozen_places]
    spared = {*recomputed, *(name.replaced_rows for name in derived.models)}
    remains = [Found(*found) for found in search.remains(cuts) if found[0] not in spared]
    return replace(told, remains=remains, recomputed=recomputed)


def _done(engine: Engine, search: Search, cuts: Sequence[Cut], derived: Derived, told: Erasure) -> Erasure:
    """Its time is just after the last load, not the clock's, so that a replay with --now can go on."""
    moment = max((s.loaded_at for s in search.states.values() if s.loaded_at), default=utc_now()) + _TICK
    for name in told.environments:
        drop_environment(engine.warehouse, name)
    further = []
    if cuts:
        derived.observe(search.first_seen(cuts))
        further = _erase(engine, search, cuts, derived, moment, sum(found.rows for found in told.erased))
    waiting = derived.tables | unfinished(engine)
    failed = rebuild(engine, waiting, moment + _TICK) if waiting or cuts else []
    for dimension in derived.dimensions:
        dimension.forget_replaced_since(moment)
    built = (name for name in engine.project.tables if name in derived.models or name in waiting - derived.tables)
    rebuilt = [name for name in built if str(name) not in {table.place for table in failed}]
    return replace(
        told,
        erased=[*told.erased, *further],
        remains=[Found(*found) for found in Search(engine, search.person).remains([])],
        recomputed=[*rebuilt, *derived.recomputed],
        uncleared=[*derived.uncleared(), *failed],
        errors=[table.why for table in failed],
    )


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
    engine: Engine, search: Search, cuts: Sequence[Cut], derived: Derived, moment: datetime, rows: int
) -> list[Found]:
    """Gives the derived rows that went too."""
    warehouse, person = engine.warehouse, search.person
    while True:
        try:
            with warehouse.transaction():
                for cut in cuts:
                    cut.make(warehouse)
                further = derived.clear()
                _mark_changed(engine, search, derived.tables, moment)
                _drop_samples(engine, derived.tables)
                record = {"erased_at": utc_now(), "erased_by": warehouse.user, "column_name": person.column}
                ERASURES.append(warehouse, record | {"stage_source": person.source, "rows_erased": rows})
            return [Found(table, "derived from them", count) for table, count in further.items()]
        except RecomputingError as error:
            derived.leave_out(error)
        finally:
            for dimension in derived.dimensions:
                dimension.drop_trial_schemas()


def _mark_changed(engine: Engine, search: Search, tables: Collection[TableName], moment: datetime) -> None:
    """So that the next run recomputes the models, should this command be killed before it has."""
    warehouse = engine.warehouse
    for name, state in search.states.items():
        if name in tables and state.kind.stores_rows and warehouse.catalogue.kind_of(name):
            state = _recounted(engine, name, state).changed(moment, traceably=False)
            write_state(warehouse, name, replace(state, loaded_at=moment))
            if state.kind.is_rebuildable:
                # Without them the model is compared whole, and keeps none of the rows that it then replaces.
                warehouse.catalogue.drop(name.replaced_rows)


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
