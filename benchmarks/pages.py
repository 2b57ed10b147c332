"""How long each page takes over HTTP, with 1,000 channels and over a million readings stored.

A damaged ring, a damaged 12-disc plate and a pipe are scored by the daemon's own code. The pipe's
rows are then copied: end to end into one channel with ten years of hourly results, and sideways
into the rest of the fleet. The sideways copies keep the arrays of one reading in 24, as retention
would. Every page that is timed shows channels with all their results.
"""

import logging
import statistics
import tempfile
import time
from datetime import UTC, datetime
from itertools import islice

from sqlalchemy import case, func, literal, select

from benchmarks.figures import Figure, main
from echowatch.daemon.logs import configure_logs
from echowatch.settings import settings_from
from echowatch.simulate.scenarios import INTERVAL_S, SCENARIOS
from echowatch.store import alarms, views
from echowatch.store.alarms_silence import raise_silence
from echowatch.store.baselines import add_baseline
from echowatch.store.columns import Packed
from echowatch.store.portraits import load_portrait, save_portrait
from echowatch.store.tables import channels, indications, readings, rejections, results, sensors
from tests.fixtures.browser import served
from tests.fixtures.daemon import ingest
from tests.fixtures.servers import Postgres, migrated

LIMIT_MS = 300
REQUESTS = 9
PIPE_READINGS = 1000
START = 1_480_000_000.0
SCORED = {"ring": ("ring", 300), "plate": ("plate", 230), "pipe": ("sudden", PIPE_READINGS)}


def measure(quick: bool = False) -> list[Figure]:
    configure_logs(logging.ERROR)
    size = {"fleet": 100, "repeats": 3} if quick else {"fleet": 1000, "repeats": 88}
    with tempfile.TemporaryDirectory() as folder:
        figures = _time_pages("SQLite", f"sqlite:///{folder}/pages.db", **size)
    with Postgres() as server:
        return figures + _time_pages("PostgreSQL", server.create_database(), **size)


def _time_pages(name, url, fleet, repeats):
    with migrated(url) as engine:
        _score(engine)
        with engine.begin() as connection:
            [pipe] = views.list_channels(connection, sensor="pipe")
            _widen(connection, pipe, fleet)
            _lengthen(connection, pipe, repeats)
            _trouble(connection)
            if engine.name == "postgresql":
                connection.exec_driver_sql("ANALYZE")  # As autovacuum would have, over the years.
            paths = _paths(connection, pipe)
            stored = [
                connection.scalar(select(func.count()).select_from(t)) for t in (channels, readings)
            ]
        figures = [Figure(f"{name}: stored", "{:,} channels, {:,} readings".format(*stored))]
        with served(engine) as client:
            return figures + [
                _time(client, f"{name}: {page}", path) for page, path in paths.items()
            ]


def _time(client, name, path):
    times_ms = []
    for _ in range(REQUESTS):
        started = time.perf_counter()
        response = client.get(path).raise_for_status()
        times_ms.append(1e3 * (time.perf_counter() - started))
    median_ms = statistics.median(times_ms)
    result = f"{median_ms:.0f} ms (first {times_ms[0]:.0f} ms, {len(response.content) // 1000} kB)"
    return Figure(name, result, f"under {LIMIT_MS} ms", median_ms < LIMIT_MS)


def _paths(connection, pipe):
    damage = {a.sensor: a.id for a in reversed(alarms.list_alarms(connection)) if a.latches}
    sensor = {channel.sensor: channel.sensor_id for channel in views.list_channels(connection)}
    return {
        "fleet": "/",
        "12-channel ring": f"/sensors/{sensor['ring']}",
        "66-path plate": f"/sensors/{sensor['plate']}",
        "longest channel": f"/channels/{pipe.id}",
        "alarms": "/alarms",
        **{f"alarm on the {name}": f"/alarms/{damage[name]}" for name in SCORED},
        "alarm report": f"/alarms/{damage['pipe']}/report",
        "rejections": "/rejections",
        "API channels": "/api/v1/channels",
        "API alarms": "/api/v1/alarms",
    }


def _score(engine):
    for name, (scenario, count) in SCORED.items():
        sensor = SCENARIOS[scenario].sensors[name]
        settings = settings_from({"sensors": {f"plant/{name}": sensor.settings}})
        ingest(engine, "plant", name, islice(sensor.stream(0, START), count), settings)


def _copy(connection, table, where, **changed):
    kept = [column for column in table.c if column.name != "id"]
    source = select(*(changed.get(column.name, column) for column in kept)).where(where)
    connection.execute(table.insert().from_select(kept, source))


def _widen(connection, pipe, fleet):
    portrait = load_portrait(connection, pipe.baseline_id)
    for number in range(len(views.list_channels(connection)), fleet):
        row = {"site": f"site-{number % 20}", "name": f"pipe-{number}", "enrolled_at": START}
        sensor_id = connection.scalar(sensors.insert().returning(sensors.c.id), row)
        _copy(connection, channels, channels.c.id == pipe.id, sensor_id=literal(sensor_id))
        channel_id = connection.scalar(select(channels.c.id).filter_by(sensor_id=sensor_id))
        baseline_id = add_baseline(connection, channel_id, "benchmark", "copy", first_reading=0)
        connection.execute(channels.update().filter_by(id=channel_id), {"baseline_id": baseline_id})
        save_portrait(connection, baseline_id, portrait)
        ids = {"channel_id": literal(channel_id), "baseline_id": literal(baseline_id)}
        for table in (readings, results):
            arrays = [column for column in table.c if isinstance(column.type, Packed)]
            thinned = {c.name: case((table.c.reading % 24 == 0, c)) for c in arrays}
            _copy(connection, table, table.c.channel_id == pipe.id, **ids, **thinned)


def _lengthen(connection, pipe, repeats):
    for shift in range(PIPE_READINGS, repeats * PIPE_READINGS, PIPE_READINGS):
        for table, own in [
            (readings, readings.c.channel_id == pipe.id),
            (results, results.c.channel_id == pipe.id),
            (indications, indications.c.baseline_id == pipe.baseline_id),
        ]:
            later = {"reading": table.c.reading + shift, "time": table.c.time + shift * INTERVAL_S}
            _copy(connection, table, own & (table.c.reading < PIPE_READINGS), **later)
    total = {"readings": repeats * PIPE_READINGS}
    connection.execute(channels.update().filter_by(id=pipe.id), total)


def _trouble(connection):
    """A failed gateway, and one that sends nonsense."""
    now = datetime.now(UTC)
    for key in connection.execute(select(sensors.c.site, sensors.c.name).limit(200)).all():
        raise_silence(connection, tuple(key), now, "Nothing has come for 3 h.", now)
    row = {"received_at": START, "topic": "echowatch/v1/in/a/b/json", "reason": "not JSON"}
    connection.execute(
        rejections.insert(), [row | {"size_bytes": 999, "payload": b"x" * 999}] * 10_000
    )


if __name__ == "__main__":
    main(measure)
