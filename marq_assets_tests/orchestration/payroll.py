"""A small star, and the ways in which a user runs it."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from tempfile import TemporaryFile

import dagster as dg

from marq_assets.orchestration.location import definitions_of
from marq_assets_tests.harness import Site

THIS_YEAR = datetime.now(UTC).year
YEARS = range(THIS_YEAR - 3, THIS_YEAR + 1)
ROWS = 400  # row i is paid in YEARS[i % 4], by department i % 5
FIRST_TAG, LAST_TAG = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"
MARQ = [sys.executable, "-m", "marq_assets.cli"]
NOT_NEGATIVE = {"not_negative": {"sql": "select id, amount from src.pay where amount < 0", "severity": "error"}}
_PATIENCE_SECONDS = 600  # only a fault, not a loaded machine, may use it up


class Payroll(Site):
    def __init__(self, root, **urls):
        super().__init__(root, first_year=YEARS[0], **urls)
        self.source(
            "create table dept as select i as id, 'Department ' || i as name from generate_series(0, 4) as t(i);"
            f"create table pay as select i as id, i % 5 as dept, make_date({YEARS[0]} + i % 4, 3, 1) as paid, "
            f"i * 10 as amount from generate_series(1, {ROWS}) as t(i)"
        )
        self.stage("src.dept", "select id, name from dept")
        self.stage_pay()
        self.model("dm.dim_dept", "select id, name from src.dept", kind="dimension", key=["id"])
        self.model(
            "dm.fact_pay",
            "select id, dept, paid, amount * 100 as cents -- In hundredths\nfrom src.pay",
            kind="fact",
            key=["id"],
            year="paid",
            description="What was paid.",
            owner="team:payroll",
            lookups={"dept_key": {"dimension": "dm.dim_dept", "on": ["dept"]}},
        )

    def stage_pay(self, **fields):
        self.stage("src.pay", "select id, dept, paid, amount from pay", year="paid", **fields)

    @property
    def defs(self):
        return definitions_of(self.project)

    def load(self, *tables, **options):
        """Without Dagster, where the run is not what a test is about."""
        return self.run(*tables, now=datetime.now(UTC).replace(tzinfo=None), **options)

    def ids(self, rows):
        return {id_ for (id_,) in self.rows(f"select id from {rows}")}

    def execute(self, job="incremental", tables=(), options=None, **arguments):
        if tables:
            arguments["asset_selection"] = list(map(key, tables))
        quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
        config = quiet | arguments.pop("run_config", {"resources": {"options": {"config": options}}} if options else {})
        return self.defs.resolve_job_def(job).execute_in_process(config, raise_on_error=False, **arguments)


def failure(result):
    """What the UI shows of the failed steps. An expected error has no Python stack."""
    errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
    assert not any(error.stack or error.cause or error.context for error in errors), errors
    return " ".join(error.message for error in errors)


def key(table):
    return dg.AssetKey(table.split("."))


def span(first, last):
    return {FIRST_TAG: str(first), LAST_TAG: str(last)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(condition, *processes):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline, "It did not happen."
        assert all(process.poll() is None for process in processes), "The process has ended."
        time.sleep(0.3)
    return found


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def started(*command, cwd, **variables):
    """A process that ends with the block. What it printed shows when the test fails."""
    inherited = {name: value for name, value in os.environ.items() if name not in ("DAGSTER_HOME", "MARQ_PROJECT")}
    with TemporaryFile("w+") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=cwd,
            env=inherited | variables,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        process.printed = lambda: os.pread(output.fileno(), 10**7, 0).decode()
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(120)
            finally:
                process.kill()
                output.seek(0)
                print(output.read())
