"""Which modes a channel has, and which of a reading's modes are which."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles
from echowatch.monitor.vibration_trend import Trend

_FEWEST_READINGS = 8
_MOST_SCATTER = 0.05  # Of log frequency. With more, the same rank is not the same mode.
# Both are in log frequency.
_FARTHEST = 0.4
_CLOSE = 0.15


@dataclass
class Baseline:
    temperature_c: float
    frequency_hz: Doubles


def learn(baselines: Sequence[Baseline]) -> list[Trend]:
    """From the readings that show the usual number of modes. Empty if they are too few."""
    usual = Counter(len(each.frequency_hz) for each in baselines).most_common(1)[0][0]
    complete = [each for each in baselines if len(each.frequency_hz) == usual]
    if len(complete) < _FEWEST_READINGS:
        return []
    temperatures_c = np.array([each.temperature_c for each in complete])
    frequencies_hz = np.array([each.frequency_hz for each in complete]).T
    trends = [Trend.from_baselines(temperatures_c, row) for row in frequencies_hz]
    return [trend for trend in trends if trend.unit < _MOST_SCATTER]


def match(expected_hz: Sequence[float], found_hz: Sequence[float]) -> dict[int, int]:
    """For each expected mode, the found one, where there is no doubt which that is."""
    expected, found = np.log(expected_hz), np.log(found_hz)
    apart = np.abs(np.subtract.outer(expected, found))
    # Lost stiffness can move one of two close modes onto the other's place, but not past it.
    if len(expected) == len(found) and np.ptp(found - expected) < _CLOSE:
        return {index: index for index in range(len(found)) if apart[index, index] < _FARTHEST}
    places = {
        index: place
        for index, place in enumerate(apart.argmin(axis=1).tolist())
        if apart[:, place].argmin() == index and apart[index, place] < _FARTHEST
    }
    # Close modes show as one in some readings, at a frequency between the two.
    odd = np.concatenate([np.delete(expected, [*places]), np.delete(found, [*places.values()])])
    return {i: place for i, place in places.items() if all(np.abs(odd - expected[i]) > _CLOSE)}
