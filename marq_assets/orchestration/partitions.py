"""Years as Dagster's partitions, and as the tags by which a run names them."""

from collections.abc import Mapping
from datetime import datetime
from typing import cast

import dagster as dg

from marq_assets.project.errors import ProjectError
from marq_assets.project.project import Project
from marq_assets.project.years import ALL_YEARS, Years

_ONLY, _FIRST, _LAST = "dagster/partition", "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"


def yearly(project: Project) -> dg.TimeWindowPartitionsDefinition:
    return dg.TimeWindowPartitionsDefinition(
        start=str(project.settings.first_year),
        fmt="%Y",
        cron_schedule="0 0 1 1 *",
        end_offset=1,  # the present year too
        timezone=project.settings.timezone,
    )


def tags_of(project: Project, years: Years, moment: datetime | None = None) -> dict[str, str]:
    partitions = years.partitions(project.partitions(moment))
    return {_FIRST: str(partitions[0]), _LAST: str(partitions[-1])}


def default_to_all_years(project: Project, instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """Dagster starts a run that names no year, then fails each step that has an upstream."""
    if _ONLY not in run.tags and (
        missing := {k: v for k, v in tags_of(project, ALL_YEARS).items() if k not in run.tags}
    ):
        instance.add_run_tags(run.run_id, missing)
        cast(dict[str, str], run.tags).update(missing)  # the steps read this copy


def years_of(project: Project, tags: Mapping[str, str]) -> Years:
    """Dagster does not validate these tags."""
    first, last = (tags.get(end, tags.get(_ONLY, "")) for end in (_FIRST, _LAST))
    if not (first.isdecimal() and last.isdecimal()):
        raise ProjectError(f"The run's partitions, {first} to {last}, are not years.")
    return project.years(int(first), int(last))
