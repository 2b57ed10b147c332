"""Pipes with few or faint echoes, each of which leans on one of the detector's safeguards."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.qualification_sites import draw_poor_site, draw_site, place_m
from benchmarks.qualification_welds import on_a_weld_m
from echowatch.monitor import Monitor, Verdict, baseline_fit
from echowatch.simulate.climate import Daily, Held, Random
from echowatch.simulate.conditions import PLANT, Fault, FaultKind
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.simulation import Simulation
from tests.monitor.channels import readings, setup_of, troubles, watch

SHAKY = replace(PLANT, jitter_samples=1)


def outermost_welds(seed):
    site = draw_site(seed)
    first, *_, last = site.structure.welds_m
    return replace(site, structure=replace(site.structure, welds_m=(first, last)))


def with_defect(site, defect):
    return replace(site, structure=replace(site.structure, defects=[defect]))


HEALTHY = {
    "the thermometer settles the cycle": outermost_welds(11256),
    "a rival cycle has its own baseline": outermost_welds(10726),
    "noise does not hide a slip of the delay": outermost_welds(10361),
    "one slip does not lead the baselines astray": outermost_welds(10166),
    "stray modes outweigh the welds": draw_poor_site(30465),
    "a clean lone echo begins no islands": draw_poor_site(30931),
    "a template's noise does not lower the gain": draw_poor_site(30282),
    "noise outweighs the only echo": draw_poor_site(30322),
    "the same, with no thermometer": draw_poor_site(41310),
    "stray modes are too faint to learn": draw_poor_site(50324),
    "the modes of a short trace drift apart": draw_poor_site(50152),
    "a strained cell meets a new temperature": draw_poor_site(40593),
    "the stray modes look alike 40 C apart": draw_site(100059),
    "two close welds meet a new temperature": draw_poor_site(200461),
    "a lone weld lies too near to tell the temperature": draw_poor_site(100533),
    "a leap with no thermometer moves both welds": draw_site(300093),
    "interference tips a baseline into the wrong cycle": draw_site(500419),
    "a faint weld's gain is followed with a lag": draw_poor_site(502039),
    "noise in the stretch flattens the thermometer's line": draw_poor_site(502394),
    "a step that is all pose leaves nothing to indicate": draw_poor_site(363418468),
    "stray modes flatten the thermometer's line": draw_poor_site(89747855),
    "a near weld turns slight jitter into degrees": draw_poor_site(400026),
    "noise moves a faint weld's gain": draw_poor_site(500764),
    "a trigger jitters on a lone weld": Simulation(Pipe(welds_m=(8,)), conditions=SHAKY, seed=13),
    "a trigger jitters on faint welds": Simulation(Pipe(weld_percent=3), conditions=SHAKY, seed=1),
    "faint stray modes still steady a lone echo": Simulation(
        Pipe(
            welds_m=(6,),
            weld_percent=5,
            stray_echoes=40,
            stray_percent=0.3,
            noise=1e-3,
            samples=2000,
        ),
        conditions=replace(PLANT, thermometer=False),
        seed=9,
    ),
    "a noisy stretch has spanned one degree": Simulation(
        Pipe(welds_m=(12, 20), weld_percent=5, stray_percent=0, noise=1e-3), seed=16
    ),
}
DAMAGED = {
    "in front of all the echoes": draw_poor_site(60153),
    "at changing temperatures": draw_poor_site(60124),
    "in a short trace": draw_poor_site(60347),
    "near a faint weld": draw_poor_site(60374),
    "that steers the atlas to a temperature never seen": draw_poor_site(100121),
    "that leaves the atlas nothing alike": draw_poor_site(100159),
    "on one of two welds": draw_site(100451),
    "on the only weld": draw_poor_site(100069),
    "that turns one of two welds as heat would": draw_site(100007),
}


@pytest.mark.parametrize("case", HEALTHY)
def test_a_healthy_pipe_is_watched_and_raises_nothing(case):
    monitor, outcomes = watch(HEALTHY[case], 600)
    assert (monitor.indications, troubles(outcomes)) == ((), set())
    assert sum(outcome.verdict is Verdict.SCORED for outcome in outcomes) > 0.9 * 500


def test_strong_stray_modes_that_turn_further_than_expected_are_no_damage():
    assert not watch(draw_poor_site(200205), 300)[0].indications


def test_a_template_that_has_turned_far_from_the_reference_still_registers():
    _, outcomes = watch(draw_site(100134), 940)
    assert not troubles(outcomes)
    assert sum(outcome.verdict is Verdict.SCORED for outcome in outcomes[920:]) > 15


@pytest.mark.parametrize("seed", [100229, 100568])
def test_stray_modes_that_turn_away_from_the_reference_are_no_loss_of_gain(seed):
    _, outcomes = watch(draw_poor_site(seed), 600)
    assert not troubles(outcomes)


@pytest.mark.parametrize("case", DAMAGED)
def test_a_defect_that_outweighs_the_trace_is_damage_and_nothing_else(case):
    site = DAMAGED[case]
    defect = Defect(500, distance_m=place_m(site), percent=10, shadows=True)
    monitor, outcomes = watch(with_defect(site, defect), 520)
    [found] = monitor.indications
    assert 500 <= found.first_reading < 504
    assert found.distance_m == pytest.approx(defect.distance_m, abs=0.15)
    assert not troubles(outcomes)


@pytest.mark.parametrize(("seed", "sigmas"), [(300011, 10), (300039, 10), (300087, 40)])
def test_a_defect_on_one_of_few_welds_is_placed_there_and_keeps_its_size(seed, sigmas):
    site = draw_site(seed)
    defect = Defect(300, distance_m=on_a_weld_m(site), sigmas=sigmas)
    monitor, outcomes = watch(with_defect(site, defect), 400)
    [found] = monitor.indications
    assert found.distance_m == pytest.approx(defect.distance_m, abs=0.15)
    assert 0.4 * sigmas < found.sigmas < 2 * sigmas
    assert not troubles(outcomes)


ON_A_WELD = {
    "the wrong weld would take a step in gain": (draw_site(300024), 2),
    "its step enters the baseline on slight evidence": (draw_site(300025), 2),
    "it shifts the stretch as heat would": (draw_poor_site(300063), 10),
    "it passes for a step in gain": (draw_poor_site(310018), 2),
    "the stray modes seem to change in its stead": (draw_poor_site(310182), 2),
    "it is small beside two close welds": (draw_site(300075), 10),
}


@pytest.mark.parametrize("case", ON_A_WELD)
def test_a_defect_that_shadows_few_welds_is_one_alarm_in_its_place(case):
    site, percent = ON_A_WELD[case]
    defect = Defect(300, distance_m=on_a_weld_m(site), percent=percent, shadows=True)
    monitor, outcomes = watch(with_defect(site, defect), 400)
    [found] = monitor.indications
    assert found.distance_m == pytest.approx(defect.distance_m, abs=0.15)
    assert not troubles(outcomes)


def test_a_thermometer_that_sticks_where_the_trigger_jitters_is_no_damage():
    pipe = Pipe(welds_m=(3,), stray_percent=0.04)
    fault = Fault(200, kind=FaultKind.THERMOMETER_STUCK)
    plant = replace(PLANT, jitter_samples=0.3)
    sites = [Simulation(pipe, conditions=plant, faults=[fault], seed=seed) for seed in range(3)]
    assert not any(watch(site, 400)[0].indications for site in sites)


@pytest.mark.parametrize("gain", [0.8, 1.25])
def test_a_true_step_in_gain_on_a_lone_weld_is_no_damage(gain):
    site = draw_poor_site(310018)
    monitor = Monitor(setup_of(site))
    for number, (samples, *rest) in enumerate(readings(site, 400)):
        monitor.feed(samples * (gain if number >= 300 else 1), *rest)
    assert (monitor.indications, monitor.troubles) == ((), ())


def test_a_large_defect_that_grows_on_one_of_two_welds_raises_one_alarm_of_its_size():
    pipe = Pipe([Defect(200, 400, distance_m=6, percent=30)], welds_m=(6, 12))
    monitor, outcomes = watch(Simulation(pipe, Held(readings=30), seed=1), 700)
    [found] = monitor.indications
    assert found.amplitude == pytest.approx(0.3 * pipe.reach(6), rel=0.25)
    assert not troubles(outcomes)


def test_lost_coupling_is_noticed_where_stray_modes_cancel_in_the_reference():
    fault = Fault(300, 30, kind=FaultKind.COUPLING, remaining=0.4)
    _, outcomes = watch(Simulation(Pipe(weld_percent=0), Random(), faults=[fault], seed=1), 350)
    assert troubles(outcomes) == {"coupling"}


def test_welds_that_hold_most_of_the_energy_keep_the_full_sensitivity():
    site, defect = draw_poor_site(159), Defect(200, distance_m=14.6, sigmas=5)
    monitor, _ = watch(with_defect(site, defect), 210)
    assert [found.first_reading >= 200 for found in monitor.indications] == [True]


def test_baselines_that_are_all_alone_at_their_temperatures_are_not_all_left_out():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((40, 200), np.float32)
    values[:8] *= 100
    kept = baseline_fit.without_outliers(1e3 * np.eye(40), values, np.ones(100, np.float32))
    assert kept.sum() >= 14


def test_a_thermometer_that_jumps_is_noticed_after_a_small_defect_on_one_of_two_welds():
    pipe = Pipe([Defect(150, distance_m=12, sigmas=8)], welds_m=(6, 12))
    fault = Fault(300, kind=FaultKind.THERMOMETER_OFFSET)
    monitor, outcomes = watch(Simulation(pipe, Held(readings=30), faults=[fault], seed=1), 350)
    assert monitor.indications
    assert troubles(outcomes) == {"thermometer"}


def test_a_faint_change_all_along_a_trace_without_welds_is_damage():
    defects = [Defect(250, distance_m=place, sigmas=3) for place in np.linspace(1, 22, 50)]
    sites = [Simulation(Pipe(defects, weld_percent=0), Daily(40, 70), seed=n) for n in range(3)]
    assert all(watch(site, 280)[0].indications for site in sites)
