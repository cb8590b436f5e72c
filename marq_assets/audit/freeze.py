"""Builds today's models from the rows known at a time, into schemas that no run touches."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from marq_assets.engine import Engine, RunOptions
from marq_assets.engine.copies import view_as_table
from marq_assets.engine.engine import update_model
from marq_assets.modeling.inputs import Inputs
from marq_assets.modeling.query import ModelQuery
from marq_assets.modeling.target import REPLACED_AT
from marq_assets.project.errors import MarqError, ProjectError, TableError, suggestion
from marq_assets.project.names import HISTORY_SUFFIX, LANDING_SUFFIX, UNKNOWN_MEMBER, WORK_SCHEMA, TableName
from marq_assets.project.placement import Placement, prefixed
from marq_assets.project.project import utc_now
from marq_assets.project.tables import Dimension, Model
from marq_assets.state.freezes import Frozen, frozen_tables, record_frozen
from marq_assets.state.runs import Run
from marq_assets.state.schema import FORMAT, FREEZES
from marq_assets.state.tables import TableState, write_state
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.syntax import listed, quoted, relation

_LONGEST_SCHEMA = 63


def freeze(
    engine: Engine,
    name: str,
    moment: datetime,
    names: Iterable[TableName] | None = None,
    on_start: Callable[[TableName], None] | None = None,
) -> dict[TableName, int | None]:
    """Of all models, or of some and those that they read. All or nothing. Gives row counts, and None for a view."""
    project, warehouse, name = engine.project, engine.warehouse, name.lower()
    chosen = set(project.tables if names is None else names)
    chosen = {model for model in chosen if isinstance(project.tables[model], Model)}
    read = chosen.union(*map(project.above, chosen))
    models = [table for table in project.tables.values() if table.name in read and isinstance(table, Model)]
    if not models:
        raise ProjectError("There is no model to freeze. `marq sql --as-of` reads staged tables as they were.")
    with warehouse.locks.held([FREEZES.name], read):
        placement = Placement(name, frozenset(model.name for model in models), moment)
        live, schemas = engine.states(), sorted({placement.of(model.name).schema for model in models})
        _refuse_name(engine, name, schemas)
        _refuse_time(warehouse, moment, {n: live.get(n) for n in sorted(read) if project.tables[n].kind.keeps_history})
        states = {
            staged: state for staged, state in live.items() if state.kind.keeps_history or not state.kind.is_marqs
        }
        inputs = Inputs(project, warehouse.sql, states, project.date_of(moment), placement)
        run, frozen_at, rows = engine.begin(RunOptions(now=moment)), utc_now(), dict[TableName, int | None]()
        try:
            with warehouse.transaction():
                for position, model in enumerate(models):
                    if on_start:
                        on_start(model.name)
                    place = inputs.place(model.name)
                    states[place] = state = build_frozen(warehouse, model, inputs, run, live.get(model.name))
                    frozen = Frozen(name, model.name, position, model.identity, moment, frozen_at, warehouse.user)
                    record_frozen(warehouse, frozen)
                    if own := live.get(model.name):
                        write_state(warehouse, model.name, replace(own, frozen=own.frozen | {name: model.version}))
                    rows[place] = None if warehouse.catalogue.kind_of(place) == "view" else state.rows
        except BaseException:
            _drop_if_empty(warehouse, schemas)  # some engines make schemas outside the transaction
            raise
    return rows


def drop_freeze(warehouse: Warehouse, name: str) -> list[TableName]:
    with warehouse.locks.held([FREEZES.name]):
        known = frozen_tables(warehouse)
        places = [frozen.place for frozen in known if frozen.freeze == name.lower()]
        if not places:
            cure = suggestion(name, {frozen.freeze for frozen in known}) or " `marq freeze --list` shows them."
            raise ProjectError(f"There is no freeze `{name}`.{cure}")
        with warehouse.transaction():
            for place in reversed(places):
                warehouse.catalogue.drop(place)
            warehouse.write.delete(str(FREEZES), f"freeze_name = {warehouse.sql.text(name.lower())}")
        _drop_if_empty(warehouse, {place.schema for place in places})
    return places


def _drop_if_empty(warehouse: Warehouse, schemas: Iterable[str]) -> None:
    for schema in schemas:
        with suppress(WarehouseError):
            warehouse.execute(f"drop schema if exists {quoted(schema)}")


def _refuse_name(engine: Engine, name: str, schemas: Sequence[str]) -> None:
    warehouse = engine.warehouse
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or max(len(schema.encode()) for schema in schemas) > _LONGEST_SCHEMA:
        raise ProjectError(
            f"`{name}` cannot begin the name of a schema. Use a short name of letters, digits and _, as in census_2025."
        )
    if any(frozen.freeze == name for frozen in frozen_tables(warehouse)):
        raise ProjectError(
            f"The freeze `{name}` exists already. Choose another name, or run `marq freeze {name} --drop`."
        )
    if warehouse.catalogue.kind_of(prefixed(name, FORMAT.name)):
        raise ProjectError(f"`{name}` is an environment. Choose another name.")
    taken = {
        found.lower() for (found,) in warehouse.rows("select distinct table_schema from information_schema.tables")
    }
    taken |= {WORK_SCHEMA, *(table.schema for table in engine.project.tables)}
    for schema in schemas:
        if schema in taken or schema.endswith((HISTORY_SUFFIX, LANDING_SUFFIX)):
            raise ProjectError(f"The freeze would need the schema {schema}, which is in use. Choose another name.")


def _refuse_time(warehouse: Warehouse, moment: datetime, staged: dict[TableName, TableState | None]) -> None:
    if moment > utc_now():
        raise ProjectError(f"--as-of {moment.isoformat()} is in the future. Times are UTC.")
    for name, state in staged.items():
        if not state or not state.first_loaded_at:
            raise ProjectError(f"{name} has never been loaded. Run it, or --select models that do not read it.")
        if moment < state.first_loaded_at:  # an adopted table's history starts before marq's first load
            oldest = warehouse.value(f"select min(psa_valid_from) from {relation(name.history)}")
            if moment < (first := min(state.first_loaded_at, oldest or datetime.max)):
                raise ProjectError(
                    f"--as-of {moment.isoformat()} is before the first load of {name}, at {first.isoformat()} UTC. "
                    "Give a later time, or --select models that do not read it."
                )


def build_frozen(warehouse: Warehouse, model: Model, inputs: Inputs, run: Run, live: TableState | None) -> TableState:
    place = inputs.place(model.name)
    try:
        with warehouse.scratch.workspace():
            if model.kind.is_view and any(inputs.place(n) == n for n in ModelQuery(model, inputs).reads):
                return view_as_table(warehouse, model, inputs, run)[1]
            has_past = live and live.kind.keeps_members and set(live.key) == set(model.key)
            if isinstance(model, Dimension) and live and has_past and warehouse.catalogue.kind_of(model.name):
                seeded = replace(inputs, states={**inputs.states, place: _seed(warehouse, model, inputs, live)})
                state = update_model(warehouse, model, seeded, run)[1]
                _take_live_numbers(warehouse, model, place, state, live)
            else:
                state = update_model(warehouse, model, inputs, run)[1]
            warehouse.catalogue.drop(place.replaced_rows)
            return state
    except MarqError as error:
        raise TableError(f"Nothing was frozen, since {model.name} cannot be built as of then. {error}") from None


def _seed(warehouse: Warehouse, model: Model, inputs: Inputs, live: TableState) -> TableState:
    """The dimension as it stood, to merge into: no SELECT gives the numbers and the deleted members that it had."""
    place, then = inputs.place(model.name), warehouse.sql.literal(inputs.placement.as_of)
    parts = [f"{relation(model.name)} where last_loaded <= {then}"]
    if warehouse.catalogue.kind_of(replaced := model.name.replaced_rows):
        parts.append(f"{relation(replaced)} where last_loaded <= {then} and {REPLACED_AT.name} > {then}")
    warehouse.catalogue.create_table(place, live.columns)
    select = " union all ".join(f"select {listed(live.columns)} from {part}" for part in parts)
    rows = warehouse.write.insert(relation(place), live.columns, select)
    for undone in live.undone:  # the live dimension keeps them, so that no key dangles
        given = f"{quoted(live.columns[0].name)} between {undone.first_key} and {undone.last_key}"
        is_idle = f"effective_from = effective_to or deleted_at = {warehouse.sql.literal(undone.at)}"
        rows -= warehouse.write.delete(relation(place), f"{given} and ({is_idle})")
    return TableState(model.kind, live.key, live.columns, rows=rows, last_key=live.last_key)


def _take_live_numbers(
    warehouse: Warehouse, model: Dimension, place: TableName, state: TableState, live: TableState
) -> None:
    """For versions that the live dimension gained only later, so that a fact can be compared with today's."""
    version, number = [*model.key, "effective_from"], quoted(model.surrogate_key)
    if any(state.column(name).type.family != live.column(name).type.family for name in version):
        return
    members = f"(select {listed(version)}, {number} from {relation(model.name)} where {number} <> {UNKNOWN_MEMBER})"
    same = warehouse.match(members, list(map(state.column, version))).on("t", "s")
    warehouse.write.update(
        relation(place), {model.surrogate_key: f"s.{number}"}, f"{same} and t.{number} > {live.last_key}", members
    )
