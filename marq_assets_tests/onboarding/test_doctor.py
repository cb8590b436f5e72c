import json

import duckdb
import psycopg
import pytest

from marq_assets.engine import RunOptions, run_tables
from marq_assets.project.loader import load_project

JOB = """/*
kind = "stage"
source = "hcm"
key = ["emplid"]
changed_at = "stamp"
{}*/
select
    emplid,
    j.deptid,
    grade as grade,
    stamp
from ps_job as j
"""
TABLE = "create table sysadm.ps_job (emplid text, deptid text, grade int, stamp timestamp)"


@pytest.fixture
def site(site):
    site.write("sql/ps/ps_job.sql", JOB.format(""))
    site.at_source(f"{TABLE}; insert into ps_job values ('1', 'A', 1, null)")
    return site


def found(site, *arguments, status=0):
    findings = json.loads(site.marq("doctor", "--json", *arguments, status=status))
    return [f"{f['level']} {f['subject']}: {f['message']}" for f in findings if f["level"] != "ok"]


def test_a_healthy_project_is_left_as_it_was(site):
    before = sorted(site.root.rglob("*"))
    assert "0 problems, 0 warnings" in site.marq("doctor")
    assert sorted(site.root.rglob("*")) == before


def test_every_missing_column_is_named_with_its_line(site):
    site.at_source("alter table ps_job rename deptid to dept_id; alter table ps_job drop grade")
    renamed, dropped = found(site, status=1)
    assert "sql/ps/ps_job.sql, line 9: the source has no column `deptid`. Did you mean `dept_id`?" in renamed
    assert "sql/ps/ps_job.sql, line 10: the source has no column `grade`" in dropped


def test_a_missing_table(site):
    site.at_source("alter table ps_job rename to other")
    assert "optional = true" in found(site, status=1)[0]
    site.write("sql/ps/ps_job.sql", JOB.format("optional = true"))
    assert "runs skip it" in found(site)[0]


def test_a_repeated_key(site):
    site.at_source("insert into ps_job values ('1', 'B', 1, null)")
    assert "2 rows have emplid = 1" in found(site, status=1)[0]
    assert found(site, "--quick") == []


def test_drift_since_the_last_load(site):
    assert all(result.ok for result in run_tables(load_project(site.root), RunOptions()))
    assert found(site) == []
    site.at_source("alter table ps_job alter grade type bigint")
    assert "widened from integer to bigint" in found(site)[0]
    site.at_source("alter table ps_job alter grade type text")
    assert "under [types]" in found(site, status=1)[0]


def test_a_source_that_cannot_be_reached_is_one_finding(site):
    site.configure(
        "duckdb:///absent.duckdb", more='[sources.B]\nurl = "postgresql://a:${NOT_SET_ANYWHERE}@db.invalid/c"'
    )
    absent, unset = found(site, status=1)
    assert absent.startswith("problem source PS:")
    assert "NOT_SET_ANYWHERE" in unset


def test_all_unfinished_files_are_listed(site):
    for name in "ab":
        site.write(f"sql/ps/{name}.sql", JOB.format("").replace('["emplid"]', "[]"))
    assert site.marq("doctor", status=2).count("`key` is missing") == 2


def test_a_system_that_no_source_serves(site):
    site.write("sql/ps/other.sql", JOB.format("").replace("hcm", "hmc"))
    assert "No source serves `hmc`" in found(site)[0]


def test_a_table_that_marq_did_not_create(site):
    with duckdb.connect(site.root / "warehouse.duckdb") as connection:
        connection.execute("create schema ps; create table ps.ps_job (emplid text)")
    assert "marq adopt ps.ps_job" in found(site, status=1)[0]


def test_a_warehouse_file_that_cannot_be_made(site):
    site.configure(warehouse="duckdb:///marq.toml/warehouse.duckdb")
    assert "Let this user write" in found(site, status=1)[0]


def test_privileges_and_indexes_on_a_server(site, postgres):
    url = postgres.new_database()
    limited = url.replace("//postgres@", "//patient:not-shown-1@")
    site.configure(limited, limited)
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"create role patient login; create schema ps; create schema sysadm; {TABLE}")
        admin.execute("grant usage on schema sysadm to patient")
        warehouse, *_, table = findings = found(site, status=1)
        assert 'grant usage, create on schema "ps" to "patient";' in warehouse
        assert "not granted" in table
        assert "not-shown-1" not in "".join(findings)
        admin.execute(warehouse.partition("The cure: ")[2])
        admin.execute("grant select on sysadm.ps_job to patient")
        (stamp,) = found(site)
        assert "No index starts with `stamp`" in stamp
        admin.execute("set search_path = sysadm;" + stamp.partition("ask for: ")[2])
        assert found(site) == []
        assert not admin.execute("select from pg_namespace where nspname in ('etl', 'ps_cdc')").fetchall()


def test_a_models_unknown_column_is_named_before_the_first_load(site):
    site.write("sql/dm/m.sql", '/*\nkind = "table"\nkey = ["emplid"]\n*/\nselect emplid, nmae from ps.ps_job')
    (finding,) = found(site, status=1)
    assert "sql/dm/m.sql" in finding and "nmae" in finding


def test_masks_renames_and_keyless_tables_are_no_findings(site, monkeypatch):
    monkeypatch.setenv("MASK_KEY", "k" * 32)
    site.write("marq.toml", 'mask_key = "${MASK_KEY}"' + site.read("marq.toml"))
    site.write("sql/ps/ps_job.sql", JOB.format('mask = { grade = "hash" }\n'))
    site.write("sql/ps/bag.sql", '/*\nkind = "stage"\nsource = "hcm"\nkeyless = true\n*/\nselect deptid from ps_job')
    site.at_source("insert into ps_job values ('2', 'A', 1, null)")
    assert all(result.ok for result in run_tables(load_project(site.root), RunOptions()))
    renamed = JOB.format('mask = { grade = "hash" }\nrenamed = { dept = "deptid" }\n')
    site.write("sql/ps/ps_job.sql", renamed.replace("j.deptid", "j.deptid as dept"))
    assert found(site) == []


def test_a_sources_error_does_not_show_a_masked_value(site):
    masked = JOB.format('mask = { deptid = "last4" }\n').replace("grade as grade", "cast(deptid as int) as grade")
    site.write("sql/ps/ps_job.sql", masked.replace('"last4" }', '"last4", grade = "last4" }'))
    site.at_source("update ps_job set deptid = 'Quill'")
    (finding,) = found(site, status=1)
    assert "'***'" in finding and "Quill" not in finding
