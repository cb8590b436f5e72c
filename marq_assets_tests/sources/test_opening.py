"""From marq.toml to a source, and the SQL that can be shown without one."""

import sqlite3
import subprocess
import sys

import pytest
import sqlglot

from marq_assets.databases import database_named
from marq_assets.engine.connections import open_source
from marq_assets.project.errors import ProjectError
from marq_assets.sources.base import Hashes, SourceError
from marq_assets.sources.sql.preview import source_sql
from marq_assets_tests.sources.databases import Database, whole


def test_opening_a_source_imports_no_driver(tmp_path):
    roots = [
        Database("", f"{scheme}://etl@fake.invalid/hr", tmp_path).project().root
        for scheme in ("oracle+oracledb", "mssql+pyodbc", "postgresql")
    ]
    script = """if True:
        import pathlib, sys
        from marq_assets.project.loader import load_project
        from marq_assets.engine.connections import open_source
        print(*(open_source(load_project(pathlib.Path(root)), "hr").dialect for root in sys.argv[1:]))
        print(sorted({"oracledb", "pyodbc", "psycopg", "duckdb"} & sys.modules.keys()))"""
    assert subprocess.check_output([sys.executable, "-c", script, *roots], text=True) == "oracle tsql postgres\n[]\n"


def test_a_wrong_name_or_url_is_explained(tmp_path):
    with pytest.raises(ProjectError, match="Did you mean `hr`"):
        open_source(Database("", "sqlite:///x", tmp_path).project(), "HRR")
    with pytest.raises(ProjectError, match="`url` of source HR cannot be read"):
        Database("", "hr.duckdb", tmp_path).source()
    with pytest.raises(SourceError, match="nosuchengine"):
        Database("", "nosuchengine:///hr", tmp_path).source().table_names()


@pytest.mark.parametrize("scheme", ["duckdb", "sqlite"])
def test_a_missing_file_is_an_error_and_is_not_created(tmp_path, scheme):
    with pytest.raises(SourceError, match=r"no file .*hr\.db") as raised:
        Database(scheme, f"{scheme}:///hr.db", tmp_path).read("select id from staff")
    assert type(raised.value) is SourceError
    assert not list(tmp_path.rglob("hr.db"))


def test_a_path_comes_from_the_environment_and_is_relative_to_the_project(tmp_path, monkeypatch):
    monkeypatch.setenv("HR_FILE", "hr #1.db")
    project = Database("sqlite", "sqlite:///${HR_FILE}", tmp_path).project("select id, pay from staff")
    with sqlite3.connect(project.root / "hr #1.db") as connection:
        connection.execute("create table staff (id integer, pay integer)")
        connection.execute("insert into staff values (1, 9007199254740993), (2, 2.5), (3, 'n/a')")
    with open_source(project, "HR").read(project.table("stage.it")) as reader:
        assert (reader.hashes, reader.can_filter) == (Hashes.NONE, False)
        found = whole(reader)
    assert found["pay"].to_list() == [9007199254740993, None, None]
    assert found["sys_error"].count() == 2


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "oracle", "tsql"])
def test_the_sql_of_a_load_can_be_shown_with_no_server(tmp_path, dialect):
    header = {"year": "effdt", "where": "paid = 'Y'", "delete_log": "select id from gone"}
    project = Database("", "sqlite:///x", tmp_path).project("select id, effdt from ps_job", **header)
    statements = source_sql(project.table("stage.it"), database_named(dialect).source_sql, "sysadm")
    read = [
        {f"{t.db}.{t.name}".lower() for t in sqlglot.parse_one(sql, dialect).find_all(sqlglot.exp.Table)}
        for sql in statements.values()
    ]
    assert read == [{"sysadm.ps_job"}] * (2 if dialect == "duckdb" else 3) + [{"sysadm.gone"}]


@pytest.mark.parametrize("dialect", [{}, {"dialect": "postgres"}])
def test_the_sql_that_is_shown_runs(pg, dialect):
    table = pg.create({"id": "varchar", "paid": "varchar"}, [("1", "Y"), ("2", "N")])
    project = pg.project(f'select ID, paid as "Is Paid" from {table}', where="paid = 'Y'", **dialect)
    statements = source_sql(project.table("stage.it"), database_named("postgres").source_sql, "sysadm")
    with pg.writing() as connection:
        found = [connection.exec_driver_sql(sql.replace("%", "%%")).all() for sql in statements.values()]
    assert list(map(len, found)) == [2, 1, 1]
