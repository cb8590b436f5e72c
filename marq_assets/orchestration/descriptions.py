"""What the UI tells about a table before it is ever loaded."""

import re
import warnings
from datetime import timedelta
from typing import Any

import dagster as dg

from marq_assets.analysis.models import column_origins
from marq_assets.databases import warehouse_database
from marq_assets.orchestration.assets import essentials
from marq_assets.orchestration.naming import key_of
from marq_assets.orchestration.partitions import yearly
from marq_assets.project.project import Project
from marq_assets.project.tables import StagedTable, Table


def described_specs(project: Project) -> list[dg.AssetSpec]:
    years = yearly(project)
    return [_spec(project, table, years) for table in project.tables.values()]


def _spec(project: Project, table: Table, years: dg.PartitionsDefinition) -> dg.AssetSpec:
    systems = table.header.source if isinstance(table, StagedTable) else ()
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        return dg.AssetSpec(
            description=_description(table),
            owners=[table.header.owner] if table.header.owner else None,
            kinds={warehouse_database(project).icon, table.kind.value},
            tags={"layer": table.kind.value}
            | ({"system": re.sub(r"[^A-Za-z0-9_.-]", "_", systems[0])[:63]} if systems else {}),
            metadata=_metadata(project, table),
            freshness_policy=dg.FreshnessPolicy.time_window(timedelta(hours=project.settings.fresh_hours)),
            **essentials(table, years),
        )


def _description(table: Table) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", table.sql))])
    return f"{table.header.description or f'A {table.kind}.'}\n\n{fence}sql\n{table.sql.strip()}\n{fence}"


def _metadata(project: Project, table: Table) -> dict[str, Any]:
    file = dg.LocalFileCodeReference(file_path=str(table.path), line_number=1, label=table.file)
    metadata: dict[str, Any] = {
        "dagster/table_name": str(table.name),
        "dagster/code_references": dg.CodeReferencesMetadataValue(code_references=[file]),
    }
    if table.kind.has_rows:
        # Types are known once the table is loaded, and each load reports them.
        columns = [dg.TableColumn(name, "", table.comments.get(name)) for name in table.columns]
        metadata["dagster/column_schema"] = dg.TableSchema(columns)
    if lineage := column_origins(project, table):
        metadata["dagster/column_lineage"] = dg.TableColumnLineage(
            {
                name: [dg.TableColumnDep(key_of(up), column) for up, column in sorted(read)]
                for name, read in lineage.items()
                if read
            }
        )
    settings = {"key": ", ".join(table.key), "year": table.year, "file": table.file}
    if isinstance(table, StagedTable):
        settings |= {"sources": ", ".join(project.sources_of(table)), "compare": table.header.compare}
    return metadata | {name: value for name, value in settings.items() if value}
