"""One staged row's life."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from marq_assets.audit.values import holds
from marq_assets.project.errors import ProjectError, suggestion
from marq_assets.project.names import HISTORY_COLUMNS, ROW_ID, TableName
from marq_assets.state.tables import stored_states
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import listed, quoted, relation

MOST_VERSIONS = 10_000


@dataclass(frozen=True)
class Version:
    """One version of a staged row."""

    valid_from: datetime
    valid_to: datetime | None
    deleted_at: datetime | None
    values: dict[str, object]
    changes: dict[str, tuple[object, object]]  # before and after; none in the first version


@dataclass(frozen=True)
class Life:
    """All versions of one staged row."""

    source: str
    key: dict[str, object]
    versions: list[Version]


def history(warehouse: Warehouse, table: str, key: Sequence[str], source: str | None = None) -> list[Life]:
    """`key` has values in the key's order, or column=value. A part of the key gives each row that has it."""
    name = TableName.parse(table.lower().replace("/", ".")).owner
    staged = {
        name: state for name, state in stored_states(warehouse).items() if state.kind.keeps_history and state.columns
    }
    if name not in staged:
        cure = suggestion(table, map(str, staged)) or " Only staged tables keep a history."
        raise ProjectError(f"`{table}` is not a staged table that has been loaded.{cure}")
    state = staged[name]
    conditions = []
    for column, text in _named(key, state.selected if state.key == (ROW_ID.name,) else state.key, name).items():
        value = quoted(column)
        conditions.append(f"{value} is null" if text == "NULL" else holds(warehouse.sql, state.column(column), text))
        if not conditions[-1]:
            raise ProjectError(f"`{text}` is no value of `{column}`, which is {state.column(column).type}.")
    conditions += [f"lower(stage_source) = {warehouse.sql.text(source.lower())}"] if source else []
    select = f"select {listed([*HISTORY_COLUMNS, *state.columns])} from {relation(name.history)} as t"
    order = f"stage_source, {warehouse.sql.grouping(map(state.column, state.key))}, psa_valid_from"
    rows = warehouse.rows(
        warehouse.sql.first_rows(f"{select} where {' and '.join(conditions)}", MOST_VERSIONS + 1, order)
    )
    if len(rows) > MOST_VERSIONS:
        raise ProjectError(
            f"That is more than {MOST_VERSIONS:,} versions. Give more of the key: {', '.join(state.key)}."
        )
    names = [column.name for column in state.columns]
    read = [(row[0], row[1:4], dict(zip(names, row[4:], strict=True))) for row in rows]
    lives = []
    for (found_in, found), group in groupby(read, lambda row: (row[0], {name: row[2][name] for name in state.key})):
        versions: list[Version] = []
        for _, (start, end, deleted), values in group:
            before = versions[-1].values if versions else values
            # By their spelling, since NaN does not equal itself.
            changes = {name: (before[name], new) for name, new in values.items() if repr(new) != repr(before[name])}
            versions.append(Version(start, end, deleted, values, changes))
        lives.append(Life(found_in, found, versions))
    return lives


def _named(given: Sequence[str], key: Sequence[str], table: TableName) -> dict[str, str]:
    pairs = [text.partition("=") for text in given]
    if all(equals and name.lower() in key for name, equals, _ in pairs):
        return {name.lower(): value for name, _, value in pairs}
    if len(given) > len(key):
        raise ProjectError(f"The key of {table} is {', '.join(key)}. Give at most {len(key)} value(s), in that order.")
    return dict(zip(key, given, strict=False))
