"""How recent readings fit a wrong thermometer, and how they fit a change in the structure.

Heating moves each mode by a share of its own. An even loss of stiffness moves all by the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from echowatch.dsp.arrays import Doubles
from echowatch.monitor.vibration_trend import WANDER, Trend

_MEDIAN_VARIANCE = 1.5  # Over a mean's. Medians pass over odd readings.
_KNOWN_DOUBT = 2.0  # The most variance of a learnt curve, in noise variances.
_FORGIVEN_DOUBT = 0.25
_STILL_C = 2.5
_SWING_SIGMAS = 5.0
_JUMP_OVER_USUAL = 3.0
_LEAST_JUMP_C = 4.0


@dataclass
class Seen:
    """One reading. A mode that it does not show is NaN."""

    temperature_c: float
    log_hz: Doubles


class Evidence:
    """Arrays have a row per reading. Misfits are chi-squares over the `last` readings."""

    def __init__(self, trends: Sequence[Trend], recent: Sequence[Seen]) -> None:
        self._told_c = np.array([seen.temperature_c for seen in recent])
        log_hz = np.array([seen.log_hz for seen in recent])
        self._shown = np.isfinite(log_hz)
        self._noise = np.array([trend.noise for trend in trends])
        expected, self._doubt = _curves(trends, self._told_c)
        self._errors = log_hz - expected

        grid_c = trends[0].searched_c
        curves, doubts = _curves(trends, grid_c)
        variances = self._noise + doubts
        costs = (log_hz[:, None] - curves) ** 2 / variances + np.log(variances / self._noise)
        best = np.nansum(costs, axis=2).argmin(axis=1)
        # From the temperature that the modes show, and what that leaves unexplained.
        self._offsets_c = self._told_c - grid_c[best]
        self._left, self._left_doubt = log_hz - curves[best], doubts[best]

    def heat_misfit(self, last: int) -> float:
        """If the structure is sound, at whatever temperature."""
        return self._misfit(self._left, self._left_doubt, last)

    def stiffness_misfit(self, last: int) -> float:
        """If the thermometer is right, and the stiffness has changed evenly."""
        return self._misfit(self._errors - self._level()[:, None], self._doubt, last)

    def agrees(self, last: int) -> bool:
        """Whether the modes are where the thermometer puts them."""
        # Or any reading would agree with a temperature that has never been learnt.
        doubt = np.minimum(self._doubt, _FORGIVEN_DOUBT * self._noise)
        close = self._misfit(self._errors, doubt, last) < self.modes(last) + 2
        return close and self.is_steady(last)

    def is_steady(self, last: int) -> bool:
        """Whether the modes keep their distance from where the thermometer puts them."""
        return bool(np.ptp(self._smooth_sigmas(last)) < _SWING_SIGMAS)

    def modes(self, last: int) -> int:
        return int(self._usual(last).sum())

    def is_learnt(self, last: int) -> bool:
        """Whether the modes show a temperature at which they have been seen before."""
        return self._is_known(self._left_doubt[-last:])

    def is_told_learnt(self, last: int) -> bool:
        """The same, of the temperature that the thermometer shows."""
        return self._is_known(self._doubt[-last:])

    def rose(self, last: int) -> bool:
        return bool(np.median(self._level()[-last:]) > 0)

    def is_still(self, last: int) -> bool:
        return bool(np.ptp(self._told_c[-last:]) < _STILL_C)

    def swings(self, last: int) -> bool:
        """Whether the modes have gone both down and up. Damage does not heal."""
        sigmas = self._smooth_sigmas(last)
        down, up = np.maximum.accumulate(sigmas) - sigmas, sigmas - np.minimum.accumulate(sigmas)
        return bool(min(down.max(), up.max()) > _SWING_SIGMAS)

    def jumped_away(self, last: int) -> bool:
        """Whether one jump of the thermometer, which the modes ignored, is the whole offset."""
        return any(
            _is_about(self._offsets_c[at : at + 3], jump_c)
            and _is_about(self._offsets_c[at:], jump_c)
            for at, jump_c in self._rare_jumps(last, but_last=2)
        )

    def jumped_again(self, last: int, but_last: int) -> bool:
        """Whether the offset has changed by a jump of the thermometer, as when it is mended."""
        return any(
            _is_about(self._offsets_c[at:] - np.median(self._offsets_c[:at][-5:]), jump_c)
            for at, jump_c in self._rare_jumps(last, but_last)
        )

    def _rare_jumps(self, last: int, but_last: int) -> list[tuple[int, float]]:
        steps_c = np.diff(self._told_c)
        # What a step has over its neighbours, so that a steady rise counts for nothing.
        jumps_c = np.pad(steps_c - _median_of_three(np.pad(steps_c, 1, mode="edge")), (1, 0))
        least_c = max(_JUMP_OVER_USUAL * np.quantile(np.abs(jumps_c), 0.9), _LEAST_JUMP_C)
        places = range(len(jumps_c))[-last:-but_last]
        return [(at, jumps_c[at]) for at in places if abs(jumps_c[at]) > least_c]

    def _is_known(self, doubt: Doubles) -> bool:
        return bool(np.median(doubt / self._noise) < _KNOWN_DOUBT)

    def _level(self) -> Doubles:
        """The shift that all modes share."""
        weights = self._shown / self._noise
        return np.asarray(np.nansum(self._errors * weights, axis=1) / weights.sum(axis=1))

    def _smooth_sigmas(self, last: int) -> Doubles:
        precision = np.median((self._shown / self._noise).sum(axis=1))
        return np.asarray(_median_of_three(self._level()[-last:]) * np.sqrt(precision))

    def _usual(self, last: int) -> NDArray[np.bool_]:
        return np.asarray(self._shown[-last:].mean(axis=0) > 0.5)

    def _misfit(self, errors: Doubles, doubt: Doubles, last: int) -> float:
        usual = self._usual(last)
        if not usual.any():
            return 0.0
        counts = self._shown[-last:, usual].sum(axis=0)
        # The model's own errors are the same at every reading, and do not average away.
        lasting = np.median(doubt[-last:, usual], axis=0) + WANDER**2
        variances = _MEDIAN_VARIANCE * self._noise[usual] / counts + lasting
        return float(np.sum(np.nanmedian(errors[-last:, usual], axis=0) ** 2 / variances))


def _curves(trends: Sequence[Trend], temperatures_c: Doubles) -> tuple[Doubles, Doubles]:
    log_hz, variances = zip(*(trend.curve(temperatures_c) for trend in trends), strict=True)
    return np.column_stack(log_hz), np.column_stack(variances)


def _is_about(offsets_c: Doubles, jump_c: float) -> bool:
    return bool(0.5 < np.median(offsets_c) / jump_c < 2)


def _median_of_three(values: Doubles) -> Doubles:
    return np.asarray(np.median(sliding_window_view(values, 3), axis=1))
