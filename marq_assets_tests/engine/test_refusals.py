"""Loads that are stopped before anything is written, and changes that open no version."""

import pytest

POSITIVE = {"positive": {"sql": "select id, n from {} where n < 0", "severity": "reject"}}


def rejecting(table):
    return {name: check | {"sql": check["sql"].format(table)} for name, check in POSITIVE.items()}


@pytest.mark.parametrize("table", ["st.t", "dw.t"])
def test_a_reject_check_leaves_the_table_as_it_was(site, table):
    site.source("create table t (id integer, n integer); insert into t values (1, -1), (2, 2)")
    site.stage("st.t", "select id, n from t", checks=rejecting(table) if table == "st.t" else None)
    site.model("dw.t", "select id, n from st.t", key="id", checks=rejecting(table) if table == "dw.t" else None)
    assert "`positive` rejected the load" in site.attempt().errors
    site.source("update t set n = 1 where id = 1")
    site.run()
    site.source("update t set n = n - 2")
    for _ in range(2):
        assert "id = 1, n = -1" in site.attempt().errors
        assert site.rows(f"select n from {table} order by id") == [(1,), (2,)]
    site.source("update t set n = 5 where id = 1")
    site.run()
    assert site.rows("select n from dw.t order by id") == [(5,), (0,)]


def test_max_updates_stops_a_mass_change_but_not_a_new_column(embedded):
    site = embedded
    site.source("create table t as select i as id, 1 as n, 'x' as note, 2021 + i % 2 as y from range(1000) r (i)")
    site.stage("st.t", "select id, n, y from t", max_updates=0.2, year="y")
    site.run()
    site.stage("st.t", "select id, n, y, note from t", max_updates=0.2, year="y")
    assert [site.run(years=year).counts("st.t") for year in (2021, 2022)] == [(0, 500, 0)] * 2
    site.run()
    site.source("update t set n = 2 where id < 200")
    site.run()
    site.source("update t set n = 3 where id < 201")
    assert "201 (more than `max_updates`, 20%) of the 1,000" in site.attempt().errors
    assert site.value("select max(n) from st.t") == 2
    assert site.run(allow_updates=True).counts("st.t") == (0, 201, 0)


@pytest.mark.parametrize("compare", ["checksum", "keys", "window"])
def test_keys_that_collide_once_typed_fail_every_night(embedded, compare):
    site = embedded
    site.source("create table t (id varchar, v varchar, at_ timestamp); insert into t values ('7', 'a', '2020-01-01')")
    site.stage("st.t", "select id, v, at_ from t", types={"id": "integer"}, compare=compare, changed_at="at_")
    site.run()
    site.source("insert into t values ('007', 'b', '2024-06-01')")
    for _ in range(2):
        assert "Duplicate key" in site.attempt().errors
        assert site.rows("select id, v from st.t") == [(7, "a")]
    site.source("delete from t where id = '7'")
    assert site.run().counts("st.t") == (0, 1, 0)


@pytest.mark.parametrize("compare", ["checksum", "full"])
def test_a_table_fails_for_as_long_as_every_row_is_bad(embedded, compare):
    site = embedded
    site.source(
        "create table t (id integer, y integer, v varchar); insert into t values (1, 2021, '44280'), (2, 2022, 'x')"
    )
    site.stage("st.t", "select id, y, v from t", types={"v": "date"}, compare=compare, year="y")
    for _ in range(2):
        assert "Every row from SRC would be set aside" in site.attempt().errors
    site.source("update t set v = '2021-01-01' where id = 2")
    assert [site.run(years=year).load("st.t").rejected for year in (2021, None, None)] == [1, 1, 1]
    site.source("update t set v = 'x'")
    assert "Every row" in site.attempt().errors
    assert site.value("select count(*) from st.t where stage_deleteflag = 0") == 1


def test_an_ignored_column_reaches_the_live_row_and_its_readers_with_no_version(site):
    site.source("create table t (id integer, n integer, seen integer); insert into t values (1, 1, 1), (2, 2, 1)")
    site.stage("st.t", "select id, n, seen from t")
    site.model("dw.t", "select id, seen from st.t", key="id", slice="id")
    site.model("dw.by_seen", "select seen, count(*) as n from st.t group by seen", key="seen", slice="seen")
    site.run()
    site.stage("st.t", "select id, n, seen from t", ignore="seen")
    site.source("update t set seen = 2")
    site.run()
    site.source("update t set seen = 3 where id = 1")
    assert site.run().load("dw.t").rows_read == 1
    site.source("update t set seen = 4, n = 9 where id = 2")
    site.run()
    assert site.rows("select id, n, seen from st_psa.t order by id, n") == [(1, 1, 3), (2, 2, 2), (2, 9, 4)]
    assert site.rows("select id, seen from dw.t order by id") == [(1, 3), (2, 4)]
    assert site.rows("select seen, n from dw.by_seen order by seen") == [(3, 1), (4, 1)]


def test_an_export_that_fails_holds_back_no_reader(embedded, marq):
    site = embedded
    site.model("dw.t", "select 1 as id", key="id", export="marq.toml/t.csv")
    site.model("dw.u", "select id from dw.t", key="id")
    ended = marq(site, "run")
    assert ended.status == 1 and "cannot be written" in ended.err
    assert site.rows("select id from dw.u") == [(1,)]
