"""Tables, views and procedures."""

from datetime import timedelta

import polars as pl
import pytest

TOTALS = "select person, sum(amount) as total from st.pay group by person"


def paid(site):
    site.source(
        "create table pay as select cast(n as int) as id, cast(n % 10 as int) as person, 1 as amount, "
        "cast(2020 + n % 4 as int) as pay_year from generate_series(0, 99) as g (n)"
    )
    site.stage("st.pay", "select id, person, amount, pay_year from pay", year="pay_year")
    return site


def test_one_changed_person_is_all_that_is_read_and_written(site):
    paid(site).model(
        "dw.line",
        "select id, person, sum(amount) over (partition by person order by id) as run from st.pay",
        key="id",
        slice="person",
    )
    site.run()
    first = site.now
    site.source("update pay set amount = 2 where id = 73")
    load = site.run().load("dw.line")
    assert (load.rows_read, load.updated) == (10, 3)
    assert site.bag("select last_loaded from dw.line") == {(first,): 97, (site.now,): 3}


def test_other_slices_are_not_read_and_a_quiet_night_runs_no_query(embedded):
    site = paid(embedded)
    site.model(
        "dw.total",
        "select person, sum(cast(cast(amount as text) as utinyint)) as total from st.pay group by person",
        key="person",
        slice="person",
    )
    site.run()
    site.edit("update st.pay set amount = -1 where person = 4")  # reading it would fail the cast
    assert site.run("dw.total").load("dw.total").method == "none"
    site.source("update pay set amount = 2 where id = 73")
    assert site.run().counts("dw.total") == (0, 1, 0)
    assert "-1" in site.attempt("dw.total", full=True).errors


def test_changes_wait_for_their_year_all_the_way_down(site):
    header = {"key": "id", "slice": "person", "year": "pay_year"}
    paid(site).model("dw.a", "select id, person, amount, pay_year from st.pay", **header)
    site.model("dw.b", "select id, person, amount, pay_year from dw.a", **header)
    site.run()
    site.source("update pay set amount = 5 where id in (1, 11); delete from pay where id = 21")
    site.run("st.pay")
    assert site.run(years=2023).counts("dw.b") == (0, 1, 0)
    assert site.run().counts("dw.b") == (0, 1, 1)


def test_the_date_a_variable_and_the_file_are_inputs(site):
    paid(site).settings = "[vars]\nfactor = 2"
    site.model("dw.dated", "select 1 as id, current_date as today", key="id")
    site.model("dw.scaled", "select id, amount * $factor as amount from st.pay", key="id", slice="id")
    site.run()
    night = site.run(now=site.now + timedelta(minutes=1))
    assert night.load("dw.dated").method == night.load("dw.scaled").method == "none"
    site.settings = 'timezone = "Pacific/Auckland"\n[vars]\nfactor = 3'
    assert site.run().counts("dw.scaled") == (0, 100, 0)
    assert site.value("select today from dw.dated") == site.now.date() + timedelta(days=1)
    site.model("dw.scaled", "select id, 'x' as amount, person from st.pay where id < 3", key="id", slice="id")
    site.run()
    assert site.rows("select id, amount, person from dw.scaled order by 1") == [(n, "x", n) for n in range(3)]


@pytest.mark.parametrize(
    "damage", ["drop table dw.total", "delete from dw.total", "insert into dw.total select * from dw.total"]
)
def test_a_damaged_table_is_built_again_from_the_warehouse_alone(site, damage):
    paid(site).model("dw.total", TOTALS, key="person", slice="person")
    site.run()
    site.edit(damage)
    site.source("drop table pay")
    site.run("dw.total")
    assert site.rows("select person, total from dw.total order by 1") == [(n, 10) for n in range(10)]


def test_a_duplicate_across_slices_fails_and_the_change_stays_pending(site):
    paid(site).source("delete from pay where id >= 10; update pay set amount = id")
    site.model("dw.by_amount", "select amount, person from st.pay", key="amount", slice="person")
    site.run()
    site.source("update pay set amount = 1 where id = 2; update pay set amount = 50 where id = 5")
    assert "amount = 1" in site.attempt().errors
    site.source("update pay set amount = 2 where id = 2")
    site.run()
    assert set(site.rows("select amount, person from dw.by_amount")) == set(
        site.source("select amount, person from pay")
    )


def test_a_view_shows_live_rows_and_history_can_be_modelled(site):
    paid(site).model("dw.live", "select id from st.pay", "view")
    site.model(
        "dw.lives",
        "select id, count(*) as versions, count(psa_deleted_at) as ends from st_psa.pay group by id",
        key="id",
        slice="id",
    )
    site.run()
    site.source("delete from pay where id = 1; update pay set amount = 2 where id = 2")
    assert site.run().load("dw.lives").rows_read == 2
    assert site.rows("select versions, ends from dw.lives where id in (1, 2) order by id") == [(1, 1), (2, 0)]
    assert site.value("select count(*) from dw.live") == 99


def test_a_model_can_change_kind(site):
    paid(site)
    for kind in ("table", "view", "dimension", "fact"):
        site.model("dw.total", TOTALS, kind, key="person")
        site.run()
        assert site.value("select sum(total) from dw.total") == 100


def test_a_procedure_runs_when_its_inputs_changed_since_it_last_succeeded(site):
    paid(site).model(
        "ops.note",
        "insert into calls select count(*) from st.pay where stage_deleteflag = 0",
        "procedure",
        depends_on="st.pay",
    )
    assert "calls" in site.attempt().errors
    site.edit("create table calls (n int)")
    site.run()
    site.run()
    site.source("delete from pay where id = 1")
    site.run()
    assert site.rows("select n from calls order by 1 desc") == [(100,), (99,)]


def test_an_export_waits_for_its_checks_and_carries_no_formula(site):
    site.source("create table t (id int, name text); insert into t values (-1, '=1+1'), (2, ' @x'), (3, 'a,\"b')")
    site.stage("st.t", "select id, name from t")
    checks = {"small": {"sql": "select id from feed.people where id > 9", "severity": "error"}}
    site.model("feed.people", "select id, name from st.t", key="id", export="out/people.csv", checks=checks)
    site.model("feed.exact", "select id, name from st.t", "view", key="id", export="out/exact.parquet")
    site.run()
    written = 'id,name\n-1,\'=1+1\n2,\' @x\n3,"a,""b"\n'
    assert (site.root / "out/people.csv").read_text() == written
    site.source("insert into t values (10, 'late')")
    assert "small" in site.attempt().errors
    assert (site.root / "out/people.csv").read_text() == written
    assert pl.read_parquet(site.root / "out/exact.parquet").rows() == site.source("select id, name from t order by id")
    assert sorted(path.name for path in (site.root / "out").iterdir()) == ["exact.parquet", "people.csv"]
