"""The kinds of table, and what sets each apart. A stored table's state has its kind too, file or no file."""

from enum import StrEnum


class TableKind(StrEnum):
    """A header's `kind`."""

    STAGE = "stage"
    TABLE = "table"
    VIEW = "view"
    DIMENSION = "dimension"
    FACT = "fact"
    PROCEDURE = "procedure"
    EXTERNAL = "external"

    @property
    def is_marqs(self) -> bool:
        """Whether marq may write it."""
        return self is not TableKind.EXTERNAL

    @property
    def has_rows(self) -> bool:
        """Whether it can be read."""
        return self is not TableKind.PROCEDURE

    @property
    def is_view(self) -> bool:
        """Its rows are computed when they are read, so a reader depends on its inputs."""
        return self is TableKind.VIEW

    @property
    def stores_rows(self) -> bool:
        return self.is_marqs and self.has_rows and not self.is_view

    @property
    def keeps_history(self) -> bool:
        """It has every version of its sources' rows, and flags those that are deleted."""
        return self is TableKind.STAGE

    @property
    def keeps_members(self) -> bool:
        """It numbers its rows, and retains those that its SELECT no longer gives."""
        return self is TableKind.DIMENSION

    @property
    def is_rebuildable(self) -> bool:
        """It stores its SELECT's rows and no others, so nothing is lost when it is built anew."""
        return self in (TableKind.TABLE, TableKind.FACT)
