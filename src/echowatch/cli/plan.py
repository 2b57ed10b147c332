"""The command that predicts what a set-up can detect."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from echowatch.cli.progress import counting
from echowatch.cli.read_options import with_read_options
from echowatch.cli.replay import Scheduler
from echowatch.errors import InputError
from echowatch.formats.options import ReadOptions
from echowatch.monitor.options import Method, Options

app = typer.Typer()

FINE_SIGMAS = (0.5, 0.75, 1.0, 1.5, 2.0, 3.0)
WIDE_SIGMAS = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0)  # For noise that may not average away.


class Conditions(StrEnum):
    PLANT = "plant"
    OUTDOORS = "outdoors"
    HARSH = "harsh"
    LABORATORY = "laboratory"


@app.command()
@with_read_options
def plan(
    read_options: ReadOptions,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Healthy readings. With none, it simulates."),
    ] = None,
    sigmas: Annotated[
        list[float] | None, typer.Option(help="A defect's echo, in noise deviations. Repeatable.")
    ] = None,
    method: Annotated[
        list[Method] | None, typer.Option(help="Repeat it to compare methods. [default: default]")
    ] = None,
    baselines: Annotated[
        int, typer.Option(help="Readings that the baseline is learnt from.")
    ] = 100,
    healthy: Annotated[
        int | None,
        typer.Option(help="Readings from then until the defect. [default: 700, or to suit PATH]"),
    ] = None,
    readings: Annotated[int, typer.Option(help="Readings in which it must be found.")] = 100,
    false_alarms_per_year: Annotated[float, typer.Option(help="The channel's budget.")] = 0.01,
    threshold: Annotated[
        float | None, typer.Option(help="Override the budget's threshold.")
    ] = None,
    channel: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of PATH. [default: the first]")
    ] = None,
    conditions: Annotated[
        Conditions | None, typer.Option(help="Around the simulated pipe. [default: plant]")
    ] = None,
    length_m: Annotated[
        float | None, typer.Option(help="Of the simulated pipe. [default: 24]")
    ] = None,
    interval_h: Annotated[
        float | None, typer.Option(help="Between simulated readings. [default: 1]")
    ] = None,
    trials: Annotated[int, typer.Option(help="Defects tried at each size.")] = 60,
    seed: Annotated[int, typer.Option(help="The random draw.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="F", help="Write a .png, .svg or .pdf figure.")
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Find how small a defect is found, how soon, and with how many false alarms."""
    from echowatch.study import plan_text
    from echowatch.study.plan import Question

    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{plot}: a plot's name must end in .png, .svg or .pdf")
    if plot and not plot.parent.is_dir():
        raise InputError(f"--plot: there is no folder {plot.parent}")
    if paths and (conditions, length_m, interval_h) != (None, None, None):
        raise InputError("--conditions, --length-m and --interval-h are for a simulation, not PATH")
    if channel and not paths:
        raise InputError("--channel needs a PATH")
    question = Question(
        tuple(sigmas or (WIDE_SIGMAS if paths or conditions is Conditions.HARSH else FINE_SIGMAS)),
        tuple(method or [Method.DEFAULT]),
        Options(
            baselines=baselines, false_alarms_per_year=false_alarms_per_year, threshold=threshold
        ),
        healthy,
        readings,
        trials,
        seed,
    )
    with counting("trials", trials) as progress:
        if paths:
            from echowatch.formats.series import Series
            from echowatch.study.plan_recorded import one_channel, plan_recorded

            recorded = one_channel(Series(paths, read_options), channel)
            answer = plan_recorded(recorded, question, scheduler, progress)
        else:
            from echowatch.study.plan_simulated import plan_simulated, simulated_site

            site = simulated_site(
                conditions or Conditions.PLANT,
                24.0 if length_m is None else length_m,
                1.0 if interval_h is None else interval_h,
                read_options,
            )
            answer = plan_simulated(site, question, scheduler, progress)
    if as_json:
        print(json.dumps(plan_text.as_json(answer), allow_nan=False))
    else:
        print("\n".join(plan_text.summary(answer)))
    if plot:
        from echowatch.study.plan_plot import write_plot

        write_plot(answer, plot)
