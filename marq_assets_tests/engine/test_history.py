"""Versions, deletes and returns."""

import json

import pytest

from marq_assets_tests.plain_hash import XXH3_OF_A, mixed

VERSIONS = "select grade, psa_valid_from, psa_valid_to, psa_deleted_at from st_psa.job where id = 1 order by 2"
AUDIT = "select stage_created, stage_modified, stage_deleteflag from st.job where id = 1"


@pytest.fixture
def jobs(site):
    site.source("create table job (id int, grade int); insert into job values (1, 3), (2, null), (3, 5)")
    site.stage("st.job", "select id, grade from job")
    return site


def night(site, change=""):
    if change:
        site.source(change)
    site.run()
    return site.now


def test_each_change_is_a_version_and_a_quiet_night_is_none(jobs):
    first, second = night(jobs), night(jobs, "update job set grade = 4 where id = 1")
    third = night(jobs, "update job set grade = 3 where id = 1")
    assert jobs.run().counts("st.job") == jobs.run(full=True).counts("st.job") == (0, 0, 0)
    assert jobs.rows(VERSIONS) == [(3, first, second, None), (4, second, third, None), (3, third, None, None)]
    assert jobs.rows(AUDIT) == [(first, third, 0)]


def test_a_delete_is_recorded_once_and_a_return_opens_a_version(jobs):
    first, gone = night(jobs), night(jobs, "delete from job where id = 1")
    night(jobs)
    jobs.run(full=True)
    assert jobs.rows(AUDIT) == [(first, gone, 1)]
    ((table, source, key, detected),) = jobs.rows("select * from etl.deleted_keys")
    assert (table, source, json.loads(key), detected) == ("st.job", "SRC", {"id": 1}, gone)
    back = night(jobs, "insert into job values (1, 3)")
    assert jobs.rows(VERSIONS) == [(3, first, gone, gone), (3, back, None, None)]
    assert jobs.rows(AUDIT) == [(first, back, 0)]


def test_the_load_log_counts_what_happened(jobs):
    night(jobs)
    night(jobs, "update job set grade = 9 where id = 2; delete from job where id = 3; insert into job values (4, 1)")
    counts = "select table_name, stage_source, status, inserted, updated, deleted, rejected from etl.load_log"
    assert jobs.rows(f"{counts} order by load_time") == [
        ("st.job", "SRC", "ok", 3, 0, 0, 0),
        ("st.job", "SRC", "ok", 1, 1, 1, 0),
    ]
    assert jobs.rows("select grade from st_psa.job where id = 2 order by psa_valid_from") == [(None,), (9,)]


def test_the_hash_of_a_row_is_pinned(site):
    total = mixed(-7, "id/0/0") + mixed(XXH3_OF_A, "code/0/0") + mixed(150, "pay/2/0") + mixed(1, "day/0/0")
    site.source(
        "create table t (id int, code text, pay decimal(9, 2), day date, unset int); insert into t values "
        "(-7, 'a', 1.5, '1970-01-02', null)"
    )
    site.stage("st.t", "select id, code, pay, day, unset from t")
    site.run()
    assert site.value("select sys_hash_id from st.t") % 2**64 == total % 2**64


def test_sources_share_a_table_and_one_that_is_down_keeps_its_rows(embedded):
    site = embedded
    site.sources["OTHER"] = {"url": "duckdb:///other.duckdb", "serves": ["src"], "retries": 0}
    for name, grade in (("SRC", 1), ("OTHER", 2)):
        site.source(f"create table job as select 1 as id, {grade} as grade", name)
    site.stage("st.job", "select id, grade from job")
    site.run()
    site.source("update job set grade = 5")
    (site.root / "other.duckdb").unlink()
    assert "st.job from OTHER" in site.attempt().errors
    assert site.rows("select stage_source, grade, stage_deleteflag from st.job order by 1") == [
        ("OTHER", 2, 0),
        ("SRC", 5, 0),
    ]


def test_a_renamed_source_never_doubles_the_rows(jobs):
    jobs.run()
    jobs.sources = {"NEW": jobs.sources["SRC"]}
    assert "live rows from SRC" in jobs.attempt().errors
    assert jobs.value("select count(*) from st.job") == 3
    jobs.run(allow_deletes=True)
    assert jobs.bag("select stage_source, stage_deleteflag from st.job") == {("SRC", 1): 3, ("NEW", 0): 3}


def test_a_row_edited_in_the_warehouse_is_repaired_without_a_false_version(jobs):
    jobs.model("dw.copy", "select id, grade from st.job", key="id", slice="id")
    first = night(jobs)
    jobs.edit("update st.job set grade = 99 where id = 1")
    jobs.run("dw.copy", full=True)
    jobs.run("st.job", full=True)
    assert jobs.rows(VERSIONS) == [(3, first, None, None)]
    jobs.run()
    assert jobs.value("select grade from dw.copy where id = 1") == 3


@pytest.mark.parametrize(
    "edit", ["delete from st.job where id = 1", "insert into st.job select * from st.job", "drop table st.job cascade"]
)
def test_rows_added_or_removed_by_hand_are_put_right(jobs, edit):
    jobs.run()
    jobs.edit(edit)
    jobs.run()
    assert jobs.rows("select id, grade from st_psa.job order by 1") == [(1, 3), (2, None), (3, 5)]
