"""Commands that list alarms and act on them."""

import typer

app = typer.Typer()
