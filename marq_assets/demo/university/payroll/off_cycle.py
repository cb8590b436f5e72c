"""Cheques outside the regular run. Each follows from an earlier cheque, and is `issued` on a day of its own."""

import polars as pl

from marq_assets.demo.university.database import SourceFile
from marq_assets.demo.university.dice import days, either, nth
from marq_assets.demo.university.payroll import cheques
from marq_assets.demo.university.payroll.tables import CHEQUE, EARNINGS, LINE, OTHER_EARNINGS, RUN

_ORDINARY = "off_cycle = 'N' and sepchk = 0 and paycheck_status = 'F'"
_SHARE_MENDED = 0.008
_FINAL_AFTER_DAYS = 12

# The new cheques of each kind, and the multiples of the original's earnings rows that are on them.
_COPIES = pl.DataFrame(
    [
        ("reversed", 0, 0, -1.0, "R"),
        ("reissued", 0, 0, -1.0, "R"),
        ("reissued", 1, 0, 1.0, "C"),
        ("adjusted", 0, 0, -1.0, "C"),
        ("adjusted", 0, 1, 1.05, "C"),
        ("RET", 0, 0, None, "A"),
        ("VPO", 0, 0, None, "C"),
    ],
    ["kind", "cheque", "part", "factor", "paycheck_option"],
    orient="row",
)
_MENDS = ("RET", "reissued", "RET", "reversed", "RET", "adjusted", "RET")
_ORIGINAL_BECOMES = {"reversed": "R", "reissued": "R", "adjusted": "A"}
_ROWS_A_PART = 50


def write_history(database: SourceFile) -> None:
    count = max(len(_MENDS) * 4, int(database.size(CHEQUE) * _SHARE_MENDED))
    delay = database.world.dice("mended", *CHEQUE.key).weighted("after", {4: 40, 15: 30, 50: 15, 380: 15})
    mended = database.sample(CHEQUE, "mended", count, _ORDINARY).with_columns(
        kind=nth(_MENDS, pl.int_range(pl.len()) % len(_MENDS)), issued=pl.col("check_dt") + days(delay)
    )
    _issue(database, mended.filter(pl.col("issued") <= database.world.day))


def play(database: SourceFile, staff: int) -> None:
    """Some back pay every night, and now and then a cheque put right: on its turn, one of an earlier year."""
    world = database.world
    recent, old = f"{_ORDINARY} and pay_end_dt > ?::date - 60", f"{_ORDINARY} and year(pay_end_dt) < year(?::date)"
    wanted = {
        "RET": (1 + world.count("back pay", staff / 10_000), recent),
        "reversed": (world.count("reversed", staff / 30_000, turn=2), recent),
        "reissued": (world.count("reissued", staff / 30_000, turn=5), old),
        "adjusted": (world.count("adjusted", staff / 30_000, turn=8), recent),
    }
    mended = pl.concat(
        database.sample(CHEQUE, kind, count, where, world.day).with_columns(kind=pl.lit(kind), issued=world.day)
        for kind, (count, where) in wanted.items()
    )
    _issue(database, mended.unique(CHEQUE.key, keep="last", maintain_order=True))


def _leavers(database: SourceFile) -> pl.DataFrame:
    """The last cheques of those whose unused vacation is due."""
    return database.frame(
        f"""select c.*, 'VPO' as kind, j.effdt + {_FINAL_AFTER_DAYS} as issued
        from ps_job j
        join (from ps_pay_check where {_ORDINARY}) c
            on c.emplid = j.emplid and c.empl_rcd = j.empl_rcd and c.pay_end_dt between j.effdt - 35 and j.effdt
        where j.action in ('TER', 'RET') and j.reg_temp = 'R' and j.effdt + {_FINAL_AFTER_DAYS} between ? and ?
        qualify row_number() over (partition by c.emplid order by c.pay_end_dt desc, c.paygroup, j.effdt) = 1""",
        database.world.news_from,
        database.world.day,
    )


def _issue(database: SourceFile, mended: pl.DataFrame) -> None:
    originals = pl.concat(
        (rows.select(*CHEQUE.key, "paycheck_nbr", "kind", "issued") for rows in (mended, _leavers(database))),
        how="vertical_relaxed",
    )
    copies = _placed(database, originals.join(_COPIES, on="kind"))
    earnings, others = (
        database.matching(table, originals.select(CHEQUE.key))
        .join(copies, on=CHEQUE.key, maintain_order="left_right")
        .with_columns(
            *(pl.col(f"new_{column}").alias(column) for column in ("pay_end_dt", "page_num", "line_num")),
            off_cycle=pl.lit("Y"),
            addl_nbr=pl.col("addl_nbr") + pl.col("part") * _ROWS_A_PART,
        )
        for table in (EARNINGS, OTHER_EARNINGS)
    )
    factor = pl.col("factor")
    earnings = earnings.with_columns(
        check_dt="issued",
        update_dt="issued",
        single_check_use=pl.lit("N"),
        paycheck_nbr=pl.when(paycheck_option="R").then("paycheck_nbr"),
        # A lump sum is confirmed the night after it is calculated.
        pay_line_status=either(factor.is_null() & (pl.col("issued") == database.world.day), "C", "F"),
        addlpay_reason=pl.when(kind="RET").then("kind"),
    )
    lump_lines, lumps = cheques.lump_sums(
        earnings.filter(factor.is_null()).unique(LINE, keep="first", maintain_order=True),
        pl.col("kind"),
        pl.col("hourly_rt") * pl.when(kind="VPO").then(64).otherwise(6),
    )
    copied_lines, copied = (
        rows.drop_nulls("factor").with_columns((pl.col(columns) * factor).round(2))
        for rows, columns in ((earnings, cheques.SLOTS), (others, ("oth_hrs", "oth_pay", "oth_earns")))
    )
    issued = cheques.issue(
        database, pl.concat([copied_lines, lump_lines]), pl.concat([copied, lumps], how="diagonal_relaxed")
    )
    database.tell(CHEQUE, "off-cycle cheques", issued)
    marked = database.update(
        CHEQUE,
        mended.filter(pl.col("kind").is_in(list(_ORIGINAL_BECOMES))),
        paycheck_status=pl.col("kind").replace(_ORIGINAL_BECOMES),
        update_dt=pl.col("issued"),
    )
    database.tell(CHEQUE, "earlier cheques reversed or adjusted", marked)


def _placed(database: SourceFile, copies: pl.DataFrame) -> pl.DataFrame:
    """Gives each new cheque the next free off-cycle line of the period that ended last."""
    periods = database.frame(
        f"""select company, paygroup, pay_end_dt as new_pay_end_dt,
            coalesce(max((page_num - 1) * {cheques.LINES_A_PAGE} + line_num), 0) as taken
        from ps_pay_calendar left join (from ps_pay_earnings where off_cycle = 'Y') using ({", ".join(RUN)})
        group by all order by new_pay_end_dt"""
    )
    groups = ["company", "paygroup"]
    place = pl.col("taken") + (pl.col("part") == 0).cum_sum().over(*groups, "new_pay_end_dt") - 1
    return (
        copies.sort("issued", *CHEQUE.key, "kind", "cheque", "part")
        .join_asof(periods, left_on="issued", right_on="new_pay_end_dt", by=groups, check_sortedness=False)
        .drop_nulls("taken")
        .with_columns(**{f"new_{column}": value for column, value in cheques.on_page(place).items()})
    )
