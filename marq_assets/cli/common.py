"""What commands share. Like every module here it imports nothing heavy, so that `--help` is quick."""

import os
import shlex
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from marq_assets.cli.output import tell_of_waiting
from marq_assets.project.errors import ProjectError

if TYPE_CHECKING:
    from marq_assets.engine import Engine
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
VerboseOption = Annotated[
    int,
    typer.Option("--verbose", "-v", count=True, show_default=False, help="Log each load. Twice: each statement too."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for other programs to read.")]


def open_project(folder: Path | None) -> "Project":
    from marq_assets.project.loader import load_project, project_root

    return load_project(project_root(folder))


def open_engine(project: "Project", *, read_only: bool) -> AbstractContextManager["Engine"]:
    from marq_assets.engine import Engine

    return Engine.open(project, read_only=read_only, on_wait=tell_of_waiting)


def parse_time(option: str, text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise ProjectError(f"{option} `{text}` is not a time. Write it like 2025-11-01T21:00, in UTC.") from None


def for_a_shell(folder: Path) -> str:
    return f'"{folder}"' if os.name == "nt" else shlex.quote(str(folder))


def examples(*lines: str) -> str:
    """A command's `epilog`. The backspace keeps the lines from being wrapped."""
    return "\n".join(["\b", "Examples:", *(f"  {line}" for line in lines)])


def listed_names(lists: list[str] | None) -> list[str]:
    return [name.strip().lower() for text in lists or () for name in text.split(",") if name.strip()]
