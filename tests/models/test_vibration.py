"""The watch on modal frequencies. The fit is replaced by draws, so that years take seconds."""

import numpy as np
import pytest

from echowatch.acquisition import Setup
from echowatch.errors import InputError
from echowatch.monitor.finding import Change
from echowatch.monitor.options import Options
from echowatch.monitor.outcome import AlarmKind, ChannelState
from echowatch.monitor.vibration import ModalMonitor
from echowatch.monitor.vibration_alarms import judge_modes
from echowatch.monitor.vibration_modes import Measured, Record, measure_modes
from echowatch.simulate.beam import Beam
from echowatch.simulate.beam_records import beam_response

BEAM = Beam()
SCATTER = np.array([0.006, 0.002, 0.002])  # As measured on four-second records.
LOSS = np.sqrt(0.97)
# A crack 0.4 of the way along moves the three modes almost as heating does.
LIKE_HEAT = 1 - 0.02 * np.sin(0.4 * np.pi * np.arange(1, 4)) ** 2
DOUBT = "the thermometer may be the cause"
CAME_AND_WENT = [(Change.RAISED, AlarmKind.THERMOMETER), (Change.CLEARED, AlarmKind.THERMOMETER)]


class Rig:
    def __init__(self, seed=0, baselines=50, thermometer=float):
        self.thermometer = thermometer
        self.rng, self.options = np.random.default_rng(seed), Options(baselines=baselines)
        self.monitor, self.known, self.events, self.readings = self.fresh(), {}, [], 0

    def fresh(self):
        return ModalMonitor(self.options, measure=lambda _: self.measured)

    def feed(self, true_c, scale=1.0, told_c="true", keep=slice(None), tone_hz=None, like=None):
        hz = BEAM.frequencies_hz(true_c)[like or [0, 1, 2]] * scale
        hz *= 1 + SCATTER * self.rng.standard_normal(3)
        hz, damping = hz[keep], np.full(3, 0.01)[keep]
        if tone_hz:
            hz, damping = np.append(tone_hz, hz), np.append(0, damping)
        self.measured = Measured(20, hz, damping, damping == 0)
        told_c = self.thermometer(true_c + self.rng.normal(0, 0.3)) if told_c == "true" else told_c
        samples = self.rng.standard_normal(32, np.float32)
        self.outcome = self.monitor.feed(samples, Setup(1e3), 3600.0 * self.readings, told_c)
        self.readings += 1
        events = judge_modes("a", self.outcome, list(self.known.values()))
        self.known |= {event.finding.number: event.finding for event in events}
        self.events += [event for event in events if event.change is not Change.REFINED]

    def swing(self, readings, **options):
        for _ in range(readings):
            self.feed(70 + 40 * np.sin(self.readings / 5), **options)
        return self

    def hold(self, readings, true_c=60.0, **options):
        for _ in range(readings):
            self.feed(true_c, **options)
        return self

    def misread(self, thermometer):
        self.thermometer = thermometer
        return self

    @property
    def damage(self):
        (finding,) = (each for each in self.known.values() if each.kind is AlarmKind.DAMAGE)
        return finding

    @property
    def news(self):
        return [(event.change, event.finding.kind) for event in self.events]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("baselines", [10, 100])
def test_heating_far_past_the_baselines_raises_nothing(seed, baselines):
    rig = Rig(seed, baselines)
    for true_c in rig.rng.uniform(20, 28, baselines):
        rig.feed(true_c)
    for true_c in np.repeat(rig.rng.uniform(-30, 330, 12), 40):
        rig.feed(true_c)
    assert rig.news == []
    assert rig.outcome.state is ChannelState.MONITORING


@pytest.mark.parametrize("loss", [0.015, 0.03, 0.4])
def test_lost_stiffness_alarms_once_with_its_size_and_onset(loss):
    rig = Rig().swing(100).swing(60, scale=np.sqrt(1 - loss))
    assert rig.news == [(Change.RAISED, AlarmKind.DAMAGE)]
    assert 100 <= rig.events[0].finding.reading < 130
    assert rig.known[0].onset_reading == pytest.approx(100, abs=10)
    assert rig.known[0].amplitude == pytest.approx(1 - np.sqrt(1 - loss), rel=0.25)


def test_growth_calls_again():
    rig = Rig().swing(100).swing(30, scale=0.985).swing(100, scale=0.95)
    assert rig.news[:2] == [(Change.RAISED, AlarmKind.DAMAGE), (Change.GREW, AlarmKind.DAMAGE)]


def test_a_second_loss_long_after_the_first_calls_again_with_the_whole_size():
    rig = Rig().swing(100).swing(600, scale=0.985).swing(60, scale=0.97)
    assert rig.news == [(Change.RAISED, AlarmKind.DAMAGE), (Change.GREW, AlarmKind.DAMAGE)]
    assert rig.known[0].amplitude == pytest.approx(0.03, rel=0.1)
    assert rig.known[0].onset_reading == pytest.approx(100, abs=4)
    top = rig.outcome.modes[-1]
    assert top.frequency_hz / top.expected_hz == pytest.approx(0.97, abs=0.008)


def test_growth_that_moves_only_the_noisiest_mode_calls_again():
    rig = Rig().swing(100).swing(40, scale=0.99).swing(40, scale=[0.95, 0.99, 0.99])
    assert rig.news[-1] == (Change.GREW, AlarmKind.DAMAGE)
    assert rig.known[0].detail.startswith("mode 1 fell")


def test_odd_readings_and_missing_modes_raise_nothing():
    rig = Rig()
    for _ in range(20):
        rig.swing(8).swing(1, scale=0.9).swing(1, keep=[0, 2])
    assert rig.news == []
    assert [mode.mode for mode in rig.outcome.modes] == [1, 3]


