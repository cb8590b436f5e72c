"""Views and procedures, which store no rows but still tell what is downstream when they have changed."""

from dataclasses import replace

from marq_assets.analysis.rendering.dialect import Rendered
from marq_assets.modeling.inputs import Inputs
from marq_assets.modeling.layout import claim
from marq_assets.modeling.pending import Pending, caught_up, pending
from marq_assets.modeling.query import ModelQuery
from marq_assets.project.errors import TableError
from marq_assets.project.tables import Model, Procedure
from marq_assets.project.types import Column
from marq_assets.project.years import ALL_YEARS
from marq_assets.state.runs import Load, Run
from marq_assets.state.tables import TableState
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import quoted


def update_view(warehouse: Warehouse, model: Model, inputs: Inputs, run: Run) -> tuple[Load, TableState]:
    name, query = inputs.place(model.name), ModelQuery(model, inputs)
    state, definition = claim(warehouse, model, name, inputs.states.get(name)), query.definition
    work = pending(state, definition, query.reads, inputs, ALL_YEARS)
    untracked = query.untracked(warehouse)
    work = Pending(untracked) if untracked else work
    defining = bool(work.whole) or run.options.full or not warehouse.catalogue.kind_of(name)
    if defining:
        rows = query.render()
        warehouse.catalogue.create_view(name, _in_lower_case(warehouse, rows), rows.ctes)
        state = replace(
            state,
            key=model.key,
            columns=tuple(Column(c.name.lower(), c.type) for c in warehouse.catalogue.columns(name)),
        )
    if work:
        state = state.changed(run.time, traceably=False)
    warnings = (f"What reads it is recomputed whole on every run, since {untracked}.",) if untracked else ()
    load = Load(method="view" if defining else "none", warnings=warnings)
    return load, caught_up(state, definition, query.reads, inputs, ALL_YEARS)


def _in_lower_case(warehouse: Warehouse, rows: Rendered) -> str:
    names = [column.name for column in warehouse.describe(rows.body, rows.ctes)]
    if all(name == name.lower() for name in names):
        return rows.body
    return f"select {', '.join(f'{quoted(name)} as {quoted(name.lower())}' for name in names)} from ({rows.body}) as q"


def run_procedure(warehouse: Warehouse, procedure: Procedure, inputs: Inputs, run: Run) -> tuple[Load, TableState]:
    """Outside any transaction of marq's, since a procedure may have its own."""
    state, reads = inputs.states.get(procedure.name) or TableState(procedure.kind), sorted(procedure.upstream)
    if state.kind != procedure.kind:
        raise TableError(f"{procedure.name} was built as a {state.kind}. Give the procedure's file another name.")
    if reads and not pending(state, procedure.version, reads, inputs, ALL_YEARS):
        return Load(method="none"), state
    warehouse.run_procedure(procedure.sql)
    return Load(method="procedure"), caught_up(state.changed(run.time), procedure.version, reads, inputs, ALL_YEARS)
