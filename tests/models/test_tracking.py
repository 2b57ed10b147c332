from functools import cache
from unittest.mock import Mock

import psutil
import pytest
from paho.mqtt.publish import multiple
from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError

from benchmarks.models_plate import PATH, plate_readings
from echowatch.acquisition import Acquisition, Trace
from echowatch.daemon.tracking import take_turns
from echowatch.daemon.tracking_faults import TakenOut
from echowatch.daemon.tracking_worker import Worker, WorkerGoneError
from echowatch.monitor.vibration_modes import measure_modes
from echowatch.settings import Settings
from echowatch.simulate.beam_records import beam_acquisitions
from echowatch.store.alarms import list_alarms
from echowatch.store.baselines import add_baseline
from echowatch.store.tables import channels, trackers, tracks
from echowatch.transport.topics import acquisition_topic
from echowatch.transport.wire import encode
from tests.fixtures.daemon import Daemon, ingest
from tests.fixtures.servers import migrated, wait_until

START = 1.7e9
ONSET, READINGS = 32, 44
VIBRATION = Settings(detector={"kind": "vibration", "baselines": 24})
_measured = {}


@cache
def beam(damaged):
    times = [START + 3600 * hour for hour in range(READINGS)]
    return list(beam_acquisitions(times, ONSET if damaged else None, seed=int(damaged)))


def measure_once(record):
    key = record.samples.tobytes()
    if key not in _measured:
        _measured[key] = measure_modes(record)
    return _measured[key]


def catch_up(engine, measure=measure_once):
    while take_turns(engine, TakenOut(pytest.fail), measure=measure):
        pass


def rows(engine, query):
    with engine.connect() as connection:
        return connection.execute(query).all()


def test_steps_and_damaged_state_change_no_score_and_repeat_no_alarm(engine):
    ingest(engine, "lab", "whole", beam(True), VIBRATION)
    for first in range(0, READINGS, 7):
        ingest(engine, "lab", "parts", beam(True)[first : first + 7], VIBRATION)
        catch_up(engine)
        with engine.begin() as connection:
            connection.execute(
                trackers.update().where(trackers.c.next_reading == 42).values(state=b"torn")
            )
    found = rows(
        engine, select(*tracks.c["reading", "mode", "score"]).order_by(*tracks.primary_key)
    )
    assert found[: len(found) // 2] == found[len(found) // 2 :]
    with engine.connect() as connection:
        alarms = list_alarms(connection)
    assert sorted((a.sensor, a.kind) for a in alarms) == [("parts", "damage"), ("whole", "damage")]
    for channel in rows(engine, select(channels)):
        assert (channel.state, channel.last_scored) == ("monitoring", READINGS - 1)
        assert channel.peak_score > channel.threshold


def test_a_new_baseline_during_a_step_discards_the_step(sqlite_url):
    with migrated(sqlite_url) as engine:
        ingest(engine, "lab", "beam", beam(True)[:1], VIBRATION)

        def interrupted(record):
            with engine.begin() as connection:
                add_baseline(connection, 1, "operator", "Repaired.")
            ingest(engine, "lab", "beam", beam(True)[1:3], VIBRATION)
            return measure_once(record)

        take_turns(engine, TakenOut(pytest.fail), measure=interrupted)
        catch_up(engine)
        assert rows(engine, select(tracks.c.reading).distinct()) == [(1,), (2,)]


def test_a_bug_takes_out_one_channel_until_the_next_start(engine):
    ingest(engine, "lab", "buggy", beam(True)[:1], VIBRATION)
    ingest(engine, "lab", "sound", beam(True)[1:20], VIBRATION)

    def buggy(record):
        if (record.samples == beam(True)[0].traces[0].samples).all():
            raise ZeroDivisionError
        return measure_once(record)

    def standing():
        states = rows(engine, select(channels.c.state).order_by(channels.c.id))
        with engine.connect() as connection:
            alarms = [(a.sensor, a.kind) for a in list_alarms(connection) if a.state != "closed"]
        return [state for (state,) in states], alarms

    count_fault = Mock()
    taken_out = TakenOut(count_fault)
    assert [take_turns(engine, taken_out, measure=buggy) for _ in range(3)] == [True, True, False]
    assert rows(engine, select(*trackers.c["channel_id", "next_reading"])) == [(2, 19)]
    assert count_fault.call_count == 1
    assert standing() == (["not_monitored", "learning"], [("buggy", "unusable")])
    catch_up(engine)
    assert standing() == (["learning", "learning"], [])


def test_an_outage_or_a_stopped_worker_is_no_channels_fault(sqlite_url):
    stopped = Worker()
    stopped.stop()
    outage = Mock(side_effect=OperationalError("", None, OSError()))
    with migrated(sqlite_url) as engine:
        ingest(engine, "lab", "beam", beam(True)[:1], VIBRATION)
        for measure, error in ((outage, OperationalError), (stopped.measure, WorkerGoneError)):
            with pytest.raises(error):
                take_turns(engine, TakenOut(pytest.fail), measure=measure)


def test_tar_gives_a_second_opinion_only_where_asked(engine):
    samples, setup, temperatures_c = plate_readings(40)
    samples[30:] += 0.2 * samples[30:].take(range(-300, 7700), axis=1)
    sent = [
        Acquisition((Trace(PATH, row, setup),), START + 3600 * hour, float(temperatures_c[hour]))
        for hour, row in enumerate(samples)
    ]
    ingest(engine, "lab", "asked", sent, Settings(detector={"tar": True, "baselines": 20}))
    ingest(engine, "lab", "other", sent[:1])
    catch_up(engine, measure_modes)
    query = select(tracks.c.reading, func.max(tracks.c.score / tracks.c.threshold))
    shares = dict(rows(engine, query.group_by(tracks.c.reading)))
    assert max(shares[reading] for reading in range(20, 30)) < 1 < shares[39]
    assert rows(engine, select(*tracks.c["channel_id", "model"]).distinct()) == [(1, "tar")]


@pytest.fixture
def vibration_daemon(mosquitto, sqlite_url):
    config = '[detector]\nkind = "vibration"\nbaselines = 24'
    with Daemon(mosquitto.url, sqlite_url, config) as daemon, migrated(sqlite_url) as engine:
        yield daemon.wait_ready(), engine


def test_over_mqtt_lost_stiffness_alarms_once_across_a_kill(mosquitto, vibration_daemon):
    daemon, engine = vibration_daemon

    def send(part):
        messages = [
            (acquisition_topic("lab", sensor), encode(acquisition), 1, False)
            for sensor, damaged in (("sound", False), ("cracked", True))
            for acquisition in beam(damaged)[part]
        ]
        multiple(messages, "127.0.0.1", mosquitto.port)
        wait_until(lambda: rows(engine, select(trackers.c.next_reading)) == [(part.stop,)] * 2, 180)

    send(slice(0, READINGS - 2))
    (alarm,) = daemon.get("/api/v1/alarms").json()
    assert (alarm["sensor"], alarm["kind"]) == ("cracked", "damage")
    children = psutil.Process(daemon.process.pid).children()
    daemon.process.kill()
    wait_until(lambda: not any(c.is_running() and c.status() != "zombie" for c in children))
    daemon.kill()
    daemon.start()
    daemon.wait_ready()
    send(slice(READINGS - 2, READINGS))
    assert [each["id"] for each in daemon.get("/api/v1/alarms").json()] == [alarm["id"]]
