"""RML-TAR (Ahmed and Kopsaftopoulos): an AR model whose parameters follow the signal."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc

from echowatch.dsp.modal.rls import Rls
from echowatch.dsp.modal.series import Floats, lagged, moving_mean

PAPER_ORDERS = range(2, 23)
PAPER_FORGETTING = np.arange(500, 1000) / 1000
WHITE_P = 0.01
MOST_INSTANTS = 1000

_VARIANCE_HALF_WIDTH = 10
_LEAST_VARIANCE = 1e-3
_WHITENESS_LAGS = 20
_LANES = 64  # A bank this wide stays in the processor's cache.


@dataclass(frozen=True)
class Tar:
    """A fitted model. The last three arrays have a row for each sample in `at_sample`."""

    forgetting: float
    errors: Floats  # One-step prediction errors, from sample `order` on.
    rss_sss: float
    bic: float
    whiteness_p: float
    at_sample: Floats
    coefficients: Floats
    deviations: Floats  # Of the coefficients, from the covariance.
    innovation_variance: Floats

    @property
    def order(self) -> int:
        return int(self.coefficients.shape[1])


def fit_tar(samples: Floats, order: int, forgetting: float, passes: int = 3) -> Tar:
    """Estimate forwards, backwards and forwards again, each pass starting where the last ended."""
    scale = _scale(samples)
    rls, rows = _primed(samples / scale, order, np.array([forgetting]), passes)
    kept = np.arange(0, len(rows), math.ceil(len(rows) / MOST_INSTANTS), dtype=np.float64)
    every_order, coefficients, covariance = rls.history(rows, kept)
    errors = every_order[:, -1]
    variance = innovation_variance(errors)
    return Tar(
        forgetting,
        errors * scale,
        float(errors @ errors / (rows[:, -1] @ rows[:, -1] or 1.0)),
        bic(errors, order) + 2 * len(errors) * math.log(scale),
        whiteness_p(errors),
        kept + order,
        coefficients,
        np.sqrt(covariance * variance[kept.astype(int), None]),
        variance[kept.astype(int)] * scale**2,
    )


def error_grid(samples: Floats, most_order: int, forgetting: Floats, passes: int = 3) -> Floats:
    """RSS/SSS, with a row for each order from 1 and a column for each forgetting factor."""
    unit = samples / _scale(samples)
    columns = []
    for factors in np.array_split(forgetting, math.ceil(len(forgetting) / _LANES)):
        rls, rows = _primed(unit, most_order, factors, passes)
        columns.append(rls.squared_errors(rows))
    return np.hstack(columns) / (unit[most_order:] @ unit[most_order:] or 1.0)


def errors_by_order(samples: Floats, most_order: int, forgetting: float) -> Floats:
    """Prediction errors on the same samples, at unit power, in a column for each order from 1."""
    rls, rows = _primed(samples / _scale(samples), most_order, np.array([forgetting]), 3)
    return rls.history(rows, np.empty(0))[0]


def innovation_variance(errors: Floats) -> Floats:
    return moving_mean(errors**2, _VARIANCE_HALF_WIDTH) + 1e-30


def bic(errors: Floats, order: int) -> float:
    """-2 ln L + d ln N, with the moving innovations variance in the likelihood."""
    # A dropout is predicted perfectly, and would otherwise outweigh the rest of the record.
    variance = np.maximum(innovation_variance(errors), _LEAST_VARIANCE * np.mean(errors**2))
    deviance = np.sum(np.log(2 * math.pi * variance) + errors**2 / variance)
    return float(deviance + order * math.log(len(errors)))


def whiteness_p(errors: Floats) -> float:
    """The Ljung-Box p-value of the errors, each divided by its moving deviation."""
    scaled = errors / np.sqrt(innovation_variance(errors))
    lags = np.arange(1, min(_WHITENESS_LAGS, len(scaled) // 4) + 1)
    correlation = np.array([scaled[lag:] @ scaled[:-lag] for lag in lags]) / (scaled @ scaled or 1)
    statistic = len(scaled) * (len(scaled) + 2) * np.sum(correlation**2 / (len(scaled) - lags))
    return float(gammaincc(len(lags) / 2, statistic / 2))


def _scale(samples: Floats) -> float:
    return float(np.sqrt(np.mean(samples**2))) or 1.0


def _primed(unit: Floats, order: int, forgetting: Floats, passes: int) -> tuple[Rls, Floats]:
    """The estimator after all passes but the last, and the rows of that last, forward, pass."""
    rls, forward = Rls(order, forgetting), _rows(unit, order)
    for left in range(passes - 1, 0, -1):
        rls.squared_errors(_rows(unit[::-1], order) if left % 2 else forward)
    return rls, forward


def _rows(unit: Floats, order: int) -> Floats:
    lags = lagged(unit, order)
    return np.column_stack([-lags[:, 1:], lags[:, 0]])
