"""The way in: init and add."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from marq_assets.cli.common import JsonOption, ProjectOption, examples, for_a_shell, open_engine
from marq_assets.cli.output import counted, print_json, say
from marq_assets.project.errors import ProjectError

if TYPE_CHECKING:
    from marq_assets.onboarding.draft import Outcome
    from marq_assets.project.project import Project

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
    say(f"  cd {for_a_shell(folder)}")
    say("  marq doctor")
    if empty:
        say("  marq add SOURCE TABLE...")
    say("  marq run")
    if not empty:
        say("  marq ui")


@commands.command(
    epilog=examples(
        "marq add PS ps_job ps_names",
        'marq add PS "ps_stdnt_*" --system campus',
        "marq add FILES people --schema hr --key person_id",
        "marq add warehouse legacy.budget     a table of the warehouse that something else fills",
    )
)
def add(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A source in marq.toml, or `warehouse`.")],
    tables: Annotated[list[str], typer.Argument(metavar="TABLE...", help="Names, or patterns with * and ?.")],
    schema: Annotated[
        str | None, typer.Option(metavar="NAME", help="The warehouse's schema. Default: the source's name.")
    ] = None,
    system: Annotated[
        str | None, typer.Option(metavar="NAME", help="The tables' system. Default: the first that the source serves.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(metavar="COLS", help="The key's columns, with commas, where the source declares none.")
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Write staged tables' files from a source's catalogue.

    The key is tested on the data, and a table with none is keyless. Likely secrets, such as national IDs and bank
    accounts, are left out.
    """
    outcomes = []
    for outcome in _added(settings_alone(project), source, tables, schema, system, key):
        outcomes.append(outcome)
        if not as_json:
            show_outcome(outcome)
    if as_json:
        print_json(outcomes)
    else:
        sum_up(outcomes)
    raise typer.Exit(1 if any(outcome.error for outcome in outcomes) else 0)


def _added(
    project: "Project", source: str, tables: list[str], schema: str | None, system: str | None, key: str | None
) -> "Iterator[Outcome]":
    from marq_assets.onboarding.add import Adder
    from marq_assets.onboarding.add_external import WAREHOUSE, add_external

    if source.lower() != WAREHOUSE or WAREHOUSE in map(str.lower, project.settings.sources):
        yield from Adder(project, source, system, key.split(",") if key else ()).run(tables, schema)
    elif schema or system or key:
        raise ProjectError("An external table keeps its own name. Leave out --schema, --system and --key.")
    else:
        with open_engine(project, read_only=True) as engine:
            yield from add_external(engine, tables)


def settings_alone(folder: Path | None) -> "Project":
    """The project without its tables, some of which may still be waiting for a key."""
    from marq_assets.project.loader import project_root
    from marq_assets.project.project import Project
    from marq_assets.project.settings import read_settings

    root = project_root(folder)
    return Project(root, read_settings(root), tables={}, waits_for={}, unserved={})


def show_outcome(outcome: "Outcome", indent: str = "") -> None:
    if outcome.error:
        say(f"{indent}Could not write {outcome.file}: {outcome.error}", "red")
    elif not outcome.written:
        say(f"{indent}Kept {outcome.file}, which exists already.")
    elif outcome.external:
        say(f"{indent}Wrote {outcome.file}, as an external table.", "green")
    elif outcome.keyless:
        say(f"{indent}Wrote {outcome.file} as keyless, since no key was found.", "yellow")
    elif outcome.key:
        say(f"{indent}Wrote {outcome.file}, with the key ({', '.join(outcome.key)}) from {outcome.key_from}.", "green")
    else:
        say(f"{indent}Wrote {outcome.file}, with the key left for you.", "yellow")
    for note in outcome.notes:
        say(f"{indent}  {note}")


def sum_up(outcomes: "list[Outcome]") -> None:
    say(f"{counted(sum(outcome.written for outcome in outcomes), 'file')} written.")
    if keyless := [outcome.file for outcome in outcomes if outcome.needs_key]:
        say("The project will not load until you fill in `key` in:", "yellow")
        say("\n".join(f"  {file}" for file in keyless))