def test_a_machines_tone_is_not_watched():
    assert Rig().swing(80, tone_hz=50).swing(40, tone_hz=47).news == []


def test_close_modes_seen_as_one_raise_nothing_and_their_loss_is_sized():
    twins, pair = {"like": [0, 1, 1]}, np.array([1, 1, 1.05])
    rig = Rig().swing(80, scale=pair, **twins)
    assert rig.swing(30, scale=[1, 1.02, 1], keep=[0, 1], **twins).news == []
    assert rig.swing(30, scale=0.95 * pair, **twins).known[0].amplitude == pytest.approx(0.05, 0.1)


@pytest.mark.parametrize("hum", [0.1, 1])
def test_hum_is_told_from_the_beams_modes(hum):
    response = beam_response(BEAM, np.full(8000, 50.0), 0.05)
    samples = response + hum * response.std() * np.sin(2 * np.pi * 50.1 * np.arange(8000) / 1000)
    assert measure_modes(Record(samples, 1000.0)).tone.tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ({"told_c": 250.0}, AlarmKind.THERMOMETER),
        ({"told_c": None}, AlarmKind.THERMOMETER),
        ({"keep": []}, AlarmKind.DEAD),
        ({"keep": [], "tone_hz": 100.0}, AlarmKind.UNUSABLE),
    ],
)
def test_a_sensor_fault_is_not_damage_and_clears(fault, kind):
    rig = Rig().swing(80).swing(30, **fault)
    assert rig.outcome.state is ChannelState.NOT_MONITORED
    assert rig.swing(30).news == [(Change.RAISED, kind), (Change.CLEARED, kind)]


def test_a_failed_probe_is_a_fault_even_where_repeats_are_usual():
    rig = Rig()
    for true_c in np.repeat([20.0, 40.0, 60.0], 20):
        rig.feed(true_c, told_c=true_c)
    assert rig.swing(20, told_c=-999.0).news == [(Change.RAISED, AlarmKind.THERMOMETER)]


@pytest.mark.parametrize(
    ("sound", "faulty"),
    [
        pytest.param(round, lambda _: 75, id="stuck where repeats are usual"),
        pytest.param(float, lambda c: 75 + c % 0.1, id="stuck but for its last digit"),
        pytest.param(float, lambda c: c + 15, id="high"),
        pytest.param(float, lambda c: c - 15, id="low"),
    ],
)
def test_a_wrong_thermometer_is_not_damage_and_teaches_nothing(sound, faulty):
    rig = Rig(thermometer=sound).hold(12, 70.0).swing(88).misread(faulty).swing(100)
    assert rig.outcome.state is ChannelState.NOT_MONITORED
    assert rig.misread(sound).swing(100).news == CAME_AND_WENT
    assert rig.swing(8, scale=LOSS).damage.active
    assert rig.swing(50, scale=LOSS).damage.amplitude == pytest.approx(0.015, rel=0.25)


def test_a_thermometer_that_drifts_upwards_is_not_damage():
    rig = Rig().swing(100)
    rig.misread(lambda c: c + 0.4 * (rig.readings - 100)).swing(80)
    assert rig.news == CAME_AND_WENT[:1]


@pytest.mark.parametrize("told_c", ["true", 60.0])
def test_lost_stiffness_at_a_steady_temperature_is_plain_damage(told_c):
    rig = Rig().swing(100).hold(20, told_c=told_c).hold(8, scale=LOSS, told_c=told_c)
    assert rig.news == [(Change.RAISED, AlarmKind.DAMAGE)]
    assert DOUBT not in rig.hold(20, scale=LOSS, told_c=told_c).damage.detail


@pytest.mark.parametrize("thermometer", [float, round])
@pytest.mark.parametrize(("scale", "keep"), [(LIKE_HEAT, [0, 1, 2]), (LOSS, [1])])
def test_damage_that_looks_like_heat_alarms_and_names_the_doubt(thermometer, scale, keep):
    rig = Rig(thermometer=thermometer).swing(100, keep=keep).hold(20, keep=keep)
    assert DOUBT in rig.hold(35, scale=scale, keep=keep).damage.detail


def test_a_loss_under_a_wrong_thermometer_alarms_and_is_sized_once_that_is_mended():
    rig = Rig().swing(150).swing(40, told_c=70.0).swing(30, told_c=70.0, scale=LOSS)
    assert rig.damage.amplitude is None
    assert rig.swing(80, scale=LOSS).damage.amplitude == pytest.approx(0.015, rel=0.25)
    assert rig.news == [CAME_AND_WENT[0], (Change.RAISED, AlarmKind.DAMAGE), CAME_AND_WENT[1]]


def test_a_crack_that_a_wrong_thermometer_hid_alarms_once_that_is_mended():
    rig = Rig().swing(100).misread(lambda c: c - 15).swing(40).swing(40, scale=LIKE_HEAT)
    assert rig.news == CAME_AND_WENT[:1]
    assert rig.misread(float).swing(60, scale=LIKE_HEAT).damage.active


def test_a_snapshot_continues_bit_for_bit():
    steady, restarted = Rig(), Rig()
    for _ in range(10):
        snapshot, restarted.monitor = restarted.monitor.snapshot(), restarted.fresh()
        restarted.monitor.restore(snapshot)
        scale = 0.98 if steady.readings > 55 else 1
        assert restarted.swing(9, scale=scale).outcome == steady.swing(9, scale=scale).outcome
    with pytest.raises(InputError, match="version"):
        restarted.fresh().restore(snapshot | {"/version": 0})
