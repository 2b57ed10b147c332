"""Remove from a residual what a few known directions explain, without letting a defect steer it."""

import numpy as np

from echowatch.dsp.arrays import Doubles, Singles, add_scaled, dot, largest
from echowatch.dsp.compile import kernel

# Noise alone seldom puts a cell's power this far above the trace's typical power.
STANDS_OUT = 16.0
# A fit that shed nearly all it rests on, such as a lone echo, would wander off.
_LEAST_SUPPORT = 0.03
# The rows of a prior, which has a column for each amount: its precision, and its mean.
STIFFNESS, CENTRE = 0, 1


@kernel
def free(amounts: int) -> Doubles:
    """A prior that says nothing."""
    return np.zeros((2, amounts))


@kernel
def solve(matrix: Doubles, vector: Doubles) -> Doubles:
    """Solve a small, nearly positive definite system, destroying both inputs."""
    size = vector.size
    for i in range(size):
        for j in range(i + 1, size):
            factor = matrix[j, i] / matrix[i, i]
            for k in range(i + 1, size):
                matrix[j, k] -= factor * matrix[i, k]
            vector[j] -= factor * vector[i]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            vector[i] -= matrix[i, j] * vector[j]
        vector[i] /= matrix[i, i]
    return vector


@kernel
def weighted_power(envelope: Singles, weights: Singles) -> Singles:
    cells = weights.size
    real, imag = envelope[:cells], envelope[cells:]
    result = np.empty(cells, np.float32)
    for i in range(cells):
        result[i] = (real[i] * real[i] + imag[i] * imag[i]) * weights[i]
    return result


@kernel
def weigh(envelope: Singles, weights: Singles, result: Singles) -> None:
    cells = weights.size
    imag, result_imag = envelope[cells:], result[cells:]
    for i in range(cells):
        result[i] = envelope[i] * weights[i]
    for i in range(cells):
        result_imag[i] = imag[i] * weights[i]


@kernel
def blank(envelope: Singles, weights: Singles) -> None:
    """Cells that are not monitored must teach nothing."""
    imag = envelope[weights.size :]
    for i in range(weights.size):
        live = np.float32(weights[i] > 0)
        envelope[i] *= live
        imag[i] *= live


@kernel
def _dots(left: Singles, rows: Singles, results: Doubles) -> None:
    """Four rows at a time, which share the loads of `left`."""
    whole = results.size - results.size % 4
    for j in range(0, whole, 4):
        a = b = c = d = np.float32(0)
        for i in range(left.size):
            a += left[i] * rows[j, i]
            b += left[i] * rows[j + 1, i]
            c += left[i] * rows[j + 2, i]
            d += left[i] * rows[j + 3, i]
        results[j], results[j + 1], results[j + 2], results[j + 3] = a, b, c, d
    for j in range(whole, results.size):
        results[j] = dot(left, rows[j])


@kernel
def _least_squares(
    residual: Singles, directions: Singles, probes: Singles, weights: Singles, prior: Doubles
) -> tuple[Doubles, Singles]:
    stiffness, count = prior[STIFFNESS], prior.shape[1]
    matrix, vector = np.empty((count, count)), np.empty(count)
    weighted = np.empty(residual.size, np.float32)
    for i in range(count):
        weigh(probes[i] if i < len(probes) else directions[i], weights, weighted)
        vector[i] = dot(weighted, residual) + stiffness[i] * prior[CENTRE, i]
        _dots(weighted, directions, matrix[i])
        # Directions can coincide, as stretch and phase do for a lone echo.
        matrix[i, i] = matrix[i, i] * (1 + 2e-6) + stiffness[i] + 1e-30
    amounts = solve(matrix, vector)
    rest = residual.copy()
    for i in range(count):
        add_scaled(rest, -amounts[i], directions[i])
    return amounts, rest


@kernel
def _typical(powers: Singles) -> float:
    """The mean of the cells in use, with the few that stand out held back."""
    level = np.float32(np.inf)
    for _ in range(3):
        total, used, cap = np.float32(0), np.int32(0), np.float32(4) * level
        for i in range(powers.size):
            total += powers[i] if powers[i] < cap else cap
            used = np.int32(used + (powers[i] > 0))
        level = np.float32(total / max(int(used), 1))
    return float(level)


@kernel
def project_out(
    residual: Singles,
    directions: Singles,
    probes: Singles,
    weights: Singles,
    prior: Doubles,
    usual: float,
) -> tuple[Doubles, Singles]:
    """Fit as many directions as the prior has; return their amounts and what is left.

    What is left is orthogonal to `probes`, which stand in for the first directions.
    Weights are per cell. The fit sheds the cells that stand out with a power above `usual`, a
    little at a time, so that the largest go first and their leakage with them.
    """
    kept, cut, rounds = weights, np.inf, 12 if usual < np.inf else 0
    # Kernels are inlined, so each further call in the source would be compiled again.
    while True:
        amounts, rest = _least_squares(residual, directions, probes, kept, prior)
        if (rounds := rounds - 1) < 0:
            break
        powers = weighted_power(rest, weights)
        peak = largest(powers)
        floor = max(usual, STANDS_OUT * _typical(powers)) if peak > usual else usual
        if not floor < min(peak, cut / 1.5):
            break
        cut = max(min(peak, cut) / 6, floor)
        kept = np.ones(weights.size, np.float32)
        support = weighted_power(probes[0], kept)
        for i in range(kept.size):
            ratio = powers[i] * np.float32(3 / cut)
            kept[i] = weights[i] / (np.float32(1) + ratio * ratio)
        if dot(support, kept) < _LEAST_SUPPORT * dot(support, weights):
            break
    return amounts, rest
