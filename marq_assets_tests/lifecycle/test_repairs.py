"""Undo, rekey, drop and move-warehouse, through the command line."""

import re
import shlex
from datetime import timedelta
from pathlib import Path

import pytest

from marq_assets.lifecycle import undo
from marq_assets_tests.harness import FIRST_NIGHT, Site

STAGED = "select id, dept, pay, stage_created, stage_modified, stage_deleteflag, sys_hash_id from st.emp"
BOOKS = [STAGED, "select * from st_psa.emp", "select * from etl.deleted_keys", "select * from st_psa.dept"]
MEMBERS = "select dept_key, dept, name, effective_from, effective_to, deleted_at from {}dm.dim_dept"
ORPHANS = "select count(*) from dm.fact f where not exists (select 1 from dm.dim_dept d where d.dept_key = f.dept_key)"


def night(number):
    return (FIRST_NIGHT + timedelta(days=number)).isoformat()


def star(site):
    """Two good nights. On the second, employee 3 and the department OLD leave."""
    site.source(
        "create table emp (id int, dept text, pay decimal(9, 2)); create table dept (dept text, effdt date, name text);"
        "insert into emp values (1, 'HR', 10), (2, 'IT', 20), (3, 'OLD', 30), (4, 'OLD', null), (null, 'HR', 5);"
        "insert into dept values ('HR', '2020-01-01', 'People'), ('IT', '2020-01-01', 'Computing'), "
        "('OLD', '2020-01-01', 'Closed')"
    )
    check = {"paid": {"sql": "select id from st.emp where pay < 0", "severity": "error"}}
    site.stage("st.emp", "select id, dept, pay from emp", checks=check)
    site.stage("st.dept", "select dept, effdt, name from dept", ["dept", "effdt"])
    site.model("dm.dim_dept", "select dept, effdt, name from st.dept", "dimension", key="dept", effective="effdt")
    lookups = {"dept_key": {"dimension": "dm.dim_dept", "on": ["dept"], "at": "paid_on"}}
    fact = "select id, dept, pay, date '2024-01-01' as paid_on from st.emp"
    site.model("dm.fact", fact, "fact", key="id", slice="id", lookups=lookups)
    site.model("dm.total", "select dept, sum(pay) as pay from dm.fact group by dept", "view")
    site.run()
    site.source(
        "delete from emp where id = 3; update emp set pay = 11 where id = 1; delete from dept where dept = 'OLD'"
    )
    site.run()


def bad_nights(site):
    site.source(
        "update emp set pay = 1 where id = 1 or id is null; delete from emp where id = 2;"
        "insert into emp values (3, 'OLD', 3), (9, 'X', 9); delete from dept where dept = 'IT';"
        "insert into dept values ('OLD', '2019-01-01', 'Older'), ('X', '2020-01-01', 'Wrong'), "
        "('HR', '2023-01-01', 'Odd')"
    )
    site.run()
    site.source("update emp set pay = -2 where id = 1; delete from emp where id = 3")
    assert "paid" in site.attempt().errors


@pytest.mark.slow_on_postgres
def test_undo_leaves_no_trace_of_two_bad_nights_but_the_versions_that_it_keeps(site, marq):
    star(site)
    good = {query: site.bag(query) for query in (*BOOKS, "select id, pay, dept_key from dm.fact")}
    members = site.bag(MEMBERS.format(""))
    bad_nights(site)
    bad, keys = site.bag("select id, pay, psa_valid_from from st_psa.emp"), site.bag("select dept_key from dm.dim_dept")

    told = marq(site, "undo", "st.*", "--to", night(1))
    assert told.out.splitlines()[3].split() == ["st.emp", "2", "3", "1", "5"] and "--yes" in told.out
    assert site.bag("select id, pay, psa_valid_from from st_psa.emp") == bad

    assert marq(site, "undo", "st.emp", "st.dept", "--to", night(1), "--yes").status == 0
    assert {query: site.bag(query) for query in good} == good
    kept = (site.bag(f"select id, pay, psa_valid_from from st_psa.{name}") for name in ("emp", "emp__undone"))
    assert next(kept) + next(kept) == bad
    assert (site.value(ORPHANS), site.bag("select dept_key from dm.dim_dept")) == (0, keys)
    assert members <= site.bag(MEMBERS.format(""))

    site.source(
        "delete from emp; insert into emp values (1, 'HR', 11), (2, 'IT', 21), (4, 'OLD', null), (null, 'HR', 5);"
        "delete from dept; insert into dept values ('HR', '2020-01-01', 'People'), ('IT', '2020-01-01', 'Computing')"
    )
    after = site.run()
    assert (after.counts("st.emp"), after.counts("st.dept")) == ((0, 1, 0), (0, 0, 0))
    for name, number in (("during", 2), ("since", 4)):
        assert marq(site, "freeze", name, "--as-of", night(number)).status == 0
        assert site.bag(MEMBERS.format(f"{name}_")) == members
    assert site.run().load("st.emp").rows_read == 0


