import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from echowatch.errors import InputError
from echowatch.monitor.finding import AlarmEvent, Change
from echowatch.store import alarms
from echowatch.store.alarms_model import OPERATOR_ACTIONS, Action, State, UnknownAlarm, WrongState
from tests.alarms.support import DEAD, DEFECT, NOW, act, apply, drain, read
from tests.fixtures.servers import migrated

LATER = NOW + timedelta(hours=8)
WAYS_IN = {"acknowledged": Action.ACKNOWLEDGE, "shelved": Action.SHELVE, "closed": Action.CLOSE}
# The states after acknowledge, shelve, unshelve, close and note, as the manual gives them.
EXPECTED = {
    "raised": ["acknowledged", "shelved", None, "closed", "raised"],
    "acknowledged": [None, "shelved", None, "closed", "acknowledged"],
    "shelved": ["acknowledged", "shelved", "raised", "closed", "shelved"],
    "closed": [None, None, None, None, "closed"],
}


@pytest.fixture
def sqlite(sqlite_url):
    with migrated(sqlite_url) as engine:
        yield engine


def alarm_in(engine, state, number):
    apply(engine, DEFECT, number=number)
    if state in WAYS_IN:
        act(engine, number + 1, WAYS_IN[state], until=LATER)
    return read(engine, alarms.get_alarm, number + 1)


def titles(engine):
    return [message.title.partition(" at ")[0] for message in drain(engine)]


def test_every_action_in_every_state(engine):
    number = 0
    for state, outcomes in EXPECTED.items():
        for action, expected in zip(OPERATOR_ACTIONS, outcomes, strict=True):
            alarm = alarm_in(engine, state, number)
            number += 1
            before = read(engine, alarms.history, alarm.id)
            assert (action in alarm.actions) == (expected is not None)
            if expected is None:
                with pytest.raises(WrongState, match=f"is {state}"):
                    act(engine, alarm.id, action, until=LATER)
                assert read(engine, alarms.history, alarm.id) == before
                continue
            after = act(engine, alarm.id, action, why="because", who="inspector", until=LATER)
            *earlier, entry = read(engine, alarms.history, alarm.id)
            assert (after.state, entry.state, earlier) == (expected, expected, before)
            assert (entry.action, entry.who, entry.at) == (action, "inspector", NOW)
            assert entry.why.startswith("because")
            assert after.shelved_until == (LATER if expected == "shelved" else None)


@pytest.mark.parametrize("state", EXPECTED)
def test_growth_calls_again_whatever_was_done(sqlite, state):
    alarm_in(sqlite, state, 0)
    drain(sqlite)
    apply(sqlite, DEFECT, Change.REFINED, amplitude=0.021)
    assert read(sqlite, alarms.get_alarm, 1).state == state
    assert drain(sqlite) == []
    apply(sqlite, DEFECT, Change.GREW, amplitude=0.04)
    [alarm] = read(sqlite, alarms.list_alarms)
    assert (alarm.id, alarm.state, alarm.shelved_until) == (1, State.RAISED, None)
    assert read(sqlite, alarms.history, 1)[-1].amplitude == 0.04
    assert titles(sqlite) == ["Growing: Damage"]


def test_damage_latches_and_a_sensor_fault_clears(engine):
    for change, active in ((Change.RAISED, True), (Change.CLEARED, False)):
        apply(engine, DEFECT, change, active=active)
        apply(engine, DEAD, change, active=active)
    assert [alarm.kind for alarm in read(engine, alarms.list_alarms)] == ["damage"]
    assert titles(engine) == ["Damage", "Dead sensor", "Cleared: Dead sensor"]


def test_findings_come_back_and_a_repeat_raises_nothing(engine):
    for finding in (DEAD, DEFECT, DEFECT):
        apply(engine, finding)
    modal = [AlarmEvent(Change.RAISED, replace(DEFECT, channel="beam"))]
    read(engine, alarms.apply_events, "north", "ring-1", modal, NOW, source="modes")
    act(engine, 2, Action.CLOSE)
    assert read(engine, alarms.known_findings, "north", "ring-1") == [DEFECT, DEAD]
    assert len(drain(engine)) == 3


