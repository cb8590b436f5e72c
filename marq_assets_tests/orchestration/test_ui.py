"""`marq ui` as users meet it: the real web server, daemon and browser."""

import shutil
import sys
from pathlib import Path

import dagster as dg
import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from marq_assets.orchestration.home import open_instance
from marq_assets.project.loader import load_project
from marq_assets_tests.orchestration.payroll import MARQ, ROWS, YEARS, Payroll, free_port, listens, started, until
from marq_assets_tests.postgres_server import skip_unless_ci

CHECKOUT = Path(__file__).parents[2]
PATIENCE_MS = 300_000


def ask(port, query):
    answer = requests.post(f"http://127.0.0.1:{port}/graphql", json={"query": query}, timeout=300).json()
    assert "errors" not in answer, answer
    return answer["data"]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """The star is loaded, and src.bonus is not."""
    site = Payroll(tmp_path_factory.mktemp("served"))
    site.load()
    checks = {"no_large_bonus": {"sql": "select id, amount from src.bonus where amount > 3985"}}
    site.stage("src.bonus", "select id, paid, amount from pay", year="paid", checks=checks)
    site.port, root = free_port(), site.project.root
    with started(*MARQ, "ui", "--port", site.port, cwd=root) as site.process:
        until(lambda: listens(site.port), site.process)
        yield site
    assert (site.process.returncode, listens(site.port)) == (0, False)


@pytest.fixture
def page(served):
    if not (chromium := shutil.which("chromium")):
        skip_unless_ci("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(base_url=f"http://127.0.0.1:{served.port}", reduced_motion="reduce")
        page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
        page.set_default_timeout(PATIENCE_MS)
        yield page


def run_launched_by(action, site):
    with open_instance(site.project) as instance:
        before = set(instance.get_run_ids())
        action()
        (run,) = until(
            lambda: [r for r in instance.get_runs() if r.run_id not in before and r.is_finished], site.process
        )
    assert run.is_success
    return run


def test_materialize_backfill_and_see_a_failing_check(served, page):
    def materialize(years):
        page.goto("/assets/src/bonus?view=partitions")
        page.get_by_role("button", name="Materialize…").first.click()
        dialog = page.get_by_role("dialog")
        dialog.get_by_role("textbox").fill(years)
        dialog.get_by_role("textbox").press("Enter")
        dialog.get_by_role("button", name="Launch").click()
        dialog.wait_for(state="hidden")
        page.goto("about:blank")  # an open page keeps the server busy

    run_launched_by(lambda: materialize(str(YEARS[1])), served)
    assert served.ids("src.bonus") == set(range(1, ROWS + 1, 4))

    backfill = run_launched_by(lambda: materialize(f"[{YEARS[1]}...{YEARS[3]}]"), served)
    assert "dagster/backfill" in backfill.tags
    assert served.ids("src.bonus") == {id_ for id_ in range(1, ROWS + 1) if id_ % 4}

    page.goto("/assets/src/bonus?view=checks&checkDetail=no_large_bonus")
    for told in ("1 row(s) offend", "3990"):
        expect(page.get_by_text(told).first).to_be_visible(timeout=PATIENCE_MS)


def test_the_sensor_carries_a_delete_through_to_the_fact(served):
    served.source("delete from pay where id = 8")
    selector = 'repositoryLocationName: "marq", repositoryName: "__repository__", sensorName: "deletes_src"'
    start = f"mutation {{ startSensor(sensorSelector: {{ {selector} }}) {{ __typename }} }}"
    run = run_launched_by(lambda: ask(served.port, start), served)
    assert (run.tags["dagster/sensor_name"], run.job_name) == ("deletes_src", "incremental")
    assert served.ids("src_psa.pay where psa_deleted_at is not null") == {8}
    assert served.ids("dm.fact_pay") == set(range(1, ROWS + 1)) - {8}


@pytest.mark.slow
def test_a_killed_run_does_not_block_the_queue(served):
    with open_instance(served.project) as instance:

        def launch():
            selector = 'repositoryLocationName: "marq", repositoryName: "__repository__", jobName: "prune_logs"'
            ask(
                served.port,
                f"mutation {{ launchRun(executionParams: {{ selector: {{ {selector} }} }}) {{ __typename }} }}",
            )

        # The run waits for the warehouse, so it is still at work when it is killed.
        with served.engine(), started(*MARQ, "run", "--select", "src.dept", cwd=served.root) as process:
            (marker,) = until(lambda: list(served.project.home.glob("running/*.run")), process)
            process.kill()
        assert run_launched_by(launch, served).job_name == "prune_logs"
        assert instance.get_run_by_id(marker.stem).status is dg.DagsterRunStatus.FAILURE


@pytest.mark.slow
def test_dagster_dev_serves_the_checkout(tmp_path):
    port = free_port()
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}")
    with started(sys.executable, "-m", "dagster", "dev", "-p", port, cwd=CHECKOUT, DAGSTER_HOME=str(tmp_path)) as dev:
        until(lambda: listens(port), dev)
        nodes = ask(port, "{ assetNodes { assetKey { path } } }")["assetNodes"]
    assert {".".join(node["assetKey"]["path"]) for node in nodes} == set(map(str, load_project(CHECKOUT).tables))
