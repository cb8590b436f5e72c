"""A check, and the table that it is given to look at."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlglot import exp

from marq_assets.checks.results import Finding
from marq_assets.modeling.inputs import Inputs
from marq_assets.project.headers import Severity
from marq_assets.project.names import TableName
from marq_assets.project.secrets import scrub
from marq_assets.project.tables import Table
from marq_assets.project.types import Column
from marq_assets.state.runs import Run
from marq_assets.state.tables import TableState
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import ALWAYS, listed, relation

SAMPLE_ROWS = 5
_LONGEST_SHOWN = 200


@dataclass(frozen=True)
class Subject:
    """A table, as a check sees it."""

    warehouse: Warehouse
    table: Table
    inputs: Inputs
    run: Run
    passed_at: datetime | None  # when this check last passed, if only loads have touched the table since

    @property
    def state(self) -> TableState:
        return self.inputs.state(self.table.name)

    @property
    def place(self) -> TableName:
        return self.inputs.place(self.table.name)

    @property
    def rows(self) -> str:
        return self.state.relation or relation(self.place)

    def touched(self, key: Sequence[Column]) -> str:
        """SQL that is true for the rows of `t` whose key a load has written since the check last passed."""
        if self.passed_at is None or not self.table.kind.stores_rows:
            return ALWAYS
        changed = self.inputs.changes_since(self.table.name, self.passed_at)[0]
        keys, _ = self.warehouse.scratch.of(f"select {listed(key)} from {changed}")
        return self.warehouse.match(keys, key).found_in(keys, "t")

    def offenders(self, query: str, message: str, ctes: str = "") -> Finding:
        """`message` follows the number of rows."""
        table, count = self.warehouse.scratch.of(query, ctes)
        if not count:
            return Finding()
        with self.warehouse.select(self.warehouse.sql.first_rows(f"select * from {table}", SAMPLE_ROWS)) as result:
            sample = [dict(zip(result.names, map(shown, row), strict=True)) for row in result.rows]
        return Finding(count, f"{count:,} {message}", sample)


@dataclass(frozen=True)
class Check:
    """A rule about a table, and how to test it."""

    name: str
    description: str
    look: Callable[[Subject], Finding]
    severity: Severity = "warn"
    reads: frozenset[TableName] | None = None  # it is not run again until one of these changes; None: always run
    version: str = ""
    dated: bool = False  # or until the run's date does
    query: exp.Query | None = None  # a file's own, which may also read what marq cannot track


def shown(value: object) -> str | None:
    return None if value is None else scrub(str(value))[:_LONGEST_SHOWN]
