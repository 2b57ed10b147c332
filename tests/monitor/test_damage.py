"""What keeps a plant quiet must not hide damage, double it or misjudge its size."""

import numpy as np
import pytest

from echowatch.monitor import Monitor, ReferenceEcho
from echowatch.simulate.climate import Daily, Fixed, Held
from echowatch.simulate.conditions import HARSH
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.simulation import Simulation
from tests.monitor.channels import readings, setup_of, watch

DAYS = Daily(40, 60)


def echo_of(pipe, defect):
    return pipe.reflection(defect) * pipe.reach(defect.distance_m)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "defect",
    [
        Defect(200, distance_m=7.2, percent=10, shadows=True),
        Defect(200, distance_m=11.0, percent=2),
    ],
    ids=["a large echo with a shadow", "on a weld"],
)
def test_one_defect_gives_one_indication_whose_size_holds_at_new_set_points(defect, seed):
    pipe = Pipe([defect])
    monitor, outcomes = watch(Simulation(pipe, Held(), seed=seed), 700)
    [found] = monitor.indications
    assert found.onset_reading == 200
    assert found.first_reading < 204
    assert found.distance_m == pytest.approx(defect.distance_m, abs=0.15)
    sizes = [outcome.indications[0].amplitude for outcome in outcomes[204:]]
    assert sizes == pytest.approx([echo_of(pipe, defect)] * len(sizes), rel=0.15)


def test_a_defect_on_the_dominant_echo_is_placed_there_and_not_at_the_others():
    pipe = Pipe([Defect(200, distance_m=3, percent=3)], (3, 9, 15, 21), attenuation_db_m=0.6)
    monitor, _ = watch(Simulation(pipe, DAYS), 260)
    assert [found.distance_m for found in monitor.indications] == pytest.approx([3], abs=0.15)


def test_a_shadow_on_most_echoes_is_no_rise_of_the_one_in_front():
    defect = Defect(200, distance_m=6, percent=10, shadows=True)
    pipe = Pipe([defect], (2.15, 11.3, 11.5, 13.5), 40, 0.3, stray_percent=0.3)
    monitor, _ = watch(Simulation(pipe, DAYS), 260)
    assert [found.distance_m for found in monitor.indications] == pytest.approx([6], abs=0.15)


@pytest.mark.parametrize("distance_m", [3.0, 14.0])
def test_a_small_second_defect_gives_its_own_indication(distance_m):
    first = Defect(200, distance_m=7, percent=5, shadows=True)
    second = Defect(400, distance_m=distance_m, sigmas=3)
    monitor, _ = watch(Simulation(Pipe([first, second]), DAYS), 480)
    places_m = [found.distance_m for found in monitor.indications]
    assert places_m == pytest.approx([7, distance_m], abs=0.15)


def test_growth_is_followed_with_its_rate():
    defect = Defect(200, 2000, distance_m=8.5, sigmas=10)
    pipe = Pipe([defect])
    monitor, _ = watch(Simulation(pipe, DAYS), 1400)
    [found] = monitor.indications
    assert found.amplitude == pytest.approx(0.6 * echo_of(pipe, defect), rel=0.15)
    assert found.growth_per_year == pytest.approx(echo_of(pipe, defect) / 2000 * 8766, rel=0.3)


def test_a_change_all_along_the_trace_is_one_indication():
    simulation = Simulation(Pipe(), DAYS)
    change = next(readings(Simulation(Pipe(weld_percent=0), DAYS, seed=9), 1))[0]
    monitor = Monitor(setup_of(simulation))
    for number, (samples, time, temperature_c) in enumerate(readings(simulation, 300)):
        monitor.feed(samples + change * (number >= 200), time, temperature_c)
    [found] = monitor.indications
    assert (found.widespread, found.onset_reading) == (True, 200)


def test_a_restless_channel_still_finds_a_defect():
    pipe = Pipe([Defect(400, distance_m=8.5, sigmas=12)])
    monitor, _ = watch(Simulation(pipe, DAYS, HARSH), 450)
    assert [found.distance_m for found in monitor.indications] == pytest.approx([8.5], abs=0.15)


def test_a_reference_echo_gives_the_size_as_a_part_of_the_cross_section():
    pipe = Pipe([Defect(150, distance_m=3, percent=2)])
    monitor, _ = watch(Simulation(pipe, DAYS), 200, reference_echo=ReferenceEcho(5.0, 20.0, 0.1))
    assert monitor.indications[0].cross_section_percent == pytest.approx(2, rel=0.1)


def test_the_size_said_to_be_detectable_is_found_and_a_third_of_it_is_not():
    portrait = watch(Simulation(Pipe(), DAYS), 500)[0].portrait()
    cell = np.abs(portrait.axis.times_s - 2 * 8.5 / 3240).argmin()

    def found(share, seed):
        defect = Defect(500, distance_m=8.5, sigmas=share * portrait.detectable[cell] / 4e-4)
        return bool(watch(Simulation(Pipe([defect]), DAYS, seed=seed), 600)[0].indications)

    assert sum(found(1, seed) for seed in range(6)) >= 5
    assert sum(found(1 / 3, seed) for seed in range(6)) <= 1


@pytest.mark.parametrize("seed", [16, 21, 22])
def test_one_sigma_is_found_at_a_steady_temperature(seed):
    """In these, noise alone fills the one coefficient that the baseline has half measured."""
    pipe = Pipe([Defect(800, distance_m=18.2, sigmas=1.0)])
    [found] = watch(Simulation(pipe, Fixed(), seed=seed), 900)[0].indications
    assert found.distance_m == pytest.approx(18.2, abs=0.15)


@pytest.mark.parametrize("seed", range(2))
def test_defects_that_begin_together_do_not_pass_for_wander(seed):
    places_m = [3, 7, 10, 14, 19, 21]
    pipe = Pipe([Defect(300, distance_m=place_m, sigmas=2.0) for place_m in places_m])
    monitor, _ = watch(Simulation(pipe, DAYS, seed=seed), 360)
    found_m = sorted(found.distance_m for found in monitor.indications)
    assert found_m == pytest.approx(places_m, abs=0.15)


def test_a_short_pipe_with_firm_welds_is_as_sensitive_as_a_long_one():
    defect = Defect(500, distance_m=4.5, sigmas=1.2)
    pipe = Pipe([defect], welds_m=(3, 6), stray_echoes=20, samples=1000)
    runs = [watch(Simulation(pipe, DAYS, seed=seed), 600)[0].indications for seed in range(4)]
    assert [found.distance_m for [found] in runs] == pytest.approx([4.5] * 4, abs=0.15)


def test_a_large_defect_on_one_of_two_welds_is_seldom_learnt_as_a_leap_of_temperature():
    """Two welds cannot show which of them has changed, so the place is not checked."""
    defect = Defect(200, distance_m=3.63, percent=10, shadows=True)
    pipe = Pipe([defect], welds_m=(1.43, 3.65), weld_percent=5, stray_percent=0, samples=600)
    monitors = [watch(Simulation(pipe, DAYS, seed=seed), 220)[0] for seed in range(20)]
    assert all(monitor.indications or monitor.troubles for monitor in monitors)
    assert sum(bool(monitor.indications) for monitor in monitors) >= 15
