"""A fact's keys to the versions of its dimensions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime

from marq_assets.modeling.inputs import Inputs
from marq_assets.project.errors import TableError
from marq_assets.project.headers import Lookup
from marq_assets.project.names import END_OF_TIME, UNKNOWN_MEMBER, TableName
from marq_assets.project.types import BIGINT, Column
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import listed, quoted, relation


class Lookups:
    """Joins a fact's rows to its dimensions."""

    def __init__(self, warehouse: Warehouse, inputs: Inputs, lookups: Mapping[str, Lookup]) -> None:
        self._warehouse, self._inputs, self._lookups = warehouse, inputs, lookups

    def joined(self, rows: str, columns: Sequence[Column]) -> str:
        """A SELECT of `columns`: the keys from the dimensions, and the rest from `rows`."""
        sql, keys, joins = self._warehouse.sql, {}, []
        for number, (name, lookup) in enumerate(self._lookups.items()):
            alias = f"d{number}"
            keys[name] = sql.cast(f"coalesce({alias}.sys_key, {UNKNOWN_MEMBER})", BIGINT)
            joins.append(self._join(name, lookup, alias, {column.name: column for column in columns}))
        values = (f"{keys.get(column.name, quoted(column.name, 'r'))} as {quoted(column.name)}" for column in columns)
        return f"select {', '.join(values)} from {rows} as r {' '.join(joins)}"

    def affected(self, since: Mapping[TableName, datetime | None]) -> str:
        """SQL that is true for the rows of `t` whose members have changed; empty if none has."""
        conditions = []
        for lookup in self._lookups.values():
            dimension = TableName.parse(lookup.dimension)
            if (moment := since[dimension]) is None:
                return "1 = 1"
            key, changed = self._key(dimension), self._inputs.changes_since(dimension, moment)[0]
            members, _ = self._warehouse.scratch.of(f"select {listed(key)} from {changed}")
            conditions.append(self._warehouse.match(members, key).found_in(members, "t", lookup.on))
        return " or ".join(conditions)

    def _key(self, dimension: TableName) -> list[Column]:
        state = self._inputs.state(dimension)
        return [state.column(name) for name in state.key]

    def _join(self, name: str, lookup: Lookup, alias: str, columns: Mapping[str, Column]) -> str:
        sql, dimension = self._warehouse.sql, TableName.parse(lookup.dimension)
        key, state = self._key(dimension), self._inputs.state(dimension)
        _refuse_unlike(name, lookup, key, columns)
        surrogate, dated = quoted(state.columns[0].name), state.column("effective_from").type
        real = (
            f"from {relation(self._inputs.place(dimension))} "
            f"where {surrogate} <> {UNKNOWN_MEMBER} and effective_from < effective_to"
        )
        on = self._warehouse.match(f"(select {listed(key)} {real})", key).on("r", alias, lookup.on)
        if not lookup.at:  # a member that it retains from its days as type 2 has earlier versions too
            last = f"{real} and effective_to >= {sql.literal(END_OF_TIME, dated)}"
            return f"left join (select {listed(key)}, {surrogate} as sys_key {last}) as {alias} on {on}"
        # Plain comparisons keep it a hash join: the first version reaches back, and the end of time counts as its eve.
        is_first = f"row_number() over (partition by {sql.grouping(key)} order by effective_from) = 1"
        start = f"case when {is_first} then {sql.literal(date.min, dated)} else effective_from end"
        at, type_ = quoted(lookup.at, "r"), replace(columns[lookup.at].type, spelling="")
        at = at if type_ == columns[lookup.at].type else sql.cast(at, type_)  # nanoseconds do not reach the end of time
        last_day = sql.literal(END_OF_TIME.replace(day=30), type_)
        at = f"case when {at} > {last_day} then {last_day} else {at} end"
        return (
            f"left join (select {listed(key)}, {surrogate} as sys_key, {start} as sys_from, effective_to as "
            f"sys_to {real}) "
            f"as {alias} on {on} and {at} >= {alias}.sys_from and {at} < {alias}.sys_to"
        )


def _refuse_unlike(name: str, lookup: Lookup, key: Sequence[Column], columns: Mapping[str, Column]) -> None:
    for own, theirs in zip(lookup.on, key, strict=False):
        if columns[own].type.family != theirs.type.family:
            raise TableError(
                f"The lookup `{name}` compares `{own}`, which is {columns[own].type}, with `{theirs.name}` of "
                f"{lookup.dimension}, which is {theirs.type}. Keys match exactly, so cast one to the other's type."
            )
    if lookup.at and not columns[lookup.at].type.is_dated:
        raise TableError(
            f"The lookup `{name}` is at `{lookup.at}`, which is {columns[lookup.at].type}. Cast it to a date."
        )
