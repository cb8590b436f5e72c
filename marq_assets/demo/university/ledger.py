"""The IFS general ledger. Tables stand in for its access views, so that users can edit them."""

from datetime import date
from string import ascii_lowercase, ascii_uppercase, digits

import polars as pl

from marq_assets.demo.university.catalogue import SourceTable
from marq_assets.demo.university.database import Rows, SourceFile
from marq_assets.demo.university.dice import days, either, nth, padded
from marq_assets.demo.university.hcm.entities import Entity, entities
from marq_assets.demo.university.people import codes
from marq_assets.demo.university.world import DAY, ROTA, World, payroll_start

POSTING = SourceTable(
    "fact_gl_transaction_bi",
    "objid C18",
    """objversion C14 company C20 voucher_type C3 accounting_year I voucher_no N10,0 row_no I voucher_date TS
    accounting_period I account C10 code_b C10 debet_amount N18,2 credit_amount N18,2 amount N18,2 currency_code C3
    text C200 trans_code C100 userid C30 entry_date TS""",
    nullable=True,
)
ACCOUNT = SourceTable(
    "dim_account_bi",
    "company C20 code C10",
    "description C100 account_group C20 account_group_desc C100 account_type C20 account_type_desc C100",
    nullable=True,
)
COST_CENTRE = SourceTable(
    "dim_code_b_bi", "company C20 code C10", "description C100 valid_from TS valid_until TS", nullable=True
)
COMPANY = SourceTable("dim_company_bi", "code C20", "id C20 name C100", nullable=True)
TABLES = (POSTING, ACCOUNT, COST_CENTRE, COMPANY)

_ACCOUNTS = codes(
    """1010 Bank, 1200 Receivables, 1500 Equipment, 2010 Payables, 4100 Grants and Contracts, 4200 Gifts,
    5000 Salaries and Wages, 5100 Employee Benefits, 6000 Supplies, 6100 Travel, 6200 Utilities, 6300 Services"""
)
_MAIN_INCOME = {"UNV": "Tuition and Fees", "HSP": "Patient Services"}
_GROUPS = codes("1 Assets, 2 Liabilities, 4 Operating Revenue, 5 Personnel, 6 Operating Expense, 7 Sponsored Projects")
_TYPES = {"1": "ASSETS", "2": "LIABILITIES", "4": "REVENUES"}

# A voucher debits one account, or two, and credits one. `share` is of all vouchers, and `size` the usual amount.
_KINDS = pl.DataFrame(
    [
        ("F", "Fees invoiced", "1200", None, "4000", 14, 150_000),
        ("F", "Grant drawn down", "1010", None, "4100", 6, 75_000),
        ("N", "Gift received", "1010", None, "4200", 3, 30_000),
        ("B", "Customer payment", "1010", None, "1200", 14, 148_000),
        ("L", "Payroll", "5000", "5100", "1010", 12, 155_000),
        ("I", "Supplier invoice", "6000", "6300", "2010", 22, 22_000),
        ("I", "Travel claim", "6100", None, "2010", 9, 2_500),
        ("I", "Utility bill", "6200", None, "2010", 4, 35_000),
        ("I", "Equipment purchase", "1500", None, "2010", 2, 50_000),
        ("U", "Supplier payment", "2010", None, "1010", 13, 57_000),
        ("M", "Correction of account", "6300", None, "6000", 1, 4_000),
    ],
    ["voucher_type", "text", "debited", "also_debited", "credited", "share", "size"],
    orient="row",
).with_row_index("kind")
_ROWID_DIGITS = list(ascii_uppercase + ascii_lowercase + digits + "+/")
_VERSION = "%Y%m%d%H%M%S"
_VOUCHERS_AT_ONCE = 100_000


