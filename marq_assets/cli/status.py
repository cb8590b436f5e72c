"""What `marq status` and a dry run print."""

from collections.abc import Collection, Iterable, Sequence

from marq_assets.cli.common import open_engine
from marq_assets.cli.output import counted, print_json, print_table, say, warn
from marq_assets.cli.results import Count, check_as_json, print_check
from marq_assets.engine import Engine, RunOptions
from marq_assets.engine.deletes import probes
from marq_assets.engine.edits import stored_without_file
from marq_assets.engine.status import TableStatus, statuses
from marq_assets.lifecycle.compile_step import compile_tables
from marq_assets.project.errors import MarqError, ProjectError
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.tables import StagedTable, Table
from marq_assets.staging.probe import Probe


def show_status(project: Project, names: Collection[TableName], *, as_json: bool) -> bool:
    """Gives whether all is well."""
    with open_engine(project, read_only=True) as engine:
        found = [status for status in statuses(engine, RunOptions()) if status.table in names]
        strays = stored_without_file(project, engine.states())
    for name in strays:
        warn(f"{name} is stored, but has no file. Name it in a file's `renamed_from`, or run `marq drop {name}`.")
    if as_json:
        print_json(list(map(_as_json, found)))
        return all(status.ok for status in found)
    print_table(
        ("table", "last load (UTC)", "rows", "state", "pending"),
        (
            (
                str(s.table),
                s.loaded_at and f"{s.loaded_at:%Y-%m-%d %H:%M}",
                s.rows and Count(s.rows),
                _state(s),
                s.pending,
            )
            for s in found
        ),
    )
    for status in found:
        for attempt in status.failures:
            say(f"Error: {status.table}{f' from {attempt.source}' if attempt.source else ''}: {attempt.message}", "red")
        for check in status.failing:
            print_check(check, say)
    failed, pending = sum(not status.ok for status in found), sum(bool(status.pending) for status in found)
    say(
        f"\n{counted(len(found), 'table')}"
        + (f", {pending:,} with work pending" if pending else "")
        + (f", {failed:,} failed." if failed else ".")
    )
    return not failed


def show_dry_run(project: Project, options: RunOptions, names: Collection[TableName], *, as_json: bool) -> None:
    with open_engine(project, read_only=True) as engine:
        if faults := compile_tables(engine, names).faults:
            raise ProjectError("\n".join(fault for found in faults.values() for fault in found))
        if options.now:
            engine.refuse_time(options.now, names)
        found, probed = statuses(engine, options, names), _probed(engine, names)
    plans = [
        {"table": str(s.table), "deletes": _deletes(probed.get(s.table, {}).values())}
        | {"plan": _plan(project, options, names, s, probed.get(s.table, {}))}
        for s in found
    ]
    if as_json:
        print_json([_as_json(status) | plan for status, plan in zip(found, plans, strict=True)])
        return
    print_table(("table", "deletes waiting", "a run would"), (tuple(plan.values()) for plan in plans))
    say("\nThis was a dry run: nothing was written. Deletes are counted over all years.")


def _probed(engine: Engine, names: Collection[TableName]) -> dict[TableName, dict[str, Probe]]:
    probed: dict[TableName, dict[str, Probe]] = {}
    for source in engine.project.settings.sources:
        tables = [table for table in engine.project.staged_from(source) if table.name in names]
        try:
            for table, probe in probes(engine, source, tables) if tables else ():
                probed.setdefault(table.name, {})[source] = probe
        except MarqError as error:
            warn(f"{source} was not asked for deletes. {error}")
    return probed


def _deletes(probed: Iterable[Probe]) -> int | None:
    return Count(sum(probe.gone for probe in probed)) or None


def _plan(
    project: Project, options: RunOptions, names: Collection[TableName], status: TableStatus, probed: dict[str, Probe]
) -> str:
    table = project.tables[status.table]
    if check := status.held_back_by:
        return f"hold it back while the check `{check.name}` of {check.table} fails"
    if isinstance(table, StagedTable):
        notes = [f"{source}: {probe.compared}" for source, probe in probed.items()]
        verb = "read" if options.full or not status.loaded_at else "look for changes at"
        return f"{verb} {', '.join(project.sources_of(table))}" + _bracketed(
            [status.pending] if status.pending else notes
        )
    if not table.kind.is_marqs:
        return "look for a change in it"
    if options.full and table.kind.has_rows:
        return "recompute it whole"
    if status.pending:
        return f"update it ({status.pending})"
    return "update it if a source has changed" if _follows_a_source(project, table, names) else "leave it"


def _follows_a_source(project: Project, table: Table, names: Collection[TableName]) -> bool:
    return any(
        not (kind := project.tables[name].kind).is_marqs or (name in names and kind.keeps_history)
        for name in project.above(table.name)
    )


def _bracketed(notes: Sequence[str]) -> str:
    return f" ({'; '.join(notes)})" if notes else ""


def _state(status: TableStatus) -> str:
    if status.failures:
        return "failed"
    if not status.ok:
        return "check failed"
    if status.held_back_by:
        return "held back"
    return "" if not status.loaded_at else "warning" if status.failing else "ok"


def _as_json(status: TableStatus) -> dict[str, object]:
    return {
        "table": str(status.table),
        "loaded_at": status.loaded_at,
        "rows": status.rows,
        "state": _state(status) or "never loaded",
        "pending": status.pending or None,
        "errors": [attempt.message for attempt in status.failures],
        "failing_checks": list(map(check_as_json, status.failing)),
    }
