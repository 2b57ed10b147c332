import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, lfilter

from benchmarks import models_plate
from echowatch.dsp.modal import tar
from echowatch.formats.series import Series
from echowatch.study.identify import Choices, identify
from echowatch.study.identify_ensemble import identify_ensemble

RESONANCE = [1, -1.5, 0.9]


def response(size, seed=0):
    samples = lfilter([1], RESONANCE, np.random.default_rng(seed).standard_normal(size))
    return samples / np.sqrt(np.mean(samples**2))


def printed_equations(samples, order, forgetting):
    """Equations 12 to 15 in three passes. Returns the last pass's errors, parameters and P."""
    theta, p = np.zeros(order), np.eye(order) / 1e-6
    for y in (samples, samples[::-1], samples):
        history = []
        for t in range(order, len(y)):
            phi = -y[t - order : t][::-1]
            error, gain = y[t] - phi @ theta, p @ phi / (forgetting + phi @ p @ phi)
            theta, p = theta + gain * error, (p - np.outer(gain, phi @ p)) / forgetting
            p = (p + p.T) / 2
            history.append((error, theta, np.diag(p)))
    return map(np.array, zip(*history, strict=True))


@given(st.integers(2, 8), st.floats(0.85, 1), st.integers(0, 1000))
def test_three_passes_match_the_printed_equations(order, forgetting, seed):
    samples = response(120, seed)
    errors, theta, p = printed_equations(samples, order, forgetting)
    model = tar.fit_tar(samples, order, forgetting)
    variance = [np.mean(errors[max(0, t - 10) : t + 11] ** 2) for t in range(len(errors))]
    np.testing.assert_allclose(model.errors, errors, atol=1e-6)
    np.testing.assert_allclose(model.coefficients, theta, atol=1e-6)
    np.testing.assert_allclose(model.deviations**2, p * np.array(variance)[:, None], rtol=1e-5)


@pytest.mark.parametrize(("order", "forgetting"), [(2, 0.9), (6, 0.98), (22, 0.999)])
def test_one_pass_matches_padasip(order, forgetting):
    samples = response(601)
    theirs = models_plate.padasip_errors(samples, order, forgetting)
    np.testing.assert_allclose(tar.fit_tar(samples, order, forgetting, 1).errors, theirs, atol=1e-5)


def test_one_sweep_gives_the_error_of_every_order():
    samples, factors = response(300), np.array([0.7, 0.95])
    grid = tar.error_grid(samples, 8, factors, passes=1)
    for order in (2, 5, 8):
        for column, factor in enumerate(factors):
            errors = tar.fit_tar(samples[8 - order :], order, factor, 1).errors
            expected = errors @ errors / (samples[8:] @ samples[8:])
            assert grid[order - 1, column] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(601),
        np.sin(0.8 * np.arange(601)),
        np.r_[response(100), np.zeros(2000), response(50)],
    ],
    ids=["zeros", "tone", "silence"],
)
def test_estimates_stay_finite_across_the_papers_grid(samples):
    assert np.isfinite(tar.error_grid(samples, 22, tar.PAPER_FORGETTING)).all()
    model = tar.fit_tar(samples, 22, 0.5)
    assert np.isfinite([model.coefficients, model.deviations]).all()


def test_selection_finds_the_order_and_whiteness_rejects_one_too_low():
    samples = lfilter([1], [1, 0.8, 0.85], response(3000))
    chosen = identify(samples, 1.0, "tar")
    assert (chosen.order, chosen.details["white"]) == (4, True)
    assert not identify(samples, 1.0, "tar", Choices(order=2)).details["white"]


def test_a_dropout_does_not_choose_the_order():
    samples = lfilter([1], [1, 0.8, 0.85], response(3000))
    samples[1000:1400] = 0
    assert len(identify(samples, 1.0, "tar").modes) == 2


def test_low_passed_noise_has_no_modes():
    samples = lfilter(*butter(8, 0.4), np.random.default_rng(0).standard_normal(8000))
    assert identify(samples, 1.0, "tar").modes == []


