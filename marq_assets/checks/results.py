"""What checks found, kept in etl.check_results so that a failure holds back later runs too."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime

from marq_assets.project.headers import Severity
from marq_assets.project.names import TableName
from marq_assets.state.schema import CHECK_RESULTS
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import listed


@dataclass(frozen=True)
class Finding:
    """What one look at a table found."""

    failures: int = 0
    message: str = ""
    sample: list[dict[str, str | None]] = field(default_factory=list)


@dataclass(frozen=True)
class CheckResult:
    """A check's last finding, and what it had looked at."""

    table: TableName
    name: str
    severity: Severity
    finding: Finding
    inputs: str  # a fingerprint of all that it looked at
    checked_at: datetime

    @property
    def passed(self) -> bool:
        return not self.finding.failures

    @property
    def blocks(self) -> bool:
        return not self.passed and self.severity != "warn"


def read_results(warehouse: Warehouse, tables: Iterable[TableName], *, failing: bool = False) -> list[CheckResult]:
    names = ", ".join(warehouse.sql.text(str(name)) for name in tables) or "null"
    where = f"table_name in ({names})" + (" and passed = 0" if failing else "")
    rows = warehouse.rows(f"select {listed(CHECK_RESULTS.columns)} from {CHECK_RESULTS.at(warehouse)} where {where}")
    return [
        CheckResult(TableName.parse(table), name, severity, Finding(failures, message, json.loads(sample)), inputs, at)
        for table, name, severity, _, failures, message, sample, inputs, at in rows
    ]


def write_results(warehouse: Warehouse, table: TableName, results: Sequence[CheckResult]) -> None:
    rows = (
        asdict(result.finding)
        | {"table_name": str(table), "check_name": result.name, "severity": result.severity, "inputs": result.inputs}
        | {
            "passed": int(result.passed),
            "sample": json.dumps(result.finding.sample, ensure_ascii=False),
            "checked_at": result.checked_at,
        }
        for result in results
    )
    with warehouse.transaction():
        warehouse.write.delete(CHECK_RESULTS.at(warehouse), f"table_name = {warehouse.sql.text(str(table))}")
        CHECK_RESULTS.append(warehouse, *rows)
