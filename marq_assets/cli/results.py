"""What a run did, for people and for programs."""

from collections.abc import Callable, Sequence

from marq_assets.checks.results import CheckResult
from marq_assets.cli.output import cell, complain, counted, print_json, print_table, say, warn
from marq_assets.engine import TableResult
from marq_assets.project.errors import suggestion
from marq_assets.project.project import Project
from marq_assets.project.secrets import scrub
from marq_assets.state.runs import Load

_COUNTS = ("rows_read", "inserted", "updated", "deleted", "rejected")


class Count(int):
    """Shown with separators."""

    def __str__(self) -> str:
        return f"{int(self):,}"


def warn_of_unserved(project: Project) -> None:
    served = [system for source in project.settings.sources.values() for system in source.serves]
    for system, tables in project.unserved.items():
        warn(
            f"No source serves the system `{system}`. Left out, with all that is downstream: "
            f"{tables[0]}{f' and {len(tables) - 1} more' if tables[1:] else ''}.{suggestion(system, served)}"
        )


def print_results(results: Sequence[TableResult], *, changed_only: bool = False) -> None:
    """One table, then warnings and errors on standard error, then a line that sums up."""
    rows = [
        (str(result.table), load.source, *(Count(getattr(load, name)) for name in _COUNTS), _outcome(result, load))
        for result in results
        for load in result.loads or [Load(status="skipped")]
        if load.changes or not result.ok or not changed_only
    ]
    if rows:
        print_table(("table", "source", "read", "inserted", "updated", "deleted", "rejected", "result"), rows)
    _print_problems(results)
    stopped = sum(result.held_back for result in results)
    failed = sum(not result.ok for result in results) - stopped
    totals = (f"{sum(getattr(x, name) for r in results for x in r.loads):,} {name}" for name in _COUNTS[1:4])
    trouble = (f" {failed:,} failed." if failed else "") + (f" {stopped:,} held back." if stopped else "")
    say(f"\n{counted(len(results), 'table')}: {', '.join(totals)}.{trouble}", "red" if trouble else "green")


def print_results_as_json(results: Sequence[TableResult]) -> None:
    print_json(
        [
            {"table": str(result.table), "status": _status(result), "error": result.error or None}
            | {name: sum(getattr(load, name) for load in result.loads) for name in _COUNTS}
            | {"loads": list(map(_load_as_json, result.loads))}
            | {"failing_checks": [check_as_json(check) for check in result.checks if not check.passed]}
            for result in results
        ]
    )
    _print_problems(results)


def print_check(check: CheckResult, tell: Callable[[str, str | None], None] = complain) -> None:
    level, color = ("Error", "red") if check.blocks else ("Warning", "yellow")
    holds = " It holds back what is downstream." if check.blocks else ""
    tell(f"{level}: {check.table}: the check `{check.name}` failed. {check.finding.message}{holds}", color)
    for row in check.finding.sample:
        tell("    " + ", ".join(f"{name} = {'NULL' if v is None else cell(v)}" for name, v in row.items()), None)


def check_as_json(check: CheckResult) -> dict[str, object]:
    found = check.finding
    return {
        "name": check.name,
        "severity": check.severity,
        "failures": found.failures,
        "message": found.message,
        "sample": found.sample,
    }


def _print_problems(results: Sequence[TableResult]) -> None:
    for result in results:
        for load in result.loads:
            for warning in load.warnings:
                warn(f"{result.table}{f' from {load.source}' if load.source else ''}: {warning}")
        for check in result.checks:
            if not check.passed:
                print_check(check)
    for result in results:
        if result.error and result.loads:  # one with no loads only follows another's failure
            complain(f"Error: {result.error}")


def _load_as_json(load: Load) -> dict[str, object]:
    words = {"message": scrub(load.message), "warnings": list(map(scrub, load.warnings))}
    return {name: getattr(load, name) for name in ("source", "status", "method", *_COUNTS)} | words


def _status(result: TableResult) -> str:
    return "ok" if result.ok else "held back" if result.held_back else "failed"


def _outcome(result: TableResult, load: Load) -> str:
    if result.held_back:
        return "held back"
    if load.status != "ok":
        return load.status
    if any(check.blocks for check in result.checks):
        return "check failed"
    return "ok" if load.changes or load.method in ("view", "procedure", "first") else "unchanged"
