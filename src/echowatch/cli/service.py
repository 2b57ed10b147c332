"""Commands that start the daemon."""

from typing import Annotated

import typer

from echowatch.cli.options import Config, Database

app = typer.Typer()

Listen = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="Where to serve the page (default: 127.0.0.1:8080)."),
]


@app.command()
def demo(
    once: Annotated[
        bool, typer.Option("--once", help="Exit after the first damage alarm.")
    ] = False,
    http: Listen = None,
) -> None:
    """Watch a simulated plant, with a broker, the daemon and its page. It needs no set-up."""
    from echowatch.daemon.demo import run_demo

    raise typer.Exit(0 if run_demo(once, http) else 1)


@app.command()
def run(
    config: Config = None,
    broker: Annotated[
        str | None,
        typer.Option(metavar="URL", help="mqtt:// or mqtts://HOST:PORT (default: this machine)."),
    ] = None,
    database: Database = None,
    http: Listen = None,
) -> None:
    """Run the daemon: store and score what gateways publish, and raise alarms."""
    import asyncio

    from echowatch.settings import load_settings

    settings = load_settings(config, broker=broker, database=database, http=http)

    from echowatch.daemon.logs import configure_logs
    from echowatch.daemon.service import serve

    configure_logs()
    asyncio.run(serve(settings))
