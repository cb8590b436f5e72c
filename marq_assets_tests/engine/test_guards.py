"""Loads that must fail with nothing written, and rows that are set aside."""

import pytest

from marq_assets.project.errors import ProjectError

EVERYTHING = "select id, val, psa_valid_from, psa_valid_to from st_psa.t"


def filled(site, rows=1000, **header):
    site.source(
        "create table t as select cast(n as int) as id, cast(n as text) as val "
        f"from generate_series(1, {rows}) as g (n)"
    )
    site.stage("st.t", "select id, val from t", **header)
    site.run()
    return site


def refused(site, *words):
    before, errors = site.bag(EVERYTHING), site.attempt().errors
    assert all(word in errors for word in ("st.t", *words)), errors
    assert site.bag(EVERYTHING) == before
    assert site.value("select status from etl.load_log where table_name = 'st.t' order by started_at desc") == "failed"


def test_a_duplicate_key_names_itself(site):
    filled(site).source("insert into t values (8, 'again'); update t set val = 'x' where id = 1")
    refused(site, "Duplicate key", "id = 8", "`key`")


@pytest.mark.slow_on_postgres
def test_a_duplicate_in_another_batch_fails_a_first_load(site):
    site.source("create table t as select n as id from generate_series(1, 300000) as g (n) union all select 8")
    site.stage("st.t", "select id from t")
    assert "id = 8" in site.attempt().errors
    site.source("delete from t where id = 8")
    assert site.run().counts("st.t") == (299_999, 0, 0)


@pytest.mark.parametrize("kept", [0, 100])
def test_a_source_being_refilled_leaves_no_gap(site, kept):
    filled(site).source(f"create table spare as select * from t where id > {kept}; delete from t where id > {kept}")
    refused(site, "--allow-deletes")
    site.source("insert into t select * from spare")
    assert site.run().counts("st.t") == (0, 0, 0)


@pytest.mark.parametrize(
    ("rows", "deleted", "header", "passes"),
    [
        (1000, 250, {}, True),
        (1000, 251, {}, False),
        (101, 100, {}, True),
        (3, 3, {}, False),
        (3, 3, {"max_deletes": 1}, True),
    ],
)
def test_the_edges_of_the_delete_guard(embedded, rows, deleted, header, passes):
    filled(embedded, rows, **header).source(f"delete from t where id <= {deleted}")
    assert embedded.attempt()["st.t"].ok == passes
    embedded.run(allow_deletes=True)
    assert embedded.value("select count(*) from etl.deleted_keys") == deleted


@pytest.mark.parametrize(("change", "word"), [("alter table t rename val to value", "val"), ("drop table t", "t")])
def test_a_missing_column_or_table_stops_only_what_is_downstream(site, change, word):
    filled(site).source(f"create table other as select 1 as id; {change}")
    site.stage("st.other", "select id from other")
    site.model("dw.after", "select id from st.t", key="id")
    refused(site, word)
    assert {name: result.ok for name, result in site.attempt().items()} == {"st.t": False, "st.other": True}


def test_an_optional_table_is_skipped_and_keeps_its_rows(site):
    site.source("create table other (id integer)")
    site.stage("st.t", "select id, val from t", optional=True)
    site.model("dw.after", "select id, val from st.t", key="id")
    night = site.run()
    assert (night.load("st.t").status, night.check("st.t", "source_present").passed) == ("skipped", False)
    site.source("create table t as select 1 as id, 2 as val")
    site.run()
    site.source("drop table t")
    assert site.run().load("st.t").status == "skipped"
    assert site.rows("select id, val from dw.after") == [(1, 2)]


@pytest.mark.parametrize("compare", ["checksum", "keys"])
def test_a_bad_row_is_logged_once_keeps_its_last_version_and_is_tried_again(site, compare):
    filled(site, 5, types={"val": "decimal(6, 2)"}, compare=compare)
    site.source("update t set val = '12.345' where id = 1; insert into t values (6, 'six')")
    for options in ({"full": True}, {}, {}):
        night = site.run(**options)
        assert (night.load("st.t").rejected, night.counts("st.t")) == (2, (0, 0, 0))
        assert (night.check("st.t", "rejected_rows").finding.failures, night.check("st.t", "row_count").passed) == (
            2,
            True,
        )
    assert site.value("select count(*) from etl.error_rows") == 2
    assert site.rows("select val, stage_deleteflag from st.t where id in (1, 6)") == [(1, 0)]
    site.source("update t set val = '7' where id in (1, 6)")
    night = site.run()
    assert (night.counts("st.t"), night.check("st.t", "rejected_rows").passed) == ((1, 1, 0), True)


def test_an_unreadable_key_holds_back_deletes_and_says_so_each_time(site):
    filled(site, 5, key="val", types={"val": "integer"})
    site.source("update t set val = 'one' where id = 1; delete from t where id = 2")
    for _ in range(2):
        load = site.run().load("st.t")
        assert load.deleted == 0 and "no deletes" in " ".join(load.warnings)
    site.source("update t set val = '1' where id = 1")
    assert site.run().counts("st.t") == (0, 0, 1)


def test_too_many_bad_rows_fail_the_table(embedded):
    filled(embedded, 5, types={"val": "integer"}, max_errors=2).source("update t set val = 'x' || id where id <= 3")
    refused(embedded, "max_errors", "x1")
    assert embedded.value("select count(*) from etl.error_rows") == 0


def test_a_nul_bound_for_postgres_is_set_aside(embedded, postgres):
    embedded.warehouse_url = postgres.new_database()
    filled(embedded, 3).source("update t set val = 'a' || chr(0) where id = 1; update t set val = 'b' where id = 2")
    assert embedded.run().load("st.t").rejected == 1
    assert embedded.rows("select val from st.t where stage_deleteflag = 0 order by id") == [("1",), ("b",), ("3",)]


@pytest.mark.parametrize("name", ["st.t", "st_cdc.t", "st_psa.t", "dw.m"])
def test_a_table_that_marq_did_not_create_is_left_alone(site, name):
    site.source("create table t as select 1 as id")
    site.stage("st.t", "select id from t")
    site.model("dw.m", "select id from st.t", key="id")
    site.edit(f"create schema {name.split('.')[0]}; create table {name} as select 42 as mine")
    for _ in range(2):
        assert f"{name} is in the warehouse already" in site.attempt().errors
    assert site.rows(f"select * from {name}") == [(42,)]


def test_a_load_time_must_be_past_and_later_than_the_last(embedded):
    site = filled(embedded, 1)
    with pytest.raises(ProjectError, match="not after the last load"):
        site.attempt(now=site.now)
    with pytest.raises(ProjectError, match="future"):
        site.attempt(now=site.now.replace(year=2999))


def test_a_newer_format_is_refused(embedded):
    filled(embedded, 1).edit("update etl.format set version = 99")
    with pytest.raises(ProjectError, match="format version 99"):
        embedded.attempt()
