"""A run, and the load log's record of what it did to each table."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import date, datetime
from typing import Literal

from marq_assets.project.errors import TableError
from marq_assets.project.names import TableName
from marq_assets.project.project import utc_now
from marq_assets.project.secrets import scrub
from marq_assets.project.types import Column
from marq_assets.project.years import ALL_YEARS, Years
from marq_assets.state.schema import LOAD_LOG
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import quoted

log = logging.getLogger(__name__)
SAMPLE_KEYS = 5
REFUSED = "refused"  # the method of a load that a guard stopped, and will stop again


@dataclass(frozen=True)
class RunOptions:
    """What a run was asked to do."""

    years: Years = ALL_YEARS
    full: bool = False
    allow_deletes: bool = False
    allow_updates: bool = field(default=False, kw_only=True)
    find_deletes: bool = False  # also in the years that `compare = "window"` leaves alone
    refresh_days: int | None = None  # these two stand over the project's and the tables' own
    year_cutoff: int | None = None
    now: datetime | None = None  # the load time, where it is not the clock's


@dataclass(frozen=True)
class Run:
    """One run, with the time and date that all its loads share."""

    id: str
    time: datetime  # the load time
    date: date
    options: RunOptions


@dataclass(frozen=True)
class Load:
    """One table from one source, or one model."""

    source: str | None = None
    status: Literal["ok", "failed", "skipped"] = "ok"
    method: str = ""
    rows_read: int = 0
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    rejected: int = 0
    message: str = ""
    warnings: tuple[str, ...] = ()
    by_year: dict[str, dict[int, int]] = field(default_factory=dict)  # each count; year 0 is none

    @property
    def changes(self) -> int:
        return self.inserted + self.updated + self.deleted


def log_load(warehouse: Warehouse, run: Run, table: TableName, load: Load, started_at: datetime) -> Load:
    times = {"load_time": run.time, "started_at": started_at, "finished_at": utc_now()}
    names = {"run_id": run.id, "table_name": str(table), "stage_source": load.source}
    message = scrub(" ".join(filter(None, (load.message, *load.warnings)))) or None
    log.info("%s: %s", table, " ".join(filter(None, (load.source, load.status, load.method, message))))
    LOAD_LOG.append(warehouse, asdict(load) | times | names | {"message": message})
    return load


def count_by_year(warehouse: Warehouse, table: str, year: Column | None, where: str = "1 = 1") -> dict[int, int]:
    if year is None:
        return {0: warehouse.count(table, where)}
    years = f"select {warehouse.sql.year_of(quoted(year.name), year.type)} as y from {table} as t where {where}"
    counts: dict[int, int] = {}
    for found, rows in warehouse.rows(f"select y, {warehouse.sql.count()} from ({years}) as t group by y"):
        counts[int(found or 0)] = counts.get(int(found or 0), 0) + rows
    return counts


def year_column(name: str | None, columns: Sequence[Column]) -> Column | None:
    column = next((column for column in columns if column.name == name), None)
    if column and not column.type.is_dated and column.type.family != "number":
        raise TableError(
            f"`year` names `{name}`, which is {column.type}. It must be a date, timestamp or integer: "
            "cast it, or in a staged table give its type under [types]."
        )
    return column


def shown_keys(key: Sequence[Column], rows: Sequence[Sequence[object]]) -> str:
    def shown(value: object) -> str:
        return "NULL" if value is None else repr(value) if isinstance(value, str) else str(value)

    return "; ".join(", ".join(f"{c.name} = {shown(v)}" for c, v in zip(key, row, strict=False)) for row in rows)
