import numpy as np
import pytest
from changepoint_online import Focus, Gaussian
from hypothesis import given
from hypothesis import strategies as st

from echowatch.dsp.basis import Smoothness, TemperatureBasis
from echowatch.dsp.glr import OnsetBank
from echowatch.dsp.step_filter import StepFilter
from tests.dsp import plain

NOTHING = np.zeros(0)
PRIOR = Smoothness(8.0, 30.0, 0.5)


def classic_scores(residuals, variance, window):
    cells = residuals.shape[1] // 2
    bank, weights = OnsetBank.empty(0, cells, window, np.float64), np.full(cells, 1 / variance)
    for number, residual in enumerate(residuals):
        bank.update(NOTHING, NOTHING, residual, 1.0, number, 0.0)
        yield bank.scores(weights, np.ones(bank.count))


def watch(temperatures_c, values, noise, baselines, window=0):
    learnt = StepFilter.from_baselines(
        temperatures_c[:baselines], values[:baselines], PRIOR, window
    )
    for number in range(baselines, len(values)):
        covariates = learnt.covariates_at(temperatures_c[number])[0]
        innovation = values[number] - learnt.model.predict(covariates)
        learnt.update(covariates, innovation, noise[number], number, 0.0)
    return learnt


@given(st.integers(0, 2**32), st.integers(1, 12))
def test_with_no_learning_it_is_equation_5_before_and_after_the_window_fills(seed, window):
    residuals = np.random.default_rng(seed).normal(0.3, 2, (30, 10))
    for count, score in enumerate(classic_scores(residuals, 4.0, window), 1):
        expected = plain.equation_5(plain.as_complex(residuals[:count]), 4.0, window)
        assert score == pytest.approx(expected, rel=1e-10)


def test_it_agrees_with_changepoint_online():
    values = np.random.default_rng(1).normal(0.8 * (np.arange(90) >= 50))
    peer = Focus(Gaussian(loc=0.0))
    scores = classic_scores(np.column_stack([values, 0 * values]), 1.0, window=100)
    for value, [score] in zip(values, scores, strict=True):
        peer.update(value)
        assert score == pytest.approx(peer.statistic(), rel=1e-10)


@given(st.integers(0, 2**32))
def test_with_every_onset_kept_it_is_the_least_squares_likelihood_ratio(seed):
    """Later readings leave the baselines' range, so the basis grows on the way."""
    rng, baselines, count = np.random.default_rng(seed), 25, 45
    temperatures_c = np.append(rng.uniform(40, 50, baselines), rng.uniform(20, 80, 20))
    noise = np.append(np.ones(baselines), rng.uniform(0.5, 3, 20))
    values = rng.normal(20 * np.sin(temperatures_c[:, None] / rng.uniform(5, 20, 6)))
    values[33:, 1] += 4
    learnt = watch(temperatures_c, values, noise, baselines, window=count)

    design, cells = learnt.basis.design(temperatures_c), plain.as_complex(values)
    fits = [plain.likelihood_ratio(design, cells, noise, j) for j in range(baselines, count)]
    bank = learnt.bank
    expected = np.max([ratio for ratio, _ in fits], axis=0)
    assert bank.scores(np.ones(3), np.ones(bank.count)) == pytest.approx(expected, rel=1e-6)
    sizes = plain.as_complex(bank.sums[: bank.count]) / bank.evidence[: bank.count, None]
    assert sizes == pytest.approx(np.array([size for _, size in fits]), rel=1e-5, abs=1e-6)


def test_onsets_thin_with_age_and_the_first_stays():
    bank = OnsetBank.empty(0, 1)
    for number in range(20_000):
        bank.update(NOTHING, NOTHING, np.zeros(2, np.float32), 1.0, number, 0.0)
    ages = np.sort(bank.updates - bank.started[: bank.count])
    assert bank.count <= 2 * np.log2(20_000) + 8
    assert (np.diff(ages) <= ages[1:] / 4)[(ages[:-1] >= 64) & (ages[1:] <= 512)].all()
    assert ages[[0, -1]].tolist() == [1, 20_000]
    assert (ages[1:] / ages[:-1]).max() <= 2


def test_an_accepted_step_holds_at_temperatures_not_visited_since():
    rng = np.random.default_rng(2)
    temperatures_c = np.append(rng.uniform(30, 70, 200), np.full(20, 35.0))
    values = rng.normal(size=(220, 2))
    values[200:, 0] += 100
    learnt = watch(temperatures_c, values, np.ones(220), 200)
    learnt.accept_step(int(learnt.bank.best_onsets(np.ones(learnt.bank.count))[0]))
    record = learnt.bank.sums[0].copy()

    covariates = learnt.covariates_at(65.0)[0]
    assert learnt.model.predict(covariates) == pytest.approx([100, 0], abs=1.5)
    learnt.update(covariates, np.ones(2), 1.0, 220, 0.0)
    assert learnt.bank.sums[0] == pytest.approx(record)


@pytest.mark.parametrize("temperature_c", [np.nan, np.inf, 1e9])
def test_no_basis_reaches_an_absurd_temperature(temperature_c):
    learnt = StepFilter.from_baselines(np.arange(10.0), np.zeros((10, 2)), PRIOR)
    assert learnt.covariates_at(temperature_c) is None


def test_the_basis_follows_a_stray_mode_and_gives_its_slope():
    temperatures_c, turn = np.linspace(30, 90, 400), 0.29
    basis = TemperatureBasis.covering(temperatures_c, Smoothness(8.0, 1.0))
    design = basis.design(temperatures_c)
    coefficients = np.linalg.lstsq(design, np.sin(turn * temperatures_c), rcond=None)[0]
    values, slopes, _ = basis.at(61.3)
    assert values @ coefficients == pytest.approx(np.sin(turn * 61.3), abs=1e-3)
    assert slopes @ coefficients == pytest.approx(turn * np.cos(turn * 61.3), abs=1e-3)
