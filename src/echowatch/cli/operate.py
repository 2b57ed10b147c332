"""Commands that look after a running system."""

import json
from pathlib import Path
from typing import Annotated

import typer

from echowatch.cli.options import Config, Database, database_from
from echowatch.errors import InputError

app = typer.Typer()

Site = Annotated[str | None, typer.Option(metavar="NAME", help="Only this site.")]
Sensor = Annotated[str | None, typer.Option(metavar="NAME", help="Only this sensor.")]
Channel = Annotated[str | None, typer.Option(metavar="NAME", help="Only this channel.")]
Who = Annotated[str | None, typer.Option(metavar="NAME", help="For the record (default: you).")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def status(
    every_channel: Annotated[bool, typer.Option("--all", help="List every channel.")] = False,
    as_json: Json = False,
    config: Config = None,
    database: Database = None,
) -> None:
    """Show the daemons, channels, open alarms, gaps and rejected messages."""
    from echowatch.cli.operate_text import status_lines
    from echowatch.store.status import read_status

    with database_from(config, database) as engine, engine.connect() as connection:
        found = read_status(connection)
    print(json.dumps(found) if as_json else "\n".join(status_lines(found, every_channel)))


@app.command()
def rebaseline(
    site: Annotated[str, typer.Option(metavar="NAME", help="The sensor's site.")],
    sensor: Annotated[str, typer.Option(metavar="NAME", help="The sensor.")],
    why: Annotated[str, typer.Option(metavar="TEXT", help="What was repaired or changed.")],
    channel: Channel = None,
    who: Who = None,
    config: Config = None,
    database: Database = None,
) -> None:
    """Learn a new baseline after a repair or a changed set-up. History stays."""
    from echowatch.store.baselines import add_baseline
    from echowatch.store.fleet import matching_channels

    signature = _signature(who, why)
    with database_from(config, database) as engine, engine.begin() as connection:
        found = matching_channels(connection, site, sensor, channel)
        for row in found:
            add_baseline(connection, row.id, *signature)
    for row in found:
        print(f"{site}/{sensor}/{row.name} will learn a new baseline from its next reading.")
    print("Damage that is there now will count as normal. Open damage alarms stay open.")


@app.command()
def reprocess(
    site: Site = None,
    sensor: Sensor = None,
    who: Who = None,
    why: Annotated[str, typer.Option(metavar="TEXT", help="For the record.")] = "Reprocessed.",
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask cluster.")
    ] = None,
    as_json: Json = False,
    config: Config = None,
    database: Database = None,
) -> None:
    """Score stored readings again under the settings in --config. Earlier results stay."""
    from dataclasses import asdict

    from rich.console import Console
    from rich.progress import track

    from echowatch.cli.operate_text import reprocessed_lines
    from echowatch.settings import load_settings
    from echowatch.study.reprocess import plan_run, work_through

    settings = load_settings(config, database=database)
    run, jobs = plan_run(settings, site, sensor, *_signature(who, why))
    console = Console(stderr=True)
    progress = {"console": console, "transient": True, "disable": not console.is_terminal}
    done = list(track(work_through(jobs, scheduler), "Sensors", len(jobs), **progress))  # type: ignore[arg-type]
    if as_json:
        print(json.dumps({"run": run, "sensors": [asdict(sensor) for sensor in done]}))
    else:
        print("\n".join(reprocessed_lines(done)))
        print(f"Stored as run {run}; `echowatch export --run {run}` writes its scores.")


@app.command()
def export(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write.")] = Path("export"),
    site: Site = None,
    sensor: Sensor = None,
    channel: Channel = None,
    run: Annotated[int, typer.Option(metavar="N", help="Scores from this reprocessing run.")] = 0,
    config: Config = None,
    database: Database = None,
) -> None:
    """Write stored readings as recordings, and their scores as CSV."""
    from echowatch.store.fleet import matching_channels
    from echowatch.study.export import check_run, export_channel

    with database_from(config, database) as engine, engine.connect() as connection:
        check_run(connection, run)
        for row in matching_channels(connection, site, sensor, channel):
            print(*export_channel(connection, row, out, run), sep="\n")


def _signature(who: str | None, why: str) -> tuple[str, str]:
    import getpass

    signature = (who or getpass.getuser()).strip(), why.strip()
    for option, text, most in zip(("--who", "--why"), signature, (200, 2000), strict=True):
        if not (0 < len(text) <= most and text.isprintable()):
            raise InputError(f"{option} needs one line of text, of at most {most} characters")
    return signature
