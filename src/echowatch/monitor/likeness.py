"""How like a reading is to a stored one, once a change of temperature is allowed for."""

import math
from itertools import pairwise

import numpy as np

from echowatch.dsp.arrays import Doubles, Singles
from echowatch.dsp.compile import kernel
from echowatch.dsp.warp import warp
from echowatch.monitor.alignment import STRETCH_PER_C

FIRM = 5.0  # Times the floor.
_MOST_GAIN = 1.3  # Against a waypoint. A trace that is louder still holds something new.
_STRAY_SPREAD = 0.6  # The deviation of a stray mode's slowing, as a part of the main mode's.
_NOISE = 3.0  # Of the four variances in the difference of two readings; the weights shed the rest.
_QUARTILE = 0.32 * math.sqrt(6)  # Of the size of white noise's second difference, in deviations.

# The geometry, the usual size between the firm echoes, the noise's deviation, and whether the stray
# modes stand clear of it.
Traits = tuple[tuple[float, float], float, float, bool]


@kernel
def nearest(places_c: Doubles, place_c: float) -> tuple[int, float]:
    """Which one it is, and how far."""
    best = 0
    for i in range(places_c.size):
        if abs(places_c[i] - place_c) < abs(places_c[best] - place_c):
            best = i
    return best, abs(places_c[best] - place_c)


@kernel
def scan(
    envelope: Singles,
    live: Singles,
    waypoints: Singles,
    waypoints_c: Doubles,
    trials_c: Doubles,
    traits: Traits,
    widest_lag: float,
    row: int,
) -> Doubles:
    """The first fields of an atlas's Match at each trial. Row -1 means the nearest waypoint."""
    geometry = traits[0]
    matches = np.empty((trials_c.size, 3))
    for trial in range(trials_c.size):
        own = row if row >= 0 else nearest(waypoints_c, trials_c[trial])[0]
        stretch = STRETCH_PER_C * (trials_c[trial] - waypoints_c[own])
        warped = warp(envelope, geometry, stretch, 0.0)
        if widest_lag:
            # A firm echo that the trigger has moved would outvote the stray modes.
            lag = min(max(_lag(warped, waypoints[own], live), -widest_lag), widest_lag)
            warped = warp(envelope, geometry, stretch, lag)
        matches[trial] = _compare(warped, waypoints[own], live, stretch, traits)
    return matches


def jitter_of(envelopes: Singles, live: Singles) -> float:
    """The trigger's deviation in cells, from readings in an order that temperature follows."""
    lags = [_lag(later, earlier, live) for earlier, later in pairwise(envelopes)]
    return float(np.quantile(np.abs(np.diff(lags)), 0.25)) / _QUARTILE


@kernel
def _lag(envelope: Singles, waypoint: Singles, live: Singles) -> float:
    """In cells, from a bell through the overlaps at a cell to either side."""
    cells, logs = live.size, np.empty(3)
    old_real, old_imag, inner = waypoint[1:], waypoint[cells + 1 :], live[1:-1]
    for shift in range(3):
        new_real, new_imag, along, across = envelope[shift:], envelope[cells + shift :], 0.0, 0.0
        for i in range(inner.size):
            along += inner[i] * (new_real[i] * old_real[i] + new_imag[i] * old_imag[i])
            across += inner[i] * (new_imag[i] * old_real[i] - new_real[i] * old_imag[i])
        logs[shift] = math.log(along**2 + across**2 + 1e-120)
    return float((logs[0] - logs[2]) / (2 * min(logs[0] - 2 * logs[1] + logs[2], -1e-30)))


@kernel
def _compare(
    warped: Singles, waypoint: Singles, live: Singles, stretch: float, traits: Traits
) -> tuple[float, float, float]:
    (origin, turn), floor, sigma, legible = traits
    new_imag, old_imag = warped[live.size :], waypoint[live.size :]
    along = across = cells = 0.0
    expected = energy = whole = stray = 1e-60
    for i in range(live.size):
        a, b = np.float64(waypoint[i]), np.float64(old_imag[i])
        x, y = np.float64(warped[i]), np.float64(new_imag[i])
        size, seen = a * a + b * b, x * x + y * y + 1e-60
        firm = size**2 / (size**2 + (FIRM * floor) ** 4 + 1e-120)
        astray = (_STRAY_SPREAD * stretch * turn * (origin + np.int32(i))) ** 2
        left = firm + (1 - firm) / (1 + astray / 4) ** 2
        # Each stray mode slows at its own rate, so the few largest must not outvote the rest.
        weight = live[i] * (firm + legible * (1 - firm) / (1 + size / (2 * floor**2 + 1e-60)))
        # A defect or a burst of interference must not steer the match.
        kept = min(1.0, 4 * (size + floor**2) / seen)
        share = weight * left * math.sqrt(kept)
        along, across = along + share * (x * a + y * b), across + share * (y * a - x * b)
        expected += weight * left**2 * size
        whole += weight * size
        stray += weight * (1 - firm) * size
        energy += weight * kept * seen
        cells += weight
    overlap, gain = math.hypot(along, across), min(math.sqrt(energy / whole), _MOST_GAIN)
    explained = gain * (2 * overlap - gain * expected) / energy
    found = (2 * overlap / min(gain, 1.0) - expected) / whole
    if not legible:
        return explained, found, 1 - explained
    # The noise of both readings is left even at one temperature.
    return explained, found, ((1 - explained) * whole - _NOISE * sigma**2 * cells) / stray
