"""Who may read a table, and which of its rows."""

from marq_assets.project.project import Project
from marq_assets.project.tables import Table
from marq_assets.state.tables import TableState
from marq_assets.warehouse.base import Warehouse


def secured(project: Project, warehouse: Warehouse, table: Table, state: TableState) -> tuple[TableState, list[str]]:
    """Within a transaction, after each good load in production. Gives the state to store, and warnings."""
    return state, []
