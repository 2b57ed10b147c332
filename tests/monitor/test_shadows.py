"""A large defect's shadow on the other echoes is measured, and raises no alarm of its own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echowatch.dsp.arrays import to_flat
from echowatch.monitor.shadow import allow_for_shadow, shadow_of
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.simulation import Simulation
from tests.monitor.channels import watch

CELLS = 200


def echoes(rng, size):
    return size * (rng.normal(size=CELLS) + 1j * rng.normal(size=CELLS))


def flat(values):
    return np.float32(to_flat(values))


@given(st.integers(0, 2**32), st.integers(20, CELLS - 20), st.sampled_from([0, 0.02, 0.3]))
def test_a_shadow_is_measured_whatever_the_gain_and_noise_is_none(seed, source, lost):
    rng, cells = np.random.default_rng(seed), np.arange(CELLS)
    baseline, masked = echoes(rng, 1000), abs(cells - source) < 9
    step = baseline * (0.1j - lost * (cells > source)) + 5000 * masked + echoes(rng, 0.5)
    found = shadow_of(flat(4 * step), 4.0, flat(baseline), np.ones(CELLS, "f4"), masked, source)
    assert found == pytest.approx(lost, abs=0.002 * bool(lost))


def test_the_allowance_follows_the_nearby_echoes_and_never_falls():
    baseline, allowance = echoes(np.random.default_rng(1), 10), np.full(CELLS, 5, np.float32)
    allow_for_shadow(allowance, flat(baseline), 0.1)
    nearby = [abs(baseline[max(cell - 2, 0) : cell + 3]).max() for cell in range(CELLS)]
    assert allowance == pytest.approx(np.maximum(0.25 * np.array(nearby), 5))


def indications_after(seed, percent):
    distance_m = np.random.default_rng(seed).uniform(1.5, 20)
    pipe = Pipe([Defect(200, distance_m=distance_m, percent=percent, shadows=True)])
    return [outcome.indications for outcome in watch(Simulation(pipe, seed=seed), 600)[1][204:]]


@pytest.mark.parametrize(("seed", "percent"), [(6, 10), (8, 10), (14, 10), (0, 30), (43, 30)])
def test_a_shadow_that_first_shows_at_a_later_temperature_is_no_defect(seed, percent):
    assert len(indications_after(seed, percent)[-1]) == 1


def test_a_size_outlasts_the_score_of_a_defect_that_came_with_a_new_temperature():
    first, *later = [found.amplitude for [found] in indications_after(19, 10)]
    assert later == pytest.approx([first] * len(later), rel=0.15)
