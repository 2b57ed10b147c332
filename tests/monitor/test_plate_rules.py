import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echowatch.monitor.layout import Layout
from echowatch.monitor.outcome import AlarmKind, Axis
from echowatch.monitor.plate_map import damage_map
from tests.monitor.fake_monitors import FakeSensor, seen, trouble

AXIS = Axis(12e-6, 2.5e-6, 120, 250e3, 20e-6, None)
DISCS = tuple(
    (0.3 + 0.25 * math.cos(n * math.tau / 8), 0.3 + 0.2 * math.sin(n * math.tau / 8))
    for n in range(8)
)
LAYOUT = Layout(discs=DISCS, group_speed_m_s=5000)
PATHS = [f"250kHz-{a}-{b}" for a, b in combinations(range(1, 9), 2)]


def arrival_s(path, point):
    return sum(math.dist(end, point) for end in LAYOUT.ends(path)) / 5000


def score_with(first_s, height):
    """A first arrival, and a slower mode with twice its amplitude."""
    pulses = [np.exp(-(((AXIS.times_s - t) / 5e-6) ** 2)) for t in (first_s, first_s + 35e-6)]
    return 5 + height * (pulses[0] + 4 * pulses[1])


@pytest.fixture
def plate():
    sensor = FakeSensor(LAYOUT, PATHS, AXIS)
    for monitor in sensor.values():
        monitor.score = np.full(AXIS.cells, 8.0)
    return sensor


def change(plate, paths, point, height, first=200):
    for path in paths:
        time_s = arrival_s(path, point)
        plate[path].score = np.maximum(plate[path].score, score_with(time_s, height))
        plate[path].indications += (seen(0, first=first, arrival_s=time_s, score=4 * height),)


def paths_of(disc):
    return [path for path in PATHS if disc in LAYOUT.path(path)]


@given(x_m=st.floats(0.12, 0.48), y_m=st.floats(0.15, 0.45), height=st.floats(30, 1e6))
def test_the_map_peaks_at_the_first_arrivals_despite_louder_ones(x_m, y_m, height):
    scores = {p: (AXIS, score_with(arrival_s(p, (x_m, y_m)), height), 22) for p in PATHS}
    scores[PATHS[0]] = (AXIS, score_with(200e-6, 1e9), 22)
    found = damage_map(LAYOUT, scores)
    assert math.dist(found.peak, (x_m, y_m)) < 0.006
    assert 0.6 < found.values.max() <= 1


def test_there_is_no_map_without_three_placed_discs():
    score = (AXIS, score_with(1e-4, 100), 22)
    assert damage_map(LAYOUT, {"250kHz-1-2": score, "250kHz-1-99": score}) is None
    assert damage_map(Layout(), dict.fromkeys(PATHS, score)) is None


def test_each_defect_is_one_finding(plate):
    change(plate, PATHS, (0.2, 0.25), 100)
    assert [plate.acquire() for _ in range(5)] == [["raised"], [], [], [], []]
    nearer = [p for p in PATHS if arrival_s(p, (0.42, 0.36)) < arrival_s(p, (0.2, 0.25)) - 15e-6]
    change(plate, nearer, (0.42, 0.36), 100, first=205)
    assert [plate.acquire() for _ in range(7)] == [[], [], [], [], ["raised"], ["refined"], []]
    places = [(finding.x_m, finding.y_m) for finding in plate.known.values()]
    assert np.allclose(places, [(0.2, 0.25), (0.42, 0.36)], atol=0.005)


def test_a_disc_that_fails_after_damage_is_no_second_defect(plate):
    change(plate, PATHS, (0.2, 0.25), 100)
    plate.acquire()
    plate.acquire()
    change(plate, paths_of(1), DISCS[0], 100, first=204)
    for _ in range(10):
        plate.acquire()
    assert [finding.kind for finding in plate.known.values()].count("damage") == 1


