"""Where a name is stored."""

from dataclasses import dataclass, replace
from datetime import datetime

from marq_assets.project.names import ETL_SCHEMA, TableName


@dataclass(frozen=True)
class Placement:
    """Answers what to read for a table's name, and where to write it. The default is production."""

    prefix: str = ""  # of the schemas that hold the tables in `apart`
    apart: frozenset[TableName] = frozenset()  # every other table is production's own
    as_of: datetime | None = None  # staged tables are read as they were known then

    def of(self, name: TableName) -> TableName:
        if name.owner not in self.apart:
            return name
        place = prefixed(self.prefix, name)
        return replace(place, work_schema=self.etl_schema) if self.is_environment else place

    @property
    def is_environment(self) -> bool:
        """Whether runs go on in it, with bookkeeping of its own."""
        return bool(self.prefix) and self.as_of is None

    @property
    def etl_schema(self) -> str:
        return f"{self.prefix}_{ETL_SCHEMA}" if self.is_environment else ETL_SCHEMA


PRODUCTION = Placement()


def prefixed(prefix: str, name: TableName) -> TableName:
    return TableName(f"{prefix}_{name.schema}", name.table)
