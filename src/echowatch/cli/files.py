"""Commands that read and send instrument files."""

import typer

app = typer.Typer()
