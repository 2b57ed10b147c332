"""Allow for change that healthy structures show all along the trace.

Correlated readings and slow wander raise every cell's score together; a defect raises a few. So
each onset's score is divided by its level over the rest of the trace, but only while that level is
one the channel's history makes plausible. A larger change across the trace is not excused.
"""

from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles, Integers
from echowatch.dsp.compile import kernel
from echowatch.dsp.glr import OnsetBank

LEAST_TOLERANCE = 0.25
_MEMORY = 200
_SETTLING = 30
# The random walk's variance per reading, in noise variances. The upper limit stops a change across
# the trace from being followed, unless it is slower than about a sigma in 100 readings.
_LEAST_DRIFT = 1e-7
_MOST_DRIFT = 2e-4


@dataclass
class Wander:
    """`tolerance` is a mean square step per component, in noise variances."""

    tolerance: float
    persistence: float
    drift: float = 0.0
    caution: float = 1.0  # How far the channel's healthy peaks exceed those of Gaussian noise.
    widespread: float = 0.0  # The latest mean square step that has lasted three readings.

    def discounts(self, bank: OnsetBank, levels: Doubles, looks: float) -> Doubles:
        """A divisor for each onset's score, given its mean score over `looks` independent cells."""
        tolerance = self.tolerance + 2 * max(self.persistence, 0.0)
        ages = (bank.started, bank.updates, bank.settled)
        discounts, rise, self.widespread = _discount(
            levels, bank.evidence, *ages, tolerance, self.caution, looks
        )
        # Correlation alone levels off with age. If old onsets still rise, the baseline lags.
        if rise > 1.6:
            self.drift = min(max(self.drift * 1.02, _LEAST_DRIFT), _MOST_DRIFT)
        elif rise < 1.2:
            self.drift = self.drift * 0.997 if self.drift > _LEAST_DRIFT else 0.0
        return discounts

    def follow(self, persistence: float) -> None:
        # The clip lets a sudden change outrun this estimate.
        self.persistence += (min(max(persistence, -1.0), 1.5) - self.persistence) / _MEMORY


@kernel
def _discount(
    levels: Doubles,
    evidence: Doubles,
    started: Integers,
    now: int,
    settled: int,
    tolerance: float,
    caution: float,
    looks: float,
) -> tuple[Doubles, float, float]:
    discounts = np.full(levels.size, caution)
    # A level measured on few cells is itself uncertain, and errs on the safe side.
    slope, slack = 1.5 + 12 / looks, 1.5 / np.sqrt(looks)
    young, young_count, old, old_count = 1.0, 1, 1.0, 1
    widespread = 0.0
    for row in range(settled, levels.size):
        excess = levels[row] - 1
        age = now - started[row]
        # At a new temperature the evidence is slight, and the level rests on the prior.
        exposure = max(evidence[row], min(age, _SETTLING))
        allowed = tolerance * exposure
        if excess > allowed:
            excess *= (allowed / excess) ** 6
        discounts[row] = caution * max(1.0, 1 + slope * (excess - slack))
        if age >= 3:
            widespread = max(widespread, (levels[row] - 1) / exposure)
        if 16 <= age < 64:
            young, young_count = young + 1 + excess, young_count + 1
        elif age >= 128:
            old, old_count = old + 1 + excess, old_count + 1
    return discounts, (old / old_count) / max(young / young_count, 1.0), widespread
