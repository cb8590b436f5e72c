"""Source columns that may be staged only under a mask."""

from marq_assets.project.settings import Settings
from marq_assets.project.tables import Table


def refuse_sensitive(table: Table, settings: Settings) -> None:
    """Raises ProjectError."""
