"""Frequent bursts raise no alarm, and do not hide damage."""

from dataclasses import replace

import numpy as np
import pytest

from echowatch.monitor import Monitor
from echowatch.simulate.climate import Daily
from echowatch.simulate.conditions import PLANT
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.simulation import Simulation
from tests.monitor.channels import readings, setup_of, watch


def with_spikes(simulation, count, sigmas, rate, start=0):
    monitor, rng = Monitor(setup_of(simulation)), np.random.default_rng(simulation.seed)
    for number, (samples, time, temperature_c) in enumerate(readings(simulation, count)):
        if number >= start and rng.random() < rate:
            samples[rng.integers(samples.size)] += sigmas * Pipe.noise
        monitor.feed(samples, time, temperature_c)
    return monitor


@pytest.mark.parametrize(
    ("sigmas", "rate", "start"), [(75, 1, 0), (75, 1, 250), (250, 1, 0), (750, 0.35, 0)]
)
def test_spikes_that_fall_alike_by_chance_are_no_damage(sigmas, rate, start):
    for seed in range(4):
        simulation = Simulation(Pipe(), seed=seed)
        assert not with_spikes(simulation, 700, sigmas, rate, start).indications


@pytest.mark.parametrize("seed", range(3))
def test_known_defects_leave_a_channel_as_wary_of_bursts(seed):
    pipe = Pipe([Defect(200, distance_m=8.3, sigmas=10), Defect(250, distance_m=14, sigmas=10)])
    monitor = with_spikes(Simulation(pipe, seed=seed), 1000, sigmas=75, rate=1, start=350)
    assert [one.distance_m for one in monitor.indications] == pytest.approx([8.3, 14], abs=0.15)


def test_two_bursts_at_one_place_and_phase_are_no_damage():
    """Each is just too small to be held back."""
    simulation, pulse = Simulation(Pipe(), Daily(40, 60)), Pipe([Defect(distance_m=8, sigmas=5)])
    burst = replace(simulation, structure=pulse).record(600).samples["forward"]
    monitor = Monitor(setup_of(simulation))
    for number, (samples, time, temperature_c) in enumerate(readings(simulation, 600)):
        paired = number > 150 and number % 40 < 2
        shifted = np.roll(burst[number] - samples, 100 * (number // 40))
        monitor.feed(samples + paired * shifted, time, temperature_c)
    assert not monitor.indications


@pytest.mark.parametrize(("sigmas", "within"), [(1.5, 100), (100, 8)])
def test_damage_is_found_among_frequent_bursts(sigmas, within):
    pipe = Pipe([Defect(400, distance_m=8.3, sigmas=sigmas)])
    simulation = Simulation(pipe, Daily(40, 60), replace(PLANT, interference_rate=0.2))
    [indication] = watch(simulation, 400 + within)[0].indications
    assert indication.first_reading >= 400
    assert indication.distance_m == pytest.approx(8.3, abs=0.15)
