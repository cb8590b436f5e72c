"""The commands undo, rekey, drop and move-warehouse."""

import typer

commands = typer.Typer()
