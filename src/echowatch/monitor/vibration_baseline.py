"""Which modes a channel has, and which of a reading's modes are which."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles
from echowatch.monitor.vibration_trend import Trend

_FEWEST_READINGS = 8
_MOST_SCATTER = 0.05  # Of log frequency. With more, the same rank is not the same mode.
_LEAST_DECAY = 0.3  # In nepers over a record. A steady tone is a machine's, or the mains'.
_FARTHEST = 0.4  # In log frequency.


@dataclass
class Baseline:
    temperature_c: float
    frequency_hz: Doubles
    decays: Doubles


def learn(baselines: Sequence[Baseline]) -> list[Trend]:
    """From the readings that show the usual number of modes. Empty if they are too few."""
    usual = Counter(len(each.frequency_hz) for each in baselines).most_common(1)[0][0]
    complete = [each for each in baselines if len(each.frequency_hz) == usual]
    if len(complete) < _FEWEST_READINGS:
        return []
    temperatures_c = np.array([each.temperature_c for each in complete])
    frequencies_hz = np.array([each.frequency_hz for each in complete]).T
    damped = np.median([each.decays for each in complete], axis=0) > _LEAST_DECAY
    wanted = frequencies_hz[damped] if damped.any() else frequencies_hz
    trends = [Trend.from_baselines(temperatures_c, row) for row in wanted]
    return [trend for trend in trends if trend.unit < _MOST_SCATTER]


def match(expected_hz: Sequence[float], found_hz: Sequence[float]) -> dict[int, int]:
    """For each expected mode, the found one, where each is the other's nearest."""
    apart = np.abs(np.subtract.outer(np.log(expected_hz), np.log(found_hz)))
    return {
        index: place
        for index, place in enumerate(apart.argmin(axis=1).tolist())
        if apart[:, place].argmin() == index and apart[index, place] < _FARTHEST
    }
