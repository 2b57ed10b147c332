"""Simulated sensors through real monitors: quick versions of benchmarks/sensors.py."""

import math
from dataclasses import replace

import pytest

from benchmarks import sensors
from echowatch.monitor.layout import Landmark, Layout
from echowatch.simulate.climate import Daily
from echowatch.simulate.conditions import Fault, FaultKind
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.plate import TWELVE_DISCS, Scatterer
from echowatch.simulate.ring import WELDS_M, Ring
from echowatch.simulate.scenarios import SCENARIOS
from echowatch.simulate.simulation import Simulation


@pytest.mark.parametrize("seed", range(4))
def test_a_rings_defect_gives_one_alarm_in_the_right_place(seed):
    run = sensors.ring_run(seed)
    assert run.right, run


def test_a_clock_position_is_not_mirrored_as_the_temperature_moves_on():
    run = sensors.ring_run(30019)
    assert run.right, run


def test_a_much_larger_defect_at_the_same_range_moves_the_clock_position():
    defects = [
        Defect(200, distance_m=8.3, sigmas=5, clock_hour=9),
        Defect(230, distance_m=8.4, sigmas=100, clock_hour=3),
    ]
    ring = Simulation(Ring(Pipe(defects, WELDS_M)), Daily(35, 75))
    [finding] = sensors.findings_of(ring.acquisitions(), Layout(), 280)
    assert finding.clock_hour == pytest.approx(3, abs=0.5)


def test_a_plates_defect_gives_one_alarm_in_the_right_place():
    run = sensors.plate_run(0)
    assert run.right, run


def test_a_plates_second_defect_gives_a_second_alarm_though_it_lies_behind_the_first():
    run = sensors.second_defect_run(0)
    assert run.right, run


def test_a_debonded_disc_gives_a_sensor_alarm_and_no_other():
    run = sensors.debond_run(0, sensors.LIGHT_PLATE)
    assert run.right, run


@pytest.mark.parametrize(
    ("fault", "kind"), [(FaultKind.DISCONNECTED, "dead"), (FaultKind.CLIPPED, "clipped")]
)
def test_a_rings_fault_is_one_sensor_alarm_and_no_damage(fault, kind):
    ring = Simulation(Ring(Pipe(welds_m=WELDS_M)), Daily(35, 75), faults=[Fault(180, kind=fault)])
    assert [f.kind for f in sensors.findings_of(ring.acquisitions(), Layout(), 220)] == [kind]


def test_the_demo_plant_raises_its_two_defects_and_nothing_else():
    found = {}
    for index, (name, sensor) in enumerate(SCENARIOS["plant"].sensors.items()):
        stated = sensor.settings["layout"]
        layout = Layout(
            tuple(Landmark(**mark) for mark in stated.get("landmarks", ())),
            tuple(map(tuple, stated.get("discs", ()))),
            stated.get("group_speed_m_s"),
        )
        found[name] = sensors.findings_of(sensor.stream(index, 0), layout, 500)
    assert not found["steam-line"] and not found["road-crossing"]
    [ring], [plate] = found["crude-line"], found["tank-panel"]
    assert 160 <= ring.reading < 170 and 400 <= plate.reading < 410
    assert ring.distance_m == pytest.approx(-8.6, abs=0.1)
    assert ring.clock_hour == pytest.approx(4, abs=1)
    assert math.dist((plate.x_m, plate.y_m), (0.36, 0.2)) < 0.015


def test_a_second_defect_is_found_while_the_first_grows():
    defects = [
        Scatterer(110, 260, x_m=0.12, y_m=0.31, percent=12),
        Scatterer(220, 100, x_m=0.24, y_m=0.37, percent=5),
    ]
    findings = sensors.plate_findings(replace(sensors.LIGHT_PLATE, defects=defects), 3)
    places = [(finding.x_m, finding.y_m) for finding in findings]
    assert places == [pytest.approx((one.x_m, one.y_m), abs=0.015) for one in defects]


def test_a_defect_that_grows_among_six_discs_is_one_alarm():
    defect = Scatterer(130, 200, x_m=0.3375, y_m=0.3374, percent=20)
    plate = replace(sensors.LIGHT_PLATE, discs=TWELVE_DISCS[::2], defects=[defect])
    assert len(sensors.plate_findings(plate, 7, 340)) == 1
