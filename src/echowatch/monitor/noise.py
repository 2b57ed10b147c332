"""How noisy each cell is, how noisy the channel is today, and whether a reading is odd."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Singles, largest
from echowatch.dsp.compile import kernel
from echowatch.dsp.warp import smooth
from echowatch.monitor.reading import Indicated

_MEMORY = 2000  # Readings over which each cell's variance is averaged.
_LEVEL_MEMORY = 48
# A cell adds at most this many variances to its estimate, so a defect barely inflates it.
_CAP = 6.0
_SEEN = 5.0  # The previous reading excuses a cell only if it stood out there itself.
_LEAST_DAMAGE = 8.0  # Sigmas. A smaller defect may be growing.
_SMOOTHING = (np.hanning(25)[1:-1] / 12).astype(np.float32)


def sparing(weights: Singles, cell: int, reach: int, change: float) -> Singles:
    """The weights for a fit that expects a change of about this power at a cell."""
    spared = weights.copy()
    spared[max(cell - reach, 0) : cell + reach + 1] /= 1 + change
    return spared


def cautious[Variance: (float, Doubles)](noise: float, uncertainty: Variance) -> Variance:
    """At a new temperature, interference cannot be told from news, so no one reading settles it."""
    return noise + 0.5 * uncertainty**2 / (uncertainty + noise)


@dataclass(slots=True)
class Cells:
    """How each cell counts, given the known indications."""

    weights: Singles  # For registration.
    quiet: Singles  # 1 where it should show only noise.
    allowance: Singles  # The change that they account for.


class Surprise(NamedTuple):
    """A residual's power over what was expected. For plain noise, each level is about 1."""

    level: float
    fresh_level: float  # Of the part that the previous reading did not show too.
    fresh_peak: float
    new_peak: float  # Of what the known indications cannot account for.
    fresh_new_peak: float
    persistence: float  # The part shared with the previous reading.


@dataclass(slots=True)
class Noise:
    """Variances are per component, at the baselines' gain, and in the registered reading."""

    measured: Singles
    kept: Singles  # Of each cell's noise, what registration leaves: on average, and at most.
    floor: float
    readings: float
    level: float
    variance: Singles
    weights: Singles
    _cells: tuple[object, Cells] | None = field(init=False, default=None)

    @classmethod
    def start(
        cls, measured: Singles, kept: Singles, live: Singles, floor: float, readings: float
    ) -> Noise:
        noise = cls(measured, kept, floor, readings, 1.0, measured, measured)
        noise.refresh(live)
        return noise

    def cells(self, indicated: Indicated) -> Cells:
        """In registration, an indication counts as noise of about its own size.

        With no weight at all, a small defect on one of two welds would free the stretch.
        """
        doublings = math.frexp(max(indicated.largest_sigmas, _LEAST_DAMAGE))[1]
        key = indicated.masked.tobytes(), doublings
        if not self._cells or self._cells[0] != key:
            share = 2 * 0.25**doublings
            weights, quiet = _unmasked(self.variance, self.weights, indicated.masked, share)
            self._cells = key, Cells(weights, quiet, indicated.allowance)
        return self._cells[1]

    def learn(self, residual: Singles, variance: float, quiet: Singles) -> None:
        self.readings += 1
        rate = 1 / min(self.readings, _MEMORY)
        _average(self.measured, residual, self.weights, quiet, 0.5 / variance, rate)

    def follow(self, level: float) -> None:
        self.level *= 1 + (min(level, 4.0) - 1) / _LEVEL_MEMORY

    def refresh(self, live: Singles) -> None:
        # Neighbours steady each other, except where one is clearly noisier, as at a large echo.
        doubt = 1 - min(0.9, 2.5 / math.sqrt(min(self.readings, 2 * _MEMORY)))
        self.variance, self.weights = _profile(
            self.measured, self.kept, live, _SMOOTHING, doubt, self.floor
        )
        self._cells = None


@kernel
def _profile(
    measured: Singles, kept: Singles, live: Singles, taps: Singles, doubt: float, floor: float
) -> tuple[Singles, Singles]:
    mean, most = kept[0], kept[1]
    variance, weights = smooth(measured * live, taps), smooth(mean * live, taps)
    for i in range(live.size):
        pooled = variance[i] / max(weights[i], np.float32(1e-6))
        variance[i] = max(pooled, np.float32(doubt) * measured[i] / mean[i], np.float32(floor))
        weights[i] = live[i] / (variance[i] * most[i])
    return variance, weights


@kernel
def _average(
    measured: Singles,
    residual: Singles,
    weights: Singles,
    quiet: Singles,
    scale: float,
    rate: float,
) -> None:
    imag = residual[measured.size :]
    for i in range(measured.size):
        power = (residual[i] * residual[i] + imag[i] * imag[i]) * np.float32(scale)
        cap = np.float32(_CAP) / (weights[i] + np.float32(1e-37))
        power = power if power < cap else cap
        measured[i] += np.float32(rate) * quiet[i] * (power - measured[i])


@kernel
def measure(
    residual: Singles,
    previous: Singles,
    share: float,
    weights: Singles,
    quiet: Singles,
    allowance: Singles,
    variance: float,
    previous_variance: float,
) -> tuple[float, float, float, float, float, float]:
    """The fields of a Surprise, against a share of the previous residual.

    Only `fresh_peak` counts the cells that are not quiet.
    """
    f = np.float32
    cells = weights.size
    imag, previous_imag = residual[cells:], previous[cells:]
    alone, paired = f(0.5 / variance), f(2 * (variance + previous_variance))
    seen = f(2 * _SEEN * previous_variance)
    fresh, new, fresh_new = np.empty(cells, f), np.empty(cells, f), np.empty(cells, f)
    level, moved, shared, count = f(0), f(0), f(0), f(1e-6)
    for i in range(cells):
        x, y, a, b = residual[i], imag[i], f(share) * previous[i], f(share) * previous_imag[i]
        power = (x * x + y * y) * weights[i] * alone
        # A defect's echo varies a little from one reading to the next, as any echo does.
        before = (a * a + b * b) * weights[i]
        change = ((x - a) * (x - a) + (y - b) * (y - b)) * weights[i]
        change /= paired + (f(0.004) * before if change < f(0.1) * before else f(0))
        fresh[i] = change if change < power and before > seen else power
        unexplained = quiet[i] if x * x + y * y > allowance[i] * allowance[i] else f(0)
        new[i], fresh_new[i] = power * unexplained, fresh[i] * unexplained
        level += power * quiet[i]
        moved += change * quiet[i]
        shared += (x * a + y * b) * weights[i] * alone * quiet[i]
        count += quiet[i]
    return (
        float(level / count),
        float(min(level, moved) / count),
        largest(fresh),
        largest(new),
        largest(fresh_new),
        float(shared / count),
    )


@kernel
def _unmasked(
    variance: Singles, weights: Singles, masked: Flags, share: float
) -> tuple[Singles, Singles]:
    fitting, quiet = np.empty(masked.size, np.float32), np.empty(masked.size, np.float32)
    for i in range(masked.size):
        live = np.float32(weights[i] > 0)
        quiet[i] = np.float32(0) if masked[i] else live
        fitting[i] = max(quiet[i], np.float32(max(share, 1e-6)) * live) / variance[i]
    return fitting, quiet
