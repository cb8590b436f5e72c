"""A project as the UI and the daemon see it."""

import dagster as dg

from marq_assets.orchestration.alerts import alert_sensor, has_alerts
from marq_assets.orchestration.descriptions import described_specs
from marq_assets.orchestration.executor import executor_of
from marq_assets.orchestration.graph import assets_of, load_job
from marq_assets.orchestration.naming import FULL, INCREMENTAL
from marq_assets.orchestration.pruning import prune_logs_job
from marq_assets.orchestration.resources import resources_of
from marq_assets.orchestration.schedules import all_years_schedule
from marq_assets.orchestration.sensors import delete_sensor
from marq_assets.orchestration.verifying import verify_job
from marq_assets.project.project import Project


def definitions_of(project: Project) -> dg.Definitions:
    incremental, full = load_job(INCREMENTAL), load_job(FULL)
    return dg.Definitions(
        assets=assets_of(project, described_specs(project)),
        jobs=[incremental, full, prune_logs_job(project), verify_job(project)],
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
