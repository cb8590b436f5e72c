"""Takes a column's values out of what the bookkeeping has recorded already."""

from collections.abc import Callable

import polars as pl
import polars_hash as plh

from marq_assets.project.project import Project
from marq_assets.sources.frames import polars_schema
from marq_assets.staging.redaction import Redaction
from marq_assets.state.schema import CHECK_RESULTS, ERROR_ROWS, LOAD_LOG, EtlTable
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import listed

Change = Callable[[pl.DataFrame], pl.DataFrame]
_TEXTS = ["row_key", "reason", "row_data"]


def redact_logs(
    project: Project, warehouse: Warehouse, redaction: Redaction, set_aside: Callable[..., tuple[str, str, str]]
) -> None:
    """Rows set aside, the messages of failed loads, and the samples of checks, any of which may read the table."""
    text, name = warehouse.sql.text, redaction.table.name

    def redacted(rows: pl.DataFrame) -> pl.DataFrame:
        records = [set_aside(*record) for record in rows[_TEXTS].fill_null("").iter_rows()]
        rows = rows.with_columns(pl.DataFrame(records, _TEXTS, orient="row"))
        return rows.with_columns(fingerprint=plh.col("row_data").nchash.xxh3_64().reinterpret(dtype=pl.Int64))

    rewrite_log(warehouse, ERROR_ROWS, f"table_name = {text(str(name))}", redacted)
    failed = f"status = 'failed' and table_name in ({', '.join(text(str(n)) for n in (name, *project.below([name])))})"
    rewrite_log(warehouse, LOAD_LOG, failed, in_column("message", redaction.message))
    warehouse.write.update(CHECK_RESULTS.at(warehouse), {"sample": text("[]"), "inputs": text("")}, "passed = 0")


def in_column(column: str, change: Callable[[str], str]) -> Change:
    return lambda rows: rows.with_columns(pl.col(column).map_elements(change, pl.String))


def rewrite_log(warehouse: Warehouse, log: EtlTable, where: str, change: Change) -> None:
    table = log.at(warehouse)
    found = warehouse.batches(f"select {listed(log.columns)} from {table} where {where}", polars_schema(log.columns))
    batches = [change(batch) for batch in found if len(batch)]
    warehouse.write.delete(table, where)
    warehouse.write.load(table, log.columns, batches)
