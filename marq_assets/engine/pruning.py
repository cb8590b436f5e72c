"""Removes what is only a log. History, deleted keys, open error rows and pending work are not."""

from datetime import datetime

from marq_assets.state.schema import ERROR_ROWS, LOAD_LOG
from marq_assets.warehouse.base import Warehouse


def prune_etl_logs(warehouse: Warehouse, before: datetime) -> dict[str, int]:
    """Rows removed, by table. Each table keeps the record of its first good load and of its last attempt."""
    old = warehouse.sql.literal(before)
    others = f"select 1 from {LOAD_LOG} as o where o.table_name = t.table_name"
    between = (
        f"exists ({others} and o.load_time > t.load_time) and "
        f"(t.status <> 'ok' or exists ({others} and o.status = 'ok' and o.load_time < t.load_time))"
    )
    with warehouse.transaction():
        return {
            str(LOAD_LOG.name): warehouse.write.delete(str(LOAD_LOG), f"t.finished_at < {old} and {between}"),
            str(ERROR_ROWS.name): warehouse.write.delete(str(ERROR_ROWS), f"t.resolved_at < {old}"),
        }
