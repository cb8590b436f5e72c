"""What commands share. Like every module here it imports nothing heavy, so that `--help` is quick."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from marq_assets.project.project import Project


def _or_before_the_command(context: typer.Context, given: Path | None) -> Path | None:
    before = context.find_root().params.get("project")
    return given or (Path(before) if before else None)


ProjectOption = Annotated[
    Path | None,
    typer.Option(
        "--project",
        metavar="DIR",
        help="The project's folder. Default: MARQ_PROJECT, or the current folder.",
        callback=_or_before_the_command,
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for other programs to read.")]


def open_project(folder: Path | None) -> "Project":
    from marq_assets.project.loader import load_project, project_root

    return load_project(project_root(folder))


def for_a_shell(folder: Path) -> str:
    return f'"{folder}"' if os.name == "nt" else shlex.quote(str(folder))


def examples(*lines: str) -> str:
    """A command's `epilog`. The backspace keeps the lines from being wrapped."""
    return "\n".join(["\b", "Examples:", *(f"  {line}" for line in lines)])
