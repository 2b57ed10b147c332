"""Follow one indication's size and growth.

The channel's baseline slowly takes a defect in, so a size read from it would shrink. This keeps its
own filter for one cell, in which the baseline, the echo and the echo's rate of change are separate.
"""

import math
from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Floats, dot
from echowatch.dsp.compile import kernel
from echowatch.dsp.regression import Regression, absorb, combine
from echowatch.monitor.reading import Evidence, Scored

_SIZE, _RATE, _BASELINE = 0, 1, 2
# Deviations per reading: of the size and of the rate, as parts of the size plus one sigma.
_SIZE_WALK, _RATE_WALK = 2e-3, 1e-5
_JUMP = 9.0
_UNSTEADY = 0.01
_FAMILIAR = 0.2


@dataclass(slots=True)
class Sizer:
    """All in units of the cell's noise deviation, `sigma`."""

    cell: int
    sigma: float
    echo: complex
    filter: Regression
    unsteady: float  # The deviation that registration adds at a large echo.
    seen: Doubles  # The channel's coefficients at this cell, before the coming reading.

    @classmethod
    def start(cls, evidence: Evidence, cell: int, row: int) -> Sizer:
        bank, sigma = evidence.bank, float(np.sqrt(evidence.variance[cell]))
        step = bank.sums[row, cell :: evidence.score.size] / bank.evidence[row] / sigma
        seen = _column(evidence, cell) / sigma
        # Take back what the baseline has absorbed of the step, with the doubt about its size.
        share = np.concatenate([[1.0, 0.0], -bank.absorbed[row]])
        state = np.vstack([np.zeros((_BASELINE, 2)), seen]) + np.outer(share, step)
        covariance = np.outer(share, share) * evidence.discounts[row] / bank.evidence[row]
        if evidence.model is not None:
            covariance[_BASELINE:, _BASELINE:] += evidence.model.covariance
        # The step is a mean since the onset, which understates an echo that has been growing.
        age = bank.updates - bank.started[row]
        trend = np.array([0.5, 1 / max(age, 20)])
        covariance[:_BASELINE, :_BASELINE] += np.outer(trend, trend) * (step @ step) / 8
        unsteady = _UNSTEADY * float(evidence.brightness[cell]) * evidence.peak / sigma
        return cls(
            cell, sigma, complex(*step.tolist()), Regression(state, covariance), unsteady, seen
        )

    def update(self, scored: Scored, evidence: Evidence) -> None:
        added = scored.covariates.size - len(self.seen)
        if added:
            self.filter.extend(added)
            self.seen = np.pad(self.seen, ((0, added), (0, 0)))
        real, imag = _advance(
            self.filter.coefficients, self.filter.covariance, self.seen, _coefficients(evidence),
            scored.covariates, scored.residual, self.cell, self.sigma, scored.noise, self.unsteady,
            scored.uncertainty > _FAMILIAR,
        )  # fmt: skip
        self.echo = complex(real, imag)

    def keep(self, kept: Flags) -> None:
        """Follow the channel's baseline in dropping covariates."""
        kept = kept[: len(self.seen)]
        self.seen = self.seen[kept]
        self.filter.keep(np.concatenate([np.ones(_BASELINE, bool), kept]))

    def rebase(self, evidence: Evidence) -> None:
        self.seen = _column(evidence, self.cell) / self.sigma

    @property
    def error(self) -> float:
        return math.sqrt(max(self.filter.covariance.item(_SIZE, _SIZE), 0.0))

    @property
    def growth_per_reading(self) -> float:
        state, echo = self.filter.coefficients, self.echo
        along = state.item(_RATE, 0) * echo.real + state.item(_RATE, 1) * echo.imag
        return along / max(abs(echo), 1e-12)


def _column(evidence: Evidence, cell: int) -> Doubles:
    return _coefficients(evidence)[:, cell :: evidence.score.size].astype(np.float64)


def _coefficients(evidence: Evidence) -> Floats:
    if evidence.model is None:
        return np.zeros((0, 2 * evidence.score.size), np.float32)
    return evidence.model.coefficients


@kernel
def _advance(
    state: Floats,
    covariance: Doubles,
    seen: Doubles,
    coefficients: Floats,
    channel_covariates: Doubles,
    residuals: Floats,
    cell: int,
    sigma: float,
    noise: float,
    unsteady: float,
    novel: bool,
) -> tuple[float, float]:
    """Take in a reading, and return the echo."""
    residual = np.zeros(2)
    for part in range(2):
        residual[part] = residuals[cell + part * (residuals.size // 2)] / sigma
    covariates = np.zeros(state.shape[0])
    covariates[_SIZE] = 1.0
    for i in range(channel_covariates.size):
        covariates[_BASELINE + i] = channel_covariates[i]
    for i in range(covariates.size):
        covariance[_SIZE, i] += covariance[_RATE, i]
    for i in range(covariates.size):
        covariance[i, _SIZE] += covariance[i, _RATE]
    scale = (1 + np.hypot(state[_SIZE, 0], state[_SIZE, 1])) ** 2
    covariance[_SIZE, _SIZE] += _SIZE_WALK**2 * scale
    covariance[_RATE, _RATE] += _RATE_WALK**2 * scale

    innovation = combine(channel_covariates, seen)
    for part in range(2):
        state[_SIZE, part] += state[_RATE, part]
    predicted = combine(covariates, state)
    for part in range(2):
        innovation[part] += residual[part] - predicted[part]
    doubt = dot(combine(covariates, covariance), covariates)
    noise += unsteady**2 + _UNSTEADY**2 * scale
    surprise = dot(innovation, innovation) / 2
    # The size has jumped only if the channel's own baseline is surprised as well.
    if not novel and min(surprise, dot(residual, residual) / 2) > _JUMP * (noise + doubt):
        covariance[_SIZE, _SIZE] += surprise
    sizes, doubts = state[:_BASELINE].copy(), covariance[:_BASELINE, :_BASELINE].copy()
    absorb(state, covariance, covariates, innovation, noise)
    if novel:
        # A new temperature teaches the baseline, but cannot tell of the size (Schmidt's filter).
        for i in range(_BASELINE):
            for j in range(2):
                state[i, j], covariance[i, j] = sizes[i, j], doubts[i, j]
    for i in range(len(seen)):
        for part in range(2):
            seen[i, part] = coefficients[i, cell + part * (residuals.size // 2)] / sigma
    return state[_SIZE, 0], state[_SIZE, 1]
