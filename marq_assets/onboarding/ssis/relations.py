"""What a source or a Lookup reads, once it is a table of the project."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from marq_assets.onboarding.ssis.rows import PathColumn
from marq_assets.onboarding.ssis.table_text import TableText
from marq_assets.onboarding.ssis.values import name_sql
from marq_assets.project.names import TableName
from marq_assets.project.tables import StagedTable
from marq_assets.project.types import SqlType

# From a name, and a word to tell it from others: the first that is free, or whose present file passes the test.
Namer = Callable[[TableName, str, Callable[[StagedTable], bool]], TableName]


@dataclass(frozen=True)
class Members:
    """How a dimension's members are found."""

    name: TableName
    key: Mapping[str, SqlType]
    surrogate: str
    has_versions: bool


@dataclass(frozen=True)
class FlowRelation:
    """A table or a subquery, with its columns under the names that a package knows, in lower case."""

    sql: str
    columns: Mapping[str, PathColumn]
    key: tuple[str, ...] = ()
    filters: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    history: str = ""  # the table with all its versions
    dimension: Members | None = None
    fills_empty_cells: bool = False  # SSIS reads NULL as empty text, or as 0
    variables: Mapping[str, str] = field(default_factory=dict)  # SQL for those that a loop sets, by `@name`

    def column(self, name: str) -> PathColumn:
        missing = PathColumn(name, gap=f"`{name}` is read from a table whose imported file has no such column.")
        return self.columns.get(name.lower(), missing)


@dataclass(frozen=True)
class Stage:
    """A staged table's file, and how one component reads it."""

    text: TableText
    relation: FlowRelation
    gaps: Sequence[str] = ()  # for that reader alone


def table_sql(name: TableName) -> str:
    return f"{name_sql(name.schema)}.{name_sql(name.table)}"
