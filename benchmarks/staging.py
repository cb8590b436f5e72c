"""One staged table: as it grows, as its history deepens, into PostgreSQL, and over a slow link."""

import shutil
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.job_table import DEFINITION, JobTable, job_table
from benchmarks.link import slow_link
from benchmarks.measure import Results, marq, measure
from marq_assets.engine import Engine, RunOptions
from marq_assets.project.loader import load_project
from marq_assets_tests.postgres_server import PostgresServer

_TICK = """
import dagster as dg
from marq_assets.definitions import defs
context = dg.build_sensor_context(definitions=defs)
assert defs.resolve_sensor_def("deletes_hcm").evaluate_tick(context).run_requests
"""


def growth(folder: Path, scale: float) -> Results:
    """The sensor's tick finds the night's deletes before the run does."""
    results = {}
    with job_table() as table:
        for millions in (2, 20):
            table.grow_to(int(millions * 1e6 * scale))
            project = table.project(folder / "project")
            first = marq(project, "run")
            table.play_night()
            tick = measure(sys.executable, "-c", _TICK, cwd=project)
            results[str(table.rows)] = {"first": first, "tick": tick, "night": marq(project, "run")}
            table.require_equal(project)
            results[str(table.rows)]["file_mib"] = (project / "warehouse.duckdb").stat().st_size >> 20
            shutil.rmtree(project)
    return results


def deep_history(folder: Path, scale: float) -> Results:
    """Without Dagster, whose start would hide any growth. 2% change each night, so history outgrows the table."""
    seconds = []
    with job_table() as table:
        table.grow_to(int(50_000 * scale))
        project = load_project(table.project(folder))
        for _ in range(101):
            started = time.perf_counter()
            with Engine.open(project) as engine:
                (result,) = engine.run(RunOptions())
                seconds.append((time.perf_counter() - started, sum(result.rows_by_year.values())))
                versions = engine.warehouse.count("ps_psa.job")
            if len(seconds) <= 100:
                table.play_night(200)
        table.require_equal(project.root)
    tens = {"nights_1_to_10": seconds[1:11], "nights_91_to_100": seconds[91:]}
    return {"versions": versions} | {
        name: {"median_s": round(median(s for s, _ in nights), 2), "live_rows": nights[-1][1]}
        for name, nights in tens.items()
    }


def into_postgres(folder: Path, scale: float) -> Results:
    with job_table() as table:
        table.grow_to(int(2e6 * scale))
        target = table.server.new_database()
        piped = f'psql -X "$0" -c "copy job to stdout" | psql -X "$1" -c "{DEFINITION}" -c "copy job from stdin"'
        bare = measure("bash", "-o", "pipefail", "-c", piped, table.server.url(), target)
        return {"rows": table.rows, "bare_copy": bare} | _three_runs(table, table.project(folder, warehouse=target))


def over_a_slow_link(folder: Path, scale: float) -> Results:
    """Each byte crosses loopback twice here, so `wire_mib` is double."""
    with job_table() as table, slow_link(table.server.port, megabits=100) as port:
        table.grow_to(int(2e6 * scale))
        url = PostgresServer(port).url()
        bare = measure("psql", "-X", url, "-c", "copy job to stdout", "-o", "/dev/null")
        return {"rows": table.rows, "bare_copy": bare} | _three_runs(table, table.project(folder, source=url))


def _three_runs(table: JobTable, project: Path) -> Results:
    first = marq(project, "run")
    table.play_night()
    runs = {"first": first, "night": marq(project, "run"), "quiet": marq(project, "run")}
    table.require_equal(project)
    return runs
