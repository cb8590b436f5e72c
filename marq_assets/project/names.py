"""Names of tables, and of the columns that marq adds to them."""

import hashlib
from dataclasses import dataclass, field
from datetime import date

from marq_assets.project.types import BIGINT, NAME, SMALLINT, TIMESTAMP, Column

ETL_SCHEMA = "etl"
WORK_SCHEMA = "etl_work"
LANDING_SUFFIX = "_cdc"
HISTORY_SUFFIX = "_psa"
BOOKKEEPING_PREFIX = "sys_"

SOURCE = Column("stage_source", NAME)
STAGE_COLUMNS = (
    Column("stage_created", TIMESTAMP),
    Column("stage_modified", TIMESTAMP),
    Column("stage_deleteflag", SMALLINT),
    SOURCE,
    Column("sys_hash_id", BIGINT),
)
HISTORY_COLUMNS = (
    SOURCE,
    Column("psa_valid_from", TIMESTAMP),
    Column("psa_valid_to", TIMESTAMP),
    Column("psa_deleted_at", TIMESTAMP),
)
ROW_ID = Column("sys_row_id", BIGINT)  # stands in for the key of a keyless staged table
OVERWRITTEN_AT = Column("sys_overwritten_at", TIMESTAMP)  # when only `ignore`d columns of a staged row last changed
AUDIT_COLUMNS = (Column("last_loaded", TIMESTAMP), Column("modified_by_user", NAME))
VERSION_COLUMN_NAMES = ("effective_from", "effective_to", "is_current", "deleted_at")
UNKNOWN_MEMBER = -1
START_OF_TIME, END_OF_TIME = date(1900, 1, 1), date(9999, 12, 31)


@dataclass(frozen=True, order=True)
class TableName:
    """A schema and a table, in lower case."""

    schema: str
    table: str
    work_schema: str = field(default=WORK_SCHEMA, compare=False, repr=False)  # an environment has its own

    @classmethod
    def parse(cls, text: str) -> "TableName":
        schema, _, table = text.rpartition(".")
        return cls(schema, table)

    def __str__(self) -> str:
        return f"{self.schema}.{self.table}"

    @property
    def landing(self) -> "TableName":
        return TableName(self.schema + LANDING_SUFFIX, self.table)

    @property
    def history(self) -> "TableName":
        return TableName(self.schema + HISTORY_SUFFIX, self.table)

    @property
    def closed_versions(self) -> "TableName":
        """The history is a view of this table and the live staged rows, so that a row is written once."""
        return TableName(self.schema + HISTORY_SUFFIX, f"{self.table}__closed")

    @property
    def undone_versions(self) -> "TableName":
        """The versions that `marq undo` took out of the history."""
        return TableName(self.schema + HISTORY_SUFFIX, f"{self.table}__undone")

    @property
    def replaced_rows(self) -> "TableName":
        """A model's rows as they were, kept until the models that read it have caught up. A dimension's stay."""
        digest = hashlib.sha256(str(self).encode()).hexdigest()[:7]
        return TableName(self.work_schema, f"{self.table}_{digest}")

    @property
    def is_history(self) -> bool:
        return self.schema.endswith(HISTORY_SUFFIX)

    @property
    def owner(self) -> "TableName":
        """The project's table behind this name: itself, or the staged table whose history it is."""
        return TableName(self.schema.removesuffix(HISTORY_SUFFIX), self.table)
