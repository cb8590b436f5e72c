"""Random changes and partial, faulty runs; then one run of everything must equal the source and a rebuild."""

import random
import re
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import date, timedelta

import duckdb
import pytest

from marq_assets.sources.base import TransientError
from marq_assets.warehouse.writing import RowWriter
from marq_assets_tests.engine.meddling import meddling
from marq_assets_tests.engine.random_repairs import Repairs

PAY = "id, part, person, boss, dept, paid_on, amount, stamp"
DAYS = [None, date(1950, 1, 1), date(2150, 1, 1), *(date(year, 3, 1) for year in range(2020, 2025))]
STARTS = [date(2019, 1, 1), date(2021, 3, 1), date(2023, 1, 1), date(2024, 6, 6), date(2024, 6, 15)]
PEOPLE, DEPARTMENTS = [None, "ann", "Ann", "ann ", "bo", "cy", "di"], [None, "HR", "hr", "IT", "OPS"]
MODELS = {
    "dw.running": (
        {"key": ["id", "part"], "slice": "person", "year": "paid_on"},
        "select id, part, person, dept, paid_on, "
        "sum(amount) over (partition by person order by id, part) as total from st.pay",
    ),
    "dw.large": ({"kind": "view"}, "select id, part, person, dept, paid_on, total from dw.running where total > 3"),
    "dw.per_dept": (
        {"key": ["dept", "paid_on"], "slice": "dept", "year": "paid_on"},
        "select dept, paid_on, count(*) as lines, max(total) as most from dw.large group by dept, paid_on",
    ),
    "dw.bossed": (
        {"key": ["id", "part"], "slice": "person"},
        "select p.id, p.part, p.person, (select count(*) from st.pay as b where b.person = p.boss) as boss_lines "
        "from st.pay as p",
    ),
    "dw.staffed": (
        {"key": ["dept", "effdt"], "slice": "dept"},
        "select d.dept, d.effdt, count(p.id) as lines from st.dept as d left join st.pay as p on p.dept = d.dept "
        "where d.effdt <= current_date group by d.dept, d.effdt",
    ),
}


class Crash(BaseException):
    pass


