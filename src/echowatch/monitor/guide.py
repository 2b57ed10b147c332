"""Priors that steady registration where a trace's own echoes cannot.

One weld does not tell stretch from delay, and stray modes are unknown at a new temperature. So the
fit trusts the template only as far as it has been learnt, and leans on the largest echoes and on
the thermometer for the rest.
"""

from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles, Singles, power
from echowatch.dsp.compile import kernel
from echowatch.dsp.envelope import Band
from echowatch.dsp.projection import free, project_out
from echowatch.dsp.registration import POSE_DIRECTIONS, STRETCH, directions_of
from echowatch.dsp.warp import smooth
from echowatch.monitor.alignment import STRETCH_PER_C, Alignment

THERMOMETER_ERROR_C = 0.5
# What errors of temperature and pose leave on the baseline, as a part of the median envelope.
_RIPPLE, _RIPPLE_WITHOUT_THERMOMETER = 0.25, 0.7
_ANCHOR = 5.0  # Times the upper quartile of the trace's envelope.
# Deviations of the delay in cells, of gain and phase between readings, and of the pass band.
_DELAY, _GAIN, _PASS_BAND = 0.05, 0.1, 0.1
_SLOPE_DOUBT = 0.3
_PRIOR_SPREAD = 400.0


@dataclass
class Guide:
    """Stretch is expected to be zero at `origin_c`. `anchors` is 1 at the largest echoes."""

    anchors: Singles
    anchored: float  # Their part of the energy.
    origin_c: float
    stretch_per_c: float
    spread: float = 0.0  # With `joint`, the sums that refine the slope as the range widens.
    joint: float = 0.0

    @property
    def reads_temperature(self) -> bool:
        return self.stretch_per_c > STRETCH_PER_C / 4

    def stretch_at(self, temperature_c: float) -> float:
        return self.stretch_per_c * (temperature_c - self.origin_c)

    def temperature_at(self, stretch: float) -> float:
        slope = (self.joint + _PRIOR_SPREAD * self.stretch_per_c) / (self.spread + _PRIOR_SPREAD)
        return self.origin_c + stretch / max(slope, STRETCH_PER_C / 4)

    def learn(self, temperature_c: float, stretch: float) -> None:
        self.spread += (temperature_c - self.origin_c) ** 2
        self.joint += (temperature_c - self.origin_c) * stretch

    def precisions(self, temperature_c: float | None) -> Doubles:
        """Of each part of the pose, and then of the covariate."""
        doubt_c = 100.0 if temperature_c is None else abs(temperature_c - self.origin_c)
        stretch = STRETCH_PER_C * (2 + _SLOPE_DOUBT * doubt_c)
        error_c = THERMOMETER_ERROR_C * (2 if temperature_c is None else 1)
        deviations = (stretch, _DELAY, _GAIN, _GAIN, *[_PASS_BAND] * 3, error_c)
        return np.array([deviation**-2 for deviation in deviations])


def ripple_of(aligned: Alignment) -> float:
    return _RIPPLE_WITHOUT_THERMOMETER if aligned.temperatures_c is None else _RIPPLE


def find_anchors(reference: Singles, live: Singles) -> tuple[Singles, float]:
    """Return the anchors, and the usual size of the envelope between them."""
    size = np.sqrt(power(reference))
    floor = float(np.quantile(size[live > 0], 0.75))
    bright = (size * live > _ANCHOR * floor).astype(np.float32)
    return (smooth(bright, np.ones(5, np.float32)) > 0) * live, floor


def anchored_share(reference: Singles, live: Singles) -> float:
    energy = power(reference)
    return float(energy @ find_anchors(reference, live)[0] / (energy @ live + 1e-30))


def stretch_error_c(band: Band, reference: Singles, live: Singles) -> float:
    """How well the stretch would read temperature if all but the anchors changed."""
    anchors, floor = find_anchors(reference, live)
    directions = directions_of(reference, band.geometry)
    others, weights = directions[1:], anchors + np.float32(1e-9)
    _, own = project_out(
        directions[STRETCH].copy(), others, others, weights, free(POSE_DIRECTIONS - 1), np.inf
    )
    return floor / float(np.sqrt(power(own) @ weights + 1e-30)) / STRETCH_PER_C


@kernel
def blend_probes(
    directions: Singles, anchored: Singles, anchors: Singles, trust: float, rows: int
) -> Singles:
    """Mix the template's first directions with the reference's, which count at anchors only."""
    probes = np.empty((rows, directions.shape[1]), np.float32)
    for row in range(rows):
        for i in range(probes.shape[1]):
            probes[row, i] = np.float32(trust) * directions[row, i]
    for row in range(len(anchored)):
        for part in (0, anchors.size):
            target, source = probes[row, part:], anchored[row, part:]
            for i in range(anchors.size):
                target[i] += np.float32(1 - trust) * anchors[i] * source[i]
    return probes
