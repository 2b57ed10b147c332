"""The command that runs files through the detector."""

import typer

app = typer.Typer()
