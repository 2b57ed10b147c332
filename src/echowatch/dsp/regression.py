"""Recursive least squares for many cells that share their covariates, and so one covariance."""

from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Floats, add_scaled, dot
from echowatch.dsp.compile import kernel


@dataclass(slots=True)
class Regression:
    """A row of coefficients per covariate. Their covariance, in noise variances, starts at 1."""

    coefficients: Floats
    covariance: Doubles

    def predict(self, covariates: Doubles) -> Floats:
        return combine(covariates, self.coefficients)

    def uncertainty(self, covariates: Doubles) -> float:
        """The variance of a prediction: x'Px."""
        return uncertainty_of(self.covariance, covariates)

    def learn(self, covariates: Doubles, innovation: Floats, noise: float) -> tuple[Doubles, float]:
        """Absorb a reading's innovation. Return the gain k and the innovation's variance v."""
        return absorb(self.coefficients, self.covariance, covariates, innovation, noise)

    def extend(self, added: int) -> None:
        """Add covariates that have been zero so far."""
        known = len(self.covariance)
        self.coefficients = np.pad(self.coefficients, ((0, added), (0, 0)))
        self.covariance = np.pad(self.covariance, (0, added))
        self.covariance[known:, known:] = np.eye(added)

    def keep(self, kept: Flags) -> None:
        """Drop covariates that will be zero from now on. That changes no other prediction."""
        self.coefficients = self.coefficients[kept]
        self.covariance = self.covariance[np.ix_(kept, kept)]


def fit(design: Doubles, targets: Floats) -> Regression:
    """The state that recursive least squares reaches after these rows."""
    root = np.linalg.inv(np.linalg.qr(np.vstack([design, np.eye(design.shape[1])]), mode="r"))
    covariance = root @ root.T
    coefficients = root @ (design @ root).T @ targets
    return Regression(coefficients.astype(targets.dtype), covariance)


@kernel
def combine(amounts: Doubles, rows: Floats) -> Floats:
    total = np.zeros(rows.shape[1], rows.dtype)
    waiting = -1
    # Two rows at a time, since storing the total is what takes longest.
    for row in range(amounts.size):
        if amounts[row] != 0 and waiting < 0:
            waiting = row
        elif amounts[row] != 0:
            first, second = rows.dtype.type(amounts[waiting]), rows.dtype.type(amounts[row])
            for i in range(total.size):
                total[i] += first * rows[waiting, i] + second * rows[row, i]
            waiting = -1
    if waiting >= 0:
        add_scaled(total, amounts[waiting], rows[waiting])
    return total


@kernel
def uncertainty_of(covariance: Doubles, covariates: Doubles) -> float:
    return max(dot(combine(covariates, covariance), covariates), 0.0)


@kernel
def absorb(
    coefficients: Floats, covariance: Doubles, covariates: Doubles, innovation: Floats, noise: float
) -> tuple[Doubles, float]:
    spread = combine(covariates, covariance)
    variance = noise + max(dot(spread, covariates), 0.0)
    gain = np.empty(spread.size)
    for i in range(spread.size):
        gain[i] = spread[i] / variance
        add_scaled(coefficients[i], gain[i], innovation)
        add_scaled(covariance[i], -gain[i], spread)
        # Rounding would let the halves drift apart over years, and the covariance turn negative.
        for j in range(i):
            covariance[i, j] = covariance[j, i]
    return gain, variance
