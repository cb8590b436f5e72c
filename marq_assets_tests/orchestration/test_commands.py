"""marq run, and marq status."""

import io
import socket
from datetime import datetime

import dagster as dg
import pytest

from marq_assets.orchestration.home import open_instance
from marq_assets.orchestration.selection import select
from marq_assets_tests.orchestration.payroll import NOT_NEGATIVE, ROWS, YEARS, key


def line_of(table, out):
    return next(line for line in out.splitlines() if line.startswith(table)).split()[1:]


def test_a_run_prints_one_table_and_is_recorded_under_its_job(payroll, marq):
    status, out, err = marq(payroll, "run", "--years", f"{YEARS[0]}..{YEARS[1]}", "--select", "src.pay")
    assert (status, line_of("src.pay", out), err) == (0, ["SRC", "200", "200", "0", "0", "0", "ok"], "")
    assert marq(payroll, "run", "--full", "--json").by_table()["dm.fact_pay"]["inserted"] == ROWS
    with open_instance(payroll.project) as instance:
        full, first = instance.get_runs(dg.RunsFilter(tags={".dagster/repository": "__repository__@marq"}))
        assert (full.job_name, first.job_name, first.asset_selection) == ("full", "incremental", {key("src.pay")})
        assert full.is_success
        assert instance.get_materialized_partitions(key("dm.fact_pay")) == set(map(str, YEARS))
    assert set(payroll.rows("select run_id from etl.load_log")) == {(first.run_id,), (full.run_id,)}


def test_a_failure_stops_only_what_is_downstream_and_status_tells_of_it(payroll, marq):
    payroll.source("alter table pay drop column amount")
    ended = marq(payroll, "run", "--json")
    states = {table: row["status"] for table, row in ended.by_table().items()}
    assert states == {"src.dept": "ok", "src.pay": "failed", "dm.dim_dept": "ok", "dm.fact_pay": "held back"}
    assert (ended.status, "amount" in ended.err) == (1, True)
    status, out, _ = marq(payroll, "status")
    assert (status, line_of("src.pay", out)[0], "amount" in out) == (1, "failed", True)


def test_status_tells_what_is_pending_and_why(payroll, marq):
    assert {row["pending"] for row in marq(payroll, "status", "--json").by_table().values()} == {"never loaded"}
    assert not (payroll.root / "warehouse.duckdb").exists()
    payroll.load(years=(YEARS[1], YEARS[2]))
    pending = marq(payroll, "status", "--json").by_table()["src.pay"]["pending"]
    assert pending == f"{YEARS[0]}, {YEARS[3]} never loaded from SRC"
    payroll.load()
    payroll.source("update pay set amount = 1 where id = 1")
    payroll.load("src.pay")
    told = marq(payroll, "status", "--json").by_table()
    assert [table for table, row in told.items() if row["pending"]] == ["dm.fact_pay"]
    assert ("src.pay" in told["dm.fact_pay"]["pending"], told["src.pay"]["rows"]) == (True, ROWS)


def test_status_and_a_dry_run_tell_of_a_blocking_check(payroll, marq):
    payroll.stage_pay(checks=NOT_NEGATIVE)
    payroll.source("update pay set amount = -1 where id = 7")
    payroll.attempt(now=datetime(YEARS[-1], 1, 1))
    status, out, _ = marq(payroll, "status")
    assert (status, "id = 7, amount = -1" in out, line_of("dm.fact_pay", out)[:2]) == (1, True, ["held", "back"])
    assert "`not_negative` of src.pay" in marq(payroll, "run", "--dry-run", "--json").by_table()["dm.fact_pay"]["plan"]


def test_a_dry_run_counts_deletes_and_writes_nothing(loaded, marq):
    loaded.source("delete from pay where id < 4")
    before = (loaded.root / "warehouse.duckdb").read_bytes()
    ended = marq(loaded, "run", "--dry-run")
    assert (ended.status, line_of("src.pay", ended.out)[0]) == (0, "3")
    assert (loaded.root / "warehouse.duckdb").read_bytes() == before
    assert not loaded.project.home.exists()


@pytest.mark.parametrize(
    ("selection", "tables"),
    [
        ("src.pay", "pay"),
        ("SRC.PAY, dm/dim_dept", "pay dim_dept"),
        ("src/dept+", "dept dim_dept"),
        ("src.dept*", "dept dim_dept fact_pay"),
        ("*dm/dim_dept", "dept dim_dept"),
        ('key:"src/*"', "dept pay"),
        ("group:dm and not kind:fact", "dim_dept"),
        ('owner:"team:payroll"', "fact_pay"),
        ("tag:layer=stage", "dept pay"),
        ("*", "dept pay dim_dept fact_pay"),
    ],
)
def test_selections(payroll, selection, tables):
    assert {name.table for name in select(payroll.project, selection)} == set(tables.split())


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["--select", "src.pai"], "Did you mean `src.pay`"),
        (["--select", "group:none"], "matches no table"),
        (["--select", "(("], "cannot be read"),
        (["--select", ""], "selection"),
        (["--years", "soon"], "neither a year nor a range"),
        (["--years", "1999"], "no year 1999"),
        (["--years", f"{YEARS[1]}..{YEARS[0]}"], "backwards"),
        (["--now", "yesterday"], "not a time"),
        (["--now", "2999-01-01"], "in the future"),
    ],
)
def test_a_wrong_call_runs_nothing(payroll, marq, arguments, told):
    status, _, err = marq(payroll, "run", *arguments)
    assert (status, told in err) == (2, True), err
    assert not (payroll.root / "warehouse.duckdb").exists()


def test_a_load_time_is_taken_once(payroll, marq):
    arguments = ("run", "--select", "src.dept", "--now", f"{YEARS[1]}-05-01T21:00-05:00")
    assert marq(payroll, *arguments).status == 0
    assert payroll.bag("select stage_created from src.dept") == {(datetime(YEARS[1], 5, 2, 2),): 5}
    status, _, err = marq(payroll, *arguments)
    assert (status, "not after the last load" in err) == (2, True)


def test_a_terminal_shows_progress(payroll, marq, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("marq_assets.cli.progress.is_terminal", lambda: True)
    monkeypatch.setattr("sys.stderr", screen)
    assert marq(payroll, "run", "--select", "src.dept").status == 0
    assert "1/1" in screen.getvalue()


def test_the_ui_refuses_a_port_in_use(payroll, marq):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, err = marq(payroll, "ui", "--port", taken.getsockname()[1])
    assert (status, "--port" in err) == (2, True)


def test_a_worker_needs_celery_and_a_server_warehouse(payroll, marq):
    assert 'executor = "celery"' in marq(payroll, "worker").err
    payroll.settings = '[dagster]\nexecutor = "celery"\nbroker = "${BROKER}"\nstorage = "${STORAGE}"'
    status, _, err = marq(payroll, "worker")
    assert (status, "not a DuckDB file" in err) == (2, True)
