from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from echowatch.monitor.layout import Landmark, Layout
from echowatch.monitor.outcome import AlarmKind, ChannelState, Verdict
from tests.monitor.fake_monitors import FakeSensor, seen, trouble

FORWARD, BACKWARD = "24kHz-torsional-forward", "24kHz-torsional-backward"
LOWER = "18kHz-torsional-forward"
VERTICAL, HORIZONTAL = (f"24kHz-flexural-{plane}-forward" for plane in ("vertical", "horizontal"))


@pytest.fixture
def plain():
    return FakeSensor(Layout(), ["a", "b"])


@pytest.fixture
def ring():
    layout = Layout(landmarks=(Landmark("W1", 7.1), Landmark("support", -7.1)))
    return FakeSensor(layout, [FORWARD, BACKWARD, LOWER, VERTICAL, HORIZONTAL])


def test_an_indication_is_raised_at_once_and_latches(plain):
    assert plain.acquire() == []
    plain["a"].indications = (seen(7, first=201),)
    assert plain.acquire() == ["raised"]
    found = plain.known[0]
    assert (found.kind, found.reading, found.onset_reading) == ("damage", 201, 199)
    assert (found.channel, found.distance_m, found.amplitude) == ("a", 7, 10)
    plain["a"].indications = ()
    assert plain.acquire() == []
    assert plain.known[0].active


def test_small_moves_are_not_written_and_only_real_growth_calls_again(plain):
    changes = []
    for sigmas in (10, 10.3, 9.6, 12, 15.2, 16, 16.5, 10, 20, 25):
        plain["a"].indications = (seen(7, sigmas),)
        changes.append("".join(plain.acquire()))
    assert changes == [
        *("raised", "", "", "refined", "refined", "grew"),
        *("", "refined", "refined", "grew"),
    ]


def test_an_indication_that_moves_keeps_its_finding(plain):
    plain["a"].indications = (seen(7),)
    plain.acquire()
    plain["a"].indications = (seen(2.6),)
    assert plain.acquire() == ["refined"]
    assert plain.known[0].distance_m == 2.6


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(1, 23)), unique=True, max_size=8))
def test_each_indication_of_a_plain_channel_is_one_finding(arrivals):
    sensor = FakeSensor(Layout(), ["a", "b"])
    for reading, (channel, distance_m) in enumerate(arrivals, 200):
        sensor[channel].indications += (seen(distance_m, distance_m, reading),)
        assert sensor.acquire() == ["raised"]
    assert [(f.channel, f.distance_m) for f in sensor.known.values()] == arrivals


def test_after_a_new_baseline_the_same_place_alarms_again(plain):
    plain["a"].indications = (seen(7),)
    plain.acquire()
    plain.known[0] = replace(plain.known[0], active=False)
    assert plain.acquire() == ["raised"]
    assert list(plain.known) == [0, 1]


def test_a_fault_is_raised_cleared_and_raised_anew(plain):
    changes = []
    for present in (True, True, False, False, True):
        plain["a"].troubles = (trouble(AlarmKind.DEAD),) * present
        changes.append(plain.acquire())
    assert changes == [["raised"], [], ["cleared"], [], ["raised"]]
    assert [finding.active for finding in plain.known.values()] == [False, True]


def test_channels_share_a_fault_only_if_they_share_its_hardware(plain, ring):
    for monitor in (*plain.values(), *ring.values()):
        monitor.troubles = (trouble(AlarmKind.DEAD), trouble(AlarmKind.THERMOMETER))
    assert (len(plain.acquire()), len(ring.acquire())) == (3, 2)
    assert all(len(finding.channels) == 5 for finding in ring.known.values())


def test_the_thermometer_is_blamed_by_half_the_strong_channels_and_cleared_by_all(ring):
    changes = []
    for doubters in ([VERTICAL, HORIZONTAL, FORWARD], [FORWARD, LOWER], [LOWER], []):
        for channel, monitor in ring.items():
            monitor.troubles = (trouble(AlarmKind.THERMOMETER),) * (channel in doubters)
        changes.append(ring.acquire())
    assert changes == [[], ["raised"], ["refined"], ["cleared"]]


