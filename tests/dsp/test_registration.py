import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echowatch.dsp.cycles import Expected, register
from echowatch.dsp.envelope import Band
from echowatch.dsp.projection import project_out
from echowatch.dsp.registration import Pose, plain_problem
from echowatch.monitor.alignment import last_cell, live_cells
from tests.dsp import plain


def registered(start_s, stretch, delay_s=0.0, gain=1.0, phase_rad=0.0):
    band = Band(plain.RATE_HZ, plain.FREQUENCY_HZ, plain.CYCLES, start_s, 0, 2800)
    times_s = start_s + np.arange(2800) / plain.RATE_HZ
    moved = gain * plain.trace((times_s - delay_s) / (1 + stretch), phase_rad=phase_rad)
    reference, reading = (band.envelope(np.float32(x)) for x in (plain.trace(times_s), moved))
    problem = plain_problem(reference, band.geometry, live_cells(band, last_cell(band, 0.02)))
    return band, register(reading, problem, Expected(Pose()), (0.0, 0.0))


@given(st.floats(-0.02, 0.02), st.sampled_from([0.0, -0.5e-3, 1.2e-3]))
def test_stretch_is_found_to_a_part_per_million_about_time_zero(stretch, start_s):
    _, fit = registered(start_s, stretch)
    assert fit.pose.stretch == pytest.approx(stretch, abs=1e-6)


@given(st.floats(-0.01, 0.01), st.floats(-30e-6, 30e-6), st.floats(0.3, 3), st.floats(-3, 3))
def test_delay_gain_and_phase_come_out_with_the_stretch(stretch, delay_s, gain, phase_rad):
    band, fit = registered(0.0, stretch, delay_s, gain, phase_rad)
    assert fit.pose.stretch == pytest.approx(stretch, abs=1e-6)
    assert fit.pose.delay * band.step_s == pytest.approx(delay_s, abs=0.2e-6)
    assert abs(fit.pose.gain) == pytest.approx(gain, rel=0.02)
    # The burst's side lobes alias a little. That follows the stretch, so the baseline learns it.
    assert np.abs(fit.residual[10 : band.cells - 20]).max() < 0.003 * 0.2


@given(st.integers(0, 2**32), st.integers(1, 11))
def test_projection_is_weighted_least_squares_with_a_prior(seed, count):
    rng = np.random.default_rng(seed)
    directions, residual = np.float32(rng.normal(size=(count, 90))), np.float32(rng.normal(size=90))
    weights, prior = np.float32(rng.uniform(0, 2, 45)), rng.uniform(0, 9, (2, count))
    amounts, rest = project_out(residual, directions, directions, weights, prior, np.inf)
    weighted = directions * np.tile(weights, 2).astype(np.float64)
    expected = np.linalg.solve(
        weighted @ directions.T + np.diag(prior[0]), weighted @ residual + prior[0] * prior[1]
    )
    assert amounts == pytest.approx(expected, abs=1e-4)
    assert rest == pytest.approx(residual - expected @ directions, abs=1e-3)


def test_a_large_change_in_a_few_cells_does_not_steer_the_projection():
    rng = np.random.default_rng(1)
    directions = np.float32(rng.normal(size=(3, 400)))
    residual = np.float32(rng.normal(size=400) + np.array([5, -2, 1]) @ directions)
    residual[50:56] += 300 * directions[0, 50:56]
    problem = (residual, directions, directions, np.ones(200, np.float32), np.zeros((2, 3)))
    assert project_out(*problem, 32.0)[0] == pytest.approx([5, -2, 1], abs=0.2)
    assert project_out(*problem, np.inf)[0][0] > 6
