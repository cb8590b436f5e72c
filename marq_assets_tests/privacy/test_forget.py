import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta

import pytest

from marq_assets.demo import university
from marq_assets_tests.audit.star import build, everything, models
from marq_assets_tests.shipped.sites import FOUNDED, University

pytestmark = pytest.mark.slow_on_postgres
HER = "E77x"
SECRETS = (HER, "Zelda", "Zorro")


def traces(site, secrets=SECRETS):
    """The tables and files that hold any of these words."""
    texts = {name: repr(list(rows)) for name, rows in everything(site).items()}
    files = (path for suffix in ("csv", "html") for path in site.root.rglob(f"*.{suffix}"))
    texts |= {path.name: path.read_text(encoding="utf-8") for path in files}
    return {name for name, text in texts.items() if any(secret in text for secret in secrets)}


def leave_traces_everywhere(site, marq):
    build(site)
    site.source(
        f"insert into person values ('{HER}', '2020-01-01', 'Zelda', 'E1'), ('{HER}', '2021-01-01', 'Zelda', 'E2'); "
        f"insert into pay values (77, '{HER}', '2021-05-01', 7), (78, '{HER}', '2024-05-01', 8); "
        f"create table badge (emplid text, n text); insert into badge values ('E1', '1'), ('{HER}', 'Zelda')"
    )
    checks = {"few": {"sql": "select name from st.person where name like 'Z%'"}}
    site.stage("st.badge", "select emplid, n from badge", "emplid", types={"n": "integer"})
    site.model("olap.who", "select distinct emplid from st.person", key="emplid", checks=checks)
    site.run()
    site.source("update person set name = 'Zorro' where name = 'Zelda'; delete from pay where id = 77")
    site.source("delete from person where effdt = '2021-01-01'; update pay set amount = 9 where id = 78")
    site.run()
    assert marq(site, "freeze", "f", "--as-of", "2024-06-02").status == 0
    site.source(f"insert into pay values (79, '{HER}', null, 1), (80, 'E1', null, 1); delete from badge where n = '1'")
    site.source(f"insert into badge values ('E2', '2'); insert into person select * from person where emplid = '{HER}'")
    assert "Duplicate key" in site.attempt(allow_deletes=True).errors  # which leaves her rows in landing


@pytest.mark.promise_on_duckdb
def test_no_trace_is_left_and_later_runs_stay_exact(site, marq):
    leave_traces_everywhere(site, marq)
    assert marq(site, "report").status == 0
    found = traces(site)
    assert found >= {"st.person", "st_psa.person__closed", "st_cdc.person", "st.pay", "st_psa.pay__closed"}
    assert found >= {"etl.error_rows", "etl.deleted_keys", "etl.load_log", "etl.check_results"}
    assert found >= {"dm.dim_person", "dm.fact_pay", "olap.total", "f_dm.dim_person", "f_olap.total"}
    assert found >= {"total.csv", "report.html"}
    assert any(name.startswith("etl_work.dim_person") for name in found)

    before = everything(site)
    ended = marq(site, "forget", "--column", "emplid", HER)
    assert (ended.status, everything(site)) == (0, before)
    assert "Add --yes" in ended.out
    assert "The source SRC still has this person" in ended.err

    site.source("; ".join(f"delete from {table} where emplid = '{HER}'" for table in ("person", "pay", "badge")))
    ended = marq(site, "forget", "--column", "EMPLID", HER, "--yes")
    assert (ended.status, ended.err, traces(site)) == (0, "", set())
    after = everything(site)
    for table in (
        "st.person",
        "st_psa.person",
        "st.pay",
        "st_psa.pay",
        "dm.dim_person",
        "f_dm.fact_pay",
        "f_olap.total",
    ):
        assert list(after[table]) != []
        assert after[table].keys() == {row for row in before[table] if HER not in row}, table
    assert [json.loads(key) for (key,) in site.rows("select row_key from etl.deleted_keys")] == [{"emplid": "E1"}]
    assert site.rows("select column_name from etl.erasures") == [("emplid",)]

    site.source("update pay set amount = 5 where id = 1")
    assert site.run().counts("st.pay") == (0, 1, 0)
    assert marq(site, "verify").status == 0
    assert marq(site, "freeze", "g", "--as-of", "2024-06-02").status == 0
    assert traces(site) == set()
    assert models(site, "g_") == models(site, "f_")


@pytest.mark.slow
def test_a_person_whom_the_source_keeps_is_loaded_again(site, marq):
    build(site).run()
    assert marq(site, "forget", "--column", "emplid", "E3", "--yes").status == 0
    assert traces(site, ["E3", "Cy"]) == set()
    assert site.run().counts("st.person") == (2, 0, 0)
    assert marq(site, "verify").status == 0


