"""Recursive least squares with forgetting, by square-root-free Givens rotations.

The inverse of the covariance P is kept as U'DU, with U unit upper triangular, so it cannot
lose positive definiteness. The leading rows of U solve every smaller model too: one sweep
yields the prediction error of every order.
"""

import numpy as np

from echowatch.dsp.compile import kernel
from echowatch.dsp.modal.series import Floats

# Both are for a signal of unit power. The first is 1 / alpha in P[0] = alpha I.
FIRST_INFORMATION = 1e-6
# Silence would otherwise shrink D to nothing, and P would wind up without limit.
LEAST_INFORMATION = 1e-14


class Rls:
    """A bank of estimators that see the same rows, one for each forgetting factor.

    A row holds the regressors and then the target.
    """

    def __init__(self, size: int, forgetting: Floats) -> None:
        self._forgetting = np.ascontiguousarray(forgetting, dtype=np.float64)
        self._diagonal = np.full((size, len(forgetting)), FIRST_INFORMATION)
        self._upper = np.zeros((size, size + 1, len(forgetting)))

    def squared_errors(self, rows: Floats) -> Floats:
        """Take in the rows. Element [i, k] is the RSS of the first i + 1 regressors at factor k."""
        return _sweep(np.ascontiguousarray(rows), self._forgetting, self._diagonal, self._upper)

    def history(self, rows: Floats, kept: Floats) -> tuple[Floats, Floats, Floats]:
        """Take in the rows, and follow the first factor's estimator through them.

        Returns each row's prediction error for each number of regressors, then the parameters
        and the diagonal of P after each row whose index is in the increasing array `kept`.
        """
        rows = np.ascontiguousarray(rows)
        return _follow(rows, kept, self._forgetting, self._diagonal, self._upper)


@kernel
def _rotate(
    row: Floats, forgetting: Floats, diagonal: Floats, upper: Floats, work: Floats, errors: Floats
) -> None:
    # The forgetting factors are the innermost axis, so that every loop vectorises.
    size, lanes = diagonal.shape
    weight, sine = work[size + 1], work[size + 2]
    for k in range(lanes):
        weight[k] = 1.0
    for j in range(size + 1):
        for k in range(lanes):
            work[j, k] = row[j]
    for i in range(size):
        lead = work[i]
        for k in range(lanes):
            before = max(forgetting[k] * diagonal[i, k], LEAST_INFORMATION)
            after = before + weight[k] * lead[k] * lead[k]
            share = weight[k] / after
            diagonal[i, k] = after
            sine[k] = share * lead[k]
            weight[k] = share * before
        for j in range(i + 1, size + 1):
            for k in range(lanes):
                left = work[j, k] - lead[k] * upper[i, j, k]
                work[j, k] = left
                upper[i, j, k] += sine[k] * left
        for k in range(lanes):
            errors[i, k] = work[size, k]


@kernel
def _sweep(rows: Floats, forgetting: Floats, diagonal: Floats, upper: Floats) -> Floats:
    size, lanes = diagonal.shape
    work, errors = np.empty((size + 3, lanes)), np.empty((size, lanes))
    total = np.zeros((size, lanes))
    for t in range(len(rows)):
        _rotate(rows[t], forgetting, diagonal, upper, work, errors)
        for i in range(size):
            for k in range(lanes):
                total[i, k] += errors[i, k] * errors[i, k]
    return total


@kernel
def _follow(
    rows: Floats, kept: Floats, forgetting: Floats, diagonal: Floats, upper: Floats
) -> tuple[Floats, Floats, Floats]:
    size, lanes = diagonal.shape
    work, latest = np.empty((size + 3, lanes)), np.empty((size, lanes))
    errors = np.empty((len(rows), size))
    parameters, variances = np.zeros((len(kept), size)), np.zeros((len(kept), size))
    done = 0
    for t in range(len(rows)):
        _rotate(rows[t], forgetting, diagonal, upper, work, latest)
        for i in range(size):
            errors[t, i] = latest[i, 0]
        while done < len(kept) and kept[done] == t:
            _solve(diagonal, upper, parameters[done], variances[done])
            done += 1
    return errors, parameters, variances


@kernel
def _solve(diagonal: Floats, upper: Floats, parameters: Floats, variances: Floats) -> None:
    """Add up theta = V z and diag(V D^-1 V'), one column of V = U^-1 at a time."""
    size = len(parameters)
    column = np.empty(size)
    for j in range(size):
        for i in range(j, -1, -1):
            value = 1.0 if i == j else 0.0
            for m in range(i + 1, j + 1):
                value -= upper[i, m, 0] * column[m]
            column[i] = value
            parameters[i] += value * upper[j, size, 0]
            variances[i] += value * value / diagonal[j, 0]
