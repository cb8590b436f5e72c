"""From a table to its asset, and from what its load did to what Dagster records."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg
from pydantic import TypeAdapter

from marq_assets.checks.results import CheckResult
from marq_assets.checks.running import checks_of
from marq_assets.engine import TableResult
from marq_assets.orchestration.naming import POOL, RESULT_LABEL, key_of, source_resource, step_of
from marq_assets.orchestration.resources import Loads
from marq_assets.project.errors import MarqError
from marq_assets.project.project import Project
from marq_assets.project.secrets import scrub
from marq_assets.project.tables import StagedTable, Table

RESULT = TypeAdapter(TableResult)


def essentials(table: Table, years: dg.PartitionsDefinition) -> dict[str, Any]:
    """The fields of the table's AssetSpec that a run needs."""
    return {
        "key": key_of(table.name),
        "deps": list(map(key_of, sorted(table.upstream))),
        "partitions_def": years,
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
                check.name, asset=spec.key, description=check.description, blocking=check.severity == "error"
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
        try:
            result = loads.result(table.name, context)
        except MarqError as error:
            raise dg.Failure(str(error), allow_retries=False) from None
        if on_workers:  # the way back to `marq run`
            yield dg.ExpectationResult(result.ok, RESULT_LABEL, metadata={"result": RESULT.dump_json(result).decode()})
        for warning in (warning for load in result.loads for warning in load.warnings):
            context.log.warning(scrub(warning))
        if result.error:
            raise dg.Failure(result.error)
        _add_yearly_figures(context, table, result, project.partitions())
        yield dg.MaterializeResult(metadata=_figures(result), check_results=list(map(_answer, result.checks)))

    return load


def _figures(result: TableResult) -> dict[str, Any]:
    counts = ("rows_read", "inserted", "updated", "deleted", "rejected")
    figures: dict[str, Any] = {name: sum(getattr(load, name) for load in result.loads) for name in counts}
    how = (": ".join(filter(None, (x.source, x.method or x.status, scrub(x.message)))) for x in result.loads)
    rows = {"dagster/row_count": sum(result.rows_by_year.values())} if result.rows_by_year else {}
    return figures | rows | {"method": "; ".join(how)}


def _add_yearly_figures(context: dg.AssetExecutionContext, table: Table, result: TableResult, years: range) -> None:
    def by_partition(*counts: Mapping[int, int]) -> Counter[str]:
        total = Counter[str]()
        for year, count in (pair for by_year in counts for pair in by_year.items()):
            total[str(min(max(year, years[0]), years[-1]))] += count
        return total

    rows, changes = by_partition(result.rows_by_year), by_partition(*(load.changes_by_year for load in result.loads))
    partitions, key = context.partition_keys, key_of(table.name)
    for year in partitions if table.year else ():
        figures = {"dagster/partition_row_count": rows[year], "changed_in_year": changes[year]}
        context.add_asset_metadata(figures, key, year)
    # The UI shows the columns of the latest event, so the others need not carry them.
    columns = [dg.TableColumn(c.name, str(c.type), table.comments.get(c.name)) for c in result.columns]
    context.add_asset_metadata({"dagster/column_schema": dg.TableSchema(columns)}, key, partitions[-1])


def _answer(check: CheckResult) -> dg.AssetCheckResult:
    finding = check.finding
    metadata: dict[str, Any] = {"failures": finding.failures}
    if finding.sample:
        metadata["sample"] = dg.MetadataValue.table([dg.TableRecord(row) for row in finding.sample])
    return dg.AssetCheckResult(
        check_name=check.name,
        passed=check.passed,
        severity=dg.AssetCheckSeverity.ERROR if check.severity == "error" else dg.AssetCheckSeverity.WARN,
        description=scrub(finding.message) or None,
        metadata=metadata,
    )
