"""The command that predicts what a set-up can detect."""

import typer

app = typer.Typer()
