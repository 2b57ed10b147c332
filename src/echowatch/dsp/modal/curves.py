"""The simplest curve through noisy values: a spline, or a polynomial with corners and jumps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echowatch.dsp.modal.series import Floats
from echowatch.dsp.modal.tvar import basis

_COUNTS = (1, 2, 3, 4, 5, 6, 7, 9, 11, 14, 18, 23, 30, 40, 52, 68, 90)
_MOST_POINTS = 400
_MOST_BREAKS = 30
_PLACES = 160
# What an unknown must take off the chi-squared. A break's place is picked from many.
_UNKNOWN_COST = 4.0
_BREAK_COST = 14.0


@dataclass(frozen=True)
class _Fit:
    score: float
    curve: Floats


class Curves:
    """Fits to values at times from 0 to 1. `weight` is their precision, up to a common factor."""

    def __init__(self, share: Floats, values: Floats, weight: Floats, wanted: Floats) -> None:
        self._share, values, weight = _pooled(share, values, weight)
        self._scale = np.sqrt(weight / _scatter(values, weight))
        self._target = values * self._scale
        self._times = np.concatenate([self._share, wanted])

    def gentle(self) -> Floats:
        """At most a cubic, at the wanted times."""
        return _by_evidence([self._fit(basis(self._times, count)) for count in _COUNTS[:4]])

    def smooth(self) -> Floats:
        return _by_evidence(self._splines())

    def simplest(self) -> Floats:
        fits, breaks = self._splines(), self._breaks()
        for count in (1, 2, 3):
            fits += self._broken(basis(self._times, count), breaks)
        return _by_evidence(fits)

    def _splines(self) -> list[_Fit]:
        counts = [count for count in _COUNTS if 3 * count <= len(self._share)]
        return [self._fit(basis(self._times, count)) for count in counts]

    def _fit(self, functions: Floats, breaks: int = 0) -> _Fit:
        design = self._weighted(functions)
        solution = np.linalg.lstsq(design, self._target, rcond=1e-8)[0]
        misfit = float(np.sum((self._target - design @ solution) ** 2))
        cost = _UNKNOWN_COST * (len(solution) - breaks) + _BREAK_COST * breaks
        return _Fit(misfit + cost, functions[len(self._share) :] @ solution)

    def _weighted(self, functions: Floats) -> Floats:
        return functions[: len(self._share)] * self._scale[:, None]

    def _breaks(self) -> Floats:
        """A column for each jump, corner and change of curvature that a curve could have."""
        between = (self._share[4:-3] + self._share[3:-4]) / 2
        past = self._times[:, None] - between[:: math.ceil(len(between) / _PLACES)]
        after, before = np.maximum(past, 0), np.minimum(past, 0)
        return np.hstack([self._times[:, None] > between, after, before, after**2, before**2])

    def _broken(self, smooth: Floats, breaks: Floats) -> Iterator[_Fit]:
        """Add the most useful break, one at a time, until two in a row have not paid."""
        trend, choices = self._weighted(smooth), self._weighted(breaks)
        chosen: list[int] = []
        scores: list[float] = []
        while len(chosen) < min(_MOST_BREAKS, len(self._share) // 6):
            chosen.append(self._best_break(trend, choices, chosen))
            # Earlier breaks were placed without the new one, so the latest are placed again.
            for turn in range(max(0, len(chosen) - 4), len(chosen) - 1):
                chosen[turn] = self._best_break(trend, choices, chosen[:turn] + chosen[turn + 1 :])
            fit = self._fit(np.hstack([smooth, breaks[:, chosen]]), len(chosen))
            scores.append(fit.score)
            yield fit
            if np.argmin(scores) < len(scores) - 2:
                return

    def _best_break(self, trend: Floats, choices: Floats, chosen: list[int]) -> int:
        known = np.linalg.qr(np.hstack([trend, choices[:, chosen]]))[0]
        left = self._target - known @ (known.T @ self._target)
        size = np.einsum("ij,ij->j", choices, choices)
        new = size - np.sum((known.T @ choices) ** 2, axis=0)
        return int(np.argmax((left @ choices) ** 2 / (np.abs(new) + 1e-9 * size)))


def _by_evidence(fits: list[_Fit]) -> Floats:
    """Averaging spares the result an abrupt choice between near equals."""
    scores = np.array([fit.score for fit in fits])
    evidence = np.exp((scores.min() - scores) / 3)
    return np.asarray(np.average([fit.curve for fit in fits], axis=0, weights=evidence))


def _pooled(share: Floats, values: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
    starts = np.arange(0, len(values), math.ceil(len(values) / _MOST_POINTS))
    total = np.add.reduceat(weight, starts)
    share, values = (np.add.reduceat(weight * each, starts) / total for each in (share, values))
    return share, values, total


def _scatter(values: Floats, weight: Floats) -> Floats:
    """The variance at unit weight, from second differences, which trends and jumps hardly move."""
    bends = values[:-4] - 2 * values[2:-2] + values[4:]
    spread = 1 / weight[:-4] + 4 / weight[2:-2] + 1 / weight[4:]
    squares = bends**2 / spread / 0.455  # The median of chi-squared with one degree of freedom.
    overall = max(np.median(squares), (3e-4 * values.mean()) ** 2 * weight.mean())
    # Where a mode has died away, the scatter is far larger than the weights foresee.
    nearby = np.median(sliding_window_view(np.pad(squares, 9, mode="reflect"), 15), axis=1)
    return np.asarray(np.maximum(overall, nearby / 2))
