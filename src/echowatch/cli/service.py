"""Commands that start the daemon."""

import typer

app = typer.Typer()
