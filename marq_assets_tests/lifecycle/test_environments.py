"""Edited tables are built beside production, which is only read."""

import json

import pytest

from marq_assets.engine import RunOptions, Watcher
from marq_assets.lifecycle.environments import run_environment
from marq_assets.project.names import TableName

LOOKUPS = {"dept_key": {"dimension": "dm.dim_dept", "on": "dept"}}


@pytest.fixture
def live(site):
    site.source("""
        create table dept (id integer, name varchar, floor integer); insert into dept values (5, 'five', 1);
        create table pay (id integer, dept integer, amount integer); insert into pay values (1, 5, 10)""")
    site.stage("st.dept", "select id, name from dept")
    site.stage("st.pay", "select id, dept, amount from pay")
    site.model("dm.dim_dept", "select id, name from st.dept", "dimension", key="id")
    fact(site, "amount")
    site.model("olap.total", "select sum(amount) as total from dm.pay", "view", export="total.csv")
    site.run()
    site.source(
        "insert into dept values (1, 'one', 2); insert into pay values (2, 1, 20);"
        "update dept set name = 'V' where id = 5"
    )
    site.run()
    return site


def fact(site, amount, **fields):
    select = f"select id, dept, {amount} as amount from st.pay"
    site.model("dm.pay", select, "fact", key="id", slice="id", lookups=LOOKUPS, **fields)


def tried(site):
    project = site.project
    results = list(run_environment(project, "dev", RunOptions(), project.tables, Watcher()))
    assert [result.error for result in results if result.error] == []
    return {str(result.table): result for result in results}


def production(site):
    listing = "select table_schema, table_name from information_schema.tables where table_schema not like 'dev%'"
    names = [
        name for name in site.rows(listing) if name[0] not in ("pg_catalog", "information_schema", "sys", "public")
    ]
    return {name: site.bag('select * from "{}"."{}"'.format(*name)) for name in names}, (
        site.root / "total.csv"
    ).read_text()


def test_only_what_was_edited_is_built_and_production_is_untouched(live, marq):
    site, before = live, production(live)
    assert tried(site) == {}
    fact(site, "amount * 2", checks={"small": "select id from dm.pay where amount > 30"})
    results = tried(site)
    assert results.keys() == {"dm.pay", "olap.total"}
    assert [check.name for check in results["dm.pay"].checks if not check.passed] == ["small"]
    assert site.rows("select total from dev_olap.total") == [(60,)]
    assert {result.loads[0].method for result in tried(site).values()} == {"none"}
    assert production(site) == before

    differences = marq(site, "diff", "--env", "dev")
    assert differences.status == 1 and "amount 10 -> 20" in differences.out
    assert json.loads(marq(site, "env", "list", "--json").out)[0]["tables"] == ["dm.pay", "olap.total"]
    assert marq(site, "env", "drop", "dev").status == 0
    assert site.rows("select table_name from information_schema.tables where table_schema like 'dev%'") == []
    assert production(site) == before
    assert "no environment `dev`" in marq(site, "diff", "--env", "dev").err


def test_a_staged_table_keeps_its_history_and_members_keep_their_numbers(live):
    site, keys = live, "select id, dept_key from {}dm.pay order by id"
    site.stage("st.dept", "select id, name, floor from dept")
    site.source("insert into dept values (3, 'three', 1)")
    assert tried(site).keys() == {"st.dept", "dm.dim_dept", "dm.pay", "olap.total"}
    assert site.value("select count(*) from dev_st_psa.dept where name = 'five'") == 1
    assert site.rows(keys.format("dev_")) == site.rows(keys.format("")) == [(1, 1), (2, 2)]

    site.stage("st.dept", "select id, name from dept")
    site.source("insert into dept values (2, 'two', 1); insert into pay values (3, 3, 30)")
    site.run()
    site.stage("st.dept", "select id, name, floor from dept")
    tried(site)
    assert site.rows(keys.format("dev_")) == site.rows(keys.format("")) == [(1, 1), (2, 2), (3, 4)]


def test_a_table_whose_edit_is_taken_back_is_read_from_production_again(live):
    site = live
    site.stage("st.pay", "select id, dept, amount + 1 as amount from pay")
    fact(site, "amount * 2")
    tried(site)
    site.stage("st.pay", "select id, dept, amount from pay")
    assert tried(site).keys() == {"dm.pay", "olap.total"}
    assert site.rows("select total from dev_olap.total") == [(60,)]


def test_productions_locks_do_not_concern_an_environment(live, marq):
    if live.warehouse_url.startswith("duckdb"):
        assert "cannot begin the name of a schema" in marq(live, "run", "--env", "a-b").err
        return
    fact(live, "amount * 2")
    with live.engine() as night, night.warehouse.locks.held([TableName("st", "pay"), TableName("dm", "pay")]):
        assert tried(live)["dm.pay"].loads[0].inserted == 2


def test_a_renamed_dimension_keeps_its_numbers_and_a_failed_table_is_not_compared(embedded, marq):
    site = embedded
    site.source("create table dept as select 5 as id")
    site.edit("create schema ext; create table ext.n as select 1 as n")
    site.stage("st.dept", "select id from dept")
    site.model("ext.n", "select n from ext.n", "external")
    site.model("dm.dim_a", "select id from st.dept", "dimension", key="id")
    site.run()
    site.source("insert into dept values (1)")
    site.run()
    (site.root / "sql/dm/dim_a.sql").unlink()
    site.model("dm.dim_b", "select id, n from st.dept, ext.n", "dimension", key="id", renamed_from="dm.dim_a")
    tried(site)
    site.edit("update ext.n set n = 2")
    tried(site)
    assert site.rows("select b_key, id, n from dev_dm.dim_b where b_key > 0 order by 1") == [(1, 5, 2), (2, 1, 2)]
    site.stage("st.dept", "select id, missing from dept")
    assert marq(site, "run", "--env", "dev").status == 1
    assert "has not built st.dept" in marq(site, "diff", "--env", "dev").err
