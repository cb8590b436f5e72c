"""Readers sign in to a real PostgreSQL."""

import re
from pathlib import Path
from textwrap import dedent
from uuid import uuid4

import psycopg
import pytest
import sqlalchemy as sa

from marq_assets.engine.access import NO_LOGINS, access_warnings
from marq_assets_tests.harness import Site
from marq_assets_tests.postgres_server import emptied

ACCESS = {"table": "sec.user_dept", "login": "login", "on": ["deptid"]}


class Server(Site):
    def __init__(self, root, url):
        super().__init__(root, warehouse=url)
        self.admin, self.roles = url, {}

    def role(self, name):
        """Roles belong to the whole server, so each test has its own."""
        if name not in self.roles:
            self.roles[name] = f"{name}_{uuid4().hex[:8]}"
            self.sql(f"create role {self.roles[name]} login")
        return self.roles[name]

    def url_of(self, name):
        return sa.make_url(self.admin).set(username=self.role(name)).render_as_string()

    def sql(self, statement, user=None):
        with psycopg.connect(self.url_of(user) if user else self.admin, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return sorted(cursor.fetchall(), key=repr) if cursor.description else []

    def may_read(self, user, table):
        try:
            self.sql(f"select from {table}", user)
        except psycopg.errors.InsufficientPrivilege:
            return False
        return True


@pytest.fixture
def server(two_databases, tmp_path):
    return Server(tmp_path, emptied(two_databases[0]))


def payroll(site, logins, **header):
    site.source(
        "create table pay (id int, deptid int, amount int); insert into pay values (1, 10, 5), (2, 20, 7), "
        "(3, 20, 11), (4, null, 13); create table user_dept (login text, deptid text); "
        f"insert into user_dept values ('{logins[0]}', '10'), ('{logins[1]}', '20'), ('{logins[1]}', null)"
    )
    site.stage("s.pay", "select id, deptid, amount from pay")
    site.stage("sec.user_dept", "select login, deptid from user_dept", ["login", "deptid"])
    site.model("dm.pay", "select id, deptid, amount from s.pay", key="id", **header)
    return site


@pytest.mark.parametrize("is_superuser", [True, pytest.param(False, marks=pytest.mark.promise)])
def test_each_reader_sees_only_their_rows_through_every_kind_of_run(server, marq, is_superuser):
    site, group = server, server.role("deans")
    if not is_superuser:
        site.sql(f"grant create on database {sa.make_url(site.admin).database} to {site.role('marq')}")
        site.warehouse_url = site.url_of("marq")
    site.sql(f"grant {group} to {site.role('ann')}, {site.role('bo')}, {site.role('eve')}")
    site.settings = f'[grants]\n"dm.*" = ["{group}"]'
    payroll(site, [site.role("ann"), site.role("bo")])
    site.model("dm.total", "select sum(amount) as amount from dm.pay", "view")
    site.model("dm.outer_view", "select amount from dm.total", "view")
    site.model("dm.own", "select id, deptid from s.pay", "view", row_access=ACCESS)
    site.model("dm.over_own", "select id from dm.own", "view")
    site.model("x.copy", "select id from dm.pay", key="id")

    def seen(user):
        tables = ("id from dm.pay", "amount from dm.outer_view", "id from dm.over_own")
        return [[value for (value,) in site.sql(f"select {table}", user)] for table in tables]

    site.run()
    assert seen("ann") == [[1, 2, 3, 4], [36], [1]]
    site.model("dm.pay", "select id, deptid, amount from s.pay", key="id", row_access=ACCESS)
    site.run("dm.pay")
    expected = [[[1], [5], [1]], [[2, 3], [18], [2, 3]], [[], [None], []]]
    assert list(map(seen, ("ann", "bo", "eve"))) == expected
    assert not any(site.may_read("ann", table) for table in ("s.pay", "sec.user_dept", "x.copy"))

    site.source("alter table pay alter deptid type bigint")
    site.run()
    assert list(map(seen, ("ann", "bo", "eve"))) == expected
    site.sql("drop table dm.pay cascade")
    site.run(full=True)
    assert list(map(seen, ("ann", "bo", "eve"))) == expected
    assert (site.value("select count(*) from x.copy"), marq(site, "verify").status) == (4, 0)

    site.source("delete from user_dept where deptid = '10'")
    site.run("sec.user_dept")
    assert seen("ann") == [[], [None], []]
    site.model("dm.pay", "select id, deptid, amount from s.pay", key="id")
    site.run()
    assert seen("eve") == [[1, 2, 3, 4], [36], []]


@pytest.mark.promise
def test_only_marqs_own_grants_are_revoked(server):
    site = payroll(server, "ab")
    ann, bo = site.role("ann"), site.role("bo")
    site.run()
    site.sql(f"grant usage on schema dm to {bo}; grant select on dm.pay to {bo}")
    site.settings = f'[grants]\n"*" = ["{ann}", "{bo}"]\n"s_psa.*" = ["{bo}"]\n"dm.pay" = ["no one"]'
    assert "no such user or role" in site.run().load("dm.pay").warnings[0]

    def rights():
        return [[site.may_read(user, table) for table in ("dm.pay", "s.pay", "s_psa.pay")] for user in ("ann", "bo")]

    assert rights() == [[True, True, False], [True, True, True]]
    site.settings = ""
    site.run()
    assert rights() == [[False, False, False], [True, False, False]]


def test_what_a_user_set_on_a_view_or_table_survives(server):
    site, ann, bo = payroll(server, "ab"), server.role("ann"), server.role("bo")
    site.model("dm.v", "select id, amount from dm.pay", "view")
    site.run()
    site.sql(
        "alter view dm.v set (security_invoker = true, security_barrier = true); "
        f"comment on column dm.v.amount is 'paid'; grant usage on schema dm to {ann}, {bo}; "
        f"grant select (id, amount) on dm.v to {ann}; grant select on dm.pay to {ann}; "
        "alter table dm.pay enable row level security; "
        f"create policy small on dm.pay for select to {ann} using (amount < 7); "
        f"alter default privileges in schema dm grant select on tables to {bo}"
    )

    def survives(**options):
        site.run(**options)
        assert site.sql("select id from dm.v", "ann") == [(1,)]
        assert not site.sql(f"select 1 where has_table_privilege('{bo}', 'dm.v', 'select')")
        about = "select col_description(attrelid, attnum) from pg_attribute where attrelid = 'dm.v'::regclass"
        assert site.sql(f"{about} and attname = 'amount'") == [("paid",)]

    survives(full=True)
    site.model("dm.v", "select id, amount, deptid from dm.pay", "view")
    survives()
    site.model("dm.v", "select amount, id from dm.pay", "view")
    survives()
    site.source("alter table pay alter amount type bigint")
    survives()


def test_duckdb_says_that_they_have_no_effect_and_a_copy_is_warned_of(embedded):
    site = payroll(embedded, "ab", row_access=ACCESS)
    site.settings = '[grants]\n"dm.*" = ["deans"]\n"dmm.*" = ["deans"]'
    site.model("dm.safe", "select id from dm.pay", "view")
    site.model("x.copy", "select id from dm.safe", key="id")
    site.model("dm.leak", "select id from x.copy", "view")
    no_effect, typo, leak = access_warnings(site.project)
    assert (no_effect, site.run().load("dm.pay").warnings) == (NO_LOGINS, (NO_LOGINS,))
    assert "`dmm.*`, which is no table" in typo
    assert leak.startswith("dm.leak is granted to deans, and reads dm.pay")


@pytest.mark.promise
def test_sql_server_is_sent_a_policy_that_it_can_parse(stand_in):
    site = payroll(stand_in, "ab", row_access=ACCESS)
    site.server.sql(f"create role {(group := f'deans_{uuid4().hex}')}")
    site.settings = f'[grants]\n"dm.*" = ["{group.upper()}"]'

    def sent():
        site.server.batches.clear()
        site.run()
        verbs = (re.match(r"grant|revoke|\w+ (function|security policy)", batch) for batch in site.server.batches)
        return [verb[0] for verb in verbs if verb]

    assert sent() == ["create function", "create security policy", "grant"]
    assert sent() == []
    site.source("alter table pay alter amount type bigint")
    assert sent() == ["alter security policy"] * 2
    site.settings = ""
    site.model("dm.pay", "select id, deptid, amount from s.pay", key="id")
    assert sent() == ["drop security policy", "drop function", "revoke"]


@pytest.mark.promise
def test_the_recipe_for_deans_works_as_written(server):
    site, root = server, Path(__file__).parents[2]
    page = (root / "docs/privacy.md").read_text(encoding="utf-8").partition("### Let deans")[2].partition("\n### ")[0]
    suffix = uuid4().hex[:8]
    blocks = (dedent(block) for block in re.findall(r"(?s)```\w+\n(.*?) *```", page))
    roles, departments, staged, settings = (re.sub(r"\b(deans|akhan)\b", rf"\1_{suffix}", block) for block in blocks)
    assert re.search(r"\bdeptid\b", (root / "sql/dm/fact_payroll.sql").read_text(encoding="utf-8"))
    site.sql(f"{roles}; grant deans_{suffix} to {site.role('other')}")
    site.roles["dean"], site.settings = f"akhan_{suffix}", settings
    for path, text in (("access/dean_departments.csv", departments), ("sql/sec/dean_departments.sql", staged)):
        (site.root / path).parent.mkdir(parents=True)
        (site.root / path).write_text(text, encoding="utf-8")
    site.source("create table pay as from (values (1, '1010'), (2, '1020'), (3, '1030')) as t (id, deptid)")
    site.stage("s.pay", "select id, deptid from pay")
    site.model("dm.fact_payroll", "select id, deptid from s.pay", "fact", key="id")
    site.model("dm.dim_department", "select distinct deptid from s.pay", "dimension", key="deptid")
    site.run()
    query = "select id from dm.fact_payroll inner join dm.dim_department using (deptid)"
    assert (site.sql(query, "dean"), site.sql(query, "other"), access_warnings(site.project)) == ([(1,), (2,)], [], [])
