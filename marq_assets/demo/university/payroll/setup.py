"""Earnings codes, pay groups and the pay calendar."""

from datetime import date

import polars as pl

from marq_assets.demo.university.database import Rows
from marq_assets.demo.university.dice import days, either
from marq_assets.demo.university.hcm.entities import FORTNIGHTLY, MONTHLY, SUPPLEMENTAL, Entity
from marq_assets.demo.university.payroll import tables
from marq_assets.demo.university.people import codes, setup_rows
from marq_assets.demo.university.world import DAY, World, payroll_start

SLOT_CODES = {"erncd_reg_hrs": pl.lit("REG"), "erncd_ot_hrs": pl.lit("OTP"), "erncd_reg_earns": pl.lit("REG")}
OUTSIDE_GROSS = ("GTL", "SCK")

_EARNINGS = codes(
    """REG Regular Pay, OTP Overtime, SHF Shift Differential, ONC On-Call Pay, PHN Phone Allowance,
    HSG Housing Allowance, BON Bonus, RET Retroactive Pay, VPO Vacation Payout, GTL Taxable Life Insurance,
    SCK Sick Hours Taken"""
)
_GROUPS = {MONTHLY: "Monthly Salaried", FORTNIGHTLY: "Biweekly Hourly", SUPPLEMENTAL: "Monthly Additional Jobs"}
_A_SATURDAY = date(2000, 1, 1)


def setup(entity: Entity, world: World) -> Rows:
    earnings = pl.DataFrame({"erncd": list(_EARNINGS), "descr": list(_EARNINGS.values())}).with_columns(
        add_gross=either(pl.col("erncd").is_in(OUTSIDE_GROSS), "N", "Y"),
        payment_type=either(pl.col("erncd").is_in(["REG", "OTP", "SHF", "SCK"]), "E", "A"),
    )
    renamed = earnings.filter(erncd="PHN").with_columns(
        descr=pl.lit("Technology Allowance"), effdt=date(world.founded.year - 1, 7, 1)
    )
    groups = pl.DataFrame({"company": entity.company, "paygroup": list(_GROUPS), "descr": list(_GROUPS.values())})
    return {
        tables.EARNINGS_CODE: setup_rows(pl.concat([earnings, renamed], how="diagonal")),
        tables.PAY_GROUP: setup_rows(groups).with_columns(
            pay_frequency=either(pl.col("paygroup") == FORTNIGHTLY, "B", "M"), **SLOT_CODES
        ),
    }


def calendar(entity: Entity, world: World) -> pl.DataFrame:
    """From the month before payroll's start, so that there is pay for a warehouse to leave out, to next year's end."""
    end = pl.col("pay_end_dt")
    first, last = payroll_start(world.founded) - 31 * DAY, date(world.day.year + 1, 12, 31)
    every_day = pl.DataFrame({"pay_end_dt": pl.date_range(first, last, eager=True)})
    months = every_day.filter(end == end.dt.month_end()).with_columns(
        pay_begin_dt=end.dt.month_start(), check_dt=end + days(1)
    )
    # The hospital's fortnights end a week after the university's.
    fortnight_end = (end - _A_SATURDAY).dt.total_days() % 14 == (7 if entity.source == "HOSP" else 0)
    fortnights = every_day.filter(fortnight_end).with_columns(pay_begin_dt=end - days(13), check_dt=end + days(6))
    periods = {MONTHLY: months, SUPPLEMENTAL: months, FORTNIGHTLY: fortnights}
    return pl.concat(rows.with_columns(paygroup=pl.lit(group)) for group, rows in periods.items()).with_columns(
        company=pl.lit(entity.company),
        run_id=pl.when(pl.col("paygroup") != SUPPLEMENTAL).then(pl.col("paygroup") + end.dt.strftime("%y%m%d")),
        pay_off_cycle_cal=pl.lit("N"),
        pay_confirm_run=pl.lit("N"),
    )
