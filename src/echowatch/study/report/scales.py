"""The scales that plots share: along the structure, through time, and of the score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from echowatch.study.report.plot import Scale, Series
from echowatch.study.report.words import date, is_date

Figures = ArrayLike | Sequence[float | None]

AMPLITUDE_UNIT = "sample units"
BY_READING = Scale("Reading", "number")
_LOG_FROM_THRESHOLDS = 5
_LOG_FLOOR = 0.5
_TIME_TICKS = 5
_DAY_S = 86400


@dataclass(frozen=True, slots=True)
class Ruler:
    """Turns an echo's arrival into a distance, or with no wave speed into a handy unit of time."""

    scale: Scale
    per_second: float

    @classmethod
    def spanning(
        cls, start_s: float, end_s: float, wave_speed_m_s: float | None, direction: int
    ) -> Self:
        if wave_speed_m_s:
            label = "Distance" if direction > 0 else "Distance behind the ring"
            unit, per_second = "m", wave_speed_m_s / 2
        else:
            units = (("s", 1.0), ("ms", 1e3), ("\N{MICRO SIGN}s", 1e6))
            unit, per_second = next((u for u in units if end_s * u[1] >= 2), units[-1])
            label = "Time in the trace"
        low, high = start_s * per_second, end_s * per_second
        return cls(Scale(label, unit, low=low, high=high), per_second)


class Timed(Protocol):
    @property
    def reading(self) -> int: ...
    @property
    def time(self) -> float: ...


def timeline(points: Sequence[Timed]) -> tuple[Scale, list[float]]:
    """Dates where the clock can be believed, and reading numbers otherwise."""
    # A running median leaves ordered times as they are, and puts a stray one among its neighbours.
    padded = np.pad([point.time for point in points], 2, mode="edge")
    times = np.median(sliding_window_view(padded, 5), axis=1).tolist()
    if is_date(times[0]) and is_date(times[-1]) and times == sorted(times):
        return Scale("Time", "UTC", "time"), times
    return BY_READING, [point.reading for point in points]


def row_scale(rows: Sequence[Timed]) -> Scale:
    """A map has a row per reading, however unevenly the readings came."""
    scale, values = timeline(rows)
    chosen = np.unique(np.linspace(len(rows) // 10, len(rows) - 1, _TIME_TICKS).round().astype(int))
    ticks = [(row + 0.5, _tick(values[row], scale, values[-1] - values[0])) for row in chosen]
    return Scale(scale.label, scale.unit, low=0, high=len(rows), ticks=ticks)


def _tick(value: float, scale: Scale, span: float) -> str:
    if scale.kind != "time":
        return f"{value:,}"
    if span < _TIME_TICKS * _DAY_S:
        return date(value, "%b\n%H:%M")
    return date(value, "%b" if span < 300 * _DAY_S else "%b\n%Y")


def scored(label: str, scores: Figures, thresholds: Figures) -> tuple[Scale, list[Series]]:
    """Logarithmic once a peak is so high that it would flatten the threshold."""
    values = floats(scores)
    limits = np.broadcast_to(floats(thresholds), values.shape)
    scale = Scale("Score", "log-likelihood ratio", low=0)
    if np.any(values > _LOG_FROM_THRESHOLDS * limits):
        scale = Scale(scale.label, scale.unit, "log", low=_LOG_FLOOR)
        values = np.maximum(values, _LOG_FLOOR)
    return scale, [Series(label, values), Series("Threshold", limits, "limit")]


def floats(values: object) -> NDArray[np.float64]:
    """None becomes NaN."""
    return np.array(values, dtype=np.float64)
