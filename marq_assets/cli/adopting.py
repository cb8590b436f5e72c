"""`marq adopt`."""

from typing import Annotated

import typer

from marq_assets.cli.common import JsonOption, ProjectOption, examples, open_engine, open_project
from marq_assets.cli.output import complain, counted, print_json, say

commands = typer.Typer()


@commands.command(epilog=examples("marq adopt ps.ps_job ps.ps_names", 'marq adopt "ps.*" --source PS'))
def adopt(
    tables: Annotated[list[str], typer.Argument(metavar="TABLE...", help="Staged tables. * and ? match.")],
    source: Annotated[
        str | None, typer.Option(metavar="NAME", help="The source of rows whose stage_source names none in marq.toml.")
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Take over staged tables that another loader has filled.

    Rows, audit dates, delete flags, grants and indexes stay. Stop the other loader first.
    """
    from marq_assets.onboarding import adopt as adopting

    opened = open_project(project)
    chosen = adopting.staged_tables(opened, tables)
    with open_engine(opened, read_only=False) as engine:
        adoptions = [adopting.adopt(engine, table, source) for table in chosen]
    for adoption in adoptions:
        if adoption.error:
            complain(f"Error: {adoption.error}")
        elif not as_json:
            flagged = f", {adoption.flagged:,} of them flagged deleted" if adoption.flagged else ""
            say(f"{adoption.table}: {counted(adoption.rows, 'row')}{flagged}. {' '.join(adoption.notes)}".strip())
    if as_json:
        print_json(adoptions)
    elif not all(adoption.error for adoption in adoptions):
        say("The next `marq run` compares every row, and opens versions only for those that differ.", "green")
    raise typer.Exit(1 if any(adoption.error for adoption in adoptions) else 0)
