"""Commands that read and send instrument files."""

import json
from pathlib import Path
from typing import Annotated

import typer

from echowatch.cli.read_options import file_progress, with_read_options
from echowatch.formats.options import ReadOptions

app = typer.Typer()

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, or a folder of them.")]


@app.command()
@with_read_options
def inspect(
    paths: Paths,
    read_options: ReadOptions,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show what a file or folder holds."""
    from echowatch.formats.series import Series
    from echowatch.formats.summary import summarise

    with file_progress() as progress:
        series = Series(paths, read_options, progress)
        channels = summarise(series)
    if as_json:
        print(json.dumps({"channels": [channel.as_json() for channel in channels]}))
    else:
        from echowatch.cli.inspection import show

        show(series, channels)
