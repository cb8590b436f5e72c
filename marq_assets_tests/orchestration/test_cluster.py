"""A run on two Celery workers, with Redis as the broker and Dagster's records in PostgreSQL."""

import os
import shutil
import signal
from contextlib import ExitStack

import dagster as dg
import psycopg
import pytest

from marq_assets.audit.verify import verify
from marq_assets.orchestration.home import open_instance
from marq_assets_tests.harness import Site
from marq_assets_tests.orchestration.payroll import MARQ, free_port, listens, started, until
from marq_assets_tests.postgres_server import skip_unless_ci


@pytest.fixture
def broker(tmp_path):
    if not shutil.which("redis-server"):
        skip_unless_ci("redis-server is not installed")
    port = free_port()
    with started("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", cwd=tmp_path) as server:
        until(lambda: listens(port), server)
        yield f"redis://127.0.0.1:{port}/0"


@pytest.mark.promise
def test_a_run_survives_the_loss_of_a_worker_in_mid_load(tmp_path, postgres, broker):
    site = Site(root := tmp_path / "site", warehouse=postgres.new_database(), source=postgres.new_database())
    site.source("create table t as select n as id from generate_series(1, 50) as n")
    site.sources["OTHER"] = site.sources["SRC"] | {"serves": ["other"]}
    site.stage("st.a", "select id from t")
    site.stage("st.b", "select id from t", source="other")
    site.model("dw.both", "select a.id from st.a join st.b on a.id = b.id", key="id")
    site.settings += f'[dagster]\nexecutor = "celery"\nbroker = "{broker}"\nstorage = "{postgres.new_database()}"\n'
    assert site.value("select count(*) from etl.load_log") == 0
    with ExitStack() as stack:
        instance = stack.enter_context(open_instance(site.project))
        gate = stack.enter_context(psycopg.connect(site.warehouse_url))
        gate.execute("lock table etl.load_log in share mode")  # a load stops there, with its rows not yet committed
        lost, kept = (
            # Each has a copy of its own, as on another machine.
            stack.enter_context(
                started(*MARQ, "worker", "--concurrency", 1, cwd=shutil.copytree(root, tmp_path / name))
            )
            for name in ("lost", "kept")
        )
        run = stack.enter_context(started(*MARQ, "run", cwd=root))
        stopped = "select count(*) from pg_locks where not granted and relation = 'etl.load_log'::regclass"
        until(lambda: gate.execute(stopped).fetchone() == (2,), lost, kept, run)
        os.killpg(lost.pid, signal.SIGKILL)
        gate.commit()
        assert run.wait(600) == 0

        (record,) = instance.get_runs()
        events = instance.all_logs(record.run_id)
    assert record.status is dg.DagsterRunStatus.SUCCESS
    assert any("was lost" in event.user_message for event in events)
    taken = [e.dagster_event for e in events if e.dagster_event and "in celery worker" in e.message]
    assert len({event.engine_event_data.metadata["Celery worker"].value for event in taken}) == 2
    assert site.value("select count(distinct load_time) from etl.load_log") == 1
    assert site.value("select count(*) from dw.both") == 50
    with site.engine() as engine:
        verdicts = list(verify(engine))
    assert {verdict.table for verdict in verdicts} == set(site.project.tables)
    assert [verdict for verdict in verdicts if not verdict.ok] == []