@pytest.mark.slow
def test_mentions_in_others_rows_are_listed_and_blanked_on_request(site, marq):
    build(site).run()
    site.source("delete from person where emplid = 'E1'; delete from pay where emplid = 'E1'")
    site.source("update person set boss = 'E3' where boss = 'E1'")
    site.run()
    marq(site, "freeze", "f", "--as-of", "2024-06-02")
    remains = json.loads(marq(site, "forget", "--column", "emplid", "E1", "--yes", "--json").out)["remains"]
    assert {found["column"] for found in remains} == {"boss"}
    assert {found["table"] for found in remains} == traces(site, ["E1"]) - {"st_psa.person"}
    assert marq(site, "forget", "--column", "emplid", "E1", "--also", "boss", "--yes").status == 0
    assert traces(site, ["E1", "Ada"]) == set()
    assert site.value("select count(*) from st_psa.person where emplid = 'E2'") == 4
    site.run()
    assert marq(site, "verify").status == 0


def test_one_sources_person_and_wrong_calls(embedded, marq):
    site = embedded
    site.sources["TWO"] = {"url": "duckdb:///two.duckdb", "serves": ["src"]}
    for source in site.sources:
        site.source(f"create table t as from (values (7, 'of {source}'), (70, 'other')) as t (id, name)", source)
    site.stage("st.t", "select id, name from t")
    site.model("dm.dim_t", "select stage_source, id, name from st.t", "dimension", key=["stage_source", "id"])
    site.run()
    before = everything(site)
    for call in (["idd", "7"], ["id", " "], ["id", "7", "--source", "THREE"], ["stage_source", "SRC"]):
        assert marq(site, "forget", "--yes", "--column", *call).status == 2, call
    for value in ("7' or '1' = '1", "7.4", "%", "1e999"):
        assert marq(site, "forget", "--yes", "--column", "id", value) == (
            0,
            "marq stores no rows of this person.\n",
            "",
        )
    assert everything(site) == before
    assert marq(site, "forget", "--column", "id", "7", "--source", "two", "--yes").status == 0
    assert (traces(site, ["of TWO"]), traces(site, ["of SRC"])) == (set(), {"st.t", "st_psa.t", "dm.dim_t"})
    assert site.value("select count(*) from st.t") == 3


@pytest.mark.slow
def test_dagsters_runs_that_quote_the_person_go_too(embedded):
    site = embedded
    site.source("create table t (emplid text); insert into t values ('E1')")
    site.stage("st.t", "select emplid from t", "emplid", checks={"few": {"sql": "select emplid from st.t"}})

    def call(*arguments):
        command = [sys.executable, "-m", "marq_assets.cli", *arguments]
        return subprocess.run(command, cwd=site.project.root, capture_output=True, text=True, check=True).stdout

    def quoting(value, *options):
        return json.loads(call("forget", "--column", "emplid", value, "--json", *options))["dagster_runs"]

    call("run")
    site.source(f"insert into t values ('{HER}')")
    call("run")
    (run,) = quoting(HER, "--yes")
    assert site.rows("select run_id from etl.load_log order by load_time")[1] == (run,)
    for path in (site.root / ".marq").rglob("*.db"):
        with closing(sqlite3.connect(path)) as database:
            assert HER not in "".join(database.iterdump()), path
    assert len(quoting("E1")) == 1


@pytest.mark.slow
def test_a_supervisor_of_the_university_is_forgotten(tmp_path, marq):
    university.found(tmp_path, employees=80, seed=1, day=FOUNDED)
    site = University(tmp_path)
    site.tonight()
    marq(site, "freeze", "f", "--as-of", site.now)
    person = site.value("select mode(supervisor_emplid) from dm.w_wrkfc_evt_f")
    spelled = [f"'{person}'", f",{person},", f"\n{person},"]  # a longer number may have the same digits
    for source in (*site.serving("hcm"), *site.serving("campus")):
        named = "select table_name, column_name from duckdb_columns() where column_name in ('emplid', 'supervisor_id')"
        for table, column in site.source(named, source):
            cut = f"delete from sysadm.{table}" if column == "emplid" else f"update sysadm.{table} set {column} = ' '"
            site.source(f"{cut} where {column} = '{person}'", source)
    site.run(now=site.now + timedelta(hours=1))
    ended = marq(site, "forget", "--column", "emplid", person, "--also", "supervisor_id", "--yes")
    assert (ended.status, ended.err, traces(site, spelled)) == (0, "", set())
    site.run()
    assert (marq(site, "verify").status, traces(site, spelled)) == (0, set())
