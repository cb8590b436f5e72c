"""From a table to its asset, and from what its load did to what Dagster records."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg
from pydantic import TypeAdapter

from marq_assets.audit.meanings import own_meanings
from marq_assets.checks.results import CheckResult
from marq_assets.checks.running import checks_of
from marq_assets.engine import TableResult
from marq_assets.orchestration.failures import PlainFailure, plain_failures
from marq_assets.orchestration.naming import POOL, RESULT_LABEL, key_of, source_resource, step_of
from marq_assets.orchestration.resources import Loads
from marq_assets.project.project import Project
from marq_assets.project.secrets import scrub
from marq_assets.project.tables import StagedTable, Table

RESULT = TypeAdapter(TableResult)
_CHANGES = ("inserted", "updated", "deleted")


def essentials(table: Table, years: dg.PartitionsDefinition) -> dict[str, Any]:
    """The fields of the table's AssetSpec that a run needs."""
    return {
        "key": key_of(table.name),
        "deps": list(map(key_of, sorted(table.upstream))),
        "partitions_def": years if table.kind.is_marqs else None,
        "group_name": table.name.schema,
        "code_version": table.version,
    }


def asset_of(project: Project, table: Table, spec: dg.AssetSpec, place: int) -> dg.AssetsDefinition:
    """`place` is the table's in the load order, which Dagster's steps then follow."""
    sources = project.sources_of(table) if isinstance(table, StagedTable) else []
    on_workers = project.settings.dagster.executor == "celery"

    @dg.multi_asset(
        name=step_of(table.name),
        specs=[spec],
        check_specs=[
            dg.AssetCheckSpec(
                check.name, asset=spec.key, description=check.description, blocking=check.severity != "warn"
            )
            for check in checks_of(table)
        ],
        required_resource_keys={"warehouse", *map(source_resource, sources)},
        backfill_policy=dg.BackfillPolicy.single_run(),
        pool=POOL,
        op_tags={} if on_workers else {"dagster/priority": str(-place)},
    )
    def load(context: dg.AssetExecutionContext) -> Iterator[Any]:
        loads: Loads = context.resources.warehouse
        with plain_failures():
            result = loads.result(table.name, context)
        if on_workers:  # the way back to `marq run`
            yield dg.ExpectationResult(result.ok, RESULT_LABEL, metadata={"result": RESULT.dump_json(result).decode()})
        for warning in (warning for load in result.loads for warning in load.warnings):
            context.log.warning(scrub(warning))
        if not result.ok:
            # With no materialization, since a backfill counts each year that has one as a success.
            yield from map(_answer, result.checks)
            raise PlainFailure(cause_of(result))
        _add_yearly_figures(context, table, result, project.partitions())
        yield dg.MaterializeResult(metadata=_figures(table, result), check_results=list(map(_answer, result.checks)))

    return load


def cause_of(result: TableResult) -> str:
    """Why the table failed, and the cure."""
    checks = (f"the check `{check.name}` failed. {check.finding.message}" for check in result.checks if check.blocks)
    cure = "What is downstream is held back. Mend the cause, then run the table again."
    return result.error or scrub(f"{result.table}: {' And '.join(checks)} {cure}")


def _figures(table: Table, result: TableResult) -> dict[str, Any]:
    """Dagster copies these to each of the run's years, so a count of all its years is named as one."""
    prefix = "run_" if table.year else ""
    counts = ("rows_read", *_CHANGES, "rejected")
    figures: dict[str, Any] = {prefix + name: sum(getattr(load, name) for load in result.loads) for name in counts}
    how = (": ".join(filter(None, (x.source, x.method or x.status, scrub(x.message)))) for x in result.loads)
    rows = {"dagster/row_count": sum(result.rows_by_year.values())} if result.rows_by_year else {}
    whole = {} if table.year else {"years": "This table is not split by year, so these figures are for all of it."}
    return figures | rows | whole | {"method": "; ".join(how)}


def _add_yearly_figures(context: dg.AssetExecutionContext, table: Table, result: TableResult, years: range) -> None:
    def by_partition(*counts: Mapping[int, int]) -> Counter[str]:
        total = Counter[str]()
        for year, count in (pair for by_year in counts for pair in by_year.items()):
            total[str(min(max(year, years[0]), years[-1]))] += count
        return total

    counts = {name: by_partition(*(load.by_year.get(name, {}) for load in result.loads)) for name in _CHANGES}
    counts["dagster/partition_row_count"] = by_partition(result.rows_by_year)
    partitions, key = context.partition_keys, key_of(table.name)
    for year in partitions if table.year else ():
        context.add_asset_metadata({name: by_year[year] for name, by_year in counts.items()}, key, year)
    # The UI shows the columns of the latest event, so the others need not carry them.
    meanings = own_meanings(table)
    columns = [dg.TableColumn(c.name, str(c.type), meanings.get(c.name)) for c in result.columns]
    context.add_asset_metadata({"dagster/column_schema": dg.TableSchema(columns)}, key, partitions[-1])


def _answer(check: CheckResult) -> dg.AssetCheckResult:
    finding = check.finding
    metadata: dict[str, Any] = {"failures": finding.failures}
    if finding.sample:
        rows = ({name: text and scrub(text) for name, text in row.items()} for row in finding.sample)
        metadata["sample"] = dg.MetadataValue.table(list(map(dg.TableRecord, rows)))
    return dg.AssetCheckResult(
        check_name=check.name,
        passed=check.passed,
        severity=dg.AssetCheckSeverity.WARN if check.severity == "warn" else dg.AssetCheckSeverity.ERROR,
        description=scrub(finding.message) or None,
        metadata=metadata,
    )
