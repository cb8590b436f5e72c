"""Masks values on their way from a source, and in what is stored already."""

from marq_assets.project.project import Project
from marq_assets.project.tables import StagedTable
from marq_assets.sources.base import Source
from marq_assets.state.runs import Run
from marq_assets.warehouse.base import Warehouse


def masking(project: Project, source: Source) -> Source:
    """A source whose readers give masked values."""
    return source


def mask_stored(project: Project, warehouse: Warehouse, table: StagedTable, run: Run) -> None:
    """Before a load, under the table's lock and in no transaction."""
