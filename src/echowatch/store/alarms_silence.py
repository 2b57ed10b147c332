"""Silence alarms, and what is remembered of how often each sensor sends."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select

from echowatch.store.alarms import at_sites
from echowatch.store.alarms_model import SILENCE, Action, Alarm
from echowatch.store.alarms_rows import deactivate, locked, open_alarm, record
from echowatch.store.tables import alarms, rhythms, sensors

SensorKey = tuple[str, str]  # Site and sensor.

# One that an operator has closed stays active, so a sensor taken out of service calls only once.
_SILENT = (alarms.c.kind == SILENCE) & alarms.c.active


def silent_sensors(connection: Connection, sites: Sequence[str] = ()) -> set[SensorKey]:
    query = select(alarms.c.site, alarms.c.sensor).where(_SILENT, at_sites(alarms, sites))
    return {(site, sensor) for site, sensor in connection.execute(query)}


def raise_silence(
    connection: Connection, key: SensorKey, since: datetime, detail: str, now: datetime
) -> None:
    columns = {"site": key[0], "sensor": key[1], "source": SILENCE, "kind": SILENCE}
    open_alarm(connection, now, active=True, onset_at=since, detail=detail, **columns)


def clear_silences(
    connection: Connection, hold_s: Mapping[SensorKey, float], now: datetime
) -> None:
    """These sensors were heard again.

    A gateway's sensors return one by one. So while others that fell silent together with a sensor
    are still away, its news waits for theirs, for up to its `hold_s`.
    """
    silent = locked(connection, _SILENT, alarms.c.site.in_({site for site, _ in hold_s}))
    still_away = {(alarm.site, alarm.raised_at) for alarm in silent if _key(alarm) not in hold_s}
    for alarm in silent:
        if _key(alarm) in hold_s:
            wait_s = hold_s[_key(alarm)] if (alarm.site, alarm.raised_at) in still_away else 0
            heard = deactivate(connection, alarm, now)
            record(connection, heard, Action.CLEAR, now, why="Heard again.", hold_s=wait_s)


def _key(alarm: Alarm) -> SensorKey:
    return alarm.site, alarm.sensor


def load_rhythms(connection: Connection, sites: Sequence[str]) -> list[tuple[Any, ...]]:
    """For each sensor that has sent: site, name, last_received_at and state, which may be None."""
    same = (rhythms.c.site == sensors.c.site) & (rhythms.c.sensor == sensors.c.name)
    query = select(sensors.c.site, sensors.c.name, sensors.c.last_received_at, rhythms.c.state)
    query = query.select_from(sensors.outerjoin(rhythms, same))
    has_sent = sensors.c.last_received_at.is_not(None)
    return list(map(tuple, connection.execute(query.where(has_sent, at_sites(sensors, sites)))))


def save_rhythms(connection: Connection, states: Mapping[SensorKey, dict[str, Any]]) -> None:
    rows = [{"site": key[0], "sensor": key[1], "state": state} for key, state in states.items()]
    if rows:
        same = (rhythms.c.site == bindparam("site")) & (rhythms.c.sensor == bindparam("sensor"))
        connection.execute(delete(rhythms).where(same), rows)
        connection.execute(insert(rhythms), rows)
