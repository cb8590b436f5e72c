"""The `marq` command: its modules of commands, and how it ends."""

import atexit
import gc
import io
import sys
import traceback
from collections.abc import Sequence
from typing import Annotated

import typer

from marq_assets.cli import (
    adopting,
    demo,
    dictionary,
    diffing,
    doctor,
    environments,
    importing,
    onboarding,
    planning,
    privacy,
    proving,
    reading,
    repairing,
    running,
)
from marq_assets.cli.common import ProjectOption, VerboseOption, examples
from marq_assets.cli.output import complain, say, show_log
from marq_assets.project.errors import MarqError

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,  # plain help prints in half the time, and reads [brackets] as text
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=examples(
        "marq demo                     see it work on a simulated university",
        "marq init warehouse           start a project of your own",
        "marq run --years 2024..2025   load two years",
        "marq COMMAND --help           options and examples of one command",
    ),
)
app.add_typer(demo.commands)
app.add_typer(running.commands)
app.add_typer(onboarding.commands)
app.add_typer(adopting.commands)
app.add_typer(reading.commands)
app.add_typer(proving.commands)
app.add_typer(diffing.commands)
app.add_typer(dictionary.commands)
app.add_typer(doctor.commands)
app.add_typer(importing.commands)
app.add_typer(planning.commands)
app.add_typer(environments.commands)
app.add_typer(repairing.commands)
app.add_typer(privacy.commands)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"marq {version('marq')}")
        raise typer.Exit


@app.callback()
def marq(
    project: ProjectOption = None,
    verbose: VerboseOption = 0,
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Exact, incremental warehouse loads from PeopleSoft and IFS.

    Exit status: 0 done; 1 a table or a check failed, or a comparison found differences; 2 a wrong call or project.
    """
    show_log(verbose)


def main(arguments: Sequence[str] | None = None) -> None:
    """Always ends in SystemExit."""
    gc.set_threshold(200_000)  # by default, a fifth of the start goes in searching new modules for garbage
    atexit.register(gc.freeze)  # and most of the end
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # a pipe on Windows is not UTF-8 otherwise
    try:
        # A * in an argument is a pattern of tables, and must not be matched against files on Windows.
        typer.main.get_command(app).main(arguments, prog_name="marq", windows_expand_args=False)
    except MarqError as error:
        complain(f"Error: {error}")
        sys.exit(error.exit_status)
    except Exception:
        complain(traceback.format_exc(), color=None)
        complain("marq did not expect this error. Please report it, with the lines above.")
        sys.exit(1)
