"""A project as Dagster's definitions."""

import dagster as dg

from marq_assets.engine.loader import Watcher
from marq_assets.orchestration.assets import asset_of
from marq_assets.orchestration.naming import FULL, INCREMENTAL, key_of
from marq_assets.orchestration.partitions import yearly
from marq_assets.orchestration.resources import resources_of
from marq_assets.project.project import Project


def definitions_of(project: Project, watcher: Watcher | None = None) -> dg.Definitions:
    years = yearly(project)
    assets = [
        asset_of(
            project,
            t,
            dg.AssetSpec(key_of(t.name), deps=map(key_of, t.upstream), partitions_def=years, group_name=t.name.schema),
            place,
        )
        for place, t in enumerate(project.tables.values())
    ]
    return dg.Definitions(
        assets,
        jobs=[dg.define_asset_job(INCREMENTAL), dg.define_asset_job(FULL)],
        resources=resources_of(project, watcher),
        executor=dg.in_process_executor,
    )
