"""The daemon as a process, against real Mosquitto and real databases."""

import json
import queue
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import paho.mqtt.client as paho
import pytest
from sqlalchemy import text
from typer.testing import CliRunner

from echowatch.cli.main import app
from echowatch.store import tables
from echowatch.transport.inbox import MOST_MESSAGES
from echowatch.transport.receipts import decode_receipts, message_id
from echowatch.transport.topics import acquisition_topic, receipt_topic
from echowatch.transport.wire import encode
from tests.daemon import plant
from tests.daemon.plant import CONFIG, acquisitions, plain_scores, rows, stored_scores
from tests.fixtures.daemon import Daemon
from tests.fixtures.servers import Mosquitto, find_program, migrated, wait_until


@contextmanager
def client(broker, *topics):
    """Yields a paho client whose `inbox` holds the messages on `topics`."""
    mqtt = paho.Client(paho.CallbackAPIVersion.VERSION2)
    mqtt.inbox = queue.Queue()
    mqtt.on_message = lambda client, _, message: client.inbox.put(message)
    mqtt.connect("127.0.0.1", broker.port)
    for topic in topics:
        mqtt.subscribe(topic, 1)
    mqtt.loop_start()
    try:
        yield mqtt
    finally:
        mqtt.disconnect()
        mqtt.loop_stop()


def publish(broker, sent, site="north", encoding="msgpack"):
    payloads = [item if isinstance(item, bytes) else encode(item) for item in sent]
    with client(broker) as mqtt:
        topic = acquisition_topic(site, "ring", encoding)
        for info in [mqtt.publish(topic, payload, 1) for payload in payloads]:
            info.wait_for_publish(60)


def wait_for_readings(daemon, **counts):
    def stored():
        return {c["site"]: c["readings"] for c in daemon.get("/api/v1/channels").json()}

    wait_until(lambda: stored() == counts, what=counts)


def as_listed_json(acquisition):
    [trace] = acquisition.traces
    setup = {name: getattr(trace.setup, name) for name in trace.setup.__slots__}
    traces = [{"channel": trace.channel, "samples": trace.samples.tolist()}]
    fields = {"time": acquisition.time, "temperature_c": acquisition.temperature_c}
    return json.dumps(fields | setup | {"traces": traces})


def test_from_mosquitto_pub_to_a_located_alarm_in_postgresql(mosquitto, postgres_url):
    lines = "".join(f"{as_listed_json(acquisition)}\n" for acquisition in acquisitions())
    command = [find_program("mosquitto_pub"), "-h", "127.0.0.1", "-p", str(mosquitto.port)]
    command += ["-q", "1", "-t", "echowatch/v1/in/north/ring/json", "-l"]
    with Daemon(mosquitto.url, postgres_url, CONFIG) as daemon, migrated(postgres_url) as engine:
        daemon.wait_ready()
        publish(mosquitto, [b"rubbish"] * 3000)
        subprocess.run(command, input=lines, text=True, check=True)
        wait_for_readings(daemon, north=100)

        [alarm] = daemon.get("/api/v1/alarms").json()
        assert alarm["kind"] == "damage"
        assert alarm["distance_m"] == pytest.approx(plant.DISTANCE_M, abs=0.15)
        assert stored_scores(engine) == plain_scores(acquisitions())
        assert len(rows(engine, tables.rejections)) == 3000
        wait_until(lambda: daemon.metric("echowatch_messages_total") == 3100)
        wait_until(lambda: daemon.metric("echowatch_channels", state="monitoring") == 1)
        worst = "SELECT distance_m FROM result_cells WHERE reading = 99 ORDER BY score DESC"
        with engine.connect() as connection:
            assert connection.scalar(text(worst)) == pytest.approx(plant.DISTANCE_M, abs=0.3)


def test_a_real_pipe_in_minimal_messages_scores_as_in_replay(
    daemon, mosquitto, shared_data, tmp_path
):
    """It has no thermometer, and the messages do not say what was transmitted."""
    with np.load(shared_data / "pipe/18kHz-torsional-forward.npz") as recording:
        samples, rate_hz = recording["samples"], float(recording["sample_rate_hz"])
    times = round(time.time()) + 3600 * np.arange(len(samples))
    messages = [
        {"time": at, "sample_rate_hz": rate_hz, "traces": [{"channel": "f", "samples": trace}]}
        for at, trace in zip(times.tolist(), samples.tolist(), strict=True)
    ]
    publish(mosquitto, [json.dumps(message).encode() for message in messages], encoding="json")
    wait_for_readings(daemon, north=len(samples))
    with migrated(daemon.database_url) as engine:
        peaks = [row.peak_score for row in rows(engine, tables.results)]
    assert max(filter(None, peaks[207:212])) >= 10 * max(filter(None, peaks[:207]))

    np.savez(tmp_path / "pipe.npz", samples=samples, sample_rate_hz=rate_hz, time=times)
    done = CliRunner().invoke(app, ["replay", str(tmp_path / "pipe.npz"), "--json"])
    assert peaks == json.loads(done.stdout)["channels"][0]["peak_score"]