class World:
    def __init__(self, site, seed, compare):
        self.site, self.random, self.compare = site, random.Random(seed), compare
        self.pay, self.gone, self.departments = {}, {}, {}
        site.source(
            "create table pay (id int, part int, person text, boss text, dept text, paid_on date, amount int, "
            "stamp timestamp); create table dept (dept text, effdt date, name text, floor int); "
            "create table pay_log (id int, part int)"
        )
        log = "select id, part from pay_log" if compare == "window" else None
        settings = {"compare": compare, "year": "paid_on", "changed_at": "stamp", "delete_log": log}
        site.stage("st.pay", f"select {PAY} from pay", ["id", "part"], max_deletes=1, refresh_days=0, **settings)
        site.stage("st.dept", "select dept, effdt, name, floor from dept", ["dept", "effdt"], max_deletes=1)
        for name, (header, select) in MODELS.items():
            site.model(name, select, **header)
        versions = {"key": "dept", "slice": "dept", "effective": "effdt", "overwrite": "name"}
        site.model("dm.dim_dept", "select dept, effdt, name, floor from st.dept", "dimension", **versions)
        lookups = {"dept_key": {"dimension": "dm.dim_dept", "on": ["dept"], "at": "paid_on"}}
        fact = {"key": ["id", "part"], "slice": "person", "year": "paid_on", "lookups": lookups}
        site.model("dm.fact", "select id, part, person, dept, paid_on from dw.running", "fact", **fact)

    def change(self, times):
        pick, deleted = self.random.choice, []
        for _ in range(times):
            key = (self.random.randrange(14), pick([None, 0]))
            # Only checksums and full reads promise to find a change that left the stamp alone.
            stamp = pick([self.site.now, *([None, date(2001, 1, 1)] if self.compare in ("checksum", "full") else [])])
            new = [pick(PEOPLE), pick(PEOPLE), pick(DEPARTMENTS), pick(DAYS), self.random.randrange(9)]
            if key in self.pay and self.random.random() < 0.3:
                self.gone[key] = self.pay.pop(key)
                deleted.append(key)
            else:
                old = self.pay.get(key) or self.gone.get(key) or new
                self.pay[key] = [*(pick([a, a, b]) for a, b in zip(old, new, strict=False)), stamp]
        for _ in range(times // 3):
            key = (pick(DEPARTMENTS), pick(STARTS))
            if not self.departments.pop(key, None):
                self.departments[key] = [pick("AB"), pick([1, 2, None])]
        self.site.source(
            "delete from pay; delete from dept;"
            + _insert("pay", [(*key, *row) for key, row in self.pay.items()])
            + _insert("dept", [(*key, *row) for key, row in self.departments.items()])
            + _insert("pay_log", deleted)
        )

    def partial_run(self, monkeypatch):
        project = self.site.project
        tables = [str(name) for name in project.tables if self.random.random() < 0.75]
        first = self.random.randint(2020, 2024)
        options = {"years": (first, self.random.randint(first, 2024)), "full": self.random.random() < 0.1}
        fault = self.random.choice([None, None, "crash", "source"])
        with monkeypatch.context() as patch, suppress(Crash):
            if fault == "crash":
                patch.setattr(RowWriter, "insert", _failing_after(RowWriter.insert, self.random.randrange(30)))
            sources = meddling(self.site, _break_off) if fault == "source" else None
            errors = self.site.attempt(*tables, sources=sources, **options).errors
            assert all("never been loaded" in line or "broke off" in line for line in errors.splitlines())

    def assert_exact(self):
        site, today = self.site, self.site.now.date()
        source = Counter(site.source(f"select {PAY} from pay"))
        assert site.bag(f"select {PAY} from st.pay where stage_deleteflag = 0") == source
        assert site.bag(f"select {PAY} from st_psa.pay where psa_valid_to is null") == source
        with duckdb.connect() as plain:
            plain.execute(
                "create schema st; create schema dw; create table st.dept (dept text, effdt date); create table st.pay "
                "(id int, part int, person text, boss text, dept text, paid_on date, amount int, stamp timestamp);"
                + _insert("st.pay", source)
                + _insert("st.dept", self.departments)
            )
            for name, (_, select) in MODELS.items():
                if site.warehouse_url.startswith("mssql"):  # its joins and groups ignore blanks at the end
                    select = re.sub(r"(?<=partition by )person|b\.person|p\.boss", r"rtrim(\g<0>)", select)
                plain.execute(f"create table {name} as {select.replace('current_date', f'{_sql(today)}::date')}")
                expected = plain.table(name)
                assert site.bag(f"select {', '.join(expected.columns)} from {name}") == Counter(expected.fetchall())
        self._assert_star(today)

    def _assert_star(self, today):
        stored = defaultdict(list)
        for dept, *version in self.site.rows(
            "select dept, effective_from, effective_to, name, floor, is_current, deleted_at, dept_key from dm.dim_dept "
            "where dept_key <> -1 and effective_from < effective_to order by effective_from"
        ):
            stored[dept].append(version)
        for dept in DEPARTMENTS:
            rows = sorted((start, *row) for (code, start), row in self.departments.items() if code == dept)
            if not rows:
                assert all(version[5] is not None for version in stored[dept])
                continue
            name = ([row for row in rows if row[0] <= today] or rows[:1])[-1][1]
            kept = [row for place, row in enumerate(rows) if not place or row[2] != rows[place - 1][2]]
            ends = [*(row[0] for row in kept[1:]), date.max]
            expected = [
                [a, z, name, floor, int(a <= today < z), None] for (a, _, floor), z in zip(kept, ends, strict=True)
            ]
            assert [version[:6] for version in stored[dept]] == expected

        def key_at(dept, day):
            if day is None or not stored[dept]:
                return -1
            return ([version for version in stored[dept] if version[0] <= day] or stored[dept][:1])[-1][6]

        expected = Counter((*key, row[0], key_at(row[2], row[3])) for key, row in self.pay.items())
        assert self.site.bag("select id, part, person, dept_key from dm.fact") == expected


def play(site, seed, compare, monkeypatch, rounds, repairing=False):
    world, versions, keys = World(site, seed, compare), Counter(), Counter()
    repairs = Repairs(site, world.random, PAY) if repairing else None
    world.change(25)
    for left in reversed(range(rounds)):
        for _ in range(world.random.randrange(3)):
            world.partial_run(monkeypatch)
            world.change(world.random.randrange(7))
        night = site.run()
        assert [
            check for result in night.values() for check in result.checks if not check.passed and check.name in _EXACT
        ] == []
        world.assert_exact()
        earlier = versions, keys
        versions = site.bag(f"select {PAY}, psa_valid_from from st_psa.pay")
        keys = site.bag("select dept_key, dept, effective_from from dm.dim_dept")
        versions += repairs.undone(f"{PAY}, psa_valid_from") if repairs else Counter()
        assert earlier[0] <= versions and earlier[1] <= keys
        if repairs:
            repairs.assert_exact(world.pay)
            repairs.remember()
            for repair in (repairs.undo, repairs.rekey, repairs.rename):
                if left < rounds - 1 and world.random.random() < 0.6:
                    repair()
            if left == 1:
                repairs.move()
        world.change(world.random.randrange(7))
        site.now += timedelta(days=world.random.randrange(3))
    site.run()
    assert not any(
        load.changes
        for result in site.run(full=True, now=site.now + timedelta(seconds=1)).values()
        for load in result.loads
    )


@pytest.mark.parametrize(
    "compare",
    ["checksum", *(pytest.param(mode, marks=pytest.mark.promise_on_duckdb) for mode in ("keys", "window", "full"))],
)
def test_a_run_of_everything_is_exact(site, compare, monkeypatch):
    play(site, f"{compare} {site.warehouse_url[:4]}", compare, monkeypatch, rounds=4)


@pytest.mark.promise
def test_nights_stay_exact_through_undos_rekeys_renames_and_a_move(embedded, monkeypatch):
    play(embedded, "repairs", "checksum", monkeypatch, rounds=5, repairing=True)


@pytest.mark.slow
@pytest.mark.parametrize("compare", ["checksum", "keys", "window", "full"])
@pytest.mark.parametrize("seed", range(6))
def test_many_more_nights(site, compare, seed, monkeypatch):
    play(site, f"{compare} {seed}", compare, monkeypatch, rounds=10, repairing=seed % 2)


_EXACT = {"row_count", "history_intervals", "orphans", "upstream_years", "freshness"}


def _sql(value):
    return "null" if value is None else str(value) if isinstance(value, int) else f"'{value}'"


def _insert(table, rows):
    values = ", ".join(f"({', '.join(map(_sql, row))})" for row in rows)
    return f"insert into {table} values {values};" if values else ""


def _failing_after(function, calls):
    left = iter(range(calls))

    def failing(*arguments):
        if next(left, None) is None:
            raise Crash
        return function(*arguments)

    return failing


def _break_off(reader):
    rows = reader.rows

    def some(*arguments):
        for batch in rows(*arguments):
            yield batch.head(len(batch) // 2)
        raise TransientError("The read broke off.")

    reader.rows = some
