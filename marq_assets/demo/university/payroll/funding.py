"""Commitment Accounting: each confirmed cheque is charged to funding sources, and old pay is sometimes moved."""

import polars as pl

from marq_assets.demo.university.database import SourceFile
from marq_assets.demo.university.hcm.entities import SHARED, Entity
from marq_assets.demo.university.payroll.tables import CHEQUE, COMBINATION, DISTRIBUTION, EARNINGS

_GENERAL, _SPONSORED = "100", "300"
_STANDS, _MOVED = "0", "1"
_CHEQUE = ", ".join(CHEQUE.key)

# A fifth of the people have 40% of their pay on a grant. Pay for days of the month before is charged to that month.
# Each last part is what the others leave, so the parts sum to the cent.
_DISTRIBUTE = f"""
insert into ps_pay_ern_dist by name
with line as (
    from ps_pay_earnings
    semi join (from ps_pay_check anti join ps_pay_ern_dist using ({_CHEQUE}) where paycheck_status <> 'C')
        using ({_CHEQUE})
    where single_check_use <> 'P'
),
earned as (
    select *, erncd_reg_hrs as erncd, reg_hrly_earns as amount from line
    union all select *, erncd_ot_hrs, ot_hrly_earns from line
    union all select *, erncd_reg_earns, reg_earns from line
    union all select line.*, erncd, oth_earns
        from line join ps_pay_oth_earns using ({", ".join(EARNINGS.key)}) where add_gross = 'Y'
),
by_fund as (
    select *, case when md5(emplid) < '33' then round(amount * 0.4, 2) else 0 end as sponsored,
        unnest(['{_SPONSORED}', '{_GENERAL}']) as fund, unnest([sponsored, amount - sponsored]) as funded
    from earned where amount <> 0
),
by_month as (
    select *, case when month(earns_begin_dt) <> month(pay_end_dt) then round(funded * 0.5, 2) else 0 end as earlier,
        unnest([earns_begin_dt, pay_end_dt]) as charged, unnest([earlier, funded - earlier]) as part
    from by_fund where funded <> 0
)
select {_CHEQUE}, empl_rcd, erncd, deptid, position_nbr, jobcode, earns_end_dt, deptid || '-' || fund as acct_cd,
    year(charged + interval 6 month) as fiscal_year, month(charged + interval 6 month) as accounting_period,
    '{_STANDS}' as hp_retdist_status, sum(part) as earnings
from by_month where part <> 0 group by all order by all
"""


def write_history(database: SourceFile, entity: Entity) -> None:
    """The first department's grant has no combination code yet."""
    codes = (
        entity.departments.filter(setid_dept=SHARED)
        .join(pl.DataFrame({"fund_code": [_GENERAL, _SPONSORED]}), how="cross", maintain_order="left_right")
        .select(
            "fund_code",
            acct_cd=pl.col("deptid") + "-" + pl.col("fund_code"),
            deptid_cf="deptid",
            project_id=pl.when(fund_code=_SPONSORED).then("G" + pl.col("deptid")),
            account=pl.lit("5000"),
            descr="department_name",
        )
    )
    database.insert(COMBINATION, pl.concat([codes[0], codes[2:]]))
    database.value(_DISTRIBUTE)
    _move_to_grants(database, 3)


def play(database: SourceFile) -> None:
    database.tell(DISTRIBUTION, "earnings charged to funds", database.value(_DISTRIBUTE))
    _move_to_grants(database, database.world.count("grants", 0, turn=7))


def _move_to_grants(database: SourceFile, count: int) -> None:
    old = f"hp_retdist_status = '{_STANDS}' and acct_cd like '%-{_GENERAL}' and year(pay_end_dt) < ?"
    rows = database.sample(DISTRIBUTION, "grants", count, old, database.world.day.year)
    database.delete(DISTRIBUTION, rows)
    superseded = rows.with_columns(hp_retdist_status=pl.lit(_MOVED))
    moved = rows.with_columns(
        pl.col("hp_retdist_seq_no") + 1, acct_cd=pl.col("acct_cd").str.head(-len(_GENERAL)) + _SPONSORED
    )
    database.insert(DISTRIBUTION, pl.concat([superseded, moved]))
    database.tell(DISTRIBUTION, "old earnings moved to a grant", rows.height)
