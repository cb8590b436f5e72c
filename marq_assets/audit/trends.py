"""An operator's two morning questions, from the load log: what changed unusually, and what is getting slower."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median

from marq_assets.engine import Engine
from marq_assets.state.schema import LOAD_LOG

_LOOK_BACK = timedelta(days=60)
_FEWEST_DAYS = 3  # before anything counts as usual
_MANY_TIMES, _FEW_CHANGES = 5, 20
_RECENT_DAYS = 3  # so that one full run does not move their median
_SLOWER_TIMES, _FEW_SECONDS = 1.5, 2


@dataclass
class DayOfLoads:
    """A table's good loads from one source on one day."""

    day: date
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    seconds: float | None = None  # of the longest that had work to do

    @property
    def changes(self) -> int:
        return self.inserted + self.updated + self.deleted


@dataclass(frozen=True)
class UnusualDay:
    """Far more changes than the table is used to, or none where there always were some."""

    table: str
    loads: DayOfLoads
    usual: int


@dataclass(frozen=True)
class Slowdown:
    """How long a table's load takes now, and took before."""

    table: str
    seconds: float
    usual: float


class Trends:
    """Each table's recent days, set against its earlier ones. A first load is like no other, and is left out."""

    def __init__(self, engine: Engine) -> None:
        self._days = _days_by_table(engine) if engine.states() else {}

    @property
    def knows_changes(self) -> bool:
        return any(len(days) > _FEWEST_DAYS for days in self._days.values())

    @property
    def knows_speed(self) -> bool:
        return any(len(days) >= _FEWEST_DAYS + _RECENT_DAYS for days in self._days.values())

    def unusual(self) -> Iterator[UnusualDay]:
        """On the last day of loads and the one before, since a sensor's run after midnight must not hide the night."""
        last = max((days[-1].day for days in self._days.values()), default=date.max)
        for table, days in self._days.items():
            for place, loads in enumerate(days):
                if place < _FEWEST_DAYS or (last - loads.day).days > 1:
                    continue
                earlier = [day.changes for day in days[:place]]
                # Idle days say little about a table that changes once a pay period.
                usual = round(median([count for count in earlier if count] or [0]))
                is_flood = loads.changes > max(_FEW_CHANGES, _MANY_TIMES * usual, *earlier)
                is_silence = not loads.changes and min(earlier) > _FEW_CHANGES
                if is_flood or is_silence:
                    yield UnusualDay(table, loads, usual)

    def slower(self) -> list[Slowdown]:
        """Those that lost the most time come first."""
        found = []
        for table, days in self._days.items():
            times = [day.seconds for day in days if day.seconds is not None]
            if len(times) >= _FEWEST_DAYS + _RECENT_DAYS:
                now, usual = median(times[-_RECENT_DAYS:]), median(times[:-_RECENT_DAYS])
                if now >= max(_SLOWER_TIMES * usual, usual + _FEW_SECONDS):
                    found.append(Slowdown(table, now, usual))
        return sorted(found, key=lambda slowdown: slowdown.usual - slowdown.seconds)


def _days_by_table(engine: Engine) -> dict[str, list[DayOfLoads]]:
    warehouse, tables = engine.warehouse, set(map(str, engine.project.tables))
    if not (last := warehouse.value(f"select max(load_time) from {LOAD_LOG}")):
        return {}
    firsts = f"select table_name, min(load_time) as load_time from {LOAD_LOG} where status = 'ok' group by table_name"
    found: dict[str, dict[date, DayOfLoads]] = defaultdict(dict)
    for table, source, moment, method, started, finished, inserted, updated, deleted in warehouse.rows(
        "select t.table_name, stage_source, t.load_time, method, started_at, finished_at, inserted, updated, deleted "
        f"from {LOAD_LOG} as t inner join ({firsts}) as f on f.table_name = t.table_name and f.load_time < t.load_time "
        f"where status = 'ok' and method <> 'first' and t.load_time > {warehouse.sql.literal(last - _LOOK_BACK)} "
        "order by t.load_time"
    ):
        if table not in tables:
            continue
        day = engine.project.date_of(moment)
        loads = found[f"{table} from {source}" if source else table].setdefault(day, DayOfLoads(day))
        loads.inserted += inserted
        loads.updated += updated
        loads.deleted += deleted
        if method != "none":
            loads.seconds = max(loads.seconds or 0, (finished - started).total_seconds())
    return {table: list(days.values()) for table, days in sorted(found.items())}
