"""Allow for change that healthy structures show all along the trace.

Correlated readings and slow wander raise every cell's score together; a defect raises a few. So
each onset's score is divided by its level over the rest of the trace, but only while that level is
one the channel's history makes plausible. A larger change across the trace is not excused.
"""

from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Integers, Singles
from echowatch.dsp.compile import kernel
from echowatch.dsp.glr import SLIGHT_EVIDENCE, OnsetBank, best_scores, levels_of
from echowatch.dsp.projection import weighted_power
from echowatch.monitor.threshold import youth_discount

LEAST_TOLERANCE = 0.25
_MEMORY = 200
_SETTLING = 30
_STANDS_OUT = 8.0  # Times the level. Wander that is uneven along the trace reaches half of that.
# The random walk's variance per reading, in noise variances. The upper limit stops a change across
# the trace from being followed, unless it is slower than about a sigma in 100 readings.
_LEAST_DRIFT = 1e-7
_MOST_DRIFT = 2e-4


@dataclass(slots=True)
class Wander:
    """`tolerance` is a mean square step per component, in noise variances."""

    tolerance: float
    persistence: float
    novel_tolerance: float = 0.0  # More, for a step that only a new temperature has shown.
    drift: float = 0.0
    caution: float = 1.0  # How far the channel's healthy peaks exceed those of Gaussian noise.
    widespread: float = 0.0  # The latest mean square step that has lasted three readings.

    def score(
        self,
        bank: OnsetBank,
        weights: Singles,
        masked: Flags,
        last_score: Singles,
        reach: int,
        spread: float,
    ) -> tuple[Doubles, Singles]:
        """Return the divisor of each onset's score, and the score at each cell."""
        tolerance = self.tolerance + 2 * max(self.persistence, 0.0)
        discounts, score, rise, self.widespread = _score(
            bank.sums, bank.evidence, bank.started, bank.updates, bank.settled, bank.count, weights,
            masked, last_score, reach, spread, tolerance, self.novel_tolerance, self.caution,
        )  # fmt: skip
        # Correlation alone levels off with age. If old onsets still rise, the baseline lags.
        if rise > 1.6:
            self.drift = min(max(self.drift * 1.02, _LEAST_DRIFT), _MOST_DRIFT)
        elif rise < 1.2:
            self.drift = self.drift * 0.997 if self.drift > _LEAST_DRIFT else 0.0
        return discounts, score

    def follow(self, persistence: float) -> None:
        # The clip lets a sudden change outrun this estimate.
        self.persistence += (min(max(persistence, -1.0), 1.5) - self.persistence) / _MEMORY


@kernel
def _score(
    sums: Singles,
    evidence: Doubles,
    started: Integers,
    now: int,
    settled: int,
    count: int,
    weights: Singles,
    masked: Flags,
    last_score: Singles,
    reach: int,
    spread: float,
    tolerance: float,
    novel_tolerance: float,
    caution: float,
) -> tuple[Doubles, Singles, float, float]:
    # The best candidate is left out of the level that it is compared with.
    rest, cells = _elsewhere(weights, masked, last_score, reach)
    levels, looks = levels_of(sums, evidence, count, rest), max(cells / spread, 1.0)
    discounts = np.full(levels.size, caution)
    # A level measured on few cells is itself uncertain, and errs on the safe side.
    slope, slack = 1.5 + 12 / looks, 1.5 / np.sqrt(looks)
    young, young_count, old, old_count = 1.0, 1, 1.0, 1
    widespread = 0.0
    for row in range(settled, levels.size):
        excess = levels[row] - 1
        if excess > slack:
            # Or a few defects would excuse each other.
            typical = _typical(weighted_power(sums[row], rest), cells)
            excess = typical / (2 * max(evidence[row], 1e-20)) - 1
        age = now - started[row]
        # At a new temperature the evidence is slight, and the level rests on the prior.
        exposure = max(evidence[row], min(age, _SETTLING))
        novel = evidence[row] < min(age / 4, SLIGHT_EVIDENCE)
        allowed = (tolerance + novel_tolerance * novel) * exposure
        if excess > allowed:
            excess *= (allowed / excess) ** 6
        discounts[row] = caution * youth_discount(age) * max(1.0, 1 + slope * (excess - slack))
        if age >= 3:
            widespread = max(widespread, (levels[row] - 1) / exposure)
        if 16 <= age < 64:
            young, young_count = young + 1 + excess, young_count + 1
        elif age >= 128:
            old, old_count = old + 1 + excess, old_count + 1
    score = best_scores(sums, evidence, count, weights, discounts)
    return discounts, score, (old / old_count) / max(young / young_count, 1.0), widespread


@kernel
def _typical(shares: Singles, cells: int) -> float:
    """The sum of the cells' shares, as if the few that stand out were like the rest."""
    whole = level = float(shares.sum())
    for _ in range(3):
        total, outliers, cut = np.float32(0), np.int32(0), np.float32(_STANDS_OUT * level / cells)
        for i in range(shares.size):
            total += shares[i] if shares[i] < cut else np.float32(0)
            outliers = np.int32(outliers + (shares[i] >= cut))
        level = min(float(total) * cells / max(cells - int(outliers), 1), whole)
    return level


@kernel
def _elsewhere(weights: Singles, masked: Flags, score: Singles, reach: int) -> tuple[Singles, int]:
    """Weights that average over the cells away from the best score, and how many those are."""
    cell, top = 0, np.float32(0)
    for i in range(score.size):
        if score[i] > top and not masked[i]:
            cell, top = i, score[i]
    rest, count = np.empty(weights.size, np.float32), 0
    for i in range(weights.size):
        rest[i] = np.float32(0) if masked[i] or abs(i - cell) <= reach else weights[i]
        count += rest[i] > 0
    for i in range(weights.size):
        rest[i] *= np.float32(1 / max(count, 1))
    return rest, count
