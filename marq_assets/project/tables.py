"""The project's tables: a header, its SQL, and what follows from the two."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sqlglot import exp

from marq_assets.project.headers import (
    DimensionHeader,
    FactHeader,
    Header,
    Lookup,
    ModelHeader,
    ProcedureHeader,
    Severity,
    StageHeader,
)
from marq_assets.project.names import (
    AUDIT_COLUMNS,
    HISTORY_COLUMNS,
    STAGE_COLUMNS,
    VERSION_COLUMN_NAMES,
    TableName,
)
from marq_assets.project.queries import DUCKDB


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class UserCheck:
    name: str
    severity: Severity
    description: str
    sql: str
    query: exp.Query
    reads: frozenset[TableName]


@dataclass(frozen=True, eq=False)
class Table:
    """Syntax trees here are shared: copy one before changing it."""

    name: TableName
    path: Path
    header: Header
    sql: str  # the file's body, with the variables' values in it
    selected: tuple[str, ...]  # the SELECT's columns, in lower case
    comments: Mapping[str, str]
    upstream: frozenset[TableName]  # from the SQL, the lookups and `depends_on`
    checks: tuple[UserCheck, ...]

    @property
    def kind(self) -> str:
        return self.header.kind

    @property
    def key(self) -> tuple[str, ...]:
        return self.header.key

    @property
    def year(self) -> str | None:
        """The column by which a run of some years chooses its rows."""
        return self.header.year

    @property
    def dialect(self) -> str:
        return self.header.dialect or DUCKDB

    @property
    def file(self) -> str:
        return f"sql/{self.path.parent.name}/{self.path.name}"

    @property
    def columns(self) -> tuple[str, ...]:
        """What a model that reads this table sees."""
        return self.selected

    @property
    def version(self) -> str:
        """Changes whenever an edit of the file, an override or a variable can change the rows."""
        words = {"description", "owner", "checks", "vars", "indexes", "export", "max_unknown"}
        return fingerprint(self.sql.split("\n"), self.header.model_dump_json(exclude=words, exclude_defaults=True))


@dataclass(frozen=True, eq=False)
class StagedTable(Table):
    header: StageHeader
    query: exp.Query
    where: str | None  # these two with the variables' values in them
    delete_log: str | None

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.selected, *(column.name for column in STAGE_COLUMNS))

    @property
    def history_columns(self) -> tuple[str, ...]:
        return (*self.selected, *(column.name for column in HISTORY_COLUMNS))


@dataclass(frozen=True, eq=False)
class Model(Table):
    header: ModelHeader
    query: exp.Query

    @property
    def is_view(self) -> bool:
        return self.kind == "view"

    @property
    def year(self) -> str | None:
        return self.header.year if self.kind in ("table", "fact") else None

    @property
    def lookups(self) -> Mapping[str, Lookup]:
        return self.header.lookups if isinstance(self.header, FactHeader) else {}

    @property
    def surrogate_key(self) -> str:
        return f"{self.name.table.removeprefix('dim_')}_key"

    @property
    def columns(self) -> tuple[str, ...]:
        if self.is_view:
            return self.selected
        audit = tuple(column.name for column in AUDIT_COLUMNS)
        own = tuple(name for name in self.selected if name not in audit)
        if isinstance(self.header, DimensionHeader):
            attributes = (name for name in own if name not in (self.header.effective, "deleted_at"))
            return (self.surrogate_key, *attributes, *VERSION_COLUMN_NAMES, *audit)
        return (*own, *self.lookups, *audit)


@dataclass(frozen=True, eq=False)
class Procedure(Table):
    header: ProcedureHeader
