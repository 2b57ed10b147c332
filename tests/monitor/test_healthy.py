"""Nothing but damage gives an indication, and a sensor's faults have names of their own."""

from dataclasses import replace

import numpy as np
import pytest

from echowatch.monitor import ChannelState, Monitor, Setup, Verdict
from echowatch.monitor.outcome import AlarmKind
from echowatch.simulate.climate import Commissioned, Fixed, Held, Random
from echowatch.simulate.conditions import HARSH, PLANT, Fault, FaultKind
from echowatch.simulate.pipe import Pipe
from echowatch.simulate.plate import Plate
from echowatch.simulate.simulation import Simulation
from tests.monitor.channels import readings, setup_of, troubles, watch

PLATE = Plate(samples=800, sample_rate_hz=2.4e6, discs=((0.1, 0.1), (0.35, 0.3)))
SITES = {
    "no thermometer": Simulation(Pipe(), conditions=replace(PLANT, thermometer=False)),
    "repeats, groups and wander": Simulation(Pipe(), conditions=HARSH),
    "frequent interference": Simulation(Pipe(), conditions=replace(PLANT, interference_rate=0.03)),
    "commissioned at one temperature": Simulation(Pipe(), Commissioned(Fixed(), Random())),
    "little noise": Simulation(Pipe(noise=1e-4)),
    "much noise": Simulation(Pipe(noise=4e-3)),
    "one weld": Simulation(Pipe(welds_m=(8,))),
    "a lone echo": Simulation(Pipe(welds_m=(8,), stray_percent=0)),
    "weak welds": Simulation(Pipe(weld_percent=3), Held(35, 75)),
    "50 m": Simulation(Pipe(welds_m=range(5, 50, 6), attenuation_db_m=0.04, samples=6500)),
    "noise alone": Simulation(Pipe(weld_percent=0, stray_percent=0)),
    "a plate": Simulation(PLATE, Held(10, 50)),
}
FAULTS = {
    FaultKind.DEAD: AlarmKind.DEAD,
    FaultKind.DISCONNECTED: AlarmKind.DEAD,
    FaultKind.FROZEN: AlarmKind.FROZEN,
    FaultKind.CLIPPED: AlarmKind.CLIPPED,
    FaultKind.COUPLING: AlarmKind.COUPLING,
    FaultKind.THERMOMETER_STUCK: AlarmKind.THERMOMETER,
    FaultKind.THERMOMETER_OFFSET: AlarmKind.THERMOMETER,
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("site", SITES)
def test_a_healthy_channel_is_watched_and_stays_quiet(site, seed):
    monitor, outcomes = watch(replace(SITES[site], seed=seed), 500)
    assert not monitor.indications
    assert not troubles(outcomes)
    assert sum(outcome.verdict is Verdict.SCORED for outcome in outcomes) > 0.88 * 400


@pytest.mark.parametrize("pipe", [Pipe(), Pipe(welds_m=(8,))], ids=["four welds", "one weld"])
@pytest.mark.parametrize("kind", FAULTS)
def test_a_sensor_fault_is_named_is_no_damage_and_clears_when_mended(kind, pipe):
    fault = Fault(250, 40 if kind is FaultKind.COUPLING else 1, kind=kind, until=450)
    monitor, outcomes = watch(Simulation(pipe, faults=[fault], seed=1), 520)
    assert troubles(outcomes) == {FAULTS[kind]}
    assert not troubles(outcomes[:250])
    assert not monitor.indications
    assert (monitor.troubles, monitor.state) == ((), ChannelState.MONITORING)


def hum(samples, rng):
    return 0.05 * np.sin(0.7 * np.arange(3000) + rng.uniform(0, 6)) + rng.normal(0, 4e-4, 3000)


SPOILERS = {
    "a new offset": (lambda samples, rng: samples + 0.5, set()),
    "dead, with hum": (hum, {AlarmKind.DEAD}),
    "dead, with loud noise": (lambda samples, rng: rng.normal(0, 0.1, 3000), {AlarmKind.DEAD}),
    "drowned": (lambda samples, rng: samples + rng.normal(0, 0.03, 3000), {AlarmKind.UNUSABLE}),
    "barely clipped": (lambda samples, rng: samples.clip(-0.15, 0.15), {AlarmKind.CLIPPED}),
    "a moved trigger": (lambda samples, rng: np.roll(samples, 100), {AlarmKind.UNUSABLE}),
}


@pytest.mark.parametrize("name", SPOILERS)
def test_a_spoilt_trace_is_not_taken_for_damage(name):
    simulation, (spoil, kinds) = Simulation(Pipe(), Random(50, 60)), SPOILERS[name]
    monitor, rng = Monitor(setup_of(simulation)), np.random.default_rng(0)
    outcomes = [
        monitor.feed(spoil(samples, rng) if number >= 200 else samples, time, temperature_c)
        for number, (samples, time, temperature_c) in enumerate(readings(simulation, 300))
    ]
    assert (troubles(outcomes), monitor.indications) == (kinds, ())


def test_interference_in_a_baseline_alone_at_its_temperature_is_not_learnt():
    simulation = Simulation(Pipe(), seed=265187707)
    block = simulation.record(100)
    assert block.interfered[87]
    assert np.sort(np.abs(block.true_temperature_c - block.true_temperature_c[87]))[1] > 5
    assert not watch(simulation, 400)[0].indications


def test_a_dead_channel_says_why_it_is_not_monitored():
    monitor, _ = watch(Simulation(Pipe(), faults=[Fault(120, kind=FaultKind.DEAD)]), 130)
    assert (monitor.state, monitor.reason) == (ChannelState.NOT_MONITORED, "the trace is flat")


def test_a_burst_that_no_one_described_is_found_from_the_traces():
    monitor = Monitor(Setup(200_000.0))
    outcomes = [monitor.feed(samples) for samples, _, _ in readings(Simulation(Pipe()), 400)]
    assert monitor.axis.frequency_hz == pytest.approx(23_500, rel=0.03)
    assert np.mean([outcome.verdict is Verdict.SCORED for outcome in outcomes[100:]]) > 0.95
    assert not monitor.indications


@pytest.mark.parametrize("seed", [1341, 1454, 2084])
def test_a_stray_mode_that_the_basis_can_barely_follow_is_no_damage(seed):
    """Each of these pipes has a strong stray mode that slows twice as fast, by its last weld."""
    assert not watch(Simulation(Pipe(), seed=seed), 1500)[0].indications


@pytest.mark.parametrize("seed", [6014, 6055, 7003, 7007, 7089])
def test_strong_stray_modes_are_no_damage_at_new_set_points(seed):
    """The basis must be narrow enough for them, and the baselines registered as later readings."""
    assert not watch(Simulation(Pipe(stray_percent=2), seed=seed), 1200)[0].indications


@pytest.mark.parametrize("seed", [9168, 9189])
def test_a_stretch_that_few_welds_leave_to_wobble_is_no_damage(seed):
    pipe = Pipe(welds_m=(5, 9, 20), weld_percent=10)
    assert not watch(Simulation(pipe, seed=seed), 1000)[0].indications


def test_the_portrait_owns_up_to_the_sensitivity_that_a_strained_cell_loses():
    detectable = watch(Simulation(Pipe(), seed=1341), 1500)[0].portrait().detectable
    assert detectable[356] > 2.5 * np.nanmedian(detectable)


def test_chance_is_as_likely_beside_a_weld_as_elsewhere():
    """Fitting a pose takes noise from a large echo, and more of it in one phase than the other."""
    monitor, outcomes = watch(Simulation(Pipe(), Fixed()), 3000)
    weights = monitor._state.watching.detector.assessor.noise.weights
    scored = np.array([one.residual for one in outcomes[300:] if one.residual is not None])
    most = (np.mean(np.abs(scored) ** 2, axis=0) + np.abs(np.mean(scored**2, axis=0))) * weights
    near = np.abs(monitor.axis.times_s * 3240 / 2 - 5) < 0.6
    assert most[near] == pytest.approx(np.median(most), rel=0.13)


TWO_ECHOES = Pipe(welds_m=(6.88, 25.24), weld_percent=10, stray_echoes=80, noise=1e-3, samples=4000)


def test_two_echoes_are_not_registered_a_cycle_out_at_a_new_set_point():
    monitor, outcomes = watch(Simulation(replace(TWO_ECHOES, cycles=10), seed=1818), 700)
    assert (monitor.indications, troubles(outcomes)) == ((), set())


@pytest.mark.parametrize("stuck", [False, True])
def test_a_true_leap_to_a_temperature_never_seen_is_followed(stuck):
    faults = [Fault(200, kind=FaultKind.THERMOMETER_STUCK)] * stuck
    climate = Commissioned(Random(18, 22), Random(128, 132), readings=210)
    monitor, outcomes = watch(Simulation(Pipe(), climate, faults=faults), 300)
    assert (monitor.indications, monitor.state) == ((), ChannelState.MONITORING)
    assert troubles(outcomes) == ({AlarmKind.THERMOMETER} if stuck else set())


COARSE = {
    "too short to judge a thermometer": Pipe(welds_m=(2.9, 3.1), stray_echoes=12, samples=600),
    "stray modes lost in the noise": Pipe(
        welds_m=(14, 19), weld_percent=5, stray_percent=0.1, noise=1e-3, samples=4000, cycles=5
    ),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", COARSE)
def test_a_waveform_that_tells_little_of_the_temperature_raises_nothing(name, seed):
    monitor, outcomes = watch(Simulation(COARSE[name], seed=seed), 400)
    assert (monitor.indications, troubles(outcomes)) == ((), set())