@pytest.mark.promise
def test_the_manuals_recovery_from_a_bad_load_runs_as_written(embedded, marq):
    star(embedded)
    embedded.source("create table good_emp as from emp; create table good_dept as from dept")
    history = embedded.bag("select * from st_psa.emp")
    bad_nights(embedded)
    embedded.source("create or replace table emp as from good_emp; create or replace table dept as from good_dept")
    page = (Path(__file__).parents[2] / "docs" / "repairs.md").read_text(encoding="utf-8")
    commands = re.findall(r"^marq (.+)$", page.partition("\n## Change a key")[0], re.MULTILINE)
    assert [marq(embedded, *shlex.split(command)).status for command in commands] == [0] * 5
    assert embedded.bag("select * from st_psa.emp") == history


@pytest.mark.promise
def test_an_undo_that_is_killed_changes_nothing_and_wrong_calls_are_named(embedded, marq, monkeypatch):
    star(embedded)
    before = [embedded.bag(query) for query in BOOKS]
    with monkeypatch.context() as patch:
        patch.setattr(undo, "take_back_members", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        assert marq(embedded, "undo", "st.*", "--to", night(0), "--yes").status
    assert [embedded.bag(query) for query in BOOKS] == before
    assert "st.emp" in marq(embedded, "undo", "dm.fact", "--to", night(0)).err
    assert "future" in marq(embedded, "undo", "st.emp", "--to", "2999-01-01").err
    assert "left with none" in marq(embedded, "undo", "st.emp", "--to", "2001-01-01", "--yes").err
    assert (embedded.rows("select * from dm.fact"), embedded.run().counts("st.emp")) == ([], (4, 0, 0))


@pytest.mark.slow_on_postgres
def test_rekey_keeps_every_version_and_works_out_the_deletes_anew(site, marq):
    site.source(
        "create table t (id int, code text, v int); insert into t values (1, 'a', 0), (2, 'b', 0), (3, null, 0)"
    )
    site.stage("st.t", "select id, code, v from t")
    site.model("dm.n", "select code, v from st.t", key="code", slice="code")
    site.run()
    site.source("update t set id = 7 where id = 1; update t set code = 'c' where id = 2")
    site.run()
    versions = site.bag("select id, code, v, psa_valid_from, psa_valid_to from st_psa.t")

    site.stage("st.t", "select id, code, v from t", "v")
    refused = marq(site, "rekey", "st.t", "--yes")
    assert refused.status == 1 and "v = 0" in refused.err
    site.stage("st.t", "select id, code, v from t", "code")
    assert marq(site, "rekey", "st.t").status == 0 and "marq rekey st.t" in site.attempt().errors
    assert marq(site, "rekey", "st.t", "--yes").status == 0

    first, second = FIRST_NIGHT, FIRST_NIGHT + timedelta(days=1)
    assert site.bag("select id, code, v, psa_valid_from, psa_valid_to from st_psa.t") == versions
    assert set(site.rows("select code, id, stage_created, stage_modified, stage_deleteflag from st.t")) == {
        ("a", 7, first, second, 0),
        ("b", 2, first, second, 1),
        ("c", 2, second, second, 0),
        (None, 3, first, first, 0),
    }
    assert site.rows("select code from st_psa.t where psa_deleted_at is not null") == [("b",)]
    assert site.rows("select row_key from etl.deleted_keys") == [('{"code":"b"}',)]
    assert site.run().counts("st.t") == (0, 0, 0)


@pytest.mark.promise
def test_rekey_from_no_key_and_to_a_column_that_was_never_loaded(embedded, marq):
    embedded.source("create table t (id int, seq int, v int); insert into t values (1, 1, 0), (2, 1, 0)")
    embedded.stage("st.t", "select id, v from t", None, keyless=True)
    embedded.run()
    embedded.source("update t set v = 5 where id = 1")
    embedded.run()
    embedded.stage("st.t", "select id, v from t")
    assert marq(embedded, "rekey", "st.t", "--yes").status == 0
    assert (embedded.run().counts("st.t"), embedded.value("select count(*) from st.t")) == ((0, 0, 0), 2)
    embedded.source("insert into t values (1, 2, 9)")
    embedded.stage("st.t", "select id, seq, v from t", ["id", "seq"])
    assert "--allow-deletes" in marq(embedded, "rekey", "st.t", "--yes").err
    assert embedded.run(allow_deletes=True).counts("st.t") == (3, 0, 2)
    assert embedded.value("select count(*) from st_psa.t") == 6


@pytest.mark.slow_on_postgres
def test_drop_removes_only_tables_without_a_file_and_all_of_them(site, marq):
    star(site)
    marq(site, "undo", "st.emp", "--to", night(0), "--yes")
    assert marq(site, "drop", "st.emp", "--yes").status == marq(site, "drop", "st.nope", "--yes").status == 2
    gone = ["st.emp", "dm.fact", "dm.total"]
    for name in gone:
        (site.root / "sql" / f"{name.replace('.', '/')}.sql").unlink()
    assert "st_psa.emp__undone (1 row)" in marq(site, "drop", *gone).out and site.rows("select * from dm.total")
    assert marq(site, "drop", *gone, "--yes").status == 0
    left = {name for (name,) in site.rows("select table_name from information_schema.tables")}
    assert not [name for name in left if name.startswith(("emp", "fact", "total"))] and "dim_dept" in left
    for log in ("table_state", "load_log", "check_results", "deleted_keys"):
        assert {name for (name,) in site.rows(f"select table_name from etl.{log}")} <= {"st.dept", "dm.dim_dept"}
    (site.root / "sql" / "dm" / "dim_dept.sql").unlink()
    site.edit("drop table dm.dim_dept")
    site.edit("create table dm.dim_dept (theirs int)")
    assert marq(site, "drop", "dm.dim_dept", "--yes").status == 0 and site.rows("select theirs from dm.dim_dept") == []


def filled(site, marq):
    star(site)
    site.source(
        "create table odd (id int, f double precision, z timestamptz, b bytea, ok boolean, t time, s varchar(9));"
        "insert into odd values (1, 0.1, '2024-01-01 01:00+05', 'ab', true, '01:02:03.000004', 'é \"'), "
        "(2, null, null, null, null, null, '')"
    )
    site.stage("st.odd", "select id, f, z, b, ok, t, s from odd")
    site.model("dm.mean", "select dept, avg(pay) as mean, sum(pay) as pay from st.emp group by dept", key="dept")
    site.source("update emp set pay = 12 where id = 1")
    site.run()
    marq(site, "undo", "st.emp", "--to", night(1), "--yes")
    site.run()
    assert marq(site, "freeze", "june", "--as-of", night(1), "--select", "dm.total").status == 0


def moved(old, new, marq):
    queries = [*BOOKS, MEMBERS.format(""), MEMBERS.format("june_"), "select * from st_psa.emp__undone"]
    queries += [f"select * from {name}" for name in ("dm.total", "june_dm.total", "etl.load_log", "etl.freezes")]
    queries += ["select id, f, z, b, t, s from st.odd", "select * from dm.mean"]
    before, url = [old.bag(query) for query in queries], new.warehouse_url
    ended = marq(old, "move-warehouse", url)
    assert ended.status == 0, ended.err
    assert "not empty" in marq(old, "move-warehouse", url).err
    assert [old.bag(query) for query in queries] == before
    old.warehouse_url, old.spelled = url, new.spelled
    assert [old.bag(query) for query in queries] == before
    assert not any(load.changes for result in old.run().values() for load in result.loads)
    old.source("update emp set pay = 13 where id = 1")
    assert old.run().counts("dm.fact") == (0, 1, 0)
    assert marq(old, "verify").status == 0


@pytest.mark.slow
@pytest.mark.parametrize("site", [pytest.param("postgres", marks=pytest.mark.promise), "stand_in"], indirect=True)
def test_a_warehouse_moves_from_a_file_to_any_engine(site, marq, tmp_path):
    filled(old := Site(tmp_path / "old", warehouse="duckdb:///old.duckdb"), marq)
    moved(old, site, marq)


@pytest.mark.slow
def test_a_warehouse_moves_from_any_engine_to_a_file(site, marq, tmp_path):
    filled(site, marq)
    moved(site, Site(tmp_path, warehouse="duckdb:///new.duckdb"), marq)
