"""The daemon's memory: for a large fleet after a crash, and over a very long run."""

import time
from contextlib import closing
from itertools import islice

import psutil

from benchmarks.figures import Figure, main
from benchmarks.load import READINGS_STORED, Tables, payloads, publisher, topics
from echowatch.daemon.ingest import Ingest
from echowatch.settings import Settings
from echowatch.simulate.pipe import Pipe
from echowatch.store import tables as schema
from echowatch.transport.inbox import Delivery
from tests.fixtures.daemon import Daemon, commit_all
from tests.fixtures.servers import Mosquitto, Postgres, migrated

YEAR_READINGS = 8766
# Idle moments save a channel every 16 readings, so a crash leaves 8 to fold again on average.
UNSAVED_READINGS = 8


def resident_bytes(daemon):
    return psutil.Process(daemon.process.pid).memory_info().rss


def fill_with_a_fleet(url, messages, channels):
    """Run one channel for a year. Then copy it, with the readings after its checkpoint."""
    [topic] = topics(1)
    year = [Delivery(topic, payload, time.time()) for payload in islice(messages, YEAR_READINGS)]
    with migrated(url) as engine, engine.connect() as connection:
        writer = Ingest(connection, Settings())
        commit_all(writer, year[:-UNSAVED_READINGS])
        writer.checkpoint_before_a_stop()
        commit_all(writer, year[-UNSAVED_READINGS:])
        copies = {
            schema.sensors: {"id": "n", "name": "'ring-' || n - 1"},
            schema.channels: {"id": "n", "sensor_id": "n", "baseline_id": "n"},
            schema.baselines: {"id": "n", "channel_id": "n"},
            schema.checkpoints: {"baseline_id": "n"},
            schema.readings: {"channel_id": "n"},
        }
        for table, changed in copies.items():
            values = ", ".join(changed.get(column.name, column.name) for column in table.c)
            recent = f"WHERE reading >= {YEAR_READINGS - UNSAVED_READINGS}"
            connection.exec_driver_sql(
                f"INSERT INTO {table.name} ({', '.join(table.c.keys())}) SELECT {values}"
                f" FROM {table.name}, generate_series(2, {channels}) n"
                f" {recent if table is schema.readings else ''}"
            )
        connection.exec_driver_sql("ANALYZE")
        connection.commit()


def restart(broker, url, channels):
    messages = payloads()
    fill_with_a_fleet(url, messages, channels)
    start = time.perf_counter()
    with (
        Daemon(broker.url, url) as daemon,
        publisher(broker) as publish,
        closing(Tables(url)) as db,
    ):
        daemon.wait_ready()
        ready_s, idle = time.perf_counter() - start, resident_bytes(daemon)
        payload = next(messages)
        for topic in topics(channels):
            publish(topic, payload)
        db.wait_for(READINGS_STORED, channels * (YEAR_READINGS + 1))
        scored_s, held = time.perf_counter() - start, resident_bytes(daemon)
        assert db.value("SELECT count(*) FROM channels WHERE state = 'monitoring'") == channels
        cpu_s = sum(psutil.Process(daemon.process.pid).cpu_times()[:2])
        daemon.kill()
    each_kb = (held - idle) / channels / 1e3
    return [
        Figure(f"{channels:,} channels: ready after a crash", f"{ready_s:.1f} s"),
        Figure("  every one has scored again", f"{scored_s:.1f} s", "<= 30 s", scored_s <= 30),
        Figure("  the daemon's CPU time by then", f"{cpu_s:.1f} s"),
        Figure("  the daemon's memory", f"{held / 1e9:.2f} GB", "<= 2 GB", held <= 2e9),
        Figure("  per channel, a year old", f"{each_kb:.0f} kB", "<= 300 kB", each_kb <= 300),
    ]


def long_run(broker, url, readings):
    """Short traces, since a leak is per reading and not per sample."""
    fleet, messages, held_mb = topics(20), payloads(Pipe(welds_m=(2, 4), samples=600)), []
    steps = readings // (100 * len(fleet))
    with (
        Daemon(broker.url, url) as daemon,
        publisher(broker) as publish,
        closing(Tables(url)) as db,
    ):
        daemon.wait_ready()
        for step in range(1, steps + 1):
            for payload in islice(messages, 100):
                for topic in fleet:
                    publish(topic, payload)
            db.wait_for(READINGS_STORED, step * 100 * len(fleet))
            held_mb.append(resident_bytes(daemon) / 1e6)
    early, late = max(held_mb[: steps // 5]), max(held_mb)
    name = f"peak memory by {readings // 5:,} and by {readings:,} readings"
    return [Figure(name, f"{early:.0f} MB, {late:.0f} MB", "flat (5%)", late <= 1.05 * early)]


def measure(quick: bool = False) -> list[Figure]:
    config = "allow_anonymous true\nmax_queued_messages 0"
    with Mosquitto(config) as broker, Postgres(durable=True) as postgres:
        figures = restart(broker, postgres.create_database(), 1000 if quick else 5000)
    with Mosquitto(config) as broker, Postgres() as postgres:
        return figures + long_run(broker, postgres.create_database(), 50_000 if quick else 10**6)


if __name__ == "__main__":
    main(measure)
