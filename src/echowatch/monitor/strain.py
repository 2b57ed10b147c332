"""Distrust a small step at a cell whose baseline the basis can barely follow.

A strong stray mode that turns fast needs coefficients at the edge of their prior. Registration
wobbles with temperature too, and the product of the two turns faster than the basis can. That
leaves an error, of up to a sigma, which a held temperature does not average away.
"""

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Floats, Singles, dot, largest
from echowatch.dsp.compile import kernel
from echowatch.dsp.glr import FAIR_EVIDENCE, SLIGHT_EVIDENCE

# Strain is the mean square of a cell's measured coefficients, whose prior variance is 1.
_EASY, _MOST = 0.22, 6.0  # All but one cell in a hundred is under the first.
# What noise may put into a coefficient that is half measured, as at a steady temperature.
_CHANCE = 1.0
_LASTING = 0.04  # The error's variance for each unit of excess, in noise variances.
# A step of so many sigmas is beyond doubt, unless its evidence rests on the prior.
_BEYOND_DOUBT = 6.0
# A step that comes with a new temperature is measured against a baseline carried past all that was
# learnt, which is less sure than it claims. This is the added variance.
_EXTRAPOLATED = 1.5
_HEIGHTS = 2.0  # Of a bump. No stray mode makes a larger error.


@kernel
def excess_at(
    coefficients: Floats,
    covariance: Doubles,
    absorbed: Doubles,
    step: complex,
    cell: int,
    weight: float,
) -> float:
    """The strain beyond what is easy. What the baseline has absorbed of a step does not count."""
    cells, energy, measured = coefficients.shape[1] // 2, 0.0, 0.0
    for bump in range(1, len(coefficients)):
        energy += (coefficients[bump, cell] - absorbed[bump] * step.real) ** 2
        energy += (coefficients[bump, cells + cell] - absorbed[bump] * step.imag) ** 2
        measured += 1 - covariance[bump, bump]
    strain = (energy * weight / 2 - _CHANCE) / max(measured, 1.0)
    return min(max(strain - _EASY, 0.0), _MOST)


@kernel
def _widened(variance: float, excess: float) -> float:
    # Besides the lasting error, a prediction between known temperatures is worse than it claims.
    return variance * (1 + min(excess, 1.0)) + _LASTING * excess


@kernel
def step_variances(
    coefficients: Floats, covariance: Doubles, weights: Singles, variance: float
) -> Doubles:
    """At each cell, what a small step's variance becomes."""
    nothing, variances = np.zeros(len(covariance)), np.empty(weights.size)
    for cell in range(weights.size):
        excess = excess_at(coefficients, covariance, nothing, 0j, cell, float(weights[cell]))
        variances[cell] = _widened(variance, excess)
    return variances


@kernel
def temper(
    score: Singles,
    least: float,
    masked: Flags,
    weights: Singles,
    coefficients: Floats,
    covariance: Doubles,
    covariates: Doubles,
    height: float,
    absorbed: Doubles,
    evidence: Doubles,
    sums: Floats,
    discounts: Doubles,
) -> float:
    """Lower each score above `least` as far as its baseline is unsure. Return the highest left."""
    for cell in range(score.size):
        if score[cell] < least or masked[cell]:
            continue
        plain, tempered, weight = 0.0, 0.0, float(weights[cell])
        for row in range(discounts.size):
            known = max(evidence[row], 1e-20)
            step = complex(sums[row, cell], sums[row, score.size + cell]) * (1 / known)
            size, variance = (step.real**2 + step.imag**2) * weight, discounts[row] / known
            plain = max(plain, size / (2 * variance))
            doubtful = size < _BEYOND_DOUBT**2 or known < SLIGHT_EVIDENCE
            if doubtful and 2 * tempered * variance < size:
                excess = excess_at(coefficients, covariance, absorbed[row], step, cell, weight)
                variance = _widened(variance, excess)
                if size < (_HEIGHTS * height) ** 2:
                    taken = min(max(dot(absorbed[row], covariates), 0.0), 1.0)
                    variance *= 1 + _EXTRAPOLATED * taken / (1 + (known / FAIR_EVIDENCE) ** 4)
            tempered = max(tempered, size / (2 * variance))
        if tempered < plain:
            score[cell] *= np.float32(tempered / plain)
    return largest(score)
