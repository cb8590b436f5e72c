"""`marq ui` as users meet it: the real web server, daemon and browser."""

import re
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
    """The star is loaded, and the other staged tables are not."""
    site = Payroll(tmp_path_factory.mktemp("served"))
    site.load()
    checks = {"no_large_bonus": {"sql": "select id, amount from src.bonus where amount > 3985"}}
    site.stage("src.bonus", "select id, paid, amount from pay", year="paid", checks=checks)
    checks = {"no_large_fine": {"sql": "select id from src.fine where amount > 3985", "severity": "error"}}
    site.source("create table fine as select * from pay")
    site.stage("src.fine", "select id, paid, amount from fine", year="paid", checks=checks)
    site.stage("src.broken", "select id from no_such_table")
    site.port, root = free_port(), site.project.root
    with started(*MARQ, "ui", "--port", site.port, cwd=root) as site.process:
        until(lambda: listens(site.port), site.process)
        yield site
    assert (site.process.returncode, listens(site.port)) == (0, False)


@pytest.fixture(scope="module")
def page(served):
    if not (chromium := shutil.which("chromium")):
        skip_unless_ci("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(base_url=f"http://127.0.0.1:{served.port}", reduced_motion="reduce")
        page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
        page.set_default_timeout(PATIENCE_MS)
        yield page


def run_launched_by(action, site, succeeds=True):
    with open_instance(site.project) as instance:
        before = set(instance.get_run_ids())
        action()
        (run,) = until(
            lambda: [r for r in instance.get_runs() if r.run_id not in before and r.is_finished], site.process
        )
    assert run.is_success == succeeds
    return run


def materialize(page, table, years):
    page.goto(f"/assets/src/{table}?view=partitions")
    page.get_by_role("button", name="Materialize…").first.click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("textbox").fill(years)
    dialog.get_by_role("textbox").press("Enter")
    dialog.get_by_role("button", name="Launch").click()
    dialog.wait_for(state="hidden")
    page.goto("about:blank")  # an open page keeps the server busy


def sees(page, path, *texts):
    """Gives all the page's text."""
    page.goto(path)
    for text in texts:
        expect(page.get_by_text(text).first).to_be_visible(timeout=PATIENCE_MS)
    shown = page.inner_text("body")
    page.goto("about:blank")
    return shown


def test_materialize_backfill_and_see_a_failing_check(served, page):
    run_launched_by(lambda: materialize(page, "bonus", str(YEARS[1])), served)
    assert served.ids("src.bonus") == set(range(1, ROWS + 1, 4))

    backfill = run_launched_by(lambda: materialize(page, "bonus", f"[{YEARS[1]}...{YEARS[3]}]"), served)
    assert "dagster/backfill" in backfill.tags
    assert served.ids("src.bonus") == {id_ for id_ in range(1, ROWS + 1) if id_ % 4}

    sees(page, "/assets/src/bonus?view=checks&checkDetail=no_large_bonus", "1 row(s) offend", "3990")
    year = sees(page, f"/assets/src/bonus?view=partitions&partition={YEARS[2]}", "run_inserted")
    assert re.search(rf"\binserted\s+{ROWS // 4}\b", year), year
    assert "DEBUG" not in served.process.printed()


@pytest.mark.slow
def test_a_backfill_whose_blocking_check_fails_is_listed_as_failed(served, page):
    run = run_launched_by(lambda: materialize(page, "fine", f"[{YEARS[0]}...{YEARS[3]}]"), served, succeeds=False)
    backfill = run.tags["dagster/backfill"]
    with open_instance(served.project) as instance:
        until(lambda: instance.get_backfill(backfill).backfill_end_timestamp, served.process)
        assert instance.get_backfill(backfill).status.value == "COMPLETED_FAILED"
    assert "Success" not in sees(page, f"/runs?q[0]=tag:dagster/backfill={backfill}", "Fail")
    sees(page, "/assets/src/fine?view=checks&checkDetail=no_large_fine", "2 row(s) offend", "399")


@pytest.mark.slow
def test_a_fact_shows_its_columns_and_their_lineage(served, page):
    sees(page, "/assets/dm/fact_pay", "Key of dm.dim_dept for dept", "Load that last changed the row", "src.pay.amount")


@pytest.mark.slow
def test_a_failed_step_shows_the_cause_and_no_stack(served, page):
    run = run_launched_by(lambda: materialize(page, "broken", str(YEARS[0])), served, succeeds=False)
    shown = sees(page, f"/runs/{run.run_id}", "no_such_table")
    assert not re.search(r"Stack Trace|\.py\b", shown)


@pytest.mark.slow
def test_a_table_that_differs_is_repaired_from_the_ui(served, page):
    def launch():
        page.get_by_role("button", name="Launch Run").click()
        page.wait_for_url("**/runs/*")
        page.goto("about:blank")

    served.edit("update dm.fact_pay set cents = 1 where id = 9")
    config = "ops: {compare_tables: {config: {select: dm.fact_pay}}}"
    page.goto(f"/locations/marq/jobs/verify/playground/setup?config={config}")
    run = run_launched_by(launch, served, succeeds=False)
    page.goto(f"/runs/{run.run_id}")
    page.goto(page.get_by_role("link", name="playground/setup").first.get_attribute("href"))
    run_launched_by(launch, served)
    assert served.value("select cents from dm.fact_pay where id = 9") == 9000
    assert "DEBUG" not in served.process.printed()


@pytest.mark.promise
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