def test_the_frozen_spectrum_integrates_to_the_variance():
    found = identify(3 * response(4000), 1000.0, "tar", Choices(decimate=1))
    assert 500 * found.psd(np.linspace(0, 500, 500)).mean() == pytest.approx(9, rel=0.15)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_chirp_is_one_mode(noise):
    t = np.arange(3000) / 1e4
    samples = np.sin(2 * np.pi * (800 * t + 1000 * t**2))
    found = identify(samples + noise * np.random.default_rng(0).standard_normal(3000), 1e4, "tar")
    (mode,) = found.modes
    assert np.abs(mode.frequency_hz / (800 + 2000 * found.time_s) - 1).mean() < 0.02


@pytest.mark.parametrize(
    ("length", "cycles", "packets", "noise"),
    [(150, 5, {20: 1}, 0.02), (60, 10, {12: 1, 25: 0.6, 41: 0.3}, 0.035)],
)
def test_noisy_bursts_give_their_own_frequency_and_not_the_noises(length, cycles, packets, noise):
    t = np.arange(0, length, 0.1)
    away = t[:, None] - list(packets)
    windows = np.cos(np.pi * away / cycles) ** 2 * (np.abs(away) < cycles / 2)
    clean = windows @ list(packets.values()) * np.sin(2 * np.pi * t)
    for seed in range(3):
        samples = clean + noise * np.random.default_rng(seed).standard_normal(len(t))
        medians = [np.median(mode.frequency_hz) for mode in identify(samples, 10.0, "tar").modes]
        assert medians
        assert medians == pytest.approx([1] * len(medians), abs=0.12)


def test_the_plate_behaves_as_in_the_paper():
    rows, setup, _ = models_plate.plate_readings(1, seed=3)
    second, fourth, sixth = (models_plate.at_order(rows[0], setup, order) for order in (2, 4, 6))
    assert second.details["rss_sss"] > fourth.details["rss_sss"] > sixth.details["rss_sss"]
    assert models_plate.median_khz(sixth) == pytest.approx([200, 250, 300], rel=0.1)
    assert sixth.bands[0].band.rate_hz == 2e6
    assert sixth.start_s > 10e-6


def test_one_readings_band_covers_the_ensemble():
    rows, setup, temperatures_c = models_plate.plate_readings(12)
    choices = Choices(order=6, forgetting=0.532)
    ensemble = identify_ensemble(rows, setup, temperatures_c, choices)
    assert min(ensemble.band_covers, ensemble.band_wider) > 0.95
    assert ensemble.arrivals[0].time_s == pytest.approx(models_plate.ARRIVALS_S[0], abs=1e-6)
    typical = np.median(np.abs(ensemble.parameter_mean - ensemble.single.bands[0].coefficients))
    assert typical < 2 * np.median(ensemble.parameter_deviation)


def test_envelope_peaks_follow_temperature():
    t, temperatures_c = np.arange(1200) / 4e6, np.linspace(20, 25, 6)
    s0, a0 = (
        np.exp(-(((t - at) / 6e-6) ** 2)) * np.sin(2 * np.pi * 250e3 * t) for at in (4e-5, 9e-5)
    )
    rows = [(1 + 0.01 * c) * s0 + (3 - 0.02 * c) * a0 for c in temperatures_c]
    arrivals = identify_ensemble(rows, 4e6, temperatures_c).arrivals
    assert [each.time_s for each in arrivals] == pytest.approx([4e-5, 9e-5], abs=3e-7)
    assert [each.slope_per_c for each in arrivals] == pytest.approx([0.01, -0.02], rel=0.01)


@pytest.mark.parametrize("name", ["test1.mat", "test6.mat"])
def test_the_acellent_files_ring_at_their_spectral_peak(shared_data, name):
    ((trace,),) = (each.traces for each in Series([shared_data / "formats/acellent" / name]))
    found = identify(trace.samples, trace.setup, "tar")
    assert found.details["rss_sss"] < 1e-4
    spectrum = np.abs(np.fft.rfft(trace.samples - trace.samples.mean(), 48_000))
    peak_khz = spectrum.argmax() * trace.setup.sample_rate_hz / 48e6
    assert min(abs(khz / peak_khz - 1) for khz in models_plate.median_khz(found)) < 0.03
