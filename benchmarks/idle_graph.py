"""One run of stock Dagster over the graph in a folder's graph.json, with assets and checks that do nothing."""

import json
import sys
from pathlib import Path

import dagster as dg

home = Path(sys.argv[1])
graph = json.loads((home / "graph.json").read_text())
years = dg.TimeWindowPartitionsDefinition(
    start=str(graph["first_year"]), fmt="%Y", cron_schedule="0 0 1 1 *", end_offset=1
)


def idle(name: str, deps: list[str], checks: list[str]) -> dg.AssetsDefinition:
    @dg.asset(
        key=name.split("."),
        deps=[dg.AssetKey(dep.split(".")) for dep in deps],
        partitions_def=years,
        backfill_policy=dg.BackfillPolicy.single_run(),
        check_specs=[dg.AssetCheckSpec(check, asset=name.split(".")) for check in checks],
    )
    def nothing():  # Dagster would read an annotation as the type of its outputs
        return dg.MaterializeResult(check_results=[dg.AssetCheckResult(check_name=c, passed=True) for c in checks])

    return nothing


first, *_, last = years.get_partition_keys()
dg.materialize(
    [idle(asset["key"], asset["deps"], asset["checks"]) for asset in graph["assets"]],
    instance=dg.DagsterInstance.from_config(str(home)),
    tags={"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last},
    run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
)
