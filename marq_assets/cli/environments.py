"""Listing and dropping environments."""

from typing import Annotated

import typer

from marq_assets.cli.common import JsonOption, ProjectOption, examples, open_engine, open_project
from marq_assets.cli.output import counted, print_json, print_table, say
from marq_assets.cli.reading import reading_warehouse

commands = typer.Typer()
environments = typer.Typer(
    no_args_is_help=True,
    help="List or drop the environments that `marq run --env` builds.",
    epilog=examples("marq env list", "marq env drop dev"),
)
commands.add_typer(environments, name="env")


@environments.command("list", epilog=examples("marq env list"))
def list_all(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """Show each environment, with its last run and its tables."""
    from marq_assets.lifecycle.environments import environment_names, environment_tables

    with reading_warehouse(project) as warehouse:
        held = {name: environment_tables(warehouse, name) for name in environment_names(warehouse)}
    rows = [
        (
            name,
            max(filter(None, (state.loaded_at for state in tables.values())), default=None),
            sorted(map(str, tables)),
        )
        for name, tables in held.items()
    ]
    if as_json:
        print_json([{"name": name, "loaded_at": moment, "tables": tables} for name, moment, tables in rows])
    elif rows:
        shown = ((name, moment and f"{moment:%Y-%m-%d %H:%M}", ", ".join(tables)) for name, moment, tables in rows)
        print_table(("environment", "last run (UTC)", "tables"), shown)
    else:
        say("There are no environments. `marq run --env NAME` builds one.")


@environments.command(epilog=examples("marq env drop dev"))
def drop(name: Annotated[str, typer.Argument(metavar="NAME")], project: ProjectOption = None) -> None:
    """Remove an environment's tables and schemas. Production is not touched."""
    from marq_assets.lifecycle.environments import drop_environment

    with open_engine(open_project(project), read_only=False) as engine:
        dropped = drop_environment(engine.warehouse, name.lower())
    say(f"Dropped the environment {name.lower()}, with {counted(len(dropped), 'table')}.", "green")
