"""PeopleSoft Financials: the university's budgets and its ledger of balances. A fiscal year starts in July."""

from datetime import date

import polars as pl

from marq_assets.demo.university import trees
from marq_assets.demo.university.catalogue import DESCRIBED, SourceTable
from marq_assets.demo.university.database import Rows, SourceFile
from marq_assets.demo.university.dice import Dice, days
from marq_assets.demo.university.hcm.entities import SHARED, entities
from marq_assets.demo.university.hcm.tables import DEPARTMENT, SET_CONTROL
from marq_assets.demo.university.people import ALWAYS, codes, setup_rows
from marq_assets.demo.university.trees import TreeNode, TreeVersion
from marq_assets.demo.university.world import DAY, World, fiscal_year, payroll_start

_CHARTFIELDS = """business_unit C5 ledger C10 account C10 deptid C10 fund_code C5 project_id C15 program_code C5
    class_fld C5 currency_cd C3 statistics_code C3 fiscal_year I accounting_period I"""
_AMOUNTS = "posted_total_amt N26,3 posted_base_amt N26,3 posted_tran_amt N26,3 base_currency C3 dttm_stamp_sec TS"
LEDGER = SourceTable("ps_ledger", _CHARTFIELDS, _AMOUNTS)
BUDGET = SourceTable("ps_ledger_budg", f"{_CHARTFIELDS} budget_period C8 scenario C10", _AMOUNTS)
ACCOUNT = SourceTable(
    "ps_gl_account_tbl", "setid C5 account C10 effdt D", f"{DESCRIBED} account_type C1 statistics_account C1"
)
FUND = SourceTable("ps_fund_tbl", "setid C5 fund_code C5 effdt D", DESCRIBED)
TABLES = (LEDGER, BUDGET, ACCOUNT, FUND, DEPARTMENT, SET_CONTROL, *trees.TABLES)

_OPENING, _ADJUSTMENTS, _CLOSE = 0, 998, 999
_ACCOUNTS = codes(
    """1010 Cash, 4000 Tuition and Fees, 5000 Salaries and Wages, 5100 Employee Benefits, 6000 Supplies, 6100 Travel,
    6500 Contingency"""
)
_TYPES = {"1": "A", "4": "R", "5": "E", "6": "E"}
# What a department posts in a year for each $100 that it spends, and the share of departments that do.
_LINES = pl.DataFrame(
    [
        ("5000", "100", " ", 50.0, 1.0),
        ("5000", "300", " ", 14.0, 0.4),
        ("5100", "100", " ", 18.0, 1.0),
        ("6000", "100", "INSTR", 14.0, 1.0),
        ("6000", "100", "RSRCH", 8.0, 0.5),
        ("6100", "100", " ", 4.0, 1.0),
        ("6500", "100", " ", 2.0, 0.3),  # a budget that nothing is charged to
        ("6990", "100", " ", 0.2, 0.2),  # no one budgeted for it, or set it up
        ("4000", "100", " ", -98.0, 1.0),
        ("1010", "100", " ", 2.0, 0.2),
    ],
    ["account", "fund_code", "program_code", "size", "share"],
    orient="row",
)
_SPENT_PER_PERSON = 50_000  # in a year, for each person ever employed
_PERIOD, _YEAR, _AMOUNT = pl.col("accounting_period"), pl.col("fiscal_year"), pl.col("amount")


def write_history(database: SourceFile) -> None:
    database.insert_all({**_setup(database.world), **trees.tree_rows(_trees(database.world))})
    _follow_calendar(database)


def play(database: SourceFile) -> None:
    world = database.world
    still_open = (
        "ledger = 'ACTUALS' and statistics_code = ' ' and accounting_period between 1 and 12 and fiscal_year >= ?"
    )
    late = database.sample(LEDGER, "late", 1 + world.count("late", 1), still_open, fiscal_year(world.day - 45 * DAY))
    database.tell(LEDGER, "late journals", database.update(LEDGER, late, **_raised(1.02, world)))
    count = world.count("revised", 0, turn=3)
    revised = database.sample(BUDGET, "revised", count, "fiscal_year = ?", fiscal_year(world.day))
    database.tell(BUDGET, "budgets revised", database.update(BUDGET, revised, **_raised(1.1, world)))
    trees.play(database, _trees(world))
    _follow_calendar(database)