def test_odd_figures_and_a_mad_clock_are_stored(engine):
    apply(engine, DEFECT, amplitude=np.nan, score=np.inf, sigmas=np.float64(2), onset_time=1e15)
    [alarm] = read(engine, alarms.list_alarms)
    as_json = json.loads(json.dumps(alarm.as_json(), allow_nan=False))
    assert (as_json["amplitude"], as_json["score"], as_json["sigmas"]) == (None, None, 2)


def test_a_new_baseline_leaves_damage_open(engine):
    apply(engine, DEFECT)
    apply(engine, DEAD)
    retire = (alarms.retire_findings, "north", "ring-1", "fitter", "new ring", NOW)
    read(engine, *retire, channel="backward")
    assert [f.active for f in read(engine, alarms.known_findings, "north", "ring-1")] == [1, 0]
    read(engine, *retire)
    [alarm] = read(engine, alarms.list_alarms)
    assert (alarm.kind, alarm.state, alarm.finding.active) == ("damage", State.RAISED, False)
    entry = read(engine, alarms.history, alarm.id)[-1]
    assert (entry.who, entry.why) == ("fitter", "New baseline: new ring")


def test_shelving_ends_on_time(engine):
    alarm_in(engine, "shelved", 0)
    drain(engine)
    read(engine, alarms.expire_shelvings, LATER - timedelta(seconds=1))
    read(engine, alarms.expire_shelvings, LATER, ["south"])
    assert drain(engine) == []
    read(engine, alarms.expire_shelvings, LATER)
    assert titles(engine) == ["No longer shelved: Damage"]


def test_a_shelved_fault_may_come_and_go_in_peace(engine):
    apply(engine, DEAD)
    act(engine, 1, Action.SHELVE, until=LATER)
    drain(engine)
    for number in (1, 2):
        apply(engine, DEAD, Change.CLEARED, number=number, active=False)
        apply(engine, DEAD, number=number + 1)
    assert [alarm.state for alarm in read(engine, alarms.list_alarms)] == [State.SHELVED]
    assert drain(engine) == []
    apply(engine, DEAD, Change.CLEARED, number=3, active=False)
    apply(engine, DEAD, number=4, now=LATER)
    assert titles(engine) == ["Dead sensor"]


def test_shelving_one_defect_does_not_hide_another(sqlite):
    alarm_in(sqlite, "shelved", 0)
    assert alarm_in(sqlite, "raised", 1).state == State.RAISED


def test_worst_first(engine):
    for number, state in enumerate(["raised", "closed", "shelved", "acknowledged"]):
        alarm_in(engine, state, number)
    apply(engine, DEAD, number=4)
    assert [alarm.id for alarm in read(engine, alarms.list_alarms, closed=True)] == [1, 4, 3, 5, 2]
    assert read(engine, alarms.list_alarms, sensor="ring-2") == []


def test_of_operators_who_act_at_once_one_wins(engine):
    apply(engine, DEFECT)
    with ThreadPoolExecutor(5) as pool:
        tries = [pool.submit(act, engine, 1, Action.CLOSE) for _ in range(5)]
    assert sum(isinstance(attempt.exception(), WrongState) for attempt in tries) == 4
    assert len(read(engine, alarms.history, 1)) == 2


def test_bad_actions_are_refused_by_cause(engine):
    apply(engine, DEFECT)
    for action, options, cause in [
        (Action.CLOSE, {"why": "  "}, "give a reason"),
        (Action.CLOSE, {"who": ""}, "needs the name"),
        (Action.CLEAR, {}, "but not clear"),
        (Action.NOTE, {"why": "a\0b"}, "NUL"),
        (Action.NOTE, {"why": "\udcff"}, "not text"),
        (Action.NOTE, {"why": "x" * 4001}, "longer than"),
        (Action.SHELVE, {}, "time at which it ends"),
        (Action.SHELVE, {"until": NOW}, "in the future"),
        (Action.SHELVE, {"until": NOW + timedelta(days=91)}, "within 90 days"),
    ]:
        with pytest.raises(InputError, match=cause):
            act(engine, 1, action, **options)
    for missing in (2, -1, 10**30):
        with pytest.raises(UnknownAlarm):
            act(engine, missing, Action.ACKNOWLEDGE)
    assert len(read(engine, alarms.history, 1)) == 1
