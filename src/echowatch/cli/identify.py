"""The command that fits time-varying models."""

import json
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from echowatch.cli.read_options import with_read_options
from echowatch.errors import InputError
from echowatch.formats.options import ReadOptions

app = typer.Typer()


class Model(StrEnum):
    TAR = "tar"
    TVAR = "tvar"


@app.command()
@with_read_options
def identify(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or a folder.")],
    model: Annotated[
        Model,
        typer.Option(help="tar for a guided wave, tvar for vibration.", case_sensitive=False),
    ],
    read_options: ReadOptions,
    channel: Annotated[str | None, typer.Option(help="[default: the first]")] = None,
    reading: Annotated[int, typer.Option(min=0, help="Which reading, from 0.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Write a .png, .svg or .pdf figure.")] = None,
    order: Annotated[int | None, typer.Option(help="Number of lags.")] = None,
    dimension: Annotated[int | None, typer.Option(help="tvar: basis functions, less one.")] = None,
    forgetting: Annotated[float | None, typer.Option(help="Forgetting factor.")] = None,
    decimate: Annotated[int | None, typer.Option(help="Divide the sample rate by this.")] = None,
    gate_s: Annotated[float | None, typer.Option(help="Leave out what comes before this.")] = None,
    paper: Annotated[bool, typer.Option("--paper", help="Select as the paper does.")] = False,
    ensemble: Annotated[
        bool, typer.Option("--ensemble", help="tar: compare all readings.")
    ] = False,
    arrival_s: Annotated[
        list[float] | None, typer.Option(help="With --ensemble: a packet's time. Repeatable.")
    ] = None,
) -> None:
    """Fit a time-varying model, and follow its modes through the record.

    Decimation, order, dimension and forgetting factor are chosen from the record unless given.
    """
    from echowatch.formats.series import Series
    from echowatch.study import identify as study
    from echowatch.study.identify_text import summary

    choices = study.Choices(order, dimension, forgetting, decimate, gate_s, paper)
    if ensemble and model is not Model.TAR:
        raise InputError("--ensemble needs --model tar")
    if arrival_s and not ensemble:
        raise InputError("--arrival-s needs --ensemble")
    every = study.readings_of(Series(paths, read_options), channel)
    readings = list(every if ensemble else islice(every, reading + 1))
    if reading >= len(readings):
        raise InputError(f"there is no reading {reading}; the last is {len(readings) - 1}")
    trace = readings[reading].trace
    result: study.Identification | study.Ensemble
    if ensemble:
        from echowatch.study.identify_ensemble import ensemble_of

        result = ensemble_of(readings, choices, arrival_s or (), reading)
    else:
        result = study.identify(trace.samples, trace.setup, model.value, choices)
    title = f"{trace.channel}, reading {reading}"
    if plot:
        from echowatch.study.identify_plot import plot as write_plot

        write_plot(result, plot, f"{title}:")
    source = {"channel": trace.channel, "reading": reading}
    print(json.dumps(source | result.as_json()) if as_json else f"{title}\n{summary(result)}")
