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
from tests.monitor.channels import readings, troubles, watch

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


def test_a_dead_channel_says_why_it_is_not_monitored():
    monitor, _ = watch(Simulation(Pipe(), faults=[Fault(120, kind=FaultKind.DEAD)]), 130)
    assert (monitor.state, monitor.reason) == (ChannelState.NOT_MONITORED, "the trace is flat")


def test_a_burst_that_no_one_described_is_found_from_the_traces():
    monitor = Monitor(Setup(200_000.0))
    outcomes = [monitor.feed(samples) for samples, _, _ in readings(Simulation(Pipe()), 400)]
    assert monitor.axis.frequency_hz == pytest.approx(23_500, rel=0.03)
    assert np.mean([outcome.verdict is Verdict.SCORED for outcome in outcomes[100:]]) > 0.95
    assert not monitor.indications
