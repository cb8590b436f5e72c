"""A project as Dagster's definitions."""

import dagster as dg

from marq_assets.engine.loader import Watcher
from marq_assets.orchestration.alerts import alert_sensor, has_alerts
from marq_assets.orchestration.assets import asset_of
from marq_assets.orchestration.chores import prune_logs_job
from marq_assets.orchestration.descriptions import bare_spec, described_spec
from marq_assets.orchestration.executor import executor_of
from marq_assets.orchestration.naming import FULL, INCREMENTAL, Job
from marq_assets.orchestration.partitions import yearly
from marq_assets.orchestration.resources import resources_of
from marq_assets.orchestration.schedules import all_years_schedule
from marq_assets.orchestration.sensors import delete_sensor
from marq_assets.project.project import Project

_JOBS = {
    INCREMENTAL: "Brings every table up to date, moving only what changed.",
    FULL: "Reads every row again, from `year_cutoff` on, and recomputes every model.",
}


def definitions_of(project: Project) -> dg.Definitions:
    years, incremental, full = yearly(project), _job(INCREMENTAL), _job(FULL)
    return dg.Definitions(
        assets=_assets(project, [described_spec(project, table, years) for table in project.tables.values()]),
        jobs=[incremental, full, prune_logs_job(project)],
        schedules=[
            all_years_schedule(project, "nightly", "0 21 * * 0-4,6", incremental, "Every night but Friday."),
            all_years_schedule(project, "friday_full", "0 21 * * 5", full, "Friday night's full run."),
        ],
        sensors=[
            *(delete_sensor(project, source, incremental) for source in project.settings.sources),
            *([alert_sensor(project)] if has_alerts(project) else []),
        ],
        resources=resources_of(project, None),
        executor=executor_of(project),
    )


def bare_definitions(project: Project, job: str = INCREMENTAL, watcher: Watcher | None = None) -> dg.Definitions:
    """One job and its assets, without what only the UI and the daemon need."""
    years = yearly(project)
    return dg.Definitions(
        assets=_assets(project, [bare_spec(table, years) for table in project.tables.values()]),
        jobs=[_job(job)],
        resources=resources_of(project, watcher),
        executor=executor_of(project),
    )


def _assets(project: Project, specs: list[dg.AssetSpec]) -> list[dg.AssetsDefinition]:
    tables = zip(project.tables.values(), specs, strict=True)
    return [asset_of(project, table, spec, place) for place, (table, spec) in enumerate(tables)]


def _job(name: str) -> Job:
    return dg.define_asset_job(name, description=_JOBS[name])
