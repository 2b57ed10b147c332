"""Small defects among set points that the channel has seldom or never seen."""

import pytest

from echowatch.monitor import second_look
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.simulation import Simulation
from tests.monitor.channels import watch

ONSET, DISTANCE_M, SEEDS = 800, 8.3, range(12)


def found():
    pipe = Pipe([Defect(ONSET, distance_m=DISTANCE_M, sigmas=1.0)])
    runs = [watch(Simulation(pipe, seed=seed), ONSET + 100)[0].indications for seed in SEEDS]
    for indications in filter(None, runs):
        [indication] = indications
        assert indication.first_reading > ONSET
        assert indication.distance_m == pytest.approx(DISTANCE_M, abs=0.15)
    return sum(map(len, runs))


def test_a_second_look_finds_what_the_first_misses(monkeypatch):
    with_it = found()
    monkeypatch.setattr(second_look, "rescore", lambda *_: 0.0)
    assert with_it >= 9
    assert with_it >= found() + 2


def test_what_a_look_found_fades_once_the_basis_is_too_large_for_more(monkeypatch):
    monkeypatch.setattr(second_look, "_MOST_BUMPS", 0)
    start = second_look.SecondLook.start

    def with_an_old_find(*arguments):
        look = start(*arguments)
        look.scores[100] = 15
        return look

    monkeypatch.setattr(second_look.SecondLook, "start", with_an_old_find)
    assert watch(Simulation(Pipe()), 200)[0].score[100] < 10
