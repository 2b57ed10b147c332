"""Look again at a score that is suspicious, but held down by doubt about the baseline."""

from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Integers, Singles, largest, power
from echowatch.dsp.compile import kernel
from echowatch.dsp.envelope import Band
from echowatch.dsp.spectral_prior import reach_of, rescore
from echowatch.dsp.step_filter import StepFilter
from echowatch.monitor.alignment import STRETCH_PER_C
from echowatch.monitor.strain import excess_at

_PERIOD = 4  # Readings.
# Per period. An indication's score must last until the plain one has caught up.
_FADING, _SLOW_FADING = 0.87, 0.997
# Scores above chance. The first is the plain one, so that no alarm rests on the learnt prior
# alone. The second is its promise: what a perfectly known baseline would make of it.
_SUSPICIOUS, _PROMISING = 2.0, 9.0
_HOPELESS, _ENCOURAGING = 0.6, 1.2  # Of a promising score.
_YOUNGEST, _OLDEST = 32, 1024  # Readings since the onset. Younger ones add mostly chance.
# A gain is the evidence that a known baseline would give, over what there is.
_LEAST_GAIN, _LIKELY_GAIN, _MOST_GAIN = 1.2, 3.0, 10.0
_DOUBT_PER_GAIN = 0.05  # Past the likely gain it extrapolates, and is too sure of itself.
_MOST_LIFT = 2.5  # Of the plain score. Stray modes too faint to learn would pass for a step.
# A stray mode's turn against the main one, as a part of the main one's, and a transducer's own.
_FASTEST, _SLOW_RAD_C = 1.15, 0.02
_MOST_BUMPS = 48  # The cost grows as their cube.


@dataclass(slots=True)
class SecondLook:
    """`scores` holds what the looks found. It fades.

    `handicaps` is how much more promising each cell must be, since it was looked at lately.
    """

    scores: Singles
    handicaps: Singles
    baselines: int
    chance: float  # The usual highest score of one onset.
    wait: int = 0

    @classmethod
    def start(cls, cells: int, baselines: int, chance: float) -> SecondLook:
        scores, handicaps = np.zeros((2, cells), np.float32)
        return cls(scores, handicaps, baselines, chance)

    def review(
        self,
        band: Band,
        score: Singles,
        learnt: StepFilter,
        discounts: Doubles,
        weights: Singles,
        masked: Flags,
    ) -> None:
        """Look at the most promising of these scores, if a look is due."""
        bank, self.wait = learnt.bank, self.wait - 1
        if self.wait <= 0:
            _fade(self.scores, self.handicaps, masked)
            row, cell, promise, doubts = _most_promising(
                bank.sums, bank.evidence, bank.started, bank.settled, bank.updates, self.baselines,
                discounts, score, weights, masked, band.burst_cells, self.chance, self.handicaps,
            )  # fmt: skip
            self.wait = _PERIOD
            if row >= 0 and len(learnt.basis.bumps) <= _MOST_BUMPS:
                self._look(band, learnt, row, cell, weights, promise, doubts)

    def _look(
        self,
        band: Band,
        learnt: StepFilter,
        row: int,
        cell: int,
        weights: Singles,
        promise: float,
        doubts: Doubles,
    ) -> None:
        bank, model, burst = learnt.bank, learnt.model, band.burst_cells
        step = complex(*bank.sums[row, cell :: weights.size].tolist()) / bank.evidence[row]
        fitted = (model.coefficients, model.covariance, bank.absorbed[row])
        enough, found = self.chance + _PROMISING, 0.0
        if not excess_at(*fitted, step, cell, float(weights[cell])):
            origin, turn = band.geometry
            fastest = _SLOW_RAD_C + _FASTEST * STRETCH_PER_C * turn * abs(origin + cell)
            found = rescore(learnt, doubts, cell, weights, burst, fastest, _HOPELESS * enough)
        near = slice(cell - burst // 3, cell + burst // 3 + 1)
        peak = power(bank.sums[row])[near] * weights[near]
        found = min(found, _MOST_LIFT * float(peak.max()) / (2 * bank.evidence[row]))
        self.scores[near] = found * peak / peak.max()
        if found > _ENCOURAGING * enough:
            self.handicaps[near], self.wait = 0, _PERIOD // 2
        else:
            self.handicaps[near] = promise - min(found, enough)


@kernel
def lift(score: Singles, found: Singles) -> float:
    """Raise the scores to what the looks have found, and return the highest."""
    for cell in range(score.size):
        score[cell] = np.fmax(score[cell], found[cell])
    return largest(score)


@kernel
def _fade(found: Singles, handicaps: Singles, masked: Flags) -> None:
    for cell in range(found.size):
        handicaps[cell] *= np.float32(_FADING if handicaps[cell] > 0.1 else 0)
        found[cell] *= np.float32((_SLOW_FADING if masked[cell] else _FADING) * (found[cell] > 0.1))


@kernel
def _most_promising(
    sums: Singles,
    evidence: Doubles,
    started: Integers,
    settled: int,
    now: int,
    baselines: int,
    discounts: Doubles,
    score: Singles,
    weights: Singles,
    masked: Flags,
    burst_cells: int,
    chance: float,
    handicaps: Singles,
) -> tuple[int, int, float, Doubles]:
    """Return an onset (or -1), a cell and their promise, then the divisor of each onset's look."""
    best, cells, reach = (-1, -1, 0.0), score.size, reach_of(burst_cells)
    doubts = np.full(discounts.size, np.inf)
    for row in range(settled, discounts.size):
        age = now - started[row]
        gain = age * (1 - age / (now + baselines)) / evidence[row]
        if not (_YOUNGEST <= age <= _OLDEST and _LEAST_GAIN < gain < _MOST_GAIN):
            continue
        doubts[row] = discounts[row] * (1 + _DOUBT_PER_GAIN * max(gain - _LIKELY_GAIN, 0))
        for cell in range(reach, cells - reach):
            if score[cell] < chance + _SUSPICIOUS:
                continue
            first, last = cell - reach, cell + reach
            plain = (sums[row, cell] ** 2 + sums[row, cells + cell] ** 2) * weights[cell]
            plain /= 2 * evidence[row] * discounts[row]
            promise = plain * min(gain, _LIKELY_GAIN)
            if (
                plain > chance + _SUSPICIOUS
                and promise > max(best[2], chance + _PROMISING + handicaps[cell])
                and not (masked[first] or masked[last] or min(weights[first], weights[last]) == 0)
            ):
                best = row, cell, promise
    return best[0], best[1], best[2], doubts
