"""Runs on PostgreSQL: in parallel, killed, and behind passwords."""

from concurrent.futures import ThreadPoolExecutor

import dagster as dg
import psycopg
import pytest
from dagster._core.remote_representation.external_data import RepositorySnap
from dagster._serdes import serialize_value

from marq_assets.orchestration.home import open_instance
from marq_assets.orchestration.liveness import fail_killed_runs
from marq_assets_tests.orchestration.payroll import MARQ, ROWS, Payroll, failure, started, until

WAITING = "select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"


@pytest.fixture
def served(postgres, tmp_path):
    return Payroll(tmp_path, warehouse=postgres.new_database(), source=postgres.new_database())


@pytest.mark.parametrize("most", [1, 2])
def test_tables_load_in_parallel_within_max_connections(served, most):
    served.sources["SRC"]["max_connections"] = most
    for copy in "ab":
        served.stage(f"src.{copy}", "select id, amount from pay")
    with psycopg.connect(served.sources["SRC"]["url"]) as gate, ThreadPoolExecutor() as threads:
        gate.execute("lock table pay, dept")  # every load stops at the source, so those in hand can be counted
        run = threads.submit(served.execute)
        try:
            until(lambda: run.done() or served.source(WAITING)[0][0] >= most)
        finally:
            gate.commit()
        assert failure(run.result()) == ""
    spans = served.rows("select started_at, finished_at from etl.load_log where stage_source = 'SRC'")
    assert max(sum(start <= moment < end for start, end in spans) for moment, _ in spans) == most
    assert served.value("select count(distinct load_time) from etl.load_log") == 1
    assert len(served.ids("dm.fact_pay where dept_key > 0")) == ROWS


def test_a_killed_run_is_failed_by_the_next_and_a_living_one_is_not(served, marq, webhook):
    served.settings = f'[alerts]\nwebhook = "{webhook.url}"'
    project = served.project
    with psycopg.connect(served.sources["SRC"]["url"]) as gate:
        gate.execute("lock table pay")
        with started(*MARQ, "run", "--select", "src.pay", cwd=served.root) as process:
            until(lambda: served.source(WAITING)[0][0], process)
            with open_instance(project) as instance:
                fail_killed_runs(project, instance, print)
                (killed,) = instance.get_runs()
            assert killed.status is dg.DagsterRunStatus.STARTED
            process.kill()
    assert marq(served, "run").status == 0
    with open_instance(project) as instance:
        assert instance.get_run_by_id(killed.run_id).is_failure
    (post,) = webhook.posts
    assert "killed" in post["body"]
    assert len(served.ids("dm.fact_pay")) == ROWS


def test_no_password_is_in_dagsters_records(served, marq):
    secret = "s3cr3t-p@ss/word"
    (served.root / ".env").write_text(f"SOURCE_PASSWORD='{secret}'\n")
    served.warehouse_url = served.warehouse_url.replace("@", ":written-s3cr3t@")
    url = served.sources["SRC"]["url"].replace("@", ":${SOURCE_PASSWORD}@")
    served.sources["SRC"]["url"] = url
    # The server's error repeats the name of this database, and so the password.
    served.sources["GONE"] = {"url": url.rpartition("/")[0] + "/${SOURCE_PASSWORD}", "retries": 0}
    served.stage("src.lost", "select id from lost", source="gone")
    status, out, err = marq(served, "run")
    assert (status, "***" in err) == (1, True), err
    told = [out, err, *marq(served, "status")[1:], str(served.rows("select message from etl.load_log"))]
    told.append(serialize_value(RepositorySnap.from_def(served.defs.get_repository_def())))
    told += [path.read_bytes().decode("latin-1") for path in served.project.home.rglob("*") if path.is_file()]
    with open_instance(served.project) as records:
        (run,) = records.get_runs()
        told += map(serialize_value, [run, records.get_job_snapshot(run.job_snapshot_id)])  # snapshots are compressed
    assert not [text for text in told if "s3cr3t" in text]
