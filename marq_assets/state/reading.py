"""The rows that a reader gets for a name, under a placement."""

from datetime import datetime

from marq_assets.project.names import OVERWRITTEN_AT, SOURCE, TableName
from marq_assets.project.placement import Placement
from marq_assets.project.types import BIGINT, SMALLINT
from marq_assets.state.tables import TableState
from marq_assets.warehouse.syntax import Match, WarehouseSql, listed, relation


def readable(sql: WarehouseSql, placement: Placement, name: TableName, state: TableState) -> tuple[str, list[str]]:
    """A relation with at least the table's columns, and conditions on it as `t`."""
    place = placement.of(name)
    if state.relation:
        return state.relation, []
    if state.kind.keeps_history and placement.as_of:
        return _known_at(sql, place, state, placement.as_of), []
    return relation(place), ["t.stage_deleteflag = 0"] if state.kind.keeps_history and not name.is_history else []


def changed_rows(sql: WarehouseSql, place: TableName, state: TableState, moment: datetime) -> list[str]:
    """Two relations, with conditions, that hold each row changed since then: as it is, and as it was."""
    since = sql.literal(moment)
    if not state.kind.keeps_history:
        parts = ((place, "last_loaded"), (place.replaced_rows, "sys_replaced_at"))
        return [f"{relation(table)} where {stamp} > {since}" for table, stamp in parts]
    stamps = ["stage_modified", *([OVERWRITTEN_AT.name] if state.overwritten else [])]
    return [
        f"{relation(place)} where ({' or '.join(f'{stamp} > {since}' for stamp in stamps)})",
        f"{relation(place.closed_versions)} where psa_valid_to > {since}",
    ]


def _known_at(sql: WarehouseSql, name: TableName, state: TableState, moment: datetime) -> str:
    """A relation that stands in for a staged table's live rows, or for its history. A load at `moment` counts."""
    then = sql.literal(moment)
    if name.is_history:
        ends = (
            f"case when psa_valid_to <= {then} then {end} end as {end}" for end in ("psa_valid_to", "psa_deleted_at")
        )
        return (
            f"(select stage_source, psa_valid_from, {', '.join(ends)}, {listed(state.columns)} "
            f"from {relation(name)} where psa_valid_from <= {then})"
        )
    key = [*map(state.column, state.key), SOURCE]
    return (
        f"(select {listed(state.columns)}, stage_created, stage_modified, stage_deleteflag, stage_source, sys_hash_id "
        f"from {relation(name)} where stage_deleteflag = 0 and stage_modified <= {then} union all "
        f"select {listed(state.columns, 'c')}, s.stage_created, c.psa_valid_from, {sql.literal(0, SMALLINT)}, "
        f"c.stage_source, {sql.literal(None, BIGINT)} from {relation(name.closed_versions)} as c "
        f"left join {relation(name)} as s on {Match(sql, key, state.key).on('c', 's')} "
        f"where c.psa_valid_from <= {then} and c.psa_valid_to > {then})"
    )
