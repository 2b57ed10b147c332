"""A thermometer labels a weak channel's temperatures, and its faults change no score."""

from dataclasses import replace

import numpy as np
import pytest

from echowatch.monitor import Monitor
from echowatch.monitor.outcome import AlarmKind
from echowatch.simulate.climate import Held, Random
from echowatch.simulate.conditions import Conditions, Fault, FaultKind
from echowatch.simulate.pipe import Pipe
from echowatch.simulate.simulation import Simulation
from tests.monitor.channels import readings, setup_of, troubles, watch

PIPES = {
    "one weld": Pipe(welds_m=(8,)),
    "weak welds": Pipe(weld_percent=3),
    "no weld": Pipe(weld_percent=0),
}
FAULTS = {
    "stuck": Fault(300, kind=FaultKind.THERMOMETER_STUCK),
    "stuck among the baselines": Fault(50, kind=FaultKind.THERMOMETER_STUCK),
    "offset": Fault(300, kind=FaultKind.THERMOMETER_OFFSET),
    "drifting": Fault(200, 300, kind=FaultKind.THERMOMETER_OFFSET, offset_c=10),
}


def scores(outcomes):
    return [outcome.peak_score for outcome in outcomes]


@pytest.mark.parametrize("pipe", PIPES)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_thermometer_raises_its_own_alarm_and_changes_no_score(fault, pipe):
    sound = Simulation(PIPES[pipe], seed=14)
    monitor, outcomes = watch(replace(sound, faults=[FAULTS[fault]]), 700)
    assert (troubles(outcomes), monitor.indications) == ({AlarmKind.THERMOMETER}, ())
    assert scores(outcomes) == pytest.approx(scores(watch(sound, 700)[1]), abs=3)


@pytest.mark.parametrize("pipe", PIPES)
def test_a_noisy_thermometer_raises_nothing(pipe):
    simulation = Simulation(PIPES[pipe], conditions=Conditions(thermometer_error_c=1), seed=54)
    monitor, outcomes = watch(simulation, 300)
    assert (troubles(outcomes), monitor.indications) == (set(), ())


def test_a_thermometer_that_stays_put_is_not_believed_on_a_new_island():
    fault = Fault(110, kind=FaultKind.THERMOMETER_STUCK, until=300)
    monitor, outcomes = watch(Simulation(PIPES["no weld"], Held(0, 120), faults=[fault]), 900)
    assert troubles(outcomes[:300]) == {AlarmKind.THERMOMETER}
    assert not troubles(outcomes[450:])
    assert not monitor.indications


@pytest.mark.parametrize("pipe", PIPES)
@pytest.mark.parametrize("first", [0, 80, 200])
def test_coverage_is_on_the_scale_of_a_thermometer_whenever_it_starts(pipe, first):
    simulation = Simulation(PIPES[pipe], seed=3)
    monitor, true_c = Monitor(setup_of(simulation)), simulation.record(900).true_temperature_c
    for number, (samples, time, temperature_c) in enumerate(readings(simulation, 900)):
        monitor.feed(samples, time, temperature_c if number >= first else None)
    portrait, shares = monitor.portrait(), np.linspace(0, 1, 100)
    shown_c = np.repeat(portrait.coverage_c, portrait.coverage_readings)
    assert shown_c.size > 0.95 * 900
    assert np.abs(np.quantile(shown_c, shares) - np.quantile(true_c, shares)).mean() < 2


def test_baselines_in_no_order_of_temperature_need_no_thermometer():
    simulation = Simulation(PIPES["no weld"], Random(0, 120), Conditions(thermometer=False))
    portrait = watch(simulation, 150)[0].portrait()
    assert np.nanmedian(portrait.noise) < 2 * PIPES["no weld"].noise
