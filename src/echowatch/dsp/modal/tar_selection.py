"""Choosing an RML-TAR model's order and forgetting factor."""

import math
from dataclasses import dataclass

import numpy as np

from echowatch.dsp.modal import tar
from echowatch.dsp.modal.series import Floats

_LONGEST_FOR_PAPER_GRID = 4000
_MOST_ORDER = 36
_SAMPLES_PER_LAG = 8
_NEGLIGIBLE = 2e-5
_NEAR_BIC = 4  # In parameters' worth of penalty.


@dataclass(frozen=True)
class Trial:
    """One order, at the forgetting factor that gives it the lowest RSS/SSS."""

    order: int
    forgetting: float
    rss_sss: float
    bic: float
    whiteness_p: float


def try_orders(
    samples: Floats, order: int | None = None, forgetting: float | None = None
) -> list[Trial]:
    most, factors = _grid(len(samples))
    most, factors = order or most, factors if forgetting is None else np.array([forgetting])
    grid = tar.error_grid(samples, most, factors)
    best = grid.argmin(axis=1)
    orders = np.arange(order or tar.PAPER_ORDERS[0], most + 1)
    trials = []
    for column in np.unique(best[orders - 1]):
        factor = float(factors[column])
        errors = tar.errors_by_order(samples, most, factor)
        for p in orders[best[orders - 1] == column].tolist():
            mine = np.ascontiguousarray(errors[:, p - 1])
            figures = float(grid[p - 1, column]), tar.bic(mine, p), tar.whiteness_p(mine)
            trials.append(Trial(p, factor, *figures))
    return sorted(trials, key=lambda trial: trial.order)


def best_trial(trials: list[Trial], samples: int) -> Trial:
    """The lowest BIC, unless its residuals are not white and those of a close rival are."""
    # A band-limited burst rewards every added lag, with poles that only slice its spectrum finer.
    enough = [trial.order for trial in trials if trial.rss_sss < _NEGLIGIBLE]
    trials = [trial for trial in trials if trial.order <= min(enough, default=trial.order)]
    limit = min(trial.bic for trial in trials) + _NEAR_BIC * math.log(samples)
    close = [trial for trial in trials if trial.bic <= limit]
    return min(close, key=lambda trial: (trial.whiteness_p < tar.WHITE_P, trial.bic))


def _grid(samples: int) -> tuple[int, Floats]:
    """The highest order and the factors. A long record can use more lags and longer memories."""
    if samples <= _LONGEST_FOR_PAPER_GRID:
        return min(tar.PAPER_ORDERS[-1], samples // _SAMPLES_PER_LAG), tar.PAPER_FORGETTING
    return _MOST_ORDER, np.round(1 - 1 / np.geomspace(2, samples, 16), 7)
