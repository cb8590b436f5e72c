"""The commands plan, test and upgrade."""

import typer

commands = typer.Typer()
