"""The regular run: an earnings row for each stretch of a period in which one job row is in force."""

from datetime import date

import polars as pl

from marq_assets.demo.university.database import SourceFile
from marq_assets.demo.university.dice import Dice, days, either
from marq_assets.demo.university.hcm.entities import MONTHLY, SUPPLEMENTAL
from marq_assets.demo.university.payroll import cheques
from marq_assets.demo.university.payroll.setup import OUTSIDE_GROSS, SLOT_CODES
from marq_assets.demo.university.payroll.tables import EARNINGS, LINE, RUN

_HOURLY, _RATE = pl.col("empl_type") == "H", pl.col("hourly_rt")


def paid_jobs(database: SourceFile, since: date) -> pl.DataFrame:
    """The job rows that earn pay on or after a date, each with its `last_day`."""
    return database.frame(
        """select emplid, empl_rcd, effdt, paygroup, empl_type, std_hours, hourly_rt, annual_rt, deptid, jobcode,
            position_nbr, business_unit, lead(effdt, 1, date '9999-12-31') over assignment - 1 as last_day
        from ps_job
        window assignment as (partition by emplid, empl_rcd order by effdt, effseq)
        qualify last_day >= greatest(effdt, ?) and empl_status in ('A', 'P', 'Q', 'U') and annual_rt > 0""",
        since,
    )


def calculate(database: SourceFile, jobs: pl.DataFrame, periods: pl.DataFrame, *, backwards: bool = False) -> int:
    """Pays `jobs` for these calendar rows. Sorted `backwards`, a run gives the same keys to other people."""
    dice = database.world.dice(f"{database.source} pay", "emplid", "empl_rcd", "earns_begin_dt")
    regular = (
        _stretches(jobs, periods)
        .pipe(_with_slots, dice)
        .pipe(_with_single_cheques)
        .sort(*RUN, "emplid", "empl_rcd", "earns_begin_dt")
        .with_columns(
            **cheques.on_page(pl.col("emplid").rank("dense", descending=backwards).over(RUN).cast(pl.Int64) - 1),
            addl_nbr=pl.int_range(pl.len()).over(*RUN, "emplid"),
            off_cycle=pl.lit("N"),
            sepchk=0,
            ok_to_pay=pl.lit("Y"),
            pay_line_status=either(pl.col("pay_confirm_run") == "Y", "F", "C"),
            paycheck_option=dice.on("emplid").weighted("option", {"A": 93, "C": 7}),
            paycheck_nbr=pl.lit(None, pl.Int64),
            update_dt=(pl.col("check_dt") - days(1)).clip(upper_bound=database.world.day),
        )
    )
    bonus_share = pl.when(pl.col("pay_end_dt").dt.month() == 12).then(0.1).otherwise(0.01)
    rewarded = regular.filter(
        pl.col("addl_nbr") == pl.col("addl_nbr").max().over(LINE),
        dice.chance("bonus", bonus_share),
        single_check_use="N",
    ).with_columns(pl.col("addl_nbr") + 1, sepchk=1, addlpay_reason=pl.lit("BON"))
    bonus_lines, bonuses = cheques.lump_sums(rewarded, pl.lit("BON"), dice.between("bonus size", 2, 15) * 100.0)
    return cheques.issue(
        database,
        pl.concat([regular, bonus_lines], how="diagonal_relaxed"),
        pl.concat([_other_earnings(regular, dice), bonuses], how="diagonal_relaxed"),
    )


def _stretches(jobs: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    return (
        jobs.lazy()
        .join(periods.lazy(), on="paygroup")
        .filter(pl.col("effdt") <= pl.col("pay_end_dt"), pl.col("last_day") >= pl.col("pay_begin_dt"))
        .with_columns(
            earns_begin_dt=pl.max_horizontal("effdt", "pay_begin_dt"),
            earns_end_dt=pl.min_horizontal("last_day", "pay_end_dt"),
        )
        .collect()
    )


def _with_slots(rows: pl.DataFrame, dice: Dice) -> pl.DataFrame:
    def length(first: str, last: str) -> pl.Expr:
        return (pl.col(last) - pl.col(first)).dt.total_days() + 1

    share = length("earns_begin_dt", "earns_end_dt") / length("pay_begin_dt", "pay_end_dt")
    weekly = pl.col("std_hours") * share
    overtime = _HOURLY & (weekly >= 30) & dice.chance("overtime", 0.3)
    return rows.with_columns(
        **SLOT_CODES,
        reg_hrs=(weekly * 2 * _HOURLY).round(2),
        ot_hrs=dice.between("overtime hours", 2, 24) / 2 * overtime,
        reg_earn_hrs=(weekly * 52 / 12 * ~_HOURLY).round(2),
        reg_earns=(pl.col("annual_rt") / 12 * share * ~_HOURLY).round(2),
    ).with_columns(
        reg_hrly_earns=(pl.col("reg_hrs") * _RATE).round(2), ot_hrly_earns=(pl.col("ot_hrs") * _RATE * 1.5).round(2)
    )


def _with_single_cheques(rows: pl.DataFrame) -> pl.DataFrame:
    """An additional job is paid on its holder's monthly cheque, and its own rows stay behind with no cheque."""
    has_monthly = (pl.col("paygroup") == MONTHLY).any().over("emplid", "pay_end_dt")
    entered = rows.with_columns(single_check_use=either((pl.col("paygroup") == SUPPLEMENTAL) & has_monthly, "P", "N"))
    copies = entered.filter(single_check_use="P").with_columns(paygroup=pl.lit(MONTHLY), single_check_use=pl.lit("C"))
    return pl.concat([entered, copies])


def _other_earnings(rows: pl.DataFrame, dice: Dice) -> pl.DataFrame:
    person = dice.on("emplid")
    once_a_period = pl.col("addl_nbr") == 0
    shifts, shift_hours = _HOURLY & person.chance("shifts", 0.3), dice.between("shift hours", 4, 40)
    no_hours = pl.lit(0)
    kinds = (
        ("SHF", "H", shifts, shift_hours, shift_hours * 2.25),
        ("SHF", "A", shifts & dice.chance("weekend", 0.2), pl.lit(8), pl.lit(28)),
        ("ONC", "H", _HOURLY & dice.chance("on call", 0.05), no_hours, dice.between("calls", 1, 4) * 45),
        ("PHN", "H", once_a_period & ~_HOURLY & person.chance("phone", 0.18), no_hours, pl.lit(55)),
        ("HSG", "H", once_a_period & ~_HOURLY & person.chance("housing", 0.03), no_hours, pl.lit(650)),
        ("GTL", "H", once_a_period & ~_HOURLY & person.chance("insured", 0.2), no_hours, _RATE * 0.4),
        ("SCK", "H", dice.chance("sick", 0.07), dice.between("sick days", 1, 3) * 8, pl.lit(0)),
    )
    return pl.concat(
        rows.filter(pl.col("single_check_use") == "N", earned).select(
            *EARNINGS.key,
            "sepchk",
            erncd=pl.lit(erncd),
            rate_used=pl.lit(rate),
            oth_hrs=hours.cast(pl.Float64),
            oth_earns=amount.cast(pl.Float64).round(2),
            add_gross=pl.lit("N" if erncd in OUTSIDE_GROSS else "Y"),
        )
        for erncd, rate, earned, hours, amount in kinds
    )
