"""Choosing a TVAR model's order and dimension."""

import math
from collections.abc import Sequence

import numpy as np

from echowatch.dsp.modal.series import Floats
from echowatch.dsp.modal.tvar import LeastSquares, Tvar

MOST_ORDER = 48
DIMENSIONS = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
_MOST_UNKNOWNS = 1000
_SAMPLES_PER_UNKNOWN = 6

_PAPER_PENALTY = 30
_PAPER_DIMENSIONS = range(9)
_PAPER_GREY_DEGREE = 0.9


def most_order(samples: int) -> int:
    return max(2, min(MOST_ORDER, samples // 10))


def select_by_bic(
    samples: Floats,
    floor: float | None = None,
    dimensions: Sequence[int] = DIMENSIONS,
    highest_order: int = MOST_ORDER,
) -> Tvar:
    """The weighted fit with the lowest BIC over order and dimension. White noise gets order 0."""
    fits = LeastSquares(samples, min(highest_order, most_order(len(samples))), floor)
    fits.reweigh(fits.fit(fits.most_order // 2, 0))
    fits.reweigh(_lowest_bic(fits, dimensions[::3]))
    return _lowest_bic(fits, dimensions)


def _lowest_bic(fits: LeastSquares, dimensions: Sequence[int]) -> Tvar:
    unknowns = min(_MOST_UNKNOWNS, fits.rows // _SAMPLES_PER_UNKNOWN)
    candidates = []
    for dimension in dimensions:
        variances = fits.variances(min(fits.most_order, unknowns // (dimension + 1)), dimension)
        scores = bic(variances, fits.rows, dimension + 1)
        candidates.append((scores.min(), int(scores.argmin()), dimension))
    return fits.fit(*min(candidates)[1:])


def bic(variances: Floats, rows: int, penalty: float) -> Floats:
    """N ln(variance) + C p ln N, for orders p from 0."""
    orders = np.arange(len(variances))
    return np.asarray(rows * np.log(variances) + penalty * orders * math.log(rows))


def grey_degree(model: Tvar, samples: Floats) -> float:
    """The absolute grey correlation degree between a record and the model's predictions of it.

    The usual form divides each series by its first value, which may be next to zero. Here both
    are divided by the measured deviation.
    """
    slopes = np.diff(model.residuals(samples)) / (samples.std() or 1.0)
    return float(np.mean(1 / (1 + np.abs(slopes))))


def select_by_grey_degree(
    samples: Floats, order: int | None = None, dimension: int | None = None
) -> Tvar:
    """The paper's rule, for whichever of order and dimension is not given.

    BIC with C = 30 brackets the order. The smallest model whose grey degree reaches 0.9 is
    taken or, if none does, the smallest within 0.1% of the best.
    """
    fits = LeastSquares(samples, order or most_order(len(samples)))
    orders = [order] if order else _bracket(fits)
    dimensions = _PAPER_DIMENSIONS if dimension is None else [dimension]
    sizes = sorted((p * (m + 1), p, m) for p in orders for m in dimensions)
    models = [fits.fit(p, m) for size, p, m in sizes if size <= max(fits.rows // 2, sizes[0][0])]
    degrees = np.array([grey_degree(model, samples) for model in models])
    return models[np.argmax(degrees >= min(_PAPER_GREY_DEGREE, 0.999 * degrees.max()))]


def _bracket(fits: LeastSquares) -> list[int]:
    """Even orders, from BIC's minimum until it has risen by a twentieth of its fall."""
    scores = bic(fits.variances(fits.most_order, 4), fits.rows, _PAPER_PENALTY)
    low = scores <= scores.min() + 0.05 * (scores[0] - scores.min())
    best = int(scores.argmin())
    return [p for p in range(best, len(scores), 2) if low[p]]