def write_history(database: SourceFile) -> None:
    world = database.world
    every_day = pl.date_range(payroll_start(world.founded), world.day, eager=True)
    for number, entity in enumerate(entities(world)):
        database.insert_all(_setup(entity, world))
        for some_days in every_day.to_frame("entry_date").iter_slices(_VOUCHERS_AT_ONCE // _vouchers_a_day(entity)):
            database.insert(POSTING, _postings(some_days, entity, number, world))
    _open_accounts(database)


def play(database: SourceFile) -> None:
    world = database.world
    count = 1 + world.count("texts", database.size(POSTING) / 500)
    reworded = pl.col("text").str.head(100) + f" (checked {world.day})"
    edited = database.sample(POSTING, "texts", count)
    changed = database.update(POSTING, edited, text=reworded, objversion=pl.lit(world.now.strftime(_VERSION)))
    database.tell(POSTING, "postings reworded", changed)
    # The second of two updates within one second leaves the version as a load may already have seen it.
    again = database.sample(POSTING, "same second", 1, "objversion = ?", (world.now - DAY).strftime(_VERSION))
    database.tell(POSTING, "postings changed under the same version", database.update(POSTING, again, text=reworded))
    today = pl.DataFrame({"entry_date": [world.day]})
    postings = pl.concat(_postings(today, entity, number, world) for number, entity in enumerate(entities(world)))
    database.tell(POSTING, "new postings", database.insert(POSTING, postings))
    _open_accounts(database)


def _vouchers_a_day(entity: Entity) -> int:
    return max(1, entity.people // 150)


def _setup(entity: Entity, world: World) -> Rows:
    names = _ACCOUNTS | {"4000": _MAIN_INCOME[entity.company]}
    accounts = pl.DataFrame({"company": entity.company, "code": list(names), "description": list(names.values())})
    centres = entity.departments.select(
        "company", code=_cost_centre(pl.col("department")), description="department_name"
    )
    closed = pl.DataFrame(
        {
            "company": entity.company,
            "code": ["900", "910"],
            "description": ["Print Shop", "Typing Pool"],
            "valid_until": [date(world.history_start.year + 3, 6, 30), date(world.history_start.year - 5, 6, 30)],
        }
    )
    return {
        COMPANY: pl.DataFrame({"code": entity.company, "id": entity.company, "name": entity.name}),
        ACCOUNT: _classified(accounts),
        COST_CENTRE: pl.concat([centres, closed], how="diagonal").with_columns(valid_from=date(1995, 1, 1)),
    }


def _cost_centre(department: pl.Expr) -> pl.Expr:
    return padded(department * 10 + 100, 3)


def _classified(accounts: pl.DataFrame) -> pl.DataFrame:
    group = pl.col("code").str.head(1)
    kind = group.replace_strict(_TYPES, default="COST")
    return accounts.with_columns(
        account_group=group + "0",
        account_group_desc=group.replace(_GROUPS),
        account_type=kind,
        account_type_desc=kind.str.to_titlecase(),
    )


def _open_accounts(database: SourceFile) -> None:
    """A project's account shows up two days after the first posting to it."""
    missing = database.frame(
        f"""select distinct company, account as code, 'Sponsored project ' || account as description
        from {POSTING.name} p anti join {ACCOUNT.name} a on a.company = p.company and a.code = p.account
        where account like '7%' and company is not null and entry_date::date + 2 between ? and ? order by all""",
        database.world.news_from,
        database.world.day,
    )
    database.tell(ACCOUNT, "accounts opened after their first posting", database.insert(ACCOUNT, _classified(missing)))


def _vouchers(entry_days: pl.DataFrame, entity: Entity, world: World) -> pl.DataFrame:
    dice = world.dice(f"{entity.company} ledger", "voucher_no")
    a_day, entered = _vouchers_a_day(entity), pl.col("entry_date")
    day_number = (entered - payroll_start(world.founded)).dt.total_days()
    # Once a rota, the hospital posts to last year and the university to a new project.
    unusual = (pl.col("of_day") == 0) & (day_number % ROTA == 0)
    late, project = unusual & (entity.source == "HOSP"), unusual & (entity.source == "UNIV")
    last_year_end = entered.dt.truncate("1y") - days(1)
    dated = pl.when(late).then(last_year_end).otherwise(entered - days(dice.weighted("lag", {0: 80, 2: 15, 20: 5})))
    growth = 1.04 ** (day_number / 365) * entity.people / 150 / a_day * 0.7
    return (
        entry_days.join(pl.DataFrame({"of_day": range(a_day)}), how="cross", maintain_order="left_right")
        .with_columns(voucher_no=day_number * a_day + pl.col("of_day") + 1)
        .with_columns(kind=dice.weighted("kind", dict(_KINDS.select("kind", "share").rows())).cast(pl.UInt32))
        .join(_KINDS, on="kind", maintain_order="left")
        .with_columns(
            voucher_date=dated.clip(lower_bound=payroll_start(world.founded)),
            total=(pl.col("size") * growth * (0.2 + 1.6 * dice.roll("amount"))).round(2),
            debited=pl.when(project).then("7" + padded(day_number // ROTA, 3)).otherwise("debited"),
            code_b=_cost_centre(dice.between("centre", 0, entity.departments.height - 1)),
            objversion=dice.office_hours(entered).dt.strftime(_VERSION),
            userid=dice.pick("clerk", ["IFSAPP", "AKHAN", "BOLSON"]),
        )
    )


def _postings(entry_days: pl.DataFrame, entity: Entity, company_number: int, world: World) -> pl.DataFrame:
    vouchers = _vouchers(entry_days, entity, world)
    total, amount, dated = pl.col("total"), pl.col("amount"), pl.col("voucher_date")
    second_part = (total * 0.25 * pl.col("also_debited").is_not_null()).round(2)
    sides = (("credited", -total), ("debited", (total - second_part).round(2)), ("also_debited", second_part))
    rows = pl.concat(
        vouchers.with_columns(row_no=row, account=account, amount=value).drop_nulls("account")
        for row, (account, value) in enumerate(sides, start=1)
    )
    address = pl.col("voucher_no") * 8 + company_number * 4 + pl.col("row_no")
    # The accounting year runs from July, and is named after the year in which it ends.
    in_accounts = dated.dt.offset_by("6mo")
    return rows.sort("voucher_no", "row_no").with_columns(
        objid=pl.concat_str(
            pl.lit("AAAR3sAAEAAA"), *(nth(_ROWID_DIGITS, address // 64**place % 64) for place in reversed(range(6)))
        ),
        company=pl.lit(entity.company),
        accounting_year=in_accounts.dt.year(),
        accounting_period=in_accounts.dt.month(),
        code_b=pl.when(pl.col("account") >= "4").then("code_b"),
        debet_amount=pl.when(amount >= 0).then(amount),
        credit_amount=pl.when(amount < 0).then(-amount),
        currency_code=pl.lit("USD"),
        trans_code=either(pl.col("voucher_type") == "M", "MANUAL", "EXTERNAL"),
    )
