"""The command that runs files through the detector."""

import json
from pathlib import Path
from typing import Annotated

import typer

from echowatch.cli.options import Config
from echowatch.cli.progress import counting
from echowatch.cli.read_options import with_read_options
from echowatch.errors import InputError
from echowatch.formats.options import ReadOptions
from echowatch.monitor.options import Method

app = typer.Typer()

Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]


@app.command()
@with_read_options
def replay(
    paths: Annotated[list[Path], typer.Argument(help="Recordings, instrument files or folders.")],
    read_options: ReadOptions,
    baselines: Annotated[
        int | None, typer.Option(help="Readings that the baseline is learnt from. [default: 100]")
    ] = None,
    channel: Annotated[str | None, typer.Option(metavar="NAME", help="Only this one.")] = None,
    method: Annotated[
        Method | None, typer.Option(help="classic and obs are the published methods.")
    ] = None,
    false_alarms_per_year: Annotated[
        float | None, typer.Option(help="The budget for each channel. [default: 0.01]")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Override the budget's threshold.")
    ] = None,
    config: Config = None,
    sensor: Annotated[
        str | None, typer.Option(metavar="SITE/SENSOR", help="Whose settings in --config apply.")
    ] = None,
    baseline_quality: Annotated[
        bool,
        typer.Option("--baseline-quality", help="Show the baselines' fit by polynomial order."),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="F.html", help="Write a report with plots.")
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Run files through the detector, as the daemon would."""
    from echowatch.study import replay as study
    from echowatch.study import replay_text

    if report and not report.parent.is_dir():
        raise InputError(f"--report: there is no folder {report.parent}")
    settings, section = None, ("", "")
    if config or sensor:
        from echowatch.settings import load_settings

        settings = load_settings(config)
        section = _section(sensor, list(settings.sensors))
    given = {
        "baselines": baselines,
        "method": method,
        "false_alarms_per_year": false_alarms_per_year,
        "threshold": threshold,
    }
    overrides = {name: value for name, value in given.items() if value is not None}
    request = study.Request(
        read_options, overrides, settings, section, channel, bool(report), baseline_quality
    )
    with counting("acquisitions") as progress:
        results = study.replay(paths, request, scheduler, progress)
    if report:
        from echowatch.study.report import write_report

        records = [c.record for result in results for c in result.channels if c.record]
        findings = [finding for result in results for finding in result.findings]
        write_report(
            report, ", ".join(p.name for p in paths[:3]), records, findings, request.layout
        )
    if as_json:
        print(json.dumps(replay_text.as_json(results), allow_nan=False))
    else:
        print("\n".join(replay_text.summary(results)).rstrip())


def _section(sensor: str | None, configured: list[str]) -> tuple[str, str]:
    if sensor is None and len(configured) <= 1:
        sensor = configured[0] if configured else "/"
    elif sensor not in configured:
        raise InputError(
            f"--sensor must be one of those configured: {', '.join(configured) or 'none'}"
        )
    site, _, name = str(sensor).partition("/")
    return site, name
