"""Commands that look after a running system."""

import typer

app = typer.Typer()