def _raised(factor: float, world: World) -> dict[str, pl.Expr]:
    return _posted((pl.col("posted_total_amt") * factor).round(2)) | {"dttm_stamp_sec": pl.lit(world.now)}


def _posted(amount: pl.Expr) -> dict[str, pl.Expr]:
    return dict.fromkeys(("posted_total_amt", "posted_base_amt", "posted_tran_amt"), amount)


def _follow_calendar(database: SourceFile) -> None:
    world = database.world
    dice = world.dice("financials", "deptid", "account", "fund_code", "program_code")
    months = _months(world, dice)
    for table, what, rows in (
        (BUDGET, "budgets loaded", _budgets(months)),
        (LEDGER, "journals", _actuals(months, dice)),
    ):
        news = rows.filter(pl.col("posted").is_between(world.news_from, world.day))
        stamped = news.with_columns(**_posted(_AMOUNT.round(2)), dttm_stamp_sec=dice.office_hours(pl.col("posted")))
        database.tell(table, what, database.insert(table, stamped))
    for year in months["fiscal_year"].unique(maintain_order=True):
        if world.news_from <= date(year, 8, 15) <= world.day:
            _close(database, year)


def _months(world: World, dice: Dice) -> pl.DataFrame:
    """What each line is meant to come to in each month, through the next fiscal year."""
    university, first = entities(world)[0], fiscal_year(payroll_start(world.founded))
    departments = university.departments.filter(setid_dept=SHARED).select("deptid")
    starts = pl.date_range(date(first - 1, 7, 1), date(fiscal_year(world.day) + 1, 6, 1), "1mo", eager=True)
    month, yearly = pl.col("month"), university.people * _SPENT_PER_PERSON / departments.height
    return (
        departments.join(_LINES, how="cross", maintain_order="left_right")
        .filter(dice.chance("posts", pl.col("share")))
        .join(starts.to_frame("month"), how="cross", maintain_order="left_right")
        .with_columns(
            fiscal_year=month.dt.year() + (month.dt.month() >= 7),
            accounting_period=((month.dt.month() + 5) % 12 + 1).cast(pl.Int32),
            project_id=pl.when(fund_code="300").then("G" + pl.col("deptid")).otherwise(pl.lit(" ")),
            business_unit=pl.lit("MAIN"),
            **dict.fromkeys(("currency_cd", "base_currency"), pl.lit("USD")),
            **dict.fromkeys(("class_fld", "statistics_code"), pl.lit(" ")),
        )
        .with_columns(
            amount=yearly
            * (0.6 + dice.on("deptid").roll("size") * 0.8)
            * pl.col("size")
            / 1200
            * 1.03 ** (_YEAR - first)
        )
    )


def _budgets(months: pl.DataFrame) -> pl.DataFrame:
    """Travel has its whole year in period 0, and a draft comes before each budget."""
    budgeted = months.filter(~pl.col("account").is_in(["1010", "6990"])).with_columns(
        _AMOUNT.round(0),
        ledger=pl.lit("BUDGETS"),
        budget_period=_YEAR.cast(pl.String),
        posted=pl.date(_YEAR - 1, 6, 20),
    )
    whole = budgeted.filter(accounting_period=1).with_columns(_AMOUNT * 12, accounting_period=_OPENING)
    parts = (
        budgeted.filter(pl.col("account") != "6100").with_columns(scenario=pl.lit("FINAL")),
        whole.filter(account="6100").with_columns(scenario=pl.lit(" ")),
        whole.with_columns(_AMOUNT * 1.05, scenario=pl.lit("DRAFT"), posted=pl.date(_YEAR - 1, 3, 1)),
    )
    return pl.concat(parts, how="diagonal_relaxed")


