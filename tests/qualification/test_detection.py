"""Small seeded runs of the studies in benchmarks/qualification.py, which measures the rates."""

from collections import Counter

import numpy as np
import pytest

from benchmarks import qualification_defects as defects
from benchmarks import qualification_healthy as healthy
from benchmarks import qualification_paper as paper
from benchmarks.qualification_runs import Recurring, seeds, smallest_sigmas
from echowatch.monitor import Method
from echowatch.simulate.climate import HOURS_PER_YEAR, Held
from echowatch.study.plan import Trials

pytestmark = pytest.mark.usefixtures("one_core")

SEED = 0


def assert_met(figures):
    assert {figure.met for figure in figures} - {None} == {True}, figures


def test_a_healthy_plant_raises_alarms_only_as_the_budget_allows():
    jobs = [(seed, Held(), 4000, (30,), False) for seed in seeds(SEED, "healthy", 4)]
    counts = sum(map(healthy.healthy_run, jobs), Counter())
    assert counts["default", "alarms"] == counts["default", "sensor alarms"] == 0
    assert counts["classic", "channels"] == 4
    assert 0 < counts[30, "alarms"] <= 3 * 30 * counts[30, "readings"] / HOURS_PER_YEAR


@pytest.mark.parametrize("case", defects.CASES, ids=lambda case: case.name)
def test_defects_are_found_in_time_and_in_place_at_recurring_set_points(case):
    runs = [defects.defect_run((case, Recurring(), seed)) for seed in seeds(SEED, case.name, 6)]
    # At 95%, one run in six may well miss.
    assert [run[Method.DEFAULT][0] for run in runs].count("found") >= 5, runs


def test_the_smallest_defect_is_half_the_classic_methods_at_recurring_set_points():
    assert_met(defects.beside_the_classic_size(SEED, "four recurring set points", 10))


def test_temperatures_that_commissioning_never_saw_are_scored_with_no_false_alarm():
    assert_met(healthy.at_new_temperatures(SEED, 1))


@pytest.mark.parametrize("case", paper.CASES, ids=repr)
def test_the_classic_method_finds_what_the_paper_found_and_beats_obs(case):
    assert_met(paper.with_100_baselines(SEED, case, 12))


def test_one_reading_finds_six_sigma_as_often_as_in_the_paper():
    assert_met(paper.with_one_reading(SEED, 3000))


def test_the_size_needed_is_interpolated_and_a_defect_never_found_needs_any_size():
    sigmas = np.array([0.5, 1, 2, 4])
    peaks = np.outer([10, 4, 2, 0.1], sigmas) ** 2
    trials = Trials(Method.DEFAULT, 20, 1, 1, 0, np.full(100, 36.0), peaks, peaks)
    needed = [smallest_sigmas(trials, sigmas, share, 0.01) for share in (0.25, 0.5, 0.75, 0.99)]
    assert needed == pytest.approx([0.6, 1.5, 3, np.inf])
