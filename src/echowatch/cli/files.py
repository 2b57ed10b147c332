"""Commands that read and send instrument files."""

import json
import signal
import sys
import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from echowatch.cli.options import Config
from echowatch.cli.read_options import file_progress, with_read_options
from echowatch.formats.options import ReadOptions

app = typer.Typer()

Paths = Annotated[list[Path], typer.Argument(metavar="PATH", help="Files, or a folder of them.")]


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


def _seconds(help: str) -> Any:
    return typer.Option(min=0.01, metavar="SECONDS", help=help)


@app.command()
@with_read_options
def send(
    paths: Paths,
    read_options: ReadOptions,
    site: Annotated[str, typer.Option(metavar="NAME", help="The sensor's site.")],
    sensor: Annotated[str, typer.Option(metavar="NAME", help="The sensor that took the files.")],
    broker: Annotated[
        str | None,
        typer.Option(metavar="URL", help="mqtt:// or mqtts://HOST:PORT (default: this machine)."),
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep running, and send each new file once.")
    ] = False,
    config: Config = None,
    spool: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Holds what has no receipt (default: in ~/.local/state)."
        ),
    ] = None,
    resend_s: Annotated[float, _seconds("Send again after this long with no receipt.")] = 10,
    timeout_s: Annotated[float, _seconds("Without --watch, give up after this long.")] = 60,
    settle_s: Annotated[float, _seconds("With --watch, wait until a file is this quiet.")] = 2,
) -> None:
    """Publish instrument files, and keep each acquisition until the daemon has stored it."""
    from echowatch.gateway import sender
    from echowatch.settings import load_settings

    route = sender.Route(load_settings(config, broker=broker).broker, site, sensor, spool, resend_s)
    if watch:
        _print_counts(sender.watch(paths, read_options, route, _report, settle_s, _stop_signal()))
        return
    with file_progress() as progress:
        sent = sender.send(paths, read_options, route, _report, timeout_s, progress)
    _print_counts(sent.receipts)
    if not sent.finished:
        _report(
            f"no receipt through {route.broker.address} for {timeout_s:g} s. Nothing is lost:"
            f" run this again to go on from {route.spool_path}"
        )
        raise typer.Exit(1)
    if sent.failed_files or sent.receipts["rejected"]:
        raise typer.Exit(2)


def _report(text: str) -> None:
    print(f"echowatch: {text}", file=sys.stderr, flush=True)


def _print_counts(receipts: Counter[str]) -> None:
    print(", ".join(f"{receipts[s]:,} {s}" for s in ("stored", "duplicate", "rejected")))


def _stop_signal() -> Callable[[], bool]:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop.is_set
