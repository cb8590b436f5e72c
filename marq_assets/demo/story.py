"""What the demo shows of its warehouse."""

from collections import Counter
from collections.abc import Iterable

from marq_assets.demo.university import Happening
from marq_assets.state.schema import DELETED_KEYS, LOAD_LOG
from marq_assets.warehouse.base import Row, Warehouse


def happened(happenings: Iterable[Happening]) -> list[tuple[int, str]]:
    """Over all sources, the commonest first."""
    totals = Counter[str]()
    for happening in happenings:
        totals[happening.what] += happening.rows
    return [(rows, what) for what, rows in totals.most_common()]


def deletes_caught(warehouse: Warehouse) -> list[Row]:
    """By the latest load: the table, the number of rows, and one's key."""
    return warehouse.rows(
        f"select table_name, count(*), min(row_key) from {DELETED_KEYS} "
        f"where detected_at = (select max(load_time) from {LOAD_LOG}) group by table_name order by table_name"
    )


def headcount_by_year(warehouse: Warehouse) -> list[tuple[int, int, int, int]]:
    """The year, the headcount at its last month, and its hires and terminations."""
    years: dict[int, tuple[int, int, int, int]] = {}
    for month_end, headcount, hires, terminations in warehouse.rows(
        "select month_end_dt, sum(headcount), sum(hires), sum(terminations) from olap.headcount "
        "group by month_end_dt order by month_end_dt"
    ):
        *_, hired, left = years.get(month_end.year, (0, 0, 0, 0))
        years[month_end.year] = (month_end.year, int(headcount), hired + int(hires), left + int(terminations))
    return list(years.values())
