"""Killed runs, full disks, lost connections, and runs that meet."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from marq_assets.engine import Engine, RunOptions, run_tables
from marq_assets.sources.base import TransientError
from marq_assets.warehouse.errors import WarehouseBusyError
from marq_assets_tests.engine.meddling import meddling

RUN = """
import os, resource, signal, sys
from pathlib import Path
from marq_assets.engine import Engine, RunOptions, run_tables
from marq_assets.state.schema import EtlTable
from marq_assets.project.loader import load_project
{fault}
sys.exit("".join(result.error for result in run_tables(load_project(Path(sys.argv[1])), RunOptions())) or 0)
"""
KILL = """
append = EtlTable.append
def dying(self, warehouse, *rows):
    if self.name.table == "load_log" and rows[0]["table_name"] == "{table}":
        os.kill(os.getpid(), signal.SIGKILL)
    append(self, warehouse, *rows)
EtlTable.append = dying
"""
FULL_DISK = (
    "signal.signal(signal.SIGXFSZ, signal.SIG_IGN); resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))"
)


def changed(site, rows=50):
    site.source(
        f"create table t as select n as id, md5(cast(n as text)) as val from generate_series(1, {rows}) as g (n)"
    )
    site.stage("st.t", "select id, val from t")
    site.model("dw.t", "select id, val from st.t", key="id", slice="id")
    site.run()
    site.source("update t set val = md5(val) where id % 2 = 0; delete from t where id = 1")
    return site


def assert_recovers(site, rows=50):
    assert all(result.ok for result in run_tables(site.project, RunOptions()))
    assert sorted(site.rows("select id, val from dw.t")) == sorted(site.source("select id, val from t"))
    assert site.value("select count(*) from st_psa.t") == rows + rows // 2
    assert site.value("select count(*) from etl.deleted_keys") == 1


def run_apart(site, fault):
    return subprocess.run(
        [sys.executable, "-c", site.prelude + RUN.format(fault=fault), site.root], capture_output=True, text=True
    )


@pytest.mark.parametrize("table", ["st.t", "dw.t"])
def test_a_kill_between_rows_and_bookkeeping_keeps_neither(site, table):
    assert run_apart(changed(site), KILL.format(table=table)).returncode == -signal.SIGKILL
    assert site.value(f"select count(*) from {table} where val = md5(md5(cast(id as text)))") == 0
    assert_recovers(site)


def test_a_full_disk_loses_nothing(embedded):
    failed = run_apart(changed(embedded, 40_000), FULL_DISK)
    assert failed.returncode == 1 and "too large" in failed.stderr
    assert_recovers(embedded, 40_000)


def test_a_lost_warehouse_connection_loses_nothing(embedded, postgres):
    embedded.warehouse_url = postgres.new_database()
    site = changed(embedded)
    others = (
        "select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = current_database() "
        "and pid <> pg_backend_pid()"
    )
    assert "The warehouse says" in site.attempt(sources=meddling(site, lambda _: site.rows(others))).errors
    assert_recovers(site)


def test_a_read_that_times_out_once_is_tried_again(embedded):
    site, faults = changed(embedded), [TransientError("Timed out.")]
    site.sources["SRC"]["retries"] = 1

    def time_out(reader):
        rows = reader.rows

        def once(*arguments):
            yield from rows(*arguments)
            if faults:
                raise faults.pop()

        reader.rows = once

    assert site.run(sources=meddling(site, time_out)).counts("st.t") == (0, 25, 1)
    assert not faults


def test_runs_at_once_take_turns_and_load_times_rise(site):
    project, start = changed(site).project, threading.Barrier(4)

    def run(_):
        start.wait()
        return [result.error for result in run_tables(project, RunOptions())]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(4))) == [["", ""]] * 4
    times = [
        time
        for (time,) in site.rows("select load_time from etl.load_log where table_name = 'st.t' order by finished_at")
    ]
    assert times == sorted(set(times))
    assert_recovers(site)


def test_a_run_that_started_first_may_reach_a_table_second(site):
    with changed(site).engine() as engine:
        table = engine.project.table("st.t")
        early, late = engine.begin(RunOptions()), engine.begin(RunOptions())
        engine.load(table, late)
        site.source("update t set val = 'last' where id = 2")
        assert engine.load(table, early).ok
    (_, _, ended), (value, begun, _) = site.rows(
        "select val, psa_valid_from, psa_valid_to from st_psa.t where id = 2 order by 2"
    )[1:]
    assert (value, ended) == ("last", begun) and begun > late.time


def test_a_reader_holding_the_file_gives_a_wait_and_then_a_clear_message(embedded):
    project = changed(embedded).project
    hold = "import duckdb, sys; c = duckdb.connect(sys.argv[1], read_only=True); print(flush=True); sys.stdin.read()"
    arguments = [sys.executable, "-c", hold, embedded.root / "warehouse.duckdb"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        reader.stdout.readline()
        with pytest.raises(WarehouseBusyError, match="open in another program"), Engine.open(project, on_wait=None):
            pass
        with Engine.open(project, on_wait=lambda _: reader.stdin.close()) as engine:
            assert engine.load(project.table("st.t"), engine.begin(RunOptions())).ok
