"""Loading: run, status, ui and worker."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated

import typer

from marq_assets.cli.common import JsonOption, ProjectOption, VerboseOption, examples, open_project, parse_time
from marq_assets.cli.output import say, show_log
from marq_assets.project.errors import ProjectError

if TYPE_CHECKING:
    from marq_assets.engine import RunOptions, TableResult
    from marq_assets.project.names import TableName
    from marq_assets.project.project import Project
    from marq_assets.project.years import Years

commands = typer.Typer()
SelectOption = Annotated[
    list[str] | None,
    typer.Option(metavar="SEL", help="schema.table, or Dagster's selection syntax. May be repeated. Default: all."),
]


@commands.command(
    epilog=examples(
        "marq run",
        "marq run --select ps.ps_job --years 2019..2021",
        'marq run --select "ps/ps_job*"        that table, and all that is downstream',
        "marq run --dry-run",
        "marq run --env dev                    try edited files, and leave production alone",
    )
)
def run(
    select: SelectOption = None,
    years: Annotated[str | None, typer.Option(metavar="FIRST..LAST", help="A year or a range. Default: all.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Read every row again, and recompute every model.")] = False,
    allow_deletes: Annotated[
        bool, typer.Option("--allow-deletes", help="Let through more deletes than `max_deletes`, even all rows.")
    ] = False,
    allow_updates: Annotated[
        bool, typer.Option("--allow-updates", help="Let through more changed rows than `max_updates`.")
    ] = False,
    env: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Build only what was edited, beside production, in NAME_<schema>."),
    ] = None,
    refresh_days: Annotated[
        int | None, typer.Option(min=0, max=36500, metavar="N", help="Days by which the stamp window reaches back.")
    ] = None,
    year_cutoff: Annotated[
        int | None, typer.Option(min=1, max=9998, metavar="YEAR", help="With --full, read only from this year on.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Tell what is pending and why. Write nothing.")] = False,
    now: Annotated[
        str | None, typer.Option(metavar="TIME", help="The load time (ISO, UTC), to replay dated extracts in order.")
    ] = None,
    as_json: JsonOption = False,
    verbose: VerboseOption = 0,
    project: ProjectOption = None,
) -> None:
    """Bring the warehouse up to date, in one Dagster run.

    A table that fails stops only what is downstream of it. Exits 1 if a table or a blocking check failed.
    """
    from marq_assets.cli.results import print_results, print_results_as_json, warn_of_unserved
    from marq_assets.engine import RunOptions, refuse_unportable

    if verbose:
        show_log(verbose)
    opened = refuse_unportable(open_project(project))
    options = RunOptions(
        _years(opened, years),
        full,
        allow_deletes,
        allow_updates=allow_updates,
        refresh_days=refresh_days,
        year_cutoff=year_cutoff,
        now=parse_time("--now", now) if now is not None else None,
    )
    warn_of_unserved(opened)
    names = selected_tables(opened, select)
    if dry_run and env is not None:
        raise ProjectError("--dry-run tells of production alone. `marq plan` lists what an environment would build.")
    if dry_run:
        from marq_assets.cli.status import show_dry_run

        show_dry_run(opened, options, names, as_json=as_json)
        return
    results = run_tables(opened, options, names) if env is None else _run_apart(opened, env.lower(), options, names)
    if env is not None and not results and not as_json:
        say("Nothing to build: no selected table differs from what production last built.")
        return
    (print_results_as_json if as_json else print_results)(results)
    raise typer.Exit(0 if all(result.ok for result in results) else 1)


@commands.command(epilog=examples("marq status", "marq status --select group:dm --json"))
def status(select: SelectOption = None, as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """Show each table's last load, pending work and failing checks.

    Asks no source, and writes nothing. Exits 1 while a table's last load or a blocking check has failed.
    """
    from marq_assets.cli.results import warn_of_unserved
    from marq_assets.cli.status import show_status

    opened = open_project(project)
    warn_of_unserved(opened)
    raise typer.Exit(0 if show_status(opened, selected_tables(opened, select), as_json=as_json) else 1)


@commands.command(epilog=examples("marq ui", "marq ui --port 8080"))
def ui(
    port: Annotated[
        int | None, typer.Option("--port", "-p", min=0, max=65535, help="Default: 3000, or else a free one.")
    ] = None,
    host: Annotated[str, typer.Option(help="The UI has no login: whoever reaches it can launch runs.")] = "127.0.0.1",
    project: ProjectOption = None,
) -> None:
    """Serve the Dagster UI, and run the daemon behind schedules, sensors and backfills."""
    from marq_assets.engine import refuse_unportable
    from marq_assets.orchestration.service import serve

    serve(refuse_unportable(open_project(project)), host, port, say)


@commands.command(epilog=examples("marq worker", "marq worker --concurrency 4"))
def worker(
    concurrency: Annotated[int, typer.Option(min=1, metavar="N", help="Tables that it loads at once.")] = 2,
    project: ProjectOption = None,
) -> None:
    """Load tables for runs that other machines launch, as a Celery worker."""
    from marq_assets.engine import refuse_unportable

    opened = refuse_unportable(open_project(project))
    if opened.settings.dagster.executor != "celery":
        raise ProjectError(
            'marq.toml: a worker needs executor = "celery" under [dagster], with `broker` and `storage`.'
        )
    from marq_assets.orchestration.executor import serve_as_worker

    serve_as_worker(opened, concurrency)


def run_tables(
    project: "Project", options: "RunOptions", names: "Collection[TableName] | None" = None
) -> "list[TableResult]":
    """One Dagster run of these tables, or of all, with its progress on a terminal. It may be called again."""
    from marq_assets.cli.progress import progress
    from marq_assets.orchestration.launch import launch

    names = project.tables.keys() if names is None else names
    if not names:
        return []
    with progress(len(names)) as watcher:
        return launch(project, options, names, watcher)


def _run_apart(project: "Project", name: str, options: "RunOptions", names: "list[TableName]") -> "list[TableResult]":
    """No Dagster run, whose records are production's."""
    from marq_assets.cli.progress import progress
    from marq_assets.lifecycle.environments import run_environment

    with progress(None) as watcher:
        results = {result.table: result for result in run_environment(project, name, options, names, watcher)}
    return [results[table] for table in project.tables if table in results]


def selected_tables(project: "Project", selections: list[str] | None) -> "list[TableName]":
    if not selections:
        return list(project.tables)
    from marq_assets.orchestration.selection import select

    chosen = {name for selection in selections for name in select(project, selection)}
    return [name for name in project.tables if name in chosen]


def _years(project: "Project", text: str | None) -> "Years":
    from marq_assets.project.years import ALL_YEARS

    if text is None:
        return ALL_YEARS
    if not (found := re.fullmatch(r"\s*(\d{4})(?:\s*(?:\.{2,3}|-)\s*(\d{4}))?\s*", text)):
        raise ProjectError(f"--years `{text}` is neither a year nor a range. Write it as 2021, or as 2019..2021.")
    return project.years(int(found[1]), int(found[2] or found[1]))
