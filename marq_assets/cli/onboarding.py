"""The way in: init, doctor, add and import-ssis."""

from pathlib import Path
from typing import Annotated

import typer

from marq_assets.cli.common import examples
from marq_assets.cli.output import counted, say

commands = typer.Typer()


@commands.command(epilog=examples("marq init warehouse", "marq init . --empty"))
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to make it. No file there is overwritten.")],
    empty: Annotated[bool, typer.Option("--empty", help="Leave out the PeopleSoft and IFS tables.")] = False,
) -> None:
    """Make a new project."""
    from marq_assets.onboarding.new_project import create_project

    created = create_project(folder, empty=empty)
    say(f"Made a project in {folder}, with {counted(created.tables, 'table')}.", "green")
    for name in created.kept:
        say(f"Kept your {name} as it was.")
    say(f"\nDescribe your sources in {folder / 'marq.toml'}, and put their passwords in {folder / '.env'}. Then:\n")
    say(f"  cd {_for_a_shell(folder)}")
    say("  marq doctor")
    if empty:
        say("  marq add SOURCE TABLE...")
    say("  marq run")
    if not empty:
        say("  marq ui")


def _for_a_shell(folder: Path) -> str:
    import os
    import shlex

    return f'"{folder}"' if os.name == "nt" else shlex.quote(str(folder))
