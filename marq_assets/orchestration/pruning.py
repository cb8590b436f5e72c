"""The job that removes old logs and runs."""

from datetime import UTC, datetime, timedelta

import dagster as dg

from marq_assets.engine import Engine
from marq_assets.engine.pruning import prune_etl_logs
from marq_assets.orchestration.failures import PlainFailure, plain_failures
from marq_assets.orchestration.naming import POOL, key_of
from marq_assets.project.project import Project, utc_now

_FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


def prune_logs_job(project: Project) -> dg.JobDefinition:
    default = project.settings.keep_logs_days
    days = dg.Field(int, default_value=default, description="Logs older than this many days are removed.")

    @dg.op(pool=POOL, config_schema={"keep_logs_days": days})
    def remove_old_logs(context: dg.OpExecutionContext) -> None:
        if (kept := context.op_config["keep_logs_days"]) < 1:
            raise PlainFailure("`keep_logs_days` must be 1 or more.")
        before = utc_now() - timedelta(days=kept)
        with plain_failures(), Engine.open(project, on_wait=context.log.info) as engine:
            removed = prune_etl_logs(engine.warehouse, before)
        removed["Dagster's runs"] = prune_runs(project, context.instance, before)
        context.log.info("Removed: " + "; ".join(f"{count:,} from {name}" for name, count in removed.items()))

    @dg.job(name="prune_logs")
    def prune_logs() -> None:
        """Removes old rows of the load log, error rows long resolved, and old runs. History is never pruned."""
        remove_old_logs()

    return prune_logs


def prune_runs(project: Project, instance: dg.DagsterInstance, before: datetime) -> int:
    """A run stays while it is the last to have loaded some table's year, or the UI would show that year missing."""
    old = instance.get_run_ids(dg.RunsFilter(statuses=_FINISHED, created_before=before.replace(tzinfo=UTC)))
    needed = set()
    for key in map(key_of, project.tables) if old else ():
        latest = instance.get_latest_storage_id_by_partition(key, dg.DagsterEventType.ASSET_MATERIALIZATION)
        if latest:
            events = dg.AssetRecordsFilter(key, storage_ids=list(latest.values()))
            needed |= {record.run_id for record in instance.fetch_materializations(events, len(latest)).records}
    for run_id in set(old) - needed:
        instance.delete_run(run_id)
    return len(set(old) - needed)
