"""The dictionary command."""

from pathlib import Path
from typing import Annotated

import typer

from marq_assets.cli.common import ProjectOption, examples, open_project
from marq_assets.cli.output import printable, say
from marq_assets.project.errors import ProjectError

commands = typer.Typer()


@commands.command(epilog=examples("marq dictionary", "marq dictionary --out dictionary.md"))
def dictionary(
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write to this file, and keep your own text at its top.")
    ] = None,
    project: ProjectOption = None,
) -> None:
    """Describe every table and column in Markdown.

    Reads the table files, and opens no connection.
    """
    from marq_assets.audit.dictionary import dictionary as page

    opened = open_project(project)
    if out is None:
        typer.echo(printable(page(opened)), nl=False)
        return
    draft = out.parent / f"{out.name}.tmp"
    try:
        earlier = out.read_text(encoding="utf-8-sig") if out.exists() else ""
        draft.write_text(page(opened, earlier), encoding="utf-8")
        draft.replace(out)
    except (OSError, UnicodeError) as error:
        raise ProjectError(f"Cannot update {out}: {error}. Give --out a UTF-8 file in a folder that exists.") from None
    say(f"Wrote {out}.")
