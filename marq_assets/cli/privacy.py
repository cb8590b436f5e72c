"""The commands forget and purge."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from marq_assets.cli.common import JsonOption, ProjectOption, examples, listed_names, open_engine, open_project
from marq_assets.cli.output import complain, counted, print_json, print_table, say, warn

if TYPE_CHECKING:
    from marq_assets.privacy.derived import Uncleared
    from marq_assets.privacy.forget import Erasure, Found


commands = typer.Typer()
YesOption = Annotated[bool, typer.Option("--yes", help="Erase. There is no undo.")]
_NOT_YET = "\nNothing was changed. Add --yes to erase these."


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
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Erase one person from everything that marq stores.

    Without --yes it only shows what it would erase.
    """
    from marq_assets.privacy import forget as forgetting
    from marq_assets.privacy.search import Person

    with open_engine(open_project(project), read_only=not yes) as engine:
        erasure, mentions = forgetting.forget(engine, Person(column, value, source, listed_names(also)), act=yes)
    runs = []
    if (engine.project.home / "dagster.yaml").exists():
        from marq_assets.orchestration.erasure import forget_runs

        runs = forget_runs(engine.project, mentions, act=yes)
    print_json(vars(erasure) | {"dagster_runs": runs}) if as_json else _print_erasure(erasure, runs)
    raise typer.Exit(1 if erasure.errors else 0)


@commands.command(epilog=examples("marq purge ps.ps_pers_nid national_id --yes"))
def purge(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A staged table.")],
    column: Annotated[str, typer.Argument(metavar="COLUMN", help="One that its file no longer selects.")],
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Erase a column from a staged table and its history.

    Without --yes it only shows what it would erase.
    """
    from marq_assets.privacy import purge as purging

    with open_engine(open_project(project), read_only=not yes) as engine:
        purged = purging.purge(engine, table, column, act=yes)
    if as_json:
        print_json(purged)
        return
    _print_erased(purged.erased, purged.environments, done=yes)
    _print_uncleared(purged.uncleared)
    if yes:
        say(f"\nErased{', but for the places above' * bool(purged.uncleared)}.", "green")
        say(f"{_out_of_reach(purged.free_space_wiped)} Nor are the logs of past runs in Dagster.")
    else:
        say(_NOT_YET, "yellow")


def _print_erasure(erasure: "Erasure", runs: list[str]) -> None:
    if not erasure.erased:
        say("marq stores no rows of this person.")
    _print_erased(erasure.erased, erasure.environments, done=erasure.done)
    if erasure.recomputed:
        verb = "Recomputed" if erasure.done else "To recompute"
        say(f"\n{verb} without the person: {', '.join(map(str, erasure.recomputed))}.")
    if runs:
        verb = "Deleted" if erasure.done else "To delete"
        say(f"\n{verb} from Dagster, whose logs quote the person: {counted(len(runs), 'run')}.")
    if erasure.remains:
        say("\nThe same value stays in these columns. Live rows follow their source; --also blanks it in past ones.\n")
        print_table(["table", "column", "rows"], ((found.table, found.column, found.rows) for found in erasure.remains))
    _print_uncleared(erasure.uncleared)
    if erasure.erased and erasure.done:
        but = ", but for the places above" * bool(erasure.remains or erasure.uncleared)
        say(f"\nErased{but}. It is recorded in etl.erasures, without the value.", "yellow" if but else "green")
        say(_out_of_reach(erasure.free_space_wiped))
    elif not erasure.done and (erasure.erased or erasure.environments or runs):
        say(_NOT_YET, "yellow")
    for warning in erasure.warnings:
        warn(warning)
    for error in erasure.errors:
        complain(f"The person's rows are erased, but this could not be rebuilt. {error}")


def _out_of_reach(free_space_wiped: bool) -> str:
    free_space = "" if free_space_wiped else ", the database's free space"
    return f"Backups{free_space} and copies of exports are not erased: see docs/privacy.md."


def _print_erased(erased: Sequence["Found"], environments: Sequence[str], *, done: bool) -> None:
    if erased:
        parts = ((found.table, found.column or "whole rows", found.rows) for found in erased)
        print_table(["table", "erased" if done else "to erase", "rows"], parts)
    for name in environments:
        say(f"\n{'Dropped' if done else 'To drop'}: the environment {name}. `marq run --env {name}` builds it again.")


def _print_uncleared(places: Sequence["Uncleared"]) -> None:
    if places:
        say("\nNot cleared:", bold=True)
    for place in places:
        say(f"  {place.place}: {place.why} To clear it: {place.cure}")
