"""The monitor as an interface: its verdicts, its threshold and its snapshots."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from echowatch.errors import InputError
from echowatch.monitor import ChannelState, Method, Monitor, Options, Setup, Verdict
from echowatch.simulate.climate import Daily, Held
from echowatch.simulate.conditions import HARSH
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.simulation import Simulation
from tests.dsp import plain
from tests.monitor.channels import readings, setup_of, watch

PLANT = Simulation(Pipe(), Daily(40, 60))
DEFECT = Defect(70, distance_m=13, percent=3)


def facts(outcome):
    arrays = (outcome.residual, outcome.score)
    return replace(outcome, residual=None, score=None), [a is None or a.tobytes() for a in arrays]


@pytest.mark.parametrize(
    ("simulation", "method"),
    [
        (Simulation(Pipe([DEFECT]), Held(readings=20)), Method.DEFAULT),
        (Simulation(Pipe([DEFECT], welds_m=(8,)), Held(readings=20)), Method.DEFAULT),
        (Simulation(Pipe([DEFECT]), conditions=HARSH), Method.DEFAULT),
        (Simulation(Pipe([DEFECT], weld_percent=0, stray_percent=0)), Method.DEFAULT),
        (Simulation(Pipe([DEFECT]), Daily()), Method.CLASSIC),
        (Simulation(Pipe([DEFECT]), Daily()), Method.OBS),
    ],
)
def test_a_monitor_restored_before_every_reading_gives_the_same_bits(simulation, method):
    setup, options = setup_of(simulation), Options(method, baselines=40)
    steady, restored = Monitor(setup, options), Monitor(setup, options)
    for reading in readings(simulation, 130):
        restored = Monitor.restore(setup, options, restored.snapshot())
        assert facts(restored.feed(*reading)) == facts(steady.feed(*reading))
    assert steady.indications


def test_scores_do_not_depend_on_how_many_threads_linear_algebra_may_use():
    simulation = Simulation(Pipe(), conditions=HARSH)
    recorded = list(readings(simulation, 110))

    def scores(threads):
        monitor = Monitor(setup_of(simulation))
        with threadpool_limits(threads):
            return [monitor.feed(*reading).peak_score for reading in recorded]

    assert scores(1) == scores(2)


def test_a_snapshot_of_another_format_or_with_parts_missing_is_refused():
    snapshot = watch(PLANT, 110)[0].snapshot()
    with pytest.raises(InputError, match="format 99"):
        Monitor.restore(setup_of(PLANT), Options(), snapshot | {"/version": 99})
    del snapshot["/watching/tracker/masked"]
    with pytest.raises(InputError, match="damaged"):
        Monitor.restore(setup_of(PLANT), Options(), snapshot)


def test_refused_readings_leave_later_scores_as_they_would_have_been():
    expected = [outcome.peak_score for outcome in watch(PLANT, 130)[1]]
    monitor, scores = Monitor(setup_of(PLANT)), []
    for number, (samples, time, temperature_c) in enumerate(readings(PLANT, 130)):
        scores.append(monitor.feed(samples, time, temperature_c).peak_score)
        if number in (50, 110):
            spoilt = {
                Verdict.REPEAT: samples,
                Verdict.NOT_FINITE: np.where(np.arange(3000) == 7, np.nan, samples),
                Verdict.FLAT: np.ones(3000),
                Verdict.CLIPPED: samples.clip(-0.03, 0.03),
                Verdict.WRONG_LENGTH: samples[:-1],
            }
            assert [monitor.feed(trace, time).verdict for trace in spoilt.values()] == list(spoilt)
            other = replace(setup_of(PLANT), sample_rate_hz=250e3)
            assert monitor.feed(samples, time, setup=other).verdict is Verdict.WRONG_SETUP
    assert scores == expected


def test_an_extreme_that_comes_twice_is_chance_and_one_that_keeps_coming_is_clipping():
    monitor, verdicts = Monitor(setup_of(PLANT)), []
    for samples, *_ in readings(PLANT, 4):
        samples[1000] = 0.5
        verdicts.append(monitor.feed(samples).verdict)
    assert verdicts == [Verdict.BASELINE] * 2 + [Verdict.CLIPPED] * 2


def test_the_threshold_follows_the_budget_and_the_reading_rate_unless_it_is_given():
    hourly = watch(PLANT, 101)[0].threshold
    assert watch(PLANT, 101, false_alarms_per_year=1)[0].threshold == pytest.approx(
        hourly - np.log(100), abs=0.11
    )
    each_minute = watch(replace(PLANT, interval_s=60), 101)[0].threshold
    assert each_minute == pytest.approx(hourly + np.log(60), abs=0.11)
    assert watch(PLANT, 101, threshold=7)[0].threshold == 7


def test_the_classic_score_is_equation_5_of_its_residuals():
    monitor, outcomes = watch(PLANT, 260, method=Method.CLASSIC)
    residuals = np.array([one.residual for one in outcomes if one.verdict is Verdict.SCORED])
    variance = np.nanmedian(monitor.portrait().noise) ** 2
    expected = plain.equation_5(residuals.astype(np.complex128), variance, 100)
    assert monitor.score[:350] == pytest.approx(expected[:350], rel=1e-3)


@pytest.mark.parametrize("scale", [1e-9, 32768.0])
def test_scores_do_not_depend_on_the_unit_of_the_samples(scale):
    monitor = Monitor(setup_of(PLANT))
    for samples, time, temperature_c in readings(PLANT, 150):
        monitor.feed(samples * scale, time, temperature_c)
    assert monitor.score == pytest.approx(watch(PLANT, 150)[0].score, abs=0.1)


def test_a_trace_too_short_to_watch_says_so():
    monitor, rng = Monitor(Setup(200e3, 23.5e3, 8)), np.random.default_rng(0)
    for _ in range(12):
        monitor.feed(rng.normal(size=100))
    assert monitor.state is ChannelState.NOT_MONITORED
    assert "shorter than three bursts" in monitor.reason


@given(
    st.integers(0, 2**32),
    st.sampled_from(list(Method)),
    st.lists(st.sampled_from(["echo", "noise", "spike", "huge", "tiny"]), min_size=1, max_size=4),
    st.lists(st.none() | st.floats(), min_size=1, max_size=5),
)
def test_any_readings_give_finite_scores_or_a_verdict(seed, method, kinds, temperatures_c):
    rng, monitor = np.random.default_rng(seed), Monitor(Setup(200e3), Options(method, 12))
    times_s = np.arange(1500) / 200e3
    for _ in range(40):
        noise, echo = rng.normal(0, 1e-3, 1500), plain.trace(times_s * rng.normal(1, 0.003))
        samples = {
            "echo": echo + noise,
            "noise": noise,
            "spike": 1.0 * (np.arange(1500) == rng.integers(1500)),
            "huge": 1e11 * (echo + noise),
            "tiny": 1e-10 * (echo + noise),
        }[rng.choice(kinds)]
        outcome = monitor.feed(samples, None, temperatures_c[rng.integers(len(temperatures_c))])
        if outcome.verdict is Verdict.SCORED:
            assert np.isfinite(outcome.score).all()
            assert np.isfinite(outcome.residual).all()
        assert all(np.isfinite(found.amplitude_high) for found in outcome.indications)


def test_a_sample_rate_too_low_for_the_burst_is_refused_with_the_rate_needed():
    with pytest.raises(InputError, match="at least 70500 Hz, not 60000 Hz"):
        Monitor(Setup(60_000.0, 23_500.0))
