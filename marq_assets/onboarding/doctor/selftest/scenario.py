"""A small project with each kind of table that marq builds, and what its tables hold after each night."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from marq_assets.warehouse.base import Row

_STAGE = 'kind = "stage"\nsource = "selftest"\n'
# By name: header and SELECT.
TABLES = {
    "selftest_pay": (f'{_STAGE}key = ["id"]\nyear = "paid"', "select id, dept, paid, amount from pay"),
    "selftest_dept": (f'{_STAGE}key = ["dept", "effdt"]', "select dept, effdt, name from dept"),
    "selftest_bag": (f"{_STAGE}keyless = true", "select dept from pay"),
    "dim_selftest": (
        'kind = "dimension"\nkey = ["dept"]\neffective = "effdt"',
        "select dept, effdt, name from trial.selftest_dept",
    ),
    "selftest_fact": (
        'kind = "fact"\nkey = ["id"]\nyear = "paid"\nstorage = "columnstore"\n'
        'lookups.selftest_key = { dimension = "trial.dim_selftest", on = ["dept"], at = "paid" }',
        "select id, dept, paid, amount from trial.selftest_pay",
    ),
    "selftest_total": (
        'kind = "table"\nkey = ["dept"]\nslice = ["dept"]\nstorage = "page"',
        "select dept, sum(amount) as amount from trial.selftest_pay group by dept",
    ),
    "selftest_view": (
        'kind = "view"',
        "select f.id, d.name, j.name as joined from trial.selftest_fact as f "
        "join trial.dim_selftest as d on d.selftest_key = f.selftest_key "
        "asof left join trial.selftest_dept as j on j.dept = f.dept and f.paid >= j.effdt",
    ),
}
# What is read back from each: its columns, and which rows.
READ = {
    "selftest_pay": ("id, amount", "stage_deleteflag = 0"),
    "selftest_bag": ("dept", "stage_deleteflag = 0"),
    "selftest_total": ("dept, amount", "1 = 1"),
    "selftest_view": ("id, name, joined", "1 = 1"),
}


class TrialNight(NamedTuple):
    """Changes at the source, and the rows that must result."""

    name: str
    time: datetime | None  # None for now, when two runs are started at once
    changes: str
    rows: Mapping[str, Sequence[Row]]
    versions: int  # in the history of selftest_pay


NIGHTS = (
    TrialNight(
        "A first load, with keys that differ only by case, a blank or NULL",
        datetime(2024, 6, 1),
        """create table dept (dept varchar, effdt date, name varchar);
        create table pay (id varchar, dept varchar, paid date, amount integer);
        insert into dept values ('X', '2020-01-01', 'Old'), ('X', '2023-01-01', 'New'), ('Y', '2020-01-01', 'Why');
        insert into pay values ('a', 'X', '2022-06-01', 1), ('a ', 'X', '2023-06-01', 2), ('A', 'Y', '2023-06-01', 4),
            (null, 'Y', '2024-01-01', 8)""",
        {
            "selftest_pay": [("a", 1), ("a ", 2), ("A", 4), (None, 8)],
            "selftest_bag": [("X",), ("X",), ("Y",), ("Y",)],
            "selftest_total": [("X", 3), ("Y", 12)],
            "selftest_view": [("a", "Old", "Old"), ("a ", "New", "New"), ("A", "Why", "Why"), (None, "Why", "Why")],
        },
        4,
    ),
    TrialNight(
        "An update, a delete and a back-dated version",
        datetime(2024, 6, 2),
        """update pay set amount = 16 where id = 'a '; delete from pay where id = 'A';
        update dept set effdt = '2022-01-01' where name = 'New'""",
        {
            "selftest_pay": [("a", 1), ("a ", 16), (None, 8)],
            "selftest_bag": [("X",), ("X",), ("Y",)],
            "selftest_total": [("X", 17), ("Y", 8)],
            "selftest_view": [("a", "New", "New"), ("a ", "New", "New"), (None, "Why", "Why")],
        },
        5,
    ),
    TrialNight(
        "A widened column and a row that returns",
        datetime(2024, 6, 3),
        "alter table pay alter amount type bigint; insert into pay values ('A', 'Y', '2021-06-01', 5000000000)",
        {
            "selftest_pay": [("a", 1), ("a ", 16), ("A", 5_000_000_000), (None, 8)],
            "selftest_total": [("X", 17), ("Y", 5_000_000_008)],
        },
        6,
    ),
    TrialNight(
        "Two loads at once",
        None,
        "update pay set amount = 32 where id is null; insert into pay values ('b', 'X', '2024-02-01', 64)",
        {
            "selftest_pay": [("a", 1), ("a ", 16), ("A", 5_000_000_000), (None, 32), ("b", 64)],
            "selftest_total": [("X", 81), ("Y", 5_000_000_032)],
        },
        8,
    ),
)
