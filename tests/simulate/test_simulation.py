from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import hilbert

from echowatch.simulate.climate import Commissioned, Daily, Fixed, Held, Random, Seasons
from echowatch.simulate.conditions import HARSH, LABORATORY, Fault, FaultKind
from echowatch.simulate.pipe import Pipe
from echowatch.simulate.simulation import Simulation

SHORT = Pipe(samples=500, welds_m=[2.0], stray_echoes=5)
WELD = slice(200, 300)


def record(count, pipe=SHORT, faults=(), **nuisances):
    return Simulation(pipe, Fixed(), replace(LABORATORY, **nuisances), faults).record(count)


def history(climate, count):
    return np.array(list(islice(climate.history(np.random.default_rng(1)), count)))


@settings(max_examples=10)
@given(seed=st.integers(0, 2**32), count=st.integers(1, 70))
def test_a_short_stream_is_the_start_of_a_long_record(seed, count):
    simulation = Simulation(SHORT, conditions=HARSH, seed=seed)
    streamed = [acquisition.traces[0].samples for acquisition in simulation.acquisitions(count)]
    assert np.array_equal(streamed, simulation.record(100).samples["forward"][:count])
    other = replace(simulation, seed=seed + 1).record(count)
    assert not np.array_equal(streamed, other.samples["forward"])


@pytest.mark.parametrize("climate", [Random(20, 60), Held(20, 60), Daily(20, 60), Seasons(20, 60)])
def test_a_year_fills_the_range_and_stays_in_it(climate):
    year_c = history(climate, 8766)
    assert 19 < year_c.min() < 23
    assert 57 < year_c.max() < 61


def test_set_points_are_held_and_commissioning_is_narrow():
    steps_c = np.abs(np.diff(history(Held(), 6000)))
    assert 0.9 < np.mean(steps_c < 1) < 0.97
    commissioned_c = history(Commissioned(), 8766)
    assert np.ptp(commissioned_c[:100]) < 9 < 45 < np.ptp(commissioned_c)


def test_gain_and_phase_drift_at_the_stated_pace_and_within_bounds():
    drifting = record(30_000, replace(SHORT, noise=0), gain_drift=0.02, phase_drift_deg=2)
    echoes = hilbert(drifting.samples["forward"][::100])[:, WELD]
    drift = np.log(echoes @ echoes[0].conj() / np.vdot(echoes[0], echoes[0]))
    for wander, size in ((drift.real, 0.02), (np.degrees(drift.imag), 2)):
        assert np.median(np.abs(np.diff(wander))) * 11 == pytest.approx(size, rel=0.02)
        assert size < np.abs(wander).max() < 5 * size


def test_jitter_and_thermometer_error_have_the_stated_deviations():
    shaky = record(1000, replace(SHORT, noise=0), jitter_samples=0.1, thermometer_error_c=0.3)
    echoes = hilbert(shaky.samples["forward"])[:, WELD]
    samples = np.angle(echoes @ echoes[0].conj()) / (2 * np.pi * 23.5 / 200)
    assert samples.std() == pytest.approx(0.1, rel=0.1)
    assert np.std(shaky.temperature_c - shaky.true_temperature_c) == pytest.approx(0.3, rel=0.1)


def test_interference_and_repeats_are_where_the_truth_says():
    clean = record(2000).samples["forward"]
    noisy = record(2000, interference_rate=0.02)
    assert np.array_equal((noisy.samples["forward"] != clean).any(axis=1), noisy.interfered)
    assert 20 < noisy.interfered.sum() < 60
    stale = record(2000, repeat_rate=0.2)
    same = (np.diff(stale.samples["forward"], axis=0) == 0).all(axis=1)
    assert np.array_equal(same, stale.repeated[1:])
    assert same.mean() == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize(
    ("nuisance", "lag", "correlation"),
    [("grouped_sigmas", 1, 0.8), ("grouped_sigmas", 30, 0), ("wander_sigmas", 100, 0.82)],
)
def test_slow_noises_last_as_long_as_stated(nuisance, lag, correlation):
    extra = record(3000, **{nuisance: 2}).samples["forward"] - record(3000).samples["forward"]
    assert np.sqrt(np.mean(extra**2)) == pytest.approx(2 * SHORT.noise, rel=0.15)
    measured = np.mean(extra[lag:] * extra[:-lag]) / np.mean(extra**2)
    assert measured == pytest.approx(correlation, abs=0.06)


def peak(traces, where=slice(None)):
    return np.abs(traces[:, where]).max()


@pytest.mark.parametrize(
    ("kind", "shows"),
    [
        (FaultKind.DEAD, lambda bad, good: not bad.any()),
        (FaultKind.DISCONNECTED, lambda bad, good: 0.0003 < bad.std() < 0.0005),
        (FaultKind.FROZEN, lambda bad, good: bad.any() and (bad == bad[0]).all()),
        (FaultKind.CLIPPED, lambda bad, good: abs(peak(bad) / peak(good) - 0.3) < 0.001),
        (
            FaultKind.COUPLING,
            lambda bad, good: abs(peak(bad, WELD) / peak(good, WELD) - 0.3) < 0.02,
        ),
    ],
)
def test_a_fault_shows_from_its_onset_until_it_is_mended(kind, shows):
    good = record(80).samples["forward"]
    bad = record(80, faults=[Fault(20, kind=kind, until=70)]).samples["forward"]
    assert np.flatnonzero((bad != good).any(axis=1)).tolist() == list(range(20, 70))
    assert shows(bad[20:70], good[20:70])


def test_thermometers_stick_shift_or_are_missing():
    def shown(kind):
        return Simulation(SHORT, Random(), LABORATORY, [Fault(20, kind=kind)]).record(80)

    stuck, offset = shown(FaultKind.THERMOMETER_STUCK), shown(FaultKind.THERMOMETER_OFFSET)
    assert set(stuck.temperature_c[20:]) == {stuck.true_temperature_c[20]}
    assert offset.temperature_c - offset.true_temperature_c == pytest.approx([0] * 20 + [8] * 60)
    assert next(Simulation(SHORT, conditions=HARSH).acquisitions()).temperature_c is None
