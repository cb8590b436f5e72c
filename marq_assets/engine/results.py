"""What became of one table in a run."""

from dataclasses import dataclass, field

from marq_assets.checks.results import CheckResult
from marq_assets.project.names import TableName
from marq_assets.project.types import Column
from marq_assets.state.runs import Load


@dataclass(frozen=True)
class TableResult:
    """A table's loads, checks and error in one run."""

    table: TableName
    loads: list[Load]  # one for each source; one for a model
    checks: list[CheckResult] = field(default_factory=list)  # none after a failure
    error: str = ""  # names the table, the cause and the cure
    held_back: bool = False  # the error is upstream
    is_loaded: bool = False  # the error came after its rows were stored and checked
    rows_by_year: dict[int, int] = field(default_factory=dict)  # live rows; year 0 has those with none
    columns: tuple[Column, ...] = ()  # as a reader sees them

    @property
    def ok(self) -> bool:
        return not self.error and not any(check.blocks for check in self.checks)

    @property
    def stops_readers(self) -> bool:
        return not (self.ok or self.is_loaded)
