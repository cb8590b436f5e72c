"""A user's own query, which may only read."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime

from sqlglot import exp

from marq_assets.project.errors import ProjectError
from marq_assets.project.names import TableName
from marq_assets.project.placement import Placement
from marq_assets.project.queries import name_of, parse_statements, table_references
from marq_assets.state.reading import readable
from marq_assets.state.tables import TableState, stored_states
from marq_assets.warehouse.base import Result, Warehouse
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.syntax import WarehouseSql, relation

_READS = (exp.Query, exp.Values, exp.Describe, exp.Summarize, exp.Show, exp.Pivot)
_WRITES = (exp.Into, exp.DML, exp.DDL, exp.Lock, exp.NextValueFor, exp.Command)
# A read-only session does not stop these: they write files or large objects, or act through another session.
_ACTS = re.compile(
    r"lo_(creat|export|import|unlink|put|from|open|trunc)\w*|dblink\w*|pg_file_\w+|pg_(terminate|cancel)_backend|"
    r"query_to_xml\w*|open(query|rowset|datasource)|enable_(logging|profiling)"
)


@contextmanager
def answer(warehouse: Warehouse, text: str, as_of: datetime | None, warn: Callable[[str], None]) -> Iterator[Result]:
    """The query is in the warehouse's own dialect, and is sent as written but for the tables that `as_of` replaces."""
    query = _one_query(text, warehouse.sql.dialect.name)
    if as_of:
        states = stored_states(warehouse)
        text = _as_of(warehouse.sql, text, query, states, as_of, warn)
        for name in sorted({TableName(t.db.lower(), t.name.lower()).owner for t in table_references(query)}):
            if name in states and (first := _first_load_after(warehouse, name, states[name], as_of)):
                warn(f"{name} was first loaded at {first.isoformat()} UTC, so it has no rows as of an earlier time.")
    try:
        warehouse.own_sql.confine()
        with warehouse.select(text) as result:
            yield result
    except WarehouseError as error:
        raise ProjectError(str(error)) from None


def _first_load_after(warehouse: Warehouse, name: TableName, state: TableState, moment: datetime) -> datetime | None:
    if not (state.kind.keeps_history and state.columns and state.first_loaded_at and moment < state.first_loaded_at):
        return None
    # An adopted table's history starts before marq's first load.
    oldest = warehouse.value(f"select min(psa_valid_from) from {relation(name.history)}")
    first = min(state.first_loaded_at, oldest or datetime.max)
    return first if moment < first else None


def _one_query(text: str, dialect: str) -> exp.Expr:
    logging.getLogger("sqlglot").setLevel(logging.ERROR)  # it warns of statements that are refused below
    statements = [s for s in parse_statements(text, "The query", dialect) if s and not isinstance(s, exp.Semicolon)]
    if len(statements) != 1 or not isinstance(statements[0], _READS) or statements[0].find(*_WRITES):
        raise ProjectError("`marq sql` only reads. Give it exactly one SELECT.")
    for call in statements[0].find_all(exp.Anonymous):
        if _ACTS.fullmatch(call.name.lower()):
            raise ProjectError(f"`marq sql` only reads, and {call.name} can write. Use the database's own client.")
    return statements[0]


def _as_of(
    sql: WarehouseSql,
    text: str,
    query: exp.Expr,
    states: Mapping[TableName, TableState],
    moment: datetime,
    warn: Callable[[str], None],
) -> str:
    staged = {name for name, state in states.items() if state.kind.keeps_history and state.columns}
    edits, unchanged = [], set()
    for table in table_references(query):
        name = TableName(table.db.lower(), table.name.lower())
        if name.owner not in staged:
            unchanged.add(str(name_of(table)).lstrip("."))
            continue
        own, end = table.this.meta["start"], table.this.meta["end"] + 1
        alias = "" if table.alias else f" as {text[own:end]}"
        rows, _ = readable(sql, Placement(as_of=moment), name, states[name.owner])
        edits.append((table.parts[0].meta["start"], end, rows + alias))
    for column in query.find_all(exp.Column):
        if TableName(column.db.lower(), column.table.lower()).owner in staged:
            edits.append((column.parts[0].meta["start"], column.args["table"].meta["start"], ""))
    if unchanged:
        warn(
            f"--as-of turns back staged tables alone. These are read as they are now: {', '.join(sorted(unchanged))}. "
            "`marq freeze` builds models as of a time."
        )
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text
