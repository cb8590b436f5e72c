"""Every night at 21:00 in the project's zone: a full run on Friday, and an incremental one on the other days."""

from datetime import UTC, datetime

import dagster as dg

from marq_assets.orchestration.internals import CheckError
from marq_assets.orchestration.naming import Job
from marq_assets.orchestration.partitions import tags_of
from marq_assets.project.project import Project
from marq_assets.project.years import ALL_YEARS


def all_years_schedule(project: Project, name: str, cron: str, job: Job, description: str) -> dg.ScheduleDefinition:
    @dg.schedule(cron, name=name, job=job, execution_timezone=project.settings.timezone, description=description)
    def all_years(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        # The years are asked for at each tick, since the daemon outlives New Year.
        return dg.RunRequest(tags=tags_of(project, ALL_YEARS, _tick_time(context)))

    return all_years


def _tick_time(context: dg.ScheduleEvaluationContext) -> datetime | None:
    try:
        return context.scheduled_execution_time.astimezone(UTC).replace(tzinfo=None)
    except CheckError:  # a tick that is only being tried out has none
        return None
