"""A trace without two firm echoes stays quiet when healthy, and still shows damage."""

from dataclasses import replace

import numpy as np
import pytest

from echowatch.monitor import Monitor, Options, Verdict
from echowatch.simulate.climate import Daily, Held
from echowatch.simulate.conditions import PLANT
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.simulation import Simulation
from tests.monitor.channels import readings, setup_of, troubles, watch

UNMEASURED = replace(PLANT, thermometer=False)
NO_WELD = Pipe(weld_percent=0)
SITES = {
    "two welds": Simulation(Pipe(welds_m=(6, 12))),
    "one weld, no thermometer": Simulation(Pipe(welds_m=(8,)), conditions=UNMEASURED),
    "weak welds": Simulation(Pipe(weld_percent=3)),
    "weak welds, no thermometer": Simulation(Pipe(weld_percent=3), conditions=UNMEASURED),
    "no weld": Simulation(NO_WELD),
    "no weld, no thermometer": Simulation(NO_WELD, conditions=UNMEASURED),
}
WITHOUT_WELDS = ["no weld", "no weld, no thermometer"]


def damaged(site, seed, defect):
    simulation = SITES[site]
    return replace(simulation, structure=replace(simulation.structure, defects=[defect]), seed=seed)


@pytest.mark.parametrize(
    ("site", "seed"),
    [
        ("two welds", 10),
        ("one weld, no thermometer", 8),
        ("one weld, no thermometer", 14),
        ("weak welds", 115),  # Interference strikes the first reading at a new temperature.
        ("weak welds, no thermometer", 13),
        ("no weld", 13),
        ("no weld", 14),
        ("no weld", 82),  # One stray mode stands out like a weld.
        ("no weld, no thermometer", 1),
        ("no weld, no thermometer", 172),  # A jump leaves too little to tell warmer from colder.
    ],
)
def test_new_set_points_raise_no_alarm(site, seed):
    monitor, outcomes = watch(replace(SITES[site], seed=seed), 1000)
    assert not monitor.indications
    assert not troubles(outcomes)
    assert sum(outcome.verdict is Verdict.SCORED for outcome in outcomes) > 0.97 * 900


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize(("size", "within"), [({"percent": 10}, 4), ({"sigmas": 10}, 20)])
def test_a_defect_is_found_where_it_is(site, size, within):
    monitor, _ = watch(damaged(site, 0, Defect(500, distance_m=15, **size)), 500 + within)
    [found] = monitor.indications
    assert found.first_reading >= 500
    assert found.distance_m == pytest.approx(15, abs=0.15)


@pytest.mark.parametrize("site", WITHOUT_WELDS)
@pytest.mark.parametrize("share", [0.3, 1, 3])
def test_a_change_all_along_the_trace_is_not_taken_for_temperature(site, share):
    change = share * next(readings(Simulation(NO_WELD, seed=9), 1))[0]
    monitor = Monitor(setup_of(SITES[site]))
    for number, (samples, time, temperature_c) in enumerate(readings(SITES[site], 505)):
        monitor.feed(samples + change * (number >= 500), time, temperature_c)
    [found] = monitor.indications
    assert found.widespread
    assert found.first_reading >= 500


@pytest.mark.parametrize("site", WITHOUT_WELDS)
@pytest.mark.parametrize(("seed", "distance_m"), [(3, 2.9), (7, 14.8), (16, 13.5)])
def test_a_break_that_hides_all_behind_it_is_no_dead_sensor(site, seed, distance_m):
    defect = Defect(300, distance_m=distance_m, percent=100, shadows=True)
    monitor, _ = watch(damaged(site, seed, defect), 305)
    assert monitor.indications[0].distance_m == pytest.approx(distance_m, abs=0.15)


@pytest.mark.parametrize(("seed", "distance_m"), [(2, 6.8), (7, 14.8)])
def test_an_echo_larger_than_a_lone_weld_is_not_taken_for_it(seed, distance_m):
    defect = Defect(300, distance_m=distance_m, percent=60, shadows=True)
    monitor, _ = watch(damaged("one weld, no thermometer", seed, defect), 305)
    assert monitor.indications[0].distance_m == pytest.approx(distance_m, abs=0.15)


def test_a_lone_weld_does_not_join_temperatures_that_it_places_poorly():
    simulation = replace(SITES["one weld, no thermometer"], climate=Held(0, 120), seed=107)
    assert not watch(simulation, 300)[0].indications


def test_noise_as_loud_as_the_echoes_is_no_run_of_new_temperatures():
    simulation, rng = SITES["no weld, no thermometer"], np.random.default_rng(0)
    monitor, _ = watch(simulation, 200)
    spectrum = np.abs(np.fft.rfft(list(readings(simulation, 200))[-1][0][100:], 3000))
    outcomes = [
        monitor.feed(np.fft.irfft(spectrum * np.exp(2j * np.pi * rng.random(spectrum.size))))
        for _ in range(30)
    ]
    assert monitor.troubles
    assert Verdict.SCORED not in {outcome.verdict for outcome in outcomes}


def test_ever_more_islands_do_not_end_the_watch():
    pipe = Pipe([Defect(130, distance_m=15, percent=3)], weld_percent=0)
    monitor, outcomes = watch(Simulation(pipe, Held(-40, 200, 15), UNMEASURED, seed=3), 1500)
    assert not troubles(outcomes)
    assert sum(outcome.verdict is Verdict.SCORED for outcome in outcomes) > 0.8 * 1400
    [found] = monitor.indications
    assert found.distance_m == pytest.approx(15, abs=0.15)


@pytest.mark.parametrize("site", WITHOUT_WELDS)
def test_the_portrait_owns_up_to_what_stray_modes_hide(site):
    def run(*defects):
        simulation = Simulation(
            Pipe(defects, weld_percent=0), Daily(40, 60), SITES[site].conditions
        )
        return watch(simulation, 500 + 100 * len(defects))[0]

    portrait = run().portrait()
    cell = 20 + np.nanargmax(portrait.detectable[20:-30])
    distance_m = portrait.axis.distance_m(portrait.axis.times_s[cell])
    sigmas = portrait.detectable[cell] / NO_WELD.noise
    assert 4.5 > sigmas > 1.2 * np.nanmedian(portrait.detectable) / NO_WELD.noise
    assert run(Defect(500, distance_m=distance_m, sigmas=1.2 * sigmas)).indications


def test_a_restored_atlas_continues_exactly():
    simulation = replace(SITES["no weld, no thermometer"], seed=172)
    monitor, outcomes = watch(simulation, 200)
    restored = Monitor.restore(setup_of(simulation), Options(), monitor.snapshot())
    for reading in list(readings(simulation, 400))[len(outcomes) :]:
        assert restored.feed(*reading).peak_score == monitor.feed(*reading).peak_score


def test_a_defect_that_comes_as_the_temperature_moves_does_not_widen_its_own_leeway():
    pipe = Pipe([Defect(70, distance_m=13, percent=3)], welds_m=(8,))
    monitor, _ = watch(Simulation(pipe, Held(readings=20)), 74, baselines=40)
    assert [found.distance_m for found in monitor.indications] == pytest.approx([13], abs=0.15)
