"""What a warehouse raises."""

from marq_assets.project.errors import TableError


class WarehouseError(TableError):
    """The warehouse refused a statement, or cannot be reached."""


class WarehouseBusyError(WarehouseError):
    """Another program holds what is needed."""


class WarehouseMemoryError(WarehouseError):
    """A statement needs more memory than it was allowed."""

    spared = False  # it was allowed less than the limit, so may succeed with all of it
