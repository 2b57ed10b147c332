"""The match of a reading to a waypoint, and the trigger's jitter."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echowatch.dsp.envelope import Band
from echowatch.dsp.warp import warp
from echowatch.monitor import likeness
from echowatch.monitor.alignment import STRETCH_PER_C, last_cell, live_cells
from tests.dsp import plain

BAND = Band(plain.RATE_HZ, plain.FREQUENCY_HZ, plain.CYCLES, 0.0, 0, 2800)
LIVE = live_cells(BAND, last_cell(BAND, 0.02))
TIMES_S = np.arange(2800) / plain.RATE_HZ


def envelope(stretch=0.0, lag_cells=0.0):
    times_s = (TIMES_S - lag_cells * BAND.step_s) / (1 + stretch)
    return BAND.envelope(np.float32(plain.trace(times_s)))


def match(reading, waypoint, stretch, floor=0.01, sigma=0.0, legible=True, widest_lag=0.0):
    trials = (
        np.array([0 * waypoint, waypoint]),
        np.array([-1000.0, 0.0]),
        np.array([stretch / STRETCH_PER_C]),
    )
    traits = BAND.geometry, floor, sigma, legible
    return likeness.scan(reading, LIVE, *trials, traits, float(widest_lag), -1)[0]


def plain_match(reading, waypoint, stretch, floor, sigma, legible):
    origin, turn = BAND.geometry
    new = plain.as_complex(np.float64(warp(reading, BAND.geometry, stretch, 0.0)))
    old = plain.as_complex(np.float64(waypoint))
    size, seen = abs(old) ** 2, abs(new) ** 2 + 1e-60
    firm = size**2 / (size**2 + (5 * floor) ** 4)
    astray = 0.6 * stretch * turn * (origin + np.arange(BAND.cells))
    expected = old * (firm + (1 - firm) / (1 + astray**2 / 4) ** 2)
    weights = LIVE * (firm + legible * (1 - firm) / (1 + size / (2 * floor**2)))
    new *= np.sqrt(np.minimum(1, 4 * (size + floor**2) / seen))
    energy, whole = weights @ abs(new) ** 2, weights @ size
    gain, overlap = min(np.sqrt(energy / whole), 1.3), weights @ (new * expected.conj())
    rest = weights @ abs(new - gain * overlap / abs(overlap) * expected) ** 2
    found = (2 * abs(overlap) / min(gain, 1) - weights @ abs(expected) ** 2) / whole
    amiss = (rest / energy * whole - 3 * sigma**2 * weights.sum()) / (weights @ ((1 - firm) * size))
    return 1 - rest / energy, found, amiss if legible else rest / energy


@given(st.integers(0, 2**32), st.floats(-0.005, 0.005), st.floats(0.3, 3), st.booleans())
def test_the_match_agrees_with_plain_arithmetic(seed, stretch, gain, legible):
    noise = np.random.default_rng(seed).normal(0, 0.005, (2, 2 * BAND.cells))
    reading, waypoint = np.float32(noise + np.array([gain * envelope(0.001), envelope()]))
    case = reading, waypoint, stretch, 0.01, 0.005, legible
    assert match(*case) == pytest.approx(plain_match(*case), rel=1e-6, abs=1e-9)


def test_a_late_trigger_matches_only_as_far_as_jitter_is_allowed_for():
    late, waypoint = envelope(lag_cells=0.5), envelope()
    rigid, short, free = (1 - match(late, waypoint, 0.0, widest_lag=w)[0] for w in (0, 0.25, 1))
    assert rigid > 3 * short > 30 * free


@pytest.mark.parametrize("jitter", [0.0, 0.05, 0.3])
def test_jitter_is_measured_apart_from_a_daily_cycle(jitter):
    lags = np.random.default_rng(1).normal(0, jitter, 300)
    stretches = 1e-3 * np.sin(np.arange(300) * np.pi / 12)
    found = likeness.jitter_of(list(map(envelope, stretches, lags, strict=True)), LIVE)
    assert found == pytest.approx(jitter, rel=0.3, abs=0.01)
