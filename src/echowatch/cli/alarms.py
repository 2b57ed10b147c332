"""Commands that list alarms and act on them."""

import getpass
import json
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from echowatch.cli.options import Config, Database, database_from
from echowatch.errors import InputError

if TYPE_CHECKING:
    from echowatch.store.alarms_model import Alarm

app = typer.Typer()
alarms = typer.Typer(rich_markup_mode=None)
app.add_typer(alarms, name="alarms")

Ids = Annotated[list[int], typer.Argument(metavar="ID...", show_default=False)]
Why = Annotated[str, typer.Option(help="The reason, for the audit trail.", show_default=False)]
Who = Annotated[str | None, typer.Option(help="Your name (default: your login name).")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_SPAN_UNITS_S = {"m": 60, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


@alarms.callback(invoke_without_command=True)
def list_them(
    context: typer.Context,
    site: Annotated[str | None, typer.Option(help="Only this site.")] = None,
    sensor: Annotated[str | None, typer.Option(help="Only this sensor.")] = None,
    closed: Annotated[bool, typer.Option("--all", help="Include closed alarms.")] = False,
    as_json: Json = False,
    config: Config = None,
    database: Database = None,
) -> None:
    """List the open alarms, worst first, or act on one."""
    if context.invoked_subcommand:
        if site or sensor or closed:
            raise InputError("--site, --sensor and --all choose what is listed, not what to act on")
        if as_json and context.invoked_subcommand != "show":
            raise InputError("--json is for the list of alarms, and for show")
        # The database may be named on either side of the action.
        shared = {"config": config, "database": database, "as_json": as_json}
        context.default_map = {context.invoked_subcommand: shared}
        return
    from echowatch.store.alarms import list_alarms

    with database_from(config, database) as engine, engine.connect() as connection:
        found = list_alarms(connection, site=site, sensor=sensor, closed=closed)
    if as_json:
        print(json.dumps([alarm.as_json() for alarm in found]))
    elif found:
        _print_table(("id", "state", "alarm", "size", "since"), map(_summary, found))
    else:
        print("No alarms." if closed else "No open alarms.")


@alarms.command()
def show(
    alarm_id: Annotated[int, typer.Argument(metavar="ID")],
    as_json: Json = False,
    config: Config = None,
    database: Database = None,
) -> None:
    """Show an alarm and its audit trail."""
    from echowatch.store.alarms import get_alarm, history
    from echowatch.store.alarms_text import facts, headline, moment, one_line

    with database_from(config, database) as engine, engine.connect() as connection:
        alarm, trail = get_alarm(connection, alarm_id), history(connection, alarm_id)
    if as_json:
        print(json.dumps(alarm.as_json() | {"history": [entry.as_json() for entry in trail]}))
        return
    print(*map(one_line, [headline(alarm), *facts(alarm), ""]), sep="\n")
    rows = ((moment(entry.at), entry.action.past, entry.who, entry.why) for entry in trail)
    _print_table(("when", "what", "who", "why"), rows)


@alarms.command()
def acknowledge(
    ids: Ids, why: Why = "", who: Who = None, config: Config = None, database: Database = None
) -> None:
    """Say that someone is dealing with it."""
    _act("acknowledge", ids, who, why, config, database)


@alarms.command()
def shelve(
    ids: Ids,
    until: Annotated[
        str, typer.Option(help="A span such as 8h or 3d, or a local time such as 2027-03-01T06:00.")
    ],
    why: Why,
    who: Who = None,
    config: Config = None,
    database: Database = None,
) -> None:
    """Set it aside for a time, after which it calls again."""
    _act("shelve", ids, who, why, config, database, _parse_until(until))


@alarms.command()
def unshelve(
    ids: Ids, why: Why = "", who: Who = None, config: Config = None, database: Database = None
) -> None:
    """Bring it back before its time."""
    _act("unshelve", ids, who, why, config, database)


@alarms.command()
def close(
    ids: Ids, why: Why, who: Who = None, config: Config = None, database: Database = None
) -> None:
    """Close it. Damage is still followed, and calls again if it grows."""
    _act("close", ids, who, why, config, database)


@alarms.command()
def note(
    ids: Ids, why: Why, who: Who = None, config: Config = None, database: Database = None
) -> None:
    """Add to its audit trail."""
    _act("note", ids, who, why, config, database)


@alarms.command()
def test(config: Config = None) -> None:
    """Send a test message to each configured receiver."""
    from echowatch.daemon.notify_message import Message
    from echowatch.daemon.notify_receivers import AppriseReceiver, Undelivered
    from echowatch.settings import load_settings

    settings = load_settings(config)
    if not settings.notify.receivers:
        raise InputError("no receiver is configured under [notify.receivers]")
    url = settings.http.url
    message = Message("Test from echowatch", f"This is only a test. Alarms will link to {url}", url)
    failed = False
    for name, secret in settings.notify.receivers.items():
        try:
            AppriseReceiver(name, secret.get_secret_value()).deliver(message)
            print(f"{name}: sent")
        except Undelivered as error:
            print(f"{name}: not sent: {error}")
            failed = True
    raise typer.Exit(int(failed))


def _act(
    action: str,
    ids: list[int],
    who: str | None,
    why: str,
    config: Path | None,
    database: str | None,
    until: datetime | None = None,
) -> None:
    """Act on all of the alarms, or on none."""
    from echowatch.store.alarms import act
    from echowatch.store.alarms_model import Action
    from echowatch.store.alarms_text import headline, one_line, status

    name, now = who or getpass.getuser(), datetime.now(UTC)
    with database_from(config, database) as engine, engine.begin() as connection:
        done = [act(connection, i, Action(action), name, why, now, until) for i in sorted(set(ids))]
    for alarm in done:
        print(one_line(f"Alarm {alarm.id} is {status(alarm)}: {headline(alarm)}"))


def _parse_until(text: str) -> datetime:
    span = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([a-z]+)", text.strip().lower())
    try:
        if span and span[2] in _SPAN_UNITS_S:
            return datetime.now(UTC) + timedelta(seconds=float(span[1]) * _SPAN_UNITS_S[span[2]])
        return datetime.fromisoformat(text.strip()).astimezone(UTC)
    except ValueError, OverflowError:
        expected = "a span such as 30min, 8h, 3d or 2w, or a time such as 2027-03-01T06:00"
        raise InputError(f"--until must be {expected}, not {text!r}") from None


def _summary(alarm: Alarm) -> tuple[str, ...]:
    from echowatch.store.alarms_text import headline, moment, size

    brief_size = size(alarm).partition(", ")[0]
    return str(alarm.id), alarm.state, headline(alarm), brief_size, moment(alarm.onset_at)


def _print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """One line to a row, so that it can be piped into grep."""
    from echowatch.store.alarms_text import one_line

    lines = [headings, *([one_line(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())