def _actuals(months: pl.DataFrame, dice: Dice) -> pl.DataFrame:
    monthly = dice.on(*dice.keys, "month")
    habit = 0.92 + dice.on("deptid", "fiscal_year").roll("habit") * 0.14
    spent = months.filter(pl.col("account") != "6500").with_columns(
        _AMOUNT * habit * (0.9 + monthly.roll("spent") * 0.2),
        ledger=pl.lit("ACTUALS"),
        posted=pl.col("month") + days(monthly.between("posted", 0, 27)),
    )
    travel, june = spent.filter(account="6100"), spent.filter(accounting_period=12)
    parts = (
        spent,
        spent.filter(account="1010", accounting_period=1).with_columns(_AMOUNT * 40, accounting_period=_OPENING),
        june.filter(account="6000").with_columns(
            _AMOUNT * 0.1, accounting_period=_ADJUSTMENTS, posted=pl.date(_YEAR, 7, 20)
        ),
        travel.filter(monthly.chance("abroad", 0.2)).with_columns(_AMOUNT * 0.3, currency_cd=pl.lit("EUR")),
        june.filter(account="6100").with_columns(_AMOUNT * 2, statistics_code=pl.lit("MIL")),
        june.filter(account="5000").with_columns(ledger=pl.lit("ACCRUALS")),
    )
    return pl.concat(parts, how="diagonal_relaxed")


def _close(database: SourceFile, year: int) -> None:
    """Reverses the year's revenue and expense."""
    totals = database.frame(
        f"""select {", ".join(LEDGER.key[:-1])}, base_currency, -sum(posted_total_amt) as amount
        from ps_ledger where fiscal_year = ? and account >= '4' and statistics_code = ' ' group by all order by all""",
        year,
    )
    closed = database.insert(LEDGER, totals.with_columns(**_posted(_AMOUNT), accounting_period=_CLOSE))
    database.tell(LEDGER, "balances closed", closed)


def _setup(world: World) -> Rows:
    accounts = pl.DataFrame({"setid": SHARED, "account": list(_ACCOUNTS), "descr": list(_ACCOUNTS.values())})
    accounts = accounts.with_columns(account_type=pl.col("account").str.head(1).replace(_TYPES))
    renamed = accounts.filter(account="6000").with_columns(
        descr=pl.lit("Supplies and Services"), effdt=world.history_start
    )
    namesake = accounts.filter(account="6000").with_columns(
        setid=pl.lit("CITY"), descr=pl.lit("Stores"), account_type=pl.lit("A")
    )
    funds = pl.DataFrame({"setid": SHARED, "fund_code": ["100", "300"], "descr": ["General", "Sponsored Research"]})
    departments = entities(world)[0].departments.rename({"setid_dept": "setid", "department_name": "descr"})
    controls = [
        (unit, record, setid)
        for unit, setid in (("MAIN", SHARED), ("CITY", "CITY"))
        for record in ("DEPT_TBL", "FUND_TBL", "GL_ACCOUNT_TBL")
    ]
    return {
        ACCOUNT: setup_rows(pl.concat([accounts, renamed, namesake], how="diagonal")),
        FUND: setup_rows(funds),
        DEPARTMENT: setup_rows(departments),
        SET_CONTROL: pl.DataFrame(controls, ["setcntrlvalue", "recname", "setid"], orient="row"),
    }


def _trees(world: World) -> list[TreeVersion]:
    """Here values hang on the nodes. A department's range leaves room for its programmes."""

    def college(name: str, deptids: list[str]) -> TreeNode:
        return TreeNode(name, ranges=[(deptid, " " if name == "ADMIN" else f"{deptid[:-2]}99") for deptid in deptids])

    departments = [
        TreeVersion("DEPARTMENTS", effdt, TreeNode("ALL", [college(*entry) for entry in placed.items()]))
        for effdt, placed in trees.colleges(entities(world)[0], world).items()
    ]
    by_unit = TreeNode("ALL", [TreeNode("DOWNTOWN", ranges=[("00000", "99999")])])
    people = TreeNode("PEOPLE", ranges=[("5000", "5999"), ("6100", "6100")])
    expense = TreeNode("EXPENSE", [people, TreeNode("OPERATING", ranges=[("6000", "6999"), (" ", " ")])])
    accounts = TreeNode("ALL", [TreeNode("REVENUE", ranges=[("4000", " ")]), expense])
    return [
        *departments,
        TreeVersion("DEPARTMENTS", ALWAYS, by_unit, {"setcntrlvalue": "CITY"}),
        TreeVersion("ACCOUNTS", ALWAYS, expense),
        TreeVersion("ACCOUNTS", date(2001, 7, 1), expense, {"eff_status": "I"}),
        TreeVersion("ACCOUNTS", world.history_start, accounts),
    ]
