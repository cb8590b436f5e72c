"""Views and procedures, which store no rows but still tell what is downstream when they have changed."""

from dataclasses import replace

from marq_assets.modeling.inputs import Inputs
from marq_assets.modeling.layout import claim
from marq_assets.modeling.pending import caught_up, pending
from marq_assets.modeling.query import ModelQuery
from marq_assets.project.errors import TableError
from marq_assets.project.tables import Model, Procedure
from marq_assets.project.types import Column
from marq_assets.project.years import ALL_YEARS
from marq_assets.state.runs import Load, Run
from marq_assets.state.tables import TableState
from marq_assets.warehouse.base import Warehouse


def update_view(warehouse: Warehouse, model: Model, inputs: Inputs, run: Run) -> tuple[Load, TableState]:
    name, query = inputs.place(model.name), ModelQuery(model, inputs)
    state, definition = claim(warehouse, model, name, inputs.states.get(name)), query.definition
    work = pending(state, definition, query.reads, inputs, ALL_YEARS)
    defining = bool(work.whole) or run.options.full or not warehouse.catalogue.kind_of(name)
    if defining:
        rows = query.render()
        warehouse.catalogue.create_view(name, rows.body, rows.ctes)
        state = replace(
            state,
            key=model.key,
            columns=tuple(Column(c.name.lower(), c.type) for c in warehouse.catalogue.columns(name)),
        )
    if work:
        state = state.changed(run.time, traceably=False)
    return Load(method="view" if defining else "none"), caught_up(state, definition, query.reads, inputs, ALL_YEARS)


def run_procedure(warehouse: Warehouse, procedure: Procedure, inputs: Inputs, run: Run) -> tuple[Load, TableState]:
    """Outside any transaction of marq's, since a procedure may have its own."""
    state, reads = inputs.states.get(procedure.name) or TableState(procedure.kind), sorted(procedure.upstream)
    if state.kind != procedure.kind:
        raise TableError(f"{procedure.name} was built as a {state.kind}. Give the procedure's file another name.")
    if reads and not pending(state, procedure.version, reads, inputs, ALL_YEARS):
        return Load(method="none"), state
    warehouse.run_procedure(procedure.sql)
    return Load(method="procedure"), caught_up(state.changed(run.time), procedure.version, reads, inputs, ALL_YEARS)
