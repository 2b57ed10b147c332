"""The `echowatch` command."""

import os
import sys

import typer

from echowatch.cli import alarms, files, identify, operate, plan, replay, service, simulate
from echowatch.errors import InputError

app = typer.Typer(
    help="Always-on damage detection for permanently installed ultrasonic sensors.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # Typer's tracebacks can print local variables, which hold passwords.
    pretty_exceptions_enable=False,
)
for group in (service, replay, files, simulate, plan, identify, operate, alarms):
    app.add_typer(group.app)


def main() -> None:
    # The matrices are small. More threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app()
    except InputError as error:
        print(f"echowatch: {error}", file=sys.stderr)
        sys.exit(2)
