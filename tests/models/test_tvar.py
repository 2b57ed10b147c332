import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.models_beam import TARGET_PERCENT, beam_errors, dropbear_errors
from benchmarks.models_unseen import (
    close_pair,
    errors_percent,
    noise_record,
    random_record,
    resonator,
)
from echowatch.dsp.modal.series import decimate
from echowatch.dsp.modal.tvar import LeastSquares
from echowatch.dsp.modal.tvar_rls import recursive_expansions
from echowatch.simulate.beam import Beam
from echowatch.simulate.beam_records import Heating, beam_response
from echowatch.study.identify import Choices, identify


def plain_fit(samples, order, dimension):
    """One row per sample, with Legendre polynomials."""
    legendre = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(samples) - order), dimension)
    rows = [np.outer(-samples[t : t + order][::-1], g).ravel() for t, g in enumerate(legendre)]
    solution, misfit, *_ = np.linalg.lstsq(np.array(rows), samples[order:])
    return solution.reshape(order, -1), misfit[0] / len(rows)


@given(st.integers(1, 6), st.integers(0, 3), st.integers(0, 1000))
def test_least_squares_and_rls_match_a_plain_fit(order, dimension, seed):
    samples = resonator(np.linspace(0.1, 0.2, 300), 0.1, np.random.default_rng(seed))
    expansion, variance = plain_fit(samples, order, dimension)
    fits = LeastSquares(samples, order)
    model = fits.fit(order, dimension)
    np.testing.assert_allclose(model.expansion, expansion, atol=1e-4)
    assert fits.variances(order, dimension)[-1] == pytest.approx(variance, rel=1e-4)
    assert np.mean(model.residuals(samples) ** 2) == pytest.approx(variance, rel=1e-4)
    recursive = recursive_expansions(samples, model, 1.0, np.array([299.0]))
    np.testing.assert_allclose(recursive[0], expansion, atol=1e-4)


def test_blocks_change_a_long_fit_very_little():
    samples = resonator(np.linspace(0.1, 0.2, 8000), 0.02, np.random.default_rng(0))
    expansion = LeastSquares(samples, 4).fit(4, 2).expansion
    np.testing.assert_allclose(expansion, plain_fit(samples, 4, 2)[0], atol=2e-3)


def test_decimation_keeps_the_band_and_stops_aliases():
    n = np.arange(4000)
    kept, alias = np.sin(2 * np.pi * 0.095 * n), np.sin(2 * np.pi * 0.155 * n)
    np.testing.assert_allclose(decimate(kept + alias, 4)[16:-16], kept[::4][16:-16], atol=1e-4)


@pytest.mark.parametrize("heating", Heating)
def test_the_heated_beam_is_tracked(heating):
    cases = [(0, False), (0.01, True), (0.05, False)]
    runs = [
        beam_errors(heating, noise, seed, None, moved) for seed, (noise, moved) in enumerate(cases)
    ]
    assert all(run is not None for run in runs)
    frequency, damping = np.mean(runs, axis=0)
    assert frequency.max() <= TARGET_PERCENT
    assert damping.max() < 35


def test_the_papers_selection_is_as_good_as_in_the_paper():
    assert beam_errors(Heating.RAMP, 0.05, 0, Choices(paper=True))[0].max() < 1.75


def test_rls_with_forgetting_follows_a_drift():
    truth = np.linspace(0.1, 0.15, 8000)
    found = identify(
        resonator(truth, 0.01, np.random.default_rng(0)), 1.0, "tvar", Choices(4, 0, 0.995)
    )
    (mode,) = found.modes
    assert np.abs(mode.frequency_hz / truth[found.time_s.astype(int)] - 1).mean() < 0.02


def test_random_decrement_agrees_on_a_steady_beam():
    found = identify(beam_response(Beam(), np.zeros(60_000), 0.01), 1000.0)
    checks = found.details["stationary_check"]
    assert [c["frequency_hz"] for c in checks] == pytest.approx([23.1, 92.4, 207.8], rel=0.005)
    assert [c["damping"] for c in checks] == pytest.approx(Beam().damping_ratios(0.0)[:3], rel=0.35)


def test_the_real_beams_first_mode(shared_data):
    assert dropbear_errors(shared_data).max() < 3


def test_records_drawn_at_random():
    runs = [errors_percent(*random_record(seed)) for seed in range(500, 506)]
    errors = [run for run in runs if run is not None]
    assert len(errors) >= 5
    assert np.median(np.concatenate(errors)) < 0.4
    assert np.concatenate(errors).max() < 2


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize(
    "truth",
    [np.linspace(0.02, 0.3, 6000), np.repeat([0.05, 0.08], 3000), np.full(6000, 0.002)],
    ids=["chirp", "jump", "oversampled"],
)
def test_a_tone_is_one_mode(truth, noise):
    samples = np.sin(2 * np.pi * truth.cumsum()) + np.random.default_rng(0).normal(0, noise, 6000)
    (error,) = errors_percent(samples, [truth])
    assert error < 0.5


def test_close_modes_are_told_apart():
    runs = [errors_percent(*close_pair(seed)) for seed in range(100, 105)]
    errors = [run for run in runs if run is not None]
    assert len(errors) >= 4
    assert np.max(errors) < 0.5


def test_a_drifting_offset_is_not_a_mode():
    truth = np.outer([0.03, 0.11], np.linspace(1, 0.85, 20_000))
    rng = np.random.default_rng(0)
    record = sum(resonator(row, 0.01, rng) for row in truth) + 50 * np.linspace(0, 1, 20_000) ** 2
    assert max(errors_percent(record, truth)) < 0.85


def test_a_ring_down_gives_frequency_and_damping():
    t = np.arange(10_000) / 2000
    modes = [np.exp(-0.01 * 2 * np.pi * hz * t) * np.sin(2 * np.pi * hz * t) for hz in (31, 120)]
    found = identify(sum(modes) + np.random.default_rng(0).normal(0, 0.002, len(t)), 2000.0)
    assert [np.median(m.frequency_hz) for m in found.modes] == pytest.approx([31, 120], rel=0.005)
    assert [np.median(m.damping[m.seen]) for m in found.modes] == pytest.approx([0.01] * 2, rel=0.3)


@pytest.mark.parametrize("model", ["tvar", "tar"])
def test_noise_has_no_modes(model):
    assert not any(identify(noise_record(seed), 1.0, model).modes for seed in range(5))


def test_the_models_ripple_beside_a_tone_is_no_mode():
    rng = np.random.default_rng(14)
    tone = np.sin(2 * np.pi * rng.uniform(5, 200) * np.arange(4000) / 500)
    assert len(identify(tone + 0.1 * rng.normal(size=4000), 500.0).modes) == 1
