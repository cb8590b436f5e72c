"""The life of a pay run: calculated, now and then thrown away and calculated again, then confirmed."""

import polars as pl

from marq_assets.demo.university.database import SourceFile
from marq_assets.demo.university.dice import either
from marq_assets.demo.university.hcm.entities import Entity
from marq_assets.demo.university.payroll import cheques, funding, off_cycle, paysheets, setup
from marq_assets.demo.university.payroll.tables import CALENDAR, CHEQUE, EARNINGS, OTHER_EARNINGS, RUN
from marq_assets.demo.university.world import DAY

# Days before the cheques are due.
_CALCULATED, _THROWN_AWAY, _CONFIRMED = 4, 3, 1
_PERSON_MONTHS_AT_ONCE = 150_000


def write_history(database: SourceFile, entity: Entity) -> None:
    world = database.world
    due_in = (pl.col("check_dt") - world.day).dt.total_days()
    calendar = setup.calendar(entity, world).with_columns(pay_confirm_run=either(due_in <= _CONFIRMED, "Y", "N"))
    database.insert_all({**setup.setup(entity, world), CALENDAR: calendar})
    periods = calendar.filter(due_in <= _CALCULATED).sort("pay_begin_dt")
    jobs = paysheets.paid_jobs(database, periods["pay_begin_dt"][0])
    months = max(1, _PERSON_MONTHS_AT_ONCE // entity.people)
    for _, batch in periods.group_by(pl.col("pay_end_dt").dt.truncate(f"{months}mo"), maintain_order=True):
        paysheets.calculate(database, jobs, batch)
    off_cycle.write_history(database)
    funding.write_history(database, entity)


def play(database: SourceFile, entity: Entity) -> None:
    world = database.world
    database.insert(CALENDAR, setup.calendar(entity, world).filter(pl.col("pay_end_dt") > world.day + 365 * DAY))
    open_runs = database.frame(
        f"""select *, check_dt - $1 as due_in, exists (
            from ps_pay_earnings e where e.off_cycle = 'N' and {" and ".join(f"e.{key} = c.{key}" for key in RUN)}
        ) as calculated
        from ps_pay_calendar c where pay_confirm_run = 'N' and check_dt - $1 <= {_CALCULATED}""",
        world.day,
    )
    # Every other run has a fault that shows only once it is calculated.
    faulty = (pl.col("due_in") == _THROWN_AWAY) & (pl.col("pay_end_dt").dt.ordinal_day() // 14 % 2 == 0)
    _throw_away(database, open_runs.filter(faulty))
    waiting = open_runs.filter(~faulty, ~pl.col("calculated"))
    for (again,), periods in waiting.group_by(pl.col("due_in") < _CALCULATED, maintain_order=True):
        jobs = paysheets.paid_jobs(database, world.day - 62 * DAY)
        calculated = paysheets.calculate(database, jobs, periods, backwards=bool(again))
        database.tell(CHEQUE, "cheques calculated again" if again else "cheques calculated", calculated)
    database.update(CALENDAR, open_runs.filter(pl.col("due_in") <= _CONFIRMED), pay_confirm_run=pl.lit("Y"))
    _confirm(database)
    off_cycle.play(database, entity.people)
    funding.play(database)


def _throw_away(database: SourceFile, runs: pl.DataFrame) -> None:
    sheets = runs.select(*RUN, off_cycle=pl.lit("N"))
    database.delete(OTHER_EARNINGS, sheets, on=sheets.columns)
    database.delete(EARNINGS, sheets, on=sheets.columns)
    database.tell(CHEQUE, "unconfirmed cheques deleted", database.delete(CHEQUE, sheets, on=sheets.columns))


def _confirm(database: SourceFile) -> None:
    ready = f"""(off_cycle = 'Y' or ({", ".join(RUN)}) in
        (select ({", ".join(RUN)}) from ps_pay_calendar where pay_confirm_run = 'Y'))"""
    key = ", ".join(CHEQUE.key)
    confirmed = database.update(
        CHEQUE,
        database.frame(f"select {key} from ps_pay_check where paycheck_status = 'C' and {ready} order by all"),
        paycheck_status=pl.lit("F"),
        paycheck_nbr=cheques.next_numbers(database),
        update_dt=pl.lit(database.world.day),
    )
    database.value(f"update ps_pay_earnings set pay_line_status = 'F' where pay_line_status = 'C' and {ready}")
    database.tell(CHEQUE, "cheques confirmed", confirmed)
