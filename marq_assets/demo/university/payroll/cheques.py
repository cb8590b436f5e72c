"""Paysheets become cheques: their places on the page, their totals and their numbers."""

import polars as pl

from marq_assets.demo.university.database import SourceFile
from marq_assets.demo.university.payroll.tables import CHEQUE, EARNINGS, OTHER_EARNINGS

LINES_A_PAGE = 20
SLOT_AMOUNTS = ("reg_hrly_earns", "ot_hrly_earns", "reg_earns")
SLOTS = (*SLOT_AMOUNTS, "reg_hrs", "ot_hrs", "reg_earn_hrs")


def on_page(place: pl.Expr) -> dict[str, pl.Expr]:
    """`place` counts a run's lines from 0."""
    return {"page_num": place // LINES_A_PAGE + 1, "line_num": place % LINES_A_PAGE + 1}


def next_numbers(database: SourceFile) -> pl.Expr:
    last = database.value("select coalesce(max(paycheck_nbr), 100000)::bigint from ps_pay_check")
    return pl.int_range(pl.len()) + int(last) + 1


def issue(database: SourceFile, earnings: pl.DataFrame, others: pl.DataFrame) -> int:
    """Writes paysheets and their cheques. Earnings rows also carry their cheque's dates, option and any number."""
    extras = others.filter(add_gross="Y").group_by(CHEQUE.key).agg(pl.sum("oth_earns"))
    carried = ["emplid", "empl_rcd", "deptid", "business_unit", "check_dt", "update_dt", "paycheck_option"]
    gross = pl.col("total_gross")
    cheques = (
        earnings.filter(pl.col("single_check_use") != "P")
        .group_by(CHEQUE.key, maintain_order=True)
        .agg(
            pl.col(*carried, "paycheck_nbr").first(),
            paycheck_status=pl.first("pay_line_status"),
            slots=pl.sum_horizontal(SLOT_AMOUNTS).sum(),
        )
        .join(extras, on=CHEQUE.key, how="left", maintain_order="left")
        .with_columns(total_gross=pl.sum_horizontal("slots", "oth_earns").round(2))
        .with_columns(
            paycheck_nbr=pl.when(paycheck_status="F").then(pl.coalesce("paycheck_nbr", next_numbers(database))),
            total_taxes=(gross * 0.22).round(2),
            total_deductions=(gross * 0.09).round(2),
        )
        .with_columns(net_pay=(gross - pl.col("total_taxes") - pl.col("total_deductions")).round(2))
    )
    database.insert_all({EARNINGS: earnings, OTHER_EARNINGS: others})
    return database.insert(CHEQUE, cheques)


def lump_sums(earnings: pl.DataFrame, erncd: pl.Expr, amount: pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame]:
    """These earnings rows with empty slots, and one row of other earnings under each."""
    others = earnings.select(
        *EARNINGS.key,
        "sepchk",
        erncd=erncd,
        rate_used=pl.lit("H"),
        oth_pay=amount.round(2),
        oth_earns=amount.round(2),
        add_gross=pl.lit("Y"),
    )
    return earnings.with_columns(pl.lit(0.0).alias(slot) for slot in SLOTS), others