@pytest.mark.parametrize("discs", [[3], [3, 7]])
def test_discs_that_fail_path_by_path_are_sensor_faults(plate, discs):
    for index in range(7):
        for disc in discs:
            change(plate, [paths_of(disc)[index]], DISCS[disc - 1], 20)
        assert plate.acquire() == []
    for disc in discs:
        change(plate, paths_of(disc), DISCS[disc - 1], 500)
    assert [plate.acquire() for _ in range(2)] == [["raised"] * len(discs), []]
    told = [(f.kind, f.landmark, (f.x_m, f.y_m)) for f in plate.known.values()]
    assert told == [("coupling", f"disc {disc}", DISCS[disc - 1]) for disc in discs]


def test_damage_beside_a_disc_is_no_fault_of_that_disc(plate):
    beside = (DISCS[2][0], DISCS[2][1] - 0.02)
    change(plate, paths_of(3), beside, 500)
    change(plate, ["250kHz-1-2", "250kHz-4-5", "250kHz-6-7", "250kHz-1-8"], beside, 20)
    for _ in range(3):
        plate.acquire()
    assert [finding.kind for finding in plate.known.values()] == ["damage"]


def test_a_disc_that_only_loses_signal_is_blamed_but_a_whole_plate_is_not(plate):
    changes = []
    for own, rest in ((0.7, 0.7), (0.9, 1), (0.8, 1), (0.9, 1), (0.97, 1)):
        for path, monitor in plate.items():
            monitor.gain = own if path in paths_of(3) else rest
        changes.append(plate.acquire())
    assert changes == [[], [], ["raised"], [], ["cleared"]]
    assert (plate.known[0].kind, plate.known[0].landmark) == ("coupling", "disc 3")


def test_damage_is_still_found_after_a_disc_has_died(plate):
    for path in paths_of(3):
        plate[path].troubles = (trouble(AlarmKind.DEAD),)
    assert plate.acquire() == ["raised"]
    change(plate, set(PATHS) - set(paths_of(3)), (0.2, 0.25), 100)
    assert plate.acquire() == ["raised"]
    for monitor in plate.values():
        monitor.troubles = ()
    assert plate.acquire() == ["cleared"]
    assert [(f.kind, f.active) for f in plate.known.values()] == [("dead", False), ("damage", True)]


def test_a_dead_instrument_is_one_fault_and_no_disc_is_blamed(plate):
    for monitor in plate.values():
        monitor.troubles = (trouble(AlarmKind.DEAD),)
    assert plate.acquire() == ["raised"]
    assert plate.known[0].landmark is None


def test_a_few_paths_of_many_are_not_damage(plate):
    change(plate, ["250kHz-1-2", "250kHz-3-4", "250kHz-5-6"], (0.4, 0.4), 1e4)
    assert plate.acquire() == []


@pytest.mark.parametrize(("others_point_m", "changes"), [(0.0, ["raised"]), (0.15, [])])
def test_faint_paths_bear_out_one_indication_only_at_its_place(plate, others_point_m, changes):
    for path in PATHS:
        first_s = arrival_s(path, (0.2 + others_point_m, 0.25))
        plate[path].score = 3 + 9 * np.exp(-(((AXIS.times_s - first_s) / 5e-6) ** 2))
    assert plate.acquire() == []
    plate["250kHz-4-5"].score[:] = 3
    change(plate, ["250kHz-4-5"], (0.2, 0.25), 20)
    assert plate.acquire() == changes


def test_one_path_of_a_few_alarms_once_its_discs_are_cleared_of_blame(plate):
    for path in [path for path in PATHS if max(LAYOUT.path(path)) > 4]:
        del plate[path]
    change(plate, PATHS[:1], (0.4, 0.4), 20)
    assert plate.acquire() == []
    change(plate, PATHS[:1], (0.4, 0.4), 200)
    assert plate.acquire() == ["raised"]
    assert plate.known[0].kind == "damage"


@pytest.mark.parametrize("paths", [["300kHz-1-2"], ["300kHz-1-2", "300kHz-1-3", "300kHz-1-4"]])
def test_with_no_witnesses_or_positions_a_change_is_one_alarm_at_once(paths):
    plate = FakeSensor(Layout(), paths, AXIS)
    for monitor in plate.values():
        monitor.indications = (seen(0, arrival_s=1e-4, score=23),)
    assert [plate.acquire() for _ in range(2)] == [["raised"], []]
    assert (plate.known[0].kind, plate.known[0].x_m) == ("damage", None)
