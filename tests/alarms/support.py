"""Findings to store, and a look at what would be sent."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from echowatch.daemon.notify_message import compose
from echowatch.monitor.finding import AlarmEvent, Change, Finding
from echowatch.monitor.outcome import AlarmKind
from echowatch.store import alarms, outbox

# apprise's own mail plugin imports it.
USES_APPRISE = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")
NOW = datetime(2026, 3, 2, 12, tzinfo=UTC)
DEFECT = Finding(
    number=0,
    kind=AlarmKind.DAMAGE,
    channel="forward",
    channels=("forward",),
    reading=210,
    time=NOW.timestamp(),
    onset_reading=207,
    onset_time=NOW.timestamp() - 3 * 3600,
    distance_m=12.4,
    amplitude=0.02,
    amplitude_low=0.018,
    amplitude_high=0.022,
    sigmas=3.1,
    cross_section_percent=1.5,
    clock_hour=11.8,
    landmark="weld W2",
)
DEAD = Finding(1, AlarmKind.DEAD, "backward", ("backward",), 9, NOW.timestamp(), 7, NOW.timestamp())


def apply(engine, finding, change=Change.RAISED, site="north", sensor="ring-1", now=NOW, **fields):
    event = AlarmEvent(change, replace(finding, **fields))
    with engine.begin() as connection:
        alarms.apply_events(connection, site, sensor, [event], now)


def act(engine, alarm_id, action, why="seen", who="operator", until=None, now=NOW):
    with engine.begin() as connection:
        return alarms.act(connection, alarm_id, action, who, why, now, until)


def read(engine, query, *arguments, **options):
    with engine.begin() as connection:
        return query(connection, *arguments, **options)


def drain(engine, receiver="mail", now=None, sites=()):
    """Mark what is due to the receiver as sent, and return the messages."""
    now, messages = now or datetime.now(UTC), []
    with engine.begin() as connection:
        outbox.address_notices(connection, ["mail"], sites)
        while notices := outbox.next_message(connection, receiver, now, sites):
            messages.append(compose(notices, "http://plant.example"))
            outbox.record_attempt(connection, notices, now)
    return messages