def test_a_full_disk_under_the_log_stops_nothing():
    script = "from echowatch.daemon import logs; logs.configure_logs()"
    script += "; logs.structlog.get_logger().warning('full'); print('alive')"
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=full)
    assert done.stdout == b"alive\n"


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_kill_before_the_commit_loses_nothing(mosquitto, sqlite_url, protocol):
    config = f'{CONFIG}broker.protocol = "{protocol}"'
    with Daemon(mosquitto.url, sqlite_url, config) as daemon, migrated(sqlite_url) as engine:
        daemon.wait_ready()
        with engine.connect() as blocker, client(mosquitto, "echowatch/v1/out/#") as listener:
            blocker.exec_driver_sql("BEGIN IMMEDIATE")
            publish(mosquitto, acquisitions()[:60])
            wait_until(lambda: daemon.metric("echowatch_backlog_messages") >= 20)
            daemon.kill()
            statuses = [json.loads(listener.inbox.get(timeout=30).payload) for _ in range(2)]
            assert statuses == [{"status": "online"}, {"status": "offline"}]
        publish(mosquitto, acquisitions()[60:])
        wait_for_readings(daemon.start().wait_ready(), north=100)
        assert stored_scores(engine) == plain_scores(acquisitions())


def test_receipts_a_new_broker_a_second_daemon_and_a_stop(sqlite_url, tmp_path, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
        Mosquitto("allow_anonymous true\nmax_queued_messages 10") as broker,
    ):
        systemd.bind(str(tmp_path / "notify"))
        with Daemon(broker.url, sqlite_url, CONFIG) as daemon:
            daemon.wait_ready()
            assert systemd.recv(99) == b"READY=1" and b"WATCHDOG=1" in systemd.recv(999)
            second = subprocess.run(daemon.command(), cwd=daemon.folder, capture_output=True)
            assert second.returncode == 2 and b"another daemon" in second.stderr

            broker.kill()
            wait_until(lambda: "broker" in daemon.get("/readyz").text)
            broker.start()
            daemon.wait_ready()
            payload = encode(acquisitions()[0])
            with client(broker, receipt_topic("north", "ring")) as gateway:
                for sent, status in [
                    (payload, "stored"),
                    (payload, "duplicate"),
                    (b"", "rejected"),
                ]:
                    gateway.publish(acquisition_topic("north", "ring"), sent, 1)
                    [receipt] = decode_receipts(gateway.inbox.get(timeout=30).payload)
                    assert (receipt.id, receipt.status) == (message_id(sent), status)

            daemon.stop()
            assert daemon.process.returncode == 0 and "Traceback" not in daemon.log
            publish(broker, acquisitions()[1:31])  # The broker keeps ten, and reports success.
            wait_for_readings(daemon.start().wait_ready(), north=11)
            publish(broker, acquisitions()[31:32])
            wait_until(lambda: daemon.metric("echowatch_missing_acquisitions_total") == 20)
            assert daemon.metric("echowatch_messages_total", status="duplicate") == 0


def test_a_database_that_refuses_stalls_or_dies(mosquitto, postgres, postgres_url):
    sent = acquisitions()
    with Daemon(mosquitto.url, postgres_url, CONFIG) as daemon, migrated(postgres_url) as engine:
        daemon.wait_ready()
        with engine.begin() as connection:
            connection.execute(text("ALTER TABLE readings ADD CONSTRAINT no CHECK (reading < 45)"))
        publish(mosquitto, sent[:50])
        wait_until(lambda: daemon.metric("echowatch_database_errors_total") >= 3)
        assert not daemon.ready() and daemon.get("/healthz").status_code == 200
        with engine.begin() as connection:
            connection.execute(text("ALTER TABLE readings DROP CONSTRAINT no"))
        wait_for_readings(daemon.wait_ready(), north=50)

        postgres.pause()
        try:
            publish(mosquitto, [*sent[50:], *[b"rubbish"] * (MOST_MESSAGES + 100)])
            wait_until(lambda: daemon.metric("echowatch_backlog_messages") >= 20)
            assert daemon.metric("echowatch_backlog_messages") <= MOST_MESSAGES
        finally:
            postgres.kill()
            postgres.start()
        wait_until(lambda: daemon.metric("echowatch_messages_total") >= 200 + MOST_MESSAGES)
        assert stored_scores(engine) == plain_scores(sent)
        assert len(rows(engine, tables.alarms)) == 1


def test_a_standby_takes_over_and_other_sites_run_beside_it(mosquitto, postgres_url):
    sent, north = acquisitions(), f'{CONFIG}sites = ["north"]'
    with (
        Daemon(mosquitto.url, postgres_url, north) as first,
        Daemon(mosquitto.url, postgres_url, 'sites = ["south"]') as south,
        migrated(postgres_url) as engine,
    ):
        first.wait_ready(), south.wait_ready()
        with Daemon(mosquitto.url, postgres_url, north) as standby:
            publish(mosquitto, sent[:75])
            publish(mosquitto, sent[:3], "south")
            wait_for_readings(first, north=75, south=3)
            wait_until(lambda: standby.metric("echowatch_standby") == 1)
            assert not standby.ready()
            first.kill()
            publish(mosquitto, sent[75:])
            wait_for_readings(standby.wait_ready(), north=100, south=3)
        [channel] = rows(engine, tables.channels, readings=100)
        assert stored_scores(engine, channel_id=channel.id) == plain_scores(sent)
        assert len(rows(engine, tables.alarms)) == 1


def test_when_the_sites_change_the_new_arrive_and_the_old_stop(mosquitto, sqlite_url):
    sent = acquisitions()
    with Daemon(mosquitto.url, sqlite_url, 'sites = ["north", "south"]') as daemon:
        daemon.wait_ready().stop()
        publish(mosquitto, sent[:2])
        daemon.config = 'sites = ["north", "west"]'
        daemon.start().wait_ready()
        publish(mosquitto, sent[:1], "south")
        publish(mosquitto, sent[:1], "west")
        wait_for_readings(daemon, north=2, west=1)
        assert daemon.metric("echowatch_messages_total", status="rejected") == 0
