"""The commands forget and purge."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from marq_assets.cli.common import JsonOption, ProjectOption, examples, listed_names, open_engine, open_project
from marq_assets.cli.output import complain, counted, print_json, print_table, say, warn

if TYPE_CHECKING:
    from marq_assets.privacy.forget import Erasure


commands = typer.Typer()


@commands.command(
    epilog=examples(
        "marq forget --column emplid 100245                            show what would go",
        "marq forget --column emplid 100245 --also supervisor_id --yes",
    )
)
def forget(
    value: Annotated[str, typer.Argument(metavar="VALUE", help="Matched exactly.")],
    column: Annotated[str, typer.Option(metavar="COL", help="The column that says whose a row is.")],
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Only this source's person.")] = None,
    also: Annotated[
        list[str] | None,
        typer.Option(metavar="COLS", help="Columns to blank, where others' past rows name the person."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Erase. There is no undo.")] = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Erase one person from everything that marq stores.

    Without --yes it only shows what it would erase.
    """
    from marq_assets.privacy import forget as forgetting
    from marq_assets.privacy.log_mentions import is_quoted
    from marq_assets.privacy.search import Person

    with open_engine(open_project(project), read_only=not yes) as engine:
        erasure = forgetting.forget(engine, Person(column, value, source, listed_names(also)), act=yes)
    runs = []
    if engine.project.home.exists():
        from marq_assets.orchestration.erasure import forget_runs

        runs = forget_runs(engine.project, partial(is_quoted, column.lower(), value), act=yes)
    print_json(vars(erasure) | {"dagster_runs": runs}) if as_json else _print_erasure(erasure, runs)
    raise typer.Exit(1 if erasure.errors else 0)


def _print_erasure(erasure: "Erasure", runs: list[str]) -> None:
    if not erasure.erased:
        say("marq stores no rows of this person.")
    else:
        parts = ((found.table, found.column or "whole rows", found.rows) for found in erasure.erased)
        print_table(["table", "erased" if erasure.done else "to erase", "rows"], parts)
    if runs:
        verb = "Deleted" if erasure.done else "To delete"
        say(f"\n{verb} from Dagster, whose logs quote the value: {counted(len(runs), 'run')}.")
    if erasure.remains:
        say("\nThe same value stays in these columns. Live rows follow their source; --also blanks it in past ones.\n")
        print_table(["table", "column", "rows"], ((found.table, found.column, found.rows) for found in erasure.remains))
    if erasure.erased and erasure.done:
        say("\nErased, and recorded in etl.erasures without the value.", "green")
        say("Backups, copies of exports and the database's free space are not erased: see docs/proving.md.")
    elif not erasure.done and (erasure.erased or runs):
        say("\nNothing was changed. Add --yes to erase these.", "yellow")
    for warning in erasure.warnings:
        warn(warning)
    for error in erasure.errors:
        complain(f"The rows are erased, but this is left for the next run to rebuild. {error}")
