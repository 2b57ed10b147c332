"""The generalised likelihood ratio for a step in each cell, streamed over candidate onsets.

For each onset it keeps how much of a unit step the regression has absorbed (m), the evidence that
a unit step would have left (E), and the matched sum of innovations per cell (D), after Willsky and
Jones. The score is the greatest |D|^2 / (2 sigma^2 E), and the step's size is D / E. With no
learning and unit variance, that is equation 5 of the GLR paper.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from echowatch.dsp.arrays import Doubles, Floats, Integers, add_scaled, dot
from echowatch.dsp.compile import kernel

# In readings against a known baseline. Slight evidence rests on the prior at a new temperature, and
# at the second figure the baseline's own doubt is half overcome.
SLIGHT_EVIDENCE, FAIR_EVIDENCE = 2.0, 4.0
_SPARE = 2
_MOST_SETTLED = 6
# Onsets this far apart are kept twice as long: a small defect is found at ages of 64 to 512, and
# needs an onset close to its own.
_DENSE_FROM, _DENSE_TO = 16, 64


@dataclass(slots=True)
class OnsetBank:
    """The first `count` rows are live onsets, in no particular order.

    With a window, the onsets are the last `window` updates. With none (0), they thin out with age,
    two or four per doubling, and the first is kept for ever. The first `settled` rows are records
    of steps that the regression has accepted, which later readings no longer change.
    """

    window: int
    updates: int
    count: int
    settled: int
    started: Integers  # The update that began each onset, from 0.
    labels: Doubles  # The caller's reading number and time for it.
    absorbed: Doubles
    evidence: Doubles
    sums: Floats

    @classmethod
    def empty(
        cls, covariates: int, cells: int, window: int = 0, dtype: DTypeLike = np.float32
    ) -> OnsetBank:
        rows = window or 16
        return cls(
            window,
            updates=0,
            count=0,
            settled=0,
            started=np.zeros(rows, np.int64),
            labels=np.zeros((rows, 2)),
            absorbed=np.zeros((rows, covariates)),
            evidence=np.zeros(rows),
            sums=np.zeros((rows, 2 * cells), dtype),
        )

    def update(
        self,
        covariates: Doubles,
        gain: Doubles,
        innovation: Floats,
        variance: float,
        reading: int,
        time: float,
    ) -> None:
        """Begin an onset at this reading, and add the reading to every onset."""
        if self.count == self.started.size and not self.window:
            self._grow()
        self.count = _update(
            self.started, self.labels, self.absorbed, self.evidence, self.sums, self.count,
            self.updates, self.window, float(reading), time, covariates, gain, innovation, variance,
        )  # fmt: skip
        self.updates += 1

    def settle(self, row: int, whole: Doubles) -> None:
        """Keep this onset as a record, and drop the live ones, which all hold part of its step."""
        place = min(self.settled, _MOST_SETTLED - 1)
        for rows in (self.labels, self.evidence, self.sums):
            rows[place] = rows[row]
        self.started[place], self.absorbed[place] = 0, whole
        self.count = self.settled = place + 1

    def extend(self, covariates: int) -> None:
        self.absorbed = np.pad(self.absorbed, ((0, 0), (0, covariates)))

    def scores(self, weights: Floats, discounts: Doubles) -> Floats:
        """The score per cell, given 1 / sigma^2 per cell and a divisor for each onset's score."""
        return best_scores(self.sums, self.evidence, self.count, weights, discounts)

    def best_onsets(self, discounts: Doubles) -> Integers:
        """The row that scores highest at each cell."""
        sums, cells = self.sums[: self.count], self.sums.shape[1] // 2
        divisor = np.maximum(self.evidence[: self.count] * discounts, 1e-300)
        best: Integers = np.argmax(
            (sums[:, :cells] ** 2 + sums[:, cells:] ** 2) / divisor[:, None], axis=0
        )
        return best

    def _grow(self) -> None:
        for name in ("started", "labels", "absorbed", "evidence", "sums"):
            rows = getattr(self, name)
            setattr(self, name, np.concatenate([rows, np.zeros_like(rows[:_SPARE])]))


@kernel
def _update(
    started: Integers,
    labels: Doubles,
    absorbed: Doubles,
    evidence: Doubles,
    sums: Floats,
    count: int,
    now: int,
    window: int,
    reading: float,
    time: float,
    covariates: Doubles,
    gain: Doubles,
    innovation: Floats,
    variance: float,
) -> int:
    # Either rule retires at most one onset per update, and the new onset takes its row.
    row = count
    for i in range(count):
        spacing = started[i] & -started[i]
        lifetime = window if window else spacing * (8 if _DENSE_FROM <= spacing <= _DENSE_TO else 4)
        if lifetime and now - started[i] >= lifetime:
            row = i
    started[row], labels[row, 0], labels[row, 1], evidence[row] = now, reading, time, 0.0
    absorbed[row].fill(0)
    sums[row].fill(0)
    count = max(count, row + 1)
    for row in range(count):
        visible = 1.0 - dot(covariates, absorbed[row])
        add_scaled(absorbed[row], visible, gain)
        evidence[row] += visible * visible / variance
        add_scaled(sums[row], visible / variance, innovation)
    return count


@kernel
def best_scores(
    sums: Floats, evidence: Doubles, count: int, weights: Floats, discounts: Doubles
) -> Floats:
    cells = weights.size
    scores = np.zeros(cells, sums.dtype)
    # Two rows at a time, since storing the scores is what takes longest.
    for row in range(0, count, 2):
        other = min(row + 1, count - 1)
        a, b, c, d = sums[row, :cells], sums[row, cells:], sums[other, :cells], sums[other, cells:]
        p = sums.dtype.type(0.5 / max(evidence[row] * discounts[row], 1e-20))
        q = sums.dtype.type(0.5 / max(evidence[other] * discounts[other], 1e-20))
        for i in range(cells):
            score, rival = (a[i] * a[i] + b[i] * b[i]) * p, (c[i] * c[i] + d[i] * d[i]) * q
            # A comparison would compile to a masked store, which is slow on AMD processors.
            scores[i] = np.fmax(scores[i], np.fmax(score, rival))
    for i in range(cells):
        scores[i] *= weights[i]
    return scores


@kernel
def levels_of(sums: Floats, evidence: Doubles, count: int, weights: Floats) -> Doubles:
    """For each onset, the sum over cells of its score, with these weights for 1 / sigma^2."""
    cells = weights.size
    levels = np.empty(count)
    for row in range(count):
        real, imag = sums[row, :cells], sums[row, cells:]
        total = sums.dtype.type(0)
        for i in range(cells):
            total += (real[i] * real[i] + imag[i] * imag[i]) * weights[i]
        levels[row] = total * 0.5 / max(evidence[row], 1e-20)
    return levels
