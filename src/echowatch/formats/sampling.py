"""The sample rate, from a column of times that were rounded when they were printed."""

import math

import numpy as np
from numpy.typing import NDArray

from echowatch.errors import InputError

Values = NDArray[np.float64]

# Many instruments work out their time axis in float32.
_FLOAT32_PRECISION = 2e-7
_LATEST_ECHO_S = 1.0


class UnevenError(InputError):
    """A column that does not rise in equal steps."""


def even_step(axis: Values, called: str) -> float:
    return fit_step(axis, called)[0]


def fit_step(axis: Values, called: str) -> tuple[float, float]:
    """The step, and the fraction by which rounding could have changed it."""
    count = len(axis)
    span = float(axis[-1] - axis[0]) if count and np.isfinite(axis).all() else 0.0
    if not 0 < span < math.inf:
        raise UnevenError(f"{called} must rise from row to row, with a number in each")
    step = span / (count - 1)
    steps = axis[1:] - axis[:-1]
    spread = float(steps.max() - steps.min())
    if spread * count < step:
        return step, 2 * spread / span
    rows = np.arange(count) - (count - 1) / 2
    centred = axis - axis.mean()
    step = float(rows @ centred) / (count * (count * count - 1) / 12)
    error = float(np.abs(centred - step * rows).max())
    surprise = np.abs(steps - step)
    # Coarse rounding disturbs many steps; a lost or repeated row disturbs one.
    stray = 0 < np.count_nonzero(surprise > step / 2) <= max(2, count // 200)
    if step <= 0 or stray or (error > step / 4 and error > 0.6 * _resolution(axis)):
        row = int(surprise.argmax())
        raise UnevenError(
            f"{called} goes from {axis[row]:.10g} to {axis[row + 1]:.10g}, but its usual step"
            f" is {np.median(steps):.4g}: rows are missing, repeated or unevenly spaced"
        )
    return step, 4 * error / span


def rate_hz(step_s: float, tolerance: float = 0.0) -> float:
    """The simplest rate that fits, so that rounding cannot make two files' set-ups differ."""
    tolerance = min(max(tolerance, _FLOAT32_PRECISION), 1e-3)
    for digits in range(1, 10):
        for rate in (float(f"{1 / step_s:.{digits}g}"), 1 / float(f"{step_s:.{digits}g}")):
            if abs(rate * step_s - 1) <= tolerance:
                return float(f"{rate:.12g}")
    return 1 / step_s


def delay_s(first_time_s: float) -> float:
    """An axis that starts seconds from zero is a running clock, not a delay after the burst."""
    return float(f"{first_time_s:.9g}") if abs(first_time_s) < _LATEST_ECHO_S else 0.0


def _resolution(axis: Values) -> float:
    """The place of the last digit printed in the largest values."""
    magnitudes = np.abs(axis)
    top = float(magnitudes.max())
    place = 10.0 ** math.floor(math.log10(top))
    largest = magnitudes[magnitudes >= min(place, top)]
    place /= 100  # Fewer than three digits is a staircase, not a rounded ramp.
    while place > top * _FLOAT32_PRECISION:
        if np.abs(largest / place - np.round(largest / place)).max() < 1e-6:
            return place
        place /= 10
    return top * _FLOAT32_PRECISION
