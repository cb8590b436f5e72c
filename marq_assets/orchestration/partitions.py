"""Years as Dagster's partitions, and as the tags by which a run names them."""

from collections.abc import Mapping
from datetime import datetime

import dagster as dg

from marq_assets.project.errors import ProjectError
from marq_assets.project.project import Project
from marq_assets.project.years import Years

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


def years_of(project: Project, tags: Mapping[str, str]) -> Years:
    """Dagster does not validate these tags. A run with none covers all years."""
    partitions = project.partitions()
    first = tags.get(_FIRST, tags.get(_ONLY, str(partitions[0])))
    last = tags.get(_LAST, tags.get(_ONLY, str(partitions[-1])))
    if not (first.isdecimal() and last.isdecimal()):
        raise ProjectError(f"The run's partitions, {first} to {last}, are not years.")
    return project.years(int(first), int(last))
