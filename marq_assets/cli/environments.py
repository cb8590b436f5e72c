"""The commands env list and env drop."""

import typer

commands = typer.Typer()
