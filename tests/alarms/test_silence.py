import random
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import event, insert, update
from sqlalchemy.exc import OperationalError

from echowatch.daemon.silence import SilenceWatch
from echowatch.daemon.silence_rhythm import KEPT_PAUSES, LONGEST_STEP_S, Rhythm
from echowatch.store import alarms
from echowatch.store.alarms_model import Action
from echowatch.store.tables import sensors
from tests.alarms.support import DEFECT, act, apply, drain, read

HOUR, DAY = 3600, 86400
HOURLY = [(HOUR, HOUR)]


def usual_after(pauses):
    """Each pause is the time between two arrivals, and the step between their time stamps."""
    rhythm, stamp = Rhythm(0), 0
    for quiet_s, step_s in [(0, 0), *pauses]:
        rhythm.quiet_s, stamp = quiet_s, stamp + step_s
        rhythm.hear(stamp, 0)
    return rhythm.usual_s


@pytest.mark.parametrize(
    ("pauses", "usual_s"),
    [
        pytest.param(HOURLY * 2, DAY, id="new"),
        pytest.param(HOURLY * 3, HOUR, id="hourly"),
        pytest.param([(0, HOUR)] * 500, HOUR, id="history in a burst"),
        pytest.param(HOURLY * 20 + [(9 * DAY, HOUR)] + [(0, HOUR)] * 215, HOUR, id="backlog"),
        pytest.param(HOURLY * 20 + [(0.01, 0)] * 5000, HOUR, id="burst with a stuck clock"),
        pytest.param((HOURLY * 20 + [(2 * DAY, 2 * DAY)]) * 2, HOUR, id="two outages"),
        pytest.param(([(0, HOUR)] * 23 + [(DAY, HOUR)]) * 30, DAY, id="daily upload"),
        pytest.param(([(0, 10)] * 359 + [(HOUR, 10)]) * 30, HOUR, id="hourly upload"),
        pytest.param((HOURLY * 9 + [(15 * HOUR, 15 * HOUR)]) * 30, 15 * HOUR, id="day shift"),
        pytest.param([(HOUR, -1.7e9), (HOUR, 1.7e9)] * 10, HOUR, id="clock flips to 1970"),
        pytest.param([(7 * DAY, 7 * DAY)] * 5, 7 * DAY, id="weekly"),
        pytest.param([(60, 60)] * 500 + HOURLY * 3, HOUR, id="slowed down"),
        pytest.param(HOURLY * 20 + [(60, 60)] * 600, 60, id="sped up"),
    ],
)
def test_the_usual_interval(pauses, usual_s):
    assert usual_after(pauses) == usual_s


@given(st.lists(st.tuples(st.floats(0, 1e9), st.floats(-1e10, 1e10)), max_size=60))
def test_no_history_can_switch_the_watch_off(arrivals):
    rhythm = Rhythm(0)
    for rhythm.quiet_s, stamp in arrivals:
        rhythm.hear(stamp, 0)
        assert 0 < rhythm.usual_s <= LONGEST_STEP_S
        assert len(rhythm.pauses) <= KEPT_PAUSES


def new_watch(engine, interval_s=None, sites=()):
    return SilenceWatch(engine, lambda: True, 600, lambda *_: interval_s, sites)


def send_hourly(watch, hours=4, clock_s=0):
    for hour in range(hours):
        watch.heard("north", "ring-1", clock_s + hour * HOUR)
        watch.tick(HOUR)


def kinds(engine):
    return [alarm.kind for alarm in read(engine, alarms.list_alarms)]


@pytest.mark.parametrize("clock_s", [0, 4e9])
def test_silence_joins_a_damage_alarm_whatever_the_clock_says(engine, clock_s):
    apply(engine, DEFECT)
    watch = new_watch(engine)
    send_hourly(watch, clock_s=clock_s)
    watch.tick(3 * HOUR - 1)
    assert kinds(engine) == ["damage"]
    watch.tick(1)
    watch.tick(DAY)
    assert kinds(engine) == ["damage", "silence"]
    assert "expected at least every 60 min" in drain(engine)[1].body
    send_hourly(watch, 1)
    assert kinds(engine) == ["damage"]
    assert [message.title for message in drain(engine)] == ["Cleared: Silence at north/ring-1"]


def test_a_closed_silence_stays_closed_until_the_sensor_has_returned(engine):
    watch = new_watch(engine, HOUR)
    send_hourly(watch, 1)
    watch.tick(3 * HOUR)
    act(engine, 1, Action.CLOSE, "taken out of service")
    watch.tick(30 * DAY)
    assert (kinds(engine), len(drain(engine))) == ([], 1)
    send_hourly(watch, 1)
    watch.tick(3 * HOUR)
    assert [message.title for message in drain(engine)] == ["Silence at north/ring-1"]


def test_a_failed_gateway_is_one_message_and_so_is_its_return(engine):
    chance = random.Random(5)
    moments = {f"ring-{n}": chance.randrange(12) for n in range(220)}
    behind_gateway = set(list(moments)[:200])
    watch, told = new_watch(engine), {"mail": [], "mqtt": []}
    for step in range(12 * 11):
        for sensor, moment in moments.items():
            if step % 12 == moment and not (sensor in behind_gateway and 52 <= step < 112):
                watch.heard("north", sensor, step * 300)
        watch.tick(300)
        for receiver in told:
            told[receiver] += drain(engine, receiver)
    for failure, recovery in told.values():
        assert failure.title == "Silence at 200 sensors of north"
        assert recovery.title == "Cleared: Silence at 200 sensors of north"
        assert {notice.alarm.sensor for notice in failure.notices} == behind_gateway
        assert f"and {200 - failure.body.count('north/ring-')} more" in failure.body
    assert kinds(engine) == []


def test_news_of_a_return_does_not_wait_for_ever(engine):
    watch = new_watch(engine, HOUR)
    watch.heard("north", "ring-2", 0)
    send_hourly(watch, 1)
    watch.tick(3 * HOUR)
    send_hourly(watch, 1)
    assert [message.title for message in drain(engine)] == ["Silence at 2 sensors of north"]
    [message] = drain(engine, now=datetime.now(UTC) + timedelta(hours=2))
    assert message.title == "Cleared: Silence at north/ring-1"


def enrol(engine):
    row = {"site": "north", "name": "ring-1", "enrolled_at": 0, "last_received_at": 0}
    read(engine, lambda connection: connection.execute(insert(sensors), row))


def test_restarts_neither_forget_a_silence_nor_repeat_it(engine):
    enrol(engine)
    send_hourly(new_watch(engine))
    new_watch(engine, sites=["south"]).tick(9 * DAY)
    for expected in ([], [], ["silence"], ["silence"]):
        new_watch(engine).tick(HOUR)
        assert kinds(engine) == expected


def test_a_reading_just_before_a_crash_counts(engine):
    enrol(engine)
    new_watch(engine).tick(3 * DAY)
    assert kinds(engine) == ["silence"]
    read(engine, lambda connection: connection.execute(update(sensors), {"last_received_at": 9}))
    new_watch(engine).tick(1)
    assert kinds(engine) == []


def test_a_failed_commit_loses_no_return(engine):
    def refuse(_):
        raise OperationalError("COMMIT", {}, OSError("disk full"))

    watch = new_watch(engine)
    send_hourly(watch)
    watch.tick(DAY)
    event.listen(engine, "commit", refuse, once=True)
    with pytest.raises(OperationalError):
        send_hourly(watch, 1)
    engine.dispose()
    assert kinds(engine) == ["silence"]
    watch.tick(1)
    assert kinds(engine) == []
