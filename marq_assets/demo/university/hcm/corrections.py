"""A night's rewriting of history: what Correct History, and administrators with SQL, do to old rows."""

from datetime import timedelta

import polars as pl

from marq_assets.demo.university.database import SourceFile
from marq_assets.demo.university.hcm.careers import LATEST, PLACE, SAME_ASSIGNMENT
from marq_assets.demo.university.hcm.entities import MANAGER_POSITIONS
from marq_assets.demo.university.hcm.jobs import with_rates
from marq_assets.demo.university.hcm.tables import ASSIGNMENT, DEPARTMENT, INSTANCE, JOB, JOB_BACKUP, POSITION

# Rows that can go without leaving a career that makes no sense.
_MINOR = """action in ('PAY', 'DTA')
    and t.rowid not in (select arg_min(rowid, (effdt, effseq)) from ps_job group by emplid, empl_rcd)"""


def play(database: SourceFile) -> None:
    """Deletes come first, so that no correction is lost with its row."""
    rows = database.size(JOB)
    _delete(database, rows)
    _move_across_new_year(database)
    _correct(database, rows)
    _amend_setup(database)


def _on_turn(database: SourceFile, turn: int) -> int:
    return database.world.count("rota", 0, turn)


def _delete(database: SourceFile, rows: int) -> None:
    world = database.world
    still_employed = f"exists (from ps_job n where {SAME_ASSIGNMENT})"
    missed = database.sample(JOB_BACKUP, "put back", _on_turn(database, 4), still_employed)

    middle = database.sample(JOB, "middle", 1 + world.count("deletes", rows / 5000), f"{_MINOR} and not {LATEST}")
    database.insert(JOB_BACKUP, middle)
    database.tell(JOB, "job rows deleted from the middle of a career", database.delete(JOB, middle))
    latest = database.sample(JOB, "latest", _on_turn(database, 1), f"{_MINOR} and {LATEST} and effdt <= ?", world.day)
    database.tell(JOB, "latest job rows deleted", database.delete(JOB, latest))
    planned = f"action in ('PAY', 'TER', 'PRO') and {LATEST} and effdt > ?"
    future = database.sample(JOB, "future", world.count("cancelled", rows / 100_000, turn=3), planned, world.day)
    database.tell(JOB, "future job rows cancelled", database.delete(JOB, future))

    unpaid = f"""{LATEST} and hr_status = 'I' and position_nbr < '{MANAGER_POSITIONS}'
        and not exists (from ps_pay_earnings n where {SAME_ASSIGNMENT})"""
    assignment = database.sample(JOB, "assignment", _on_turn(database, 7), unpaid)
    database.delete(ASSIGNMENT, assignment)
    database.tell(JOB, "job rows deleted with their assignment", database.delete(JOB, assignment, on=ASSIGNMENT.key))

    database.delete(JOB_BACKUP, missed)
    database.tell(JOB, "deleted job rows put back", database.insert(JOB, missed))


def _move_across_new_year(database: SourceFile) -> None:
    movable = f"""{_MINOR} and month(effdt) <= 3 and effdt < ? and not exists (
        from ps_job n where {SAME_ASSIGNMENT} and n.effdt between make_date(year(t.effdt) - 1, 12, 31) and t.effdt
        and (n.effdt <> t.effdt or n.effseq <> t.effseq))"""
    rows = database.sample(JOB, "moved", _on_turn(database, 5), movable, database.world.day)
    database.delete(JOB, rows)
    moved = rows.with_columns(pl.col("effdt").dt.truncate("1y") - timedelta(days=1))
    database.tell(JOB, "job rows moved into the year before", database.insert(JOB, moved))


def _correct(database: SourceFile, rows: int) -> None:
    world = database.world
    rates = {column: pl.col(column) for column in ("hourly_rt", "annual_rt", "comprate")}

    def repriced(name: str, count: int, where: str) -> pl.DataFrame:
        drawn = database.sample(JOB, name, count, f"annual_rt > 0 and {where}")
        return with_rates(drawn.with_columns(pl.col("hourly_rt") + 0.05))

    # Unstamped corrections avoid rows that may have had another change tonight, such as a new ID.
    untouched = "action not in ('PAY', 'DTA') and emplid < 'A'"
    stamped = repriced("stamped", world.count("stamped", rows / 1200, turn=0), "action in ('PAY', 'DTA')")
    database.tell(JOB, "job rows corrected", database.update(JOB, stamped, **rates, lastupddttm=pl.lit(world.now)))
    silent = repriced("unstamped", 1 + world.count("unstamped", rows / 1200), untouched)
    database.tell(JOB, "job rows corrected without a stamp", database.update(JOB, silent, **rates))

    staff = f"position_nbr < '{MANAGER_POSITIONS}'"
    count = world.count("misplaced", rows / 20_000, turn=8)
    misplaced = database.sample(JOB, "misplaced", count, staff)
    places = database.sample(JOB, "right places", count, staff).select(PLACE)
    moved = database.update(JOB, misplaced, **{place.name: pl.lit(place) for place in places})
    database.tell(JOB, "departments corrected without a stamp", moved)


def _amend_setup(database: SourceFile) -> None:
    world = database.world
    instance = database.sample(INSTANCE, "hire date", _on_turn(database, 2), "orig_hire_dt is not null")
    earlier = database.update(INSTANCE, instance, orig_hire_dt=pl.col("orig_hire_dt") - timedelta(days=30))
    database.tell(INSTANCE, "original hire dates overridden", earlier)

    def renamed(rows: pl.DataFrame, suffix: str) -> pl.DataFrame:
        name = pl.col("descr")
        other = pl.when(name.str.ends_with(suffix)).then(name.str.strip_suffix(suffix))
        return rows.with_columns(
            descr=other.otherwise(name.str.head(30 - len(suffix)) + suffix),
            effdt=world.day + timedelta(days=3),
            lastupddttm=world.now,
        )

    for table, suffix, what, turn in ((DEPARTMENT, " Unit", "departments", 6), (POSITION, " Lead", "positions", 9)):
        same = " and ".join(f"n.{column} = t.{column}" for column in table.key if column != "effdt")
        newest = f"not exists (from {table.name} n where {same} and n.effdt > t.effdt)"
        rows = renamed(database.sample(table, "renamed", _on_turn(database, turn), newest), suffix)
        database.tell(table, f"{what} renamed from a future date", database.insert(table, rows))
