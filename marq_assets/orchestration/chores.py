"""The jobs that load nothing."""

from datetime import UTC, datetime, timedelta

import dagster as dg

from marq_assets.audit.verify import Verdict, repair, verify
from marq_assets.engine import Engine
from marq_assets.engine.pruning import prune_etl_logs
from marq_assets.orchestration.naming import POOL, key_of
from marq_assets.orchestration.selection import select
from marq_assets.project.errors import MarqError
from marq_assets.project.project import Project, utc_now
from marq_assets.project.secrets import scrub

_FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


def prune_logs_job(project: Project) -> dg.JobDefinition:
    default = project.settings.keep_logs_days
    days = dg.Field(int, default_value=default, description="Logs older than this many days are removed.")

    @dg.op(pool=POOL, config_schema={"keep_logs_days": days})
    def remove_old_logs(context: dg.OpExecutionContext) -> None:
        if (kept := context.op_config["keep_logs_days"]) < 1:
            raise dg.Failure("`keep_logs_days` must be 1 or more.")
        before = utc_now() - timedelta(days=kept)
        try:
            with Engine.open(project, on_wait=context.log.info) as engine:
                removed = prune_etl_logs(engine.warehouse, before)
        except MarqError as error:
            raise dg.Failure(str(error)) from None
        removed["Dagster's runs"] = prune_runs(project, context.instance, before)
        context.log.info("Removed: " + "; ".join(f"{count:,} from {name}" for name, count in removed.items()))

    @dg.job(name="prune_logs")
    def prune_logs() -> None:
        """Removes old rows of the load log, error rows long resolved, and old runs. History is never pruned."""
        remove_old_logs()

    return prune_logs


def verify_job(project: Project) -> dg.JobDefinition:
    selection = dg.Field(str, default_value="*", description="schema.table, or Dagster's selection syntax.")

    @dg.op(pool=POOL, config_schema={"select": selection})
    def compare_tables(context: dg.OpExecutionContext) -> None:
        verdicts = []
        try:
            names = select(project, context.op_config["select"])
            with Engine.open(project, read_only=True, on_wait=context.log.info) as engine:
                for verdict in verify(engine, names):
                    verdicts.append(verdict)
                    (context.log.info if verdict.ok else context.log.error)(_told(verdict))
        except MarqError as error:
            raise dg.Failure(str(error)) from None
        if differing := [verdict for verdict in verdicts if not verdict.ok]:
            told = "\n".join([*map(_told, differing), f"To repair: {repair(project, verdicts)}"])
            samples = {f"{v.table} against {v.against}": _samples(v) for v in differing if v.comparison.samples}
            raise dg.Failure(told, samples)

    @dg.job(name="verify")
    def verify_tables() -> None:
        """Compares every table with its source or its SELECT, by value. Changes nothing, and fails if any differs."""
        compare_tables()

    return verify_tables


def _told(verdict: Verdict) -> str:
    found = verdict.comparison
    counts = {"rows": found.rows, "changed": found.changed, "missing": found.missing, "extra": found.extra}
    tally = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    told = " ".join(filter(None, (tally and f"{tally}.", verdict.problem, verdict.note)))
    return scrub(f"{verdict.table} against {verdict.against}: {told or 'no rows.'}")


def _samples(verdict: Verdict) -> dg.TableMetadataValue:
    rows = [
        dg.TableRecord(
            {
                "row": sample.kind,
                "key": ", ".join(f"{name} = {value}" for name, value in sample.key.items()),
                "columns": "; ".join(f"{name} is {b}, should be {a}" for name, (a, b) in sample.values.items()),
            }
        )
        for sample in verdict.comparison.samples
    ]
    return dg.MetadataValue.table(rows)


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
