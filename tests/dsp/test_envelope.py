import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from echowatch.dsp.arrays import largest
from echowatch.dsp.envelope import Band, find_burst
from echowatch.dsp.survey import survey
from echowatch.dsp.warp import smooth, warp
from tests.dsp import plain

TIMES_S = np.arange(3000) / plain.RATE_HZ
BAND = Band(plain.RATE_HZ, plain.FREQUENCY_HZ, plain.CYCLES, 0.0, 0, 3000)


@given(st.floats(2e-3, 12e-3), st.floats(-3, 3))
def test_an_echo_gives_its_own_envelope_and_phase_whatever_the_offset(arrival_s, phase_rad):
    samples = plain.trace(TIMES_S, [(arrival_s, 1.0)], phase_rad) + 5
    envelope = plain.as_complex(BAND.envelope(np.float32(samples)))
    lag_s = BAND.step_s * np.arange(BAND.cells) - arrival_s
    window = np.cos(np.pi * lag_s / plain.BURST_S) ** 2 * (np.abs(lag_s) < plain.BURST_S / 2)
    expected = window * np.exp(1j * (phase_rad - 2 * np.pi * plain.FREQUENCY_HZ * arrival_s))
    assert envelope[8:-8] == pytest.approx(expected[8:-8], abs=0.01)


def test_a_tone_outside_the_band_is_80_db_down():
    tone = np.float32(np.sin(2 * np.pi * 50e3 * TIMES_S))
    assert np.abs(plain.as_complex(BAND.envelope(tone))[8:-8]).max() < 2e-4


def test_the_burst_is_found_from_the_traces():
    traces = plain.trace(TIMES_S) + np.random.default_rng(1).normal(0, 1e-3, (10, 3000))
    frequency_hz, cycles = find_burst(traces, plain.RATE_HZ)
    assert frequency_hz == pytest.approx(plain.FREQUENCY_HZ, rel=0.01)
    assert cycles == pytest.approx(plain.CYCLES, rel=0.1)


@given(st.floats(-0.03, 0.03), st.floats(-3, 3), st.floats(-20, 200))
def test_warping_samples_a_smooth_envelope_at_the_stretched_times(stretch, delay, origin):
    def smooth_envelope(cells):
        return np.exp(0.4j * cells) + 0.5 * np.cos(0.15 * cells)

    cells, turn = np.arange(200.0), 5.9
    values = smooth_envelope(cells)
    flat = np.float32(np.concatenate([values.real, values.imag]))
    read_at = cells + stretch * (origin + cells) + delay
    expected = smooth_envelope(read_at) * np.exp(1j * turn * stretch * (origin + cells))
    warped, inside = plain.as_complex(warp(flat, (origin, turn), stretch, delay)), slice(20, -20)
    assert warped[inside] == pytest.approx(expected[inside], abs=2e-5)


@given(st.integers(0, 2**32), st.integers(1, 40), st.integers(0, 12))
def test_smoothing_is_correlation(seed, size, half):
    rng = np.random.default_rng(seed)
    values, taps = np.float32(rng.normal(size=size)), np.float32(rng.normal(size=2 * half + 1))
    expected = np.correlate(np.pad(values, half), taps)
    assert smooth(values, taps) == pytest.approx(expected, abs=1e-5)


@given(arrays(np.float32, st.integers(2, 70)))
def test_the_survey_agrees_with_numpy(samples):
    finite, flat, ties, *_ = survey(samples, 0)
    assert finite == (np.abs(samples) < 1e12).all()
    if finite:
        assert largest(np.abs(samples)) == np.abs(samples).max()
        assert flat or samples.min() < samples.max()
    if finite and not flat and samples.all():
        assert ties == np.isin(samples, [samples.min(), samples.max()]).sum()
