"""The command that fits time-varying models."""

import typer

app = typer.Typer()
