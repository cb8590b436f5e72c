"""A model's SELECT, computed for `verify` by a way of its own: no view is opened, and no table is narrowed."""

from dataclasses import replace

from marq_assets.modeling.inputs import Inputs
from marq_assets.modeling.query import ModelQuery
from marq_assets.project.names import UNKNOWN_MEMBER, TableName
from marq_assets.project.queries import name_of, table_references
from marq_assets.project.tables import Model
from marq_assets.project.types import BIGINT, Column
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import flag, listed, quoted, relation


def recomputed(warehouse: Warehouse, model: Model, inputs: Inputs) -> tuple[str, list[Column]]:
    """A scratch table of its rows, and their columns, in lower case."""
    if ModelQuery(model, inputs).takes_own_text:
        table = warehouse.own_sql.over_views(model.sql, _views(warehouse, model, inputs), inputs.today)
        described = warehouse.describe(f"select * from {table}")
    else:
        rows = inputs.render(model.query, model.dialect)
        table, _ = warehouse.scratch.of(f"select * from ({rows.body}) as q", rows.ctes)
        described = warehouse.describe(rows.body, rows.ctes)
    return table, [Column(column.name.lower(), column.type) for column in described]


def as_stored(warehouse: Warehouse, rows: str, columns: list[Column]) -> str:
    """Rid of any collation, under which values that differ would compare equal."""
    values = (f"{warehouse.sql.as_stored(quoted(c.name), c.type)} as {quoted(c.name)}" for c in columns)
    return f"(select {', '.join(values)} from {rows} as t)"


def with_keys(warehouse: Warehouse, model: Model, inputs: Inputs, rows: str, columns: list[Column]) -> str:
    """A scratch table of `rows` with each lookup's key. Unlike a load, it ranks the versions by their starts."""
    sql, named = warehouse.sql, {column.name: column for column in columns}
    for name, lookup in model.lookups.items():
        dimension = TableName.parse(lookup.dimension)
        state, asked = inputs.state(dimension), [named[c] for c in dict.fromkeys((*lookup.on, lookup.at)) if c]
        number, key = quoted(state.columns[0].name, "d"), list(map(state.column, state.key))
        versions = relation(inputs.place(dimension))
        real = f"{number} <> {UNKNOWN_MEMBER} and d.effective_from <> d.effective_to"
        order = "d.effective_from desc"
        if lookup.at:
            at = sql.cast(quoted(lookup.at, "r"), replace(named[lookup.at].type, spelling=""))
            real, begun = f"{real} and {at} is not null", f"d.effective_from <= {at}"
            order = f"{flag(begun)} desc, case when {begun} then d.effective_from end desc, d.effective_from"
        found, _ = warehouse.scratch.of(
            f"select {listed(asked)}, sys_key from (select {listed(asked, 'r')}, {number} as sys_key, "
            f"row_number() over (partition by {sql.grouping(asked, 'r')} order by {order}) as sys_rank "
            f"from {rows} as r inner join {versions} as d on {warehouse.match(versions, key).on('r', 'd', lookup.on)} "
            f"where {real}) as t where sys_rank = 1"
        )
        value = sql.cast(f"coalesce(k.sys_key, {UNKNOWN_MEMBER})", BIGINT)
        same = warehouse.match(found, asked).on("r", "k")
        rows = f"(select r.*, {value} as {quoted(name)} from {rows} as r left join {found} as k on {same})"
    return warehouse.scratch.of(f"select * from {rows} as r")[0]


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
