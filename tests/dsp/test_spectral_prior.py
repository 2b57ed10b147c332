import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echowatch.dsp.arrays import to_flat
from echowatch.dsp.basis import Smoothness
from echowatch.dsp.line_spectra import ROUNDS
from echowatch.dsp.spectral_prior import rescore
from echowatch.dsp.step_filter import StepFilter
from tests.dsp import plain

CELLS, CENTRE, BURST_CELLS = 13, 6, 8
PRIOR, FASTEST_RAD_C = Smoothness(9.0, 40.0), 0.25


def record(rng, set_points, held, onset, size):
    """Two stray echoes and a step, in noise of 1, at set points that are each held a while."""
    temperatures_c = np.repeat(rng.uniform(30, 90, set_points), held)
    temperatures_c += rng.normal(0, 0.2, temperatures_c.size)

    def echo(place):
        return np.exp(-(((np.arange(CELLS) - place) / 3) ** 2) + 1j * rng.uniform(0, 7))

    values = rng.normal(size=(temperatures_c.size, CELLS, 2)) @ [1, 1j]
    for place in rng.uniform(0, CELLS, 2):
        values += 15 * np.outer(np.exp(1j * rng.uniform(-0.2, 0.2) * temperatures_c), echo(place))
    values[onset:] += size * echo(CENTRE)
    return temperatures_c, values


def scores(temperatures_c, values, onset, sigma=1.0, every_onset=False):
    """The filter, its plain score and the second one."""
    flat, weights = to_flat(values * sigma), np.full(CELLS, sigma**-2, np.float32)
    learnt = StepFilter.from_baselines(temperatures_c[:onset], flat[:onset], PRIOR)
    for number in range(onset, len(values)):
        covariates = learnt.covariates_at(temperatures_c[number])[0]
        learnt.update(covariates, flat[number] - learnt.model.predict(covariates), 1.0, number, 0.0)
    first = abs(plain.as_complex(learnt.bank.sums[0])[CENTRE]) ** 2 / (2 * learnt.bank.evidence[0])
    doubts = np.where(every_onset | (np.arange(learnt.bank.count) == 0), 1.0, np.inf)
    second = rescore(learnt, doubts, CENTRE, weights, BURST_CELLS, FASTEST_RAD_C, 0.0)
    return learnt, first / sigma**2, second


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.sampled_from([1.0, 4e-4]))
def test_the_filters_state_gives_the_score_that_all_the_readings_would(seed, sigma):
    temperatures_c, values = record(np.random.default_rng(seed), 20, 3, 50, 3.0)
    learnt, _, second = scores(temperatures_c, values, 44, sigma, every_onset=True)
    design, offsets = learnt.basis.design(temperatures_c), np.array([0, 2, -2, 4, -4, 6, -6])
    onsets = 44 + learnt.bank.started[: learnt.bank.count]
    fastest = FASTEST_RAD_C * learnt.basis.spacing_c / (2 * np.pi)
    expected = plain.spectral_score(
        design, learnt.basis.places, values[:, CENTRE + offsets], onsets, offsets, ROUNDS, fastest
    )
    assert second == pytest.approx(expected, rel=0.03, abs=0.1)


def test_it_lifts_a_step_at_new_set_points_and_leaves_noise_as_it_was():
    def typical(size):
        rngs = np.random.default_rng(1).spawn(150)
        return np.mean([scores(*record(rng, 10, 25, 200, size), 200)[1:] for rng in rngs], axis=0)

    (first, second), healthy = typical(1.5), typical(0.0)
    assert second > 1.3 * first
    assert healthy[1] == pytest.approx(1.0, abs=0.25)
