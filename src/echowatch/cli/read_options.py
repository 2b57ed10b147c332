"""The options and the progress bar shared by every command that reads files."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from echowatch.formats.options import DateOrder, ReadOptions


def _option(kind: Any, help: str, *names: str, metavar: str | None = None) -> Any:
    return Annotated[kind | None, typer.Option(*names, help=help, metavar=metavar)]


_OPTIONS = {
    "sample_rate_hz": _option(
        float, "Sample rate, if the files lack it.", "--sample-rate-hz", "--sample-rate"
    ),
    "frequency_hz": _option(float, "Centre frequency of the transmitted burst."),
    "cycles": _option(float, "Cycles in the transmitted burst."),
    "wave_speed_m_s": _option(float, "Wave speed, which turns time into distance."),
    "start_s": _option(float, "Time of the first sample after the centre of the burst."),
    "temperature_log": _option(
        Path, "CSV of temperatures or times, matched by file name or nearest time.", metavar="FILE"
    ),
    "timezone": _option(
        str, "Zone of times that name none, such as Europe/Oslo. [default: local]", metavar="ZONE"
    ),
    "date_order": _option(DateOrder, "How to read a date such as 01/02/2027."),
}


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's `read_options: ReadOptions` parameter into one option per field."""
    keyword = inspect.Parameter.KEYWORD_ONLY
    own = inspect.signature(command, eval_str=True).parameters
    parameters = [p.replace(kind=keyword) for p in own.values() if p.name != "read_options"] + [
        inspect.Parameter(name, keyword, default=None, annotation=annotation)
        for name, annotation in _OPTIONS.items()
    ]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        read_options = ReadOptions(**{name: values.pop(name) for name in _OPTIONS})
        command(read_options=read_options, **values)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


@contextmanager
def file_progress() -> Iterator[Callable[[int, int], None] | None]:
    """A progress bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading files", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
