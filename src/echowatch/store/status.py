"""How the whole system is doing, from the database alone."""

import time
from typing import Any

from sqlalchemy import Connection, func, select

from echowatch.store.alarms import list_alarms
from echowatch.store.fleet import fleet
from echowatch.store.lease import HEARTBEAT_S
from echowatch.store.tables import baselines, channels, daemons, gaps, rejections, sensors

_DAY_S = 86400


def read_status(connection: Connection) -> dict[str, Any]:
    now = time.time()
    return {
        "daemons": _daemons(connection, now),
        "channels": _channels(connection),
        "alarms": [alarm.as_json() for alarm in list_alarms(connection)],
        "gaps": _gaps(connection),
        "rejections_last_day": _rejections(connection, now - _DAY_S),
    }


def _daemons(connection: Connection, now: float) -> list[dict[str, Any]]:
    found = []
    for row in connection.execute(select(daemons).order_by(daemons.c.client_id)):
        vanished = now - row.seen_at > 5 * HEARTBEAT_S and row.problem != "stopped"
        state = "not responding" if vanished else row.problem or "ready"
        names = ("client_id", "host", "sites", "seen_at")
        found.append({name: getattr(row, name) for name in names} | {"state": state})
    return found


def _channels(connection: Connection) -> list[dict[str, Any]]:
    query = (
        fleet()
        .join(baselines, baselines.c.id == channels.c.baseline_id)
        .with_only_columns(
            sensors.c.site,
            sensors.c.name.label("sensor"),
            channels.c.name.label("channel"),
            *channels.c["state", "reason", "readings", "last_received_at"],
            *channels.c["peak_score", "threshold"],
            baselines.c.version.label("baseline"),
        )
        .order_by(sensors.c.site, sensors.c.name, channels.c.name)
    )
    return [dict(row) for row in connection.execute(query).mappings()]


def _gaps(connection: Connection) -> list[dict[str, Any]]:
    names = sensors.c.site, sensors.c.name.label("sensor")
    query = select(*names, gaps.c.missing).join(gaps).where(gaps.c.missing > 0).order_by(*names)
    missing: dict[tuple[str, str], int] = {}
    # Summed here, since SQLite's sum overflows on the gaps of a gateway with random numbers.
    for site, sensor, count in connection.execute(query):
        missing[site, sensor] = missing.get((site, sensor), 0) + count
    return [{"site": key[0], "sensor": key[1], "missing": count} for key, count in missing.items()]


def _rejections(connection: Connection, since: float) -> list[dict[str, Any]]:
    """The five commonest."""
    same = rejections.c["topic", "reason"]
    query = select(*same, func.count().label("messages")).where(rejections.c.received_at >= since)
    query = query.group_by(*same).order_by(func.count().desc()).limit(5)
    return [dict(row) for row in connection.execute(query).mappings()]
