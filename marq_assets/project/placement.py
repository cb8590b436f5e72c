"""Where a name is stored."""

from dataclasses import dataclass
from datetime import datetime

from marq_assets.project.names import TableName


@dataclass(frozen=True)
class Placement:
    """Answers what to read for a table's name, and where to write it. The default is production."""

    prefix: str = ""  # of the schemas that hold the tables in `apart`
    apart: frozenset[TableName] = frozenset()  # every other table is production's own
    as_of: datetime | None = None  # staged tables are read as they were known then

    def of(self, name: TableName) -> TableName:
        return prefixed(self.prefix, name) if name.owner in self.apart else name


PRODUCTION = Placement()


def prefixed(prefix: str, name: TableName) -> TableName:
    return TableName(f"{prefix}_{name.schema}", name.table)
