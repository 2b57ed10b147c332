"""The simulator's command."""

import typer

app = typer.Typer()