def test_frequencies_modes_and_the_mirror_make_one_finding(ring):
    ring[FORWARD].indications = (seen(7.0, 20),)
    assert ring.acquire() == ["raised"]
    ring[LOWER].indications = (seen(7.1, 15, first=201),)
    ring[VERTICAL].indications = (seen(6.9, 30, first=201),)
    ring[BACKWARD].indications = (seen(7.0, 2, first=201, onset_reading=150),)
    assert ring.acquire() == ["refined"]
    [found] = ring.known.values()
    assert (found.channel, found.distance_m, found.landmark) == (FORWARD, 7.0, "W1")
    assert set(found.channels) == {FORWARD, LOWER, VERTICAL}
    assert "mirror" in found.detail


def test_a_later_defect_at_the_same_range_behind_is_no_mirror(ring):
    ring[FORWARD].indications = (seen(7, 20, first=150),)
    ring.acquire()
    ring[BACKWARD].indications = (seen(7, 12, first=201),)
    assert ring.acquire() == ["raised"]
    assert (ring.known[1].distance_m, ring.known[1].landmark) == (-7, "support")


def test_a_mirror_waits_while_its_original_is_held_but_not_for_ever(ring):
    ring[BACKWARD].indications = (seen(7, 8),)
    ring[FORWARD].verdict = Verdict.HELD
    assert [ring.acquire() for _ in range(6)] == [[]] * 5 + [["raised"]]


def test_a_faint_sighting_needs_a_second_and_a_flexural_one_a_torsional(ring):
    ring[FORWARD].indications = (seen(7, score=30),)
    ring[VERTICAL].indications = (seen(12, 50),)
    assert ring.acquire() == []
    ring[LOWER].indications = (seen(7, score=25),)
    assert ring.acquire() == ["raised"]
    ring[FORWARD].state = ring[LOWER].state = ChannelState.NOT_MONITORED
    assert ring.acquire() == ["raised"]
    assert [finding.distance_m for finding in ring.known.values()] == [7, 12]


def test_a_fault_of_the_witnesses_confirms_nothing_but_a_later_clear_echo_still_alarms(ring):
    ring[VERTICAL].indications = (seen(12, 50, first=150), seen(3, 50, first=199))
    for channel in (FORWARD, LOWER):
        ring[channel].troubles = (trouble(AlarmKind.CLIPPED),)
    assert [ring.acquire() for _ in range(20)] == [["raised"]] + [[]] * 19
    ring[HORIZONTAL].indications = (seen(18, first=220, score=30),)
    assert ring.acquire() == []
    ring[HORIZONTAL].indications = (seen(18, first=220, score=300),)
    assert ring.acquire() == ["raised"]
    assert [finding.distance_m for finding in ring.known.values()] == [None, 18]


def test_a_change_along_the_whole_trace_is_one_finding_wherever_each_channel_puts_it(ring):
    for channel, distance_m in ((FORWARD, 2.6), (LOWER, 3.9), (BACKWARD, 1.2)):
        ring[channel].indications = (seen(distance_m, widespread=True),)
    assert ring.acquire() == ["raised"]


def test_growth_is_still_seen_when_the_leading_channel_dies(ring):
    ring[FORWARD].indications, ring[LOWER].indications = (seen(7, 20),), (seen(7, 5),)
    ring.acquire()
    ring[FORWARD].troubles = (trouble(AlarmKind.DEAD),)
    assert ring.acquire() == ["refined", "raised"]
    ring[LOWER].indications = (seen(7, 9),)
    assert ring.acquire() == ["grew"]


@pytest.mark.parametrize(
    ("vertical", "horizontal", "hour"),
    [(20, 0, 12), (0, 20, 3), (-20, 0, 6), (-10, 17.3, 4), (10, -17.3, 10), (1, 2, None)],
)
def test_clock_position(ring, vertical, horizontal, hour):
    ring[FORWARD].indications = (seen(7, 25),)
    ring[FORWARD].echo = 25j
    # Registration leaves the three up to 45 degrees apart.
    ring[VERTICAL].echo, ring[HORIZONTAL].echo = vertical * 1j**1.5, horizontal * 1j**0.5
    ring.acquire()
    assert ring.known[0].clock_hour == hour
