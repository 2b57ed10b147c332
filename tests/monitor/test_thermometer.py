"""When a thermometer may give a temperature to an atlas's new island."""

import pytest

from echowatch.monitor.thermometer import Thermometer

ISLAND_C = 500.0


def verdicts(before_c, after_c):
    """Some last values at a wall of 20 C, then those on a new island."""
    thermometer = Thermometer(has_islands=True, lenience=1.0)
    for step in range(20):
        thermometer.learn(0.01 * step, 20 + 0.01 * step)
    for measured_c in before_c:
        thermometer.agrees(0.0, measured_c)
    return [thermometer.agrees(ISLAND_C, measured_c) for measured_c in after_c]


@pytest.mark.parametrize("before_c", [[20.1], [59.9], [-5.0]], ids=["sound", "early", "a glitch"])
def test_a_thermometer_that_leaps_with_the_wall_agrees(before_c):
    assert verdicts(before_c, [60.0, 60.1]) == [True, True]


@pytest.mark.parametrize(
    ("before_c", "after_c"), [([20.1], [20.1, 20.2]), ([28.0, 28.1, 28.2], [68.0, 68.1])]
)
def test_one_that_stays_behind_or_was_wrong_already_does_not(before_c, after_c):
    assert verdicts(before_c, after_c) == [False, False]
