"""Tells which stored row each landed row of a keyless table is. From there on it is merged as if by a key."""

from collections.abc import Sequence

from marq_assets.project.names import ROW_ID
from marq_assets.project.types import BIGINT, Column
from marq_assets.staging.layout import SET_ASIDE
from marq_assets.staging.scope import Scope
from marq_assets.warehouse.syntax import ALWAYS, listed, quoted

_COPY = Column("sys_copy", BIGINT)


def pair(scope: Scope, columns: Sequence[Column], doubt: str) -> str:
    """The nth landed copy of some values takes the id of the nth stored one, live ones first.

    `doubt` is true for the stored rows, as `s`, of which every copy at the source has landed.
    Gives a SELECT of the ids of those live rows that the source no longer has.
    """
    warehouse, sql, id_ = scope.warehouse, scope.warehouse.sql, ROW_ID.name
    told_by = [column for column in columns if column.name not in scope.layout.table.header.ignore]
    order = ", ".join(filter(None, (sql.grouping(column for column in columns if column not in told_by), id_)))
    within = f"partition by {sql.grouping(told_by)} " if told_by else ""

    def numbered(rows: str, first: str = "") -> str:
        copy = f"row_number() over ({within}order by {first}{order})"
        return warehouse.scratch.of(f"select {listed([*told_by, id_])}, {copy} as {_COPY.name} from {rows}")[0]

    landed = numbered(f"{scope.landing} as l where l.{SET_ASIDE.name} = 0 and {scope.wanted('l')}")
    doubted = f"{scope.stage} as s where {scope.of_source('s')} and {scope.in_years('s')} and {doubt}"
    held = numbered(doubted, "stage_deleteflag, ")
    same = warehouse.match(landed, [*told_by, _COPY]).on("s", "l")
    pairs, _ = warehouse.scratch.of(
        f"select l.{id_} as new_id, s.{id_} as old_id from {landed} as l inner join {held} as s on {same}"
    )
    warehouse.write.update(scope.landing, {id_: "s.old_id"}, f"t.{id_} = s.new_id", pairs)
    bad, count = warehouse.scratch.of(f"select * from {scope.landing} as l where l.{SET_ASIDE.name} = 1")
    agree = (f"({quoted(c.name, 'l')} is null or {sql.all_same([c], 'l', 's')})" for c in told_by)
    # It may be the last good form of a row that is set aside.
    spared = f" and not exists (select 1 from {bad} as l where {' and '.join(agree) or ALWAYS})" if count else ""
    unpaired = f"not exists (select 1 from {pairs} as p where p.old_id = s.{id_})"
    return f"select {id_} from {doubted} and s.stage_deleteflag = 0 and {unpaired}{spared}"
