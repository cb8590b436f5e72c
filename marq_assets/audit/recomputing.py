"""A model's SELECT, computed for `verify` by a way of its own: no view is opened, and no table is narrowed."""

from marq_assets.modeling.inputs import Inputs
from marq_assets.project.names import TableName
from marq_assets.project.queries import name_of, table_references
from marq_assets.project.tables import Model
from marq_assets.project.types import Column
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import listed, quoted, relation


def recomputed(warehouse: Warehouse, model: Model, inputs: Inputs) -> tuple[str, list[Column]]:
    """A scratch table of its rows, and their columns, in lower case."""
    table = warehouse.own_sql.over_views(model.sql, _views(warehouse, model, inputs), inputs.today)
    if table is None:  # the engine cannot run the file's own text
        rows = inputs.render(model.query, model.dialect)
        table, _ = warehouse.scratch.of(f"select * from ({rows.body}) as q", rows.ctes)
        described = warehouse.describe(rows.body, rows.ctes)
    else:
        described = warehouse.describe(f"select * from {table}")
    return table, [Column(column.name.lower(), column.type) for column in described]


def as_stored(warehouse: Warehouse, rows: str, columns: list[Column]) -> str:
    """Rid of any collation, under which values that differ would compare equal."""
    values = (f"{warehouse.sql.as_stored(quoted(c.name), c.type)} as {quoted(c.name)}" for c in columns)
    return f"(select {', '.join(values)} from {rows} as t)"


def _views(warehouse: Warehouse, model: Model, inputs: Inputs) -> dict[TableName, str]:
    """What each name in the model means, after the names that it needs."""
    views: dict[TableName, str] = {}
    for name in map(name_of, table_references(model.query)):
        table = inputs.project.tables[name.owner]
        if isinstance(table, Model) and table.kind.is_view:
            views |= _views(warehouse, table, inputs) | {name: table.sql}
            continue
        live = " where stage_deleteflag = 0" if table.kind.keeps_history and not name.is_history else ""
        stored = warehouse.own_sql.stored_name(relation(inputs.place(name)))
        views[name] = f"select {listed(inputs.columns(name))} from {stored}{live}"
    return views
