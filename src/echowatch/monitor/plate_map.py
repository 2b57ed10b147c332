"""A plate's damage map: each path votes for the ellipse on which its first change began."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from echowatch.monitor.layout import Layout
from echowatch.monitor.outcome import Axis

Floats = NDArray[np.float64]
Scores = tuple[Axis, NDArray[np.floating], float]  # With the threshold.

PIXELS = 160  # Along the longer side.
MARGIN = 0.15  # Beyond the outermost discs, as a part of that side.


@dataclass(frozen=True, slots=True)
class DamageMap:
    """`values[y, x]` is the share of the paths that point there, from 0 to 1."""

    x_m: Floats
    y_m: Floats
    values: Floats

    @property
    def peak(self) -> tuple[float, float]:
        row, column = np.unravel_index(self.values.argmax(), self.values.shape)
        return round(float(self.x_m[column]), 4), round(float(self.y_m[row]), 4)


def damage_map(layout: Layout, scores: Mapping[str, Scores]) -> DamageMap | None:
    """None unless three discs have positions."""
    paths = {channel: ends for channel in scores if (ends := layout.ends(channel))}
    discs = {disc for ends in paths.values() for disc in ends}
    if len(discs) < 3 or not layout.group_speed_m_s:
        return None
    x_m, y_m = _grid(np.array(layout.discs))
    flight_s = {
        (x, y): np.hypot(x_m - x, y_m[:, None] - y) / layout.group_speed_m_s for x, y in discs
    }
    values = np.zeros((len(y_m), len(x_m)))
    for channel, (start, finish) in paths.items():
        axis, score, threshold = scores[channel]
        votes = _first_arrival(axis, score, threshold)
        values += np.interp(flight_s[start] + flight_s[finish], axis.times_s, votes, 0, 0)
    return DamageMap(x_m, y_m, values / len(paths))


def _grid(discs: Floats) -> tuple[Floats, Floats]:
    side_m = np.ptp(discs, axis=0).max()
    low, high = discs.min(axis=0) - MARGIN * side_m, discs.max(axis=0) + MARGIN * side_m
    step_m = (high - low).max() / PIXELS
    return np.arange(low[0], high[0], step_m), np.arange(low[1], high[1], step_m)


def _first_arrival(axis: Axis, score: NDArray[np.floating], threshold: float) -> Floats:
    """1 at the peak of the first clear change. Slower modes and edge echoes follow, and get 0.

    Scaling each path by itself stops one loud path from deciding the map.
    """
    power = np.nan_to_num(score.astype(np.float64))
    half_burst = max(1, round(axis.burst_s / axis.step_s / 2))
    so_far = np.maximum.accumulate(power)
    cells = np.arange(len(power))
    nearby = so_far[np.minimum(cells + half_burst, len(power) - 1)]
    earlier = np.where(cells >= 2 * half_burst, so_far[np.maximum(cells - 2 * half_burst, 0)], 0)
    first = 1 / (1 + (earlier / np.maximum(threshold, 0.05 * nearby)) ** 2)
    return np.asarray(first * power / np.maximum(nearby, threshold))
