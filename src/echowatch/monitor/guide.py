"""Priors that steady registration where a trace's own echoes cannot.

One weld does not tell stretch from delay, and stray modes are unknown at a new temperature. So the
fit trusts the template only as far as it has been learnt, and leans on the largest echoes and on
the temperature for the rest.
"""

import math
from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Singles, power
from echowatch.dsp.compile import kernel
from echowatch.dsp.envelope import Band
from echowatch.dsp.projection import free, project_out
from echowatch.dsp.registration import POSE_DIRECTIONS, STRETCH, directions_of
from echowatch.dsp.warp import smooth
from echowatch.monitor.alignment import STRETCH_PER_C
from echowatch.monitor.atlas import Atlas, within_island_c

THERMOMETER_ERROR_C = 0.5
DOMINANT = 0.8  # Of the energy. Echoes that hold less may be stray modes themselves.
# What stray modes and errors of pose leave on the baseline, as a part of the median envelope. A
# short trace has the least, since its modes have little time to drift apart.
_LEAST_RIPPLE, _RIPPLE, _LONG_CYCLES = 0.25, 1.5, 320
_ANCHOR = 5.0  # Times the upper quartile of the trace's envelope.
_GAIN, _PASS_BAND = 0.1, 0.1  # Deviations: the first is between readings.
_DELAY, _PHASE = 0.25, 1.0  # In cells and radians. A trigger may jitter by a sample.
_SLOPE_DOUBT = 0.3
_RESTS_ON = 3.0  # Times the wobble.


@dataclass(slots=True)
class Guide:
    """Stretch is expected to be zero at `origin_c`. `anchors` is 1 at the largest echoes.

    The temperature comes from the atlas alone, since a thermometer's error would be learnt for
    good. There is no atlas where the echoes do not move with temperature, or noise hides them.
    """

    anchors: Singles
    anchored: float  # Their part of the energy.
    bare: bool  # Whether there is little but noise between them.
    origin_c: float
    stretch_per_c: float
    atlas: Atlas | None

    def stretch_at(self, covariate_c: float) -> float:
        return self.stretch_per_c * self._warming_c(covariate_c)

    def _warming_c(self, covariate_c: float) -> float:
        return within_island_c(covariate_c) if self.atlas else covariate_c - self.origin_c

    def precisions(self, covariate_c: float) -> Doubles:
        """Of each part of the pose, and then of the covariate."""
        stretch = STRETCH_PER_C * (2 + _SLOPE_DOUBT * abs(self._warming_c(covariate_c)))
        deviations = (stretch, _DELAY, _GAIN, _PHASE, *[_PASS_BAND] * 3, THERMOMETER_ERROR_C)
        return np.array([deviation**-2 for deviation in deviations])


def reads_temperature(stretch_per_c: float) -> bool:
    return stretch_per_c > STRETCH_PER_C / 4


def ripple_of(band: Band) -> float:
    return max(_LEAST_RIPPLE, _RIPPLE * min(band.end_cycles / _LONG_CYCLES, 1.0) ** 2)


def find_anchors(reference: Singles, live: Singles) -> tuple[Singles, float]:
    """Return the anchors, and the usual size of the envelope between them."""
    size = np.sqrt(power(reference))
    floor = float(np.quantile(size[live > 0], 0.75))
    bright = (size * live > _ANCHOR * floor).astype(np.float32)
    return (smooth(bright, np.ones(5, np.float32)) > 0) * live, floor


def anchored_share(reference: Singles, live: Singles) -> float:
    energy = power(reference)
    return float(energy @ find_anchors(reference, live)[0] / (energy @ live + 1e-30))


def wobble_rad(band: Band, reference: Singles, live: Singles) -> float:
    """How far the end of the trace would be misplaced if all but the anchors changed."""
    anchors, floor = find_anchors(reference, live)
    directions = directions_of(reference, band.geometry)
    others, weights = directions[1:], anchors + np.float32(1e-9)
    _, own = project_out(
        directions[STRETCH].copy(), others, others, weights, free(POSE_DIRECTIONS - 1), np.inf
    )
    return floor / float(np.sqrt(power(own) @ weights + 1e-30)) * math.tau * band.end_cycles


def stretch_rests_on(band: Band, reference: Singles, live: Singles, masked: Flags) -> bool:
    """Whether a defect in these cells could move the stretch as a change of temperature does."""
    rest = live * ~masked
    return not rest.any() or (
        wobble_rad(band, reference, rest) > _RESTS_ON * wobble_rad(band, reference, live)
    )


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
