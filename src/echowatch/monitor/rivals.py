"""Other explanations of a reading that is odd, or that seems to be at a temperature never seen.

A look-alike at the wrong temperature would raise a false alarm. A large defect on one of few echoes
draws the fit to itself, and would be blamed on another echo, or learnt as a new temperature.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles, Singles, power
from echowatch.dsp.projection import weighted_power
from echowatch.dsp.step_filter import StepFilter
from echowatch.monitor.compensation import Assessed, Compensator
from echowatch.monitor.outcome import Verdict

_ELSEWHERE_C = 1.0
_ECHO_POWER, _NOISE_POWER = 25.0, 8.0  # In noise variances.
_SUSPECTS, _RESIZED = 2, 0.1  # Places to leave out in turn, if their echo has changed by this part.
# Parts of the echoes: their energy that has changed, and their cells that have not.
_LARGE, _INTACT = 0.05, 0.35
_FEWEST_BURSTS = 0.5
_SURE_SIGMAS = 10.0


@dataclass
class Rivals:
    """`fit_at` assesses the reading from a temperature, with these weights for registration."""

    compensator: Compensator
    learnt: StepFilter
    envelope: Singles
    weights: Singles
    fit_at: Callable[[StepFilter, float, Singles], Assessed | Verdict]

    def healthy_at(self, place_c: float, first: Assessed) -> Assessed | None:
        if abs(place_c - first.fit.covariate_c) < _ELSEWHERE_C or not self._knows(place_c):
            return None
        rival = self._familiar_fit(place_c, self.weights)
        return rival if rival and not rival.odd else None

    def damaged_at(self, place_c: float, first: Assessed | Verdict) -> Assessed | None:
        """An echo's size needs no exact pose, so it shows what to leave out of the fit."""
        if not self._knows(place_c):
            return None
        seen, echoes = self.compensator.in_last_pose(self.learnt, self.envelope, place_c)
        burst, cells = self.compensator.band.burst_cells, np.arange(self.weights.size)
        # In double precision, since a reading may be absurdly large.
        now, sizes = np.sqrt(power(np.array([seen, echoes], np.float64)) * self.weights)
        resized = (now - sizes) ** 2
        resized *= resized > np.maximum(_RESIZED * sizes, _SURE_SIGMAS) ** 2
        rivals, changes = [], resized.copy()
        for _ in range(_SUSPECTS):
            if not changes.any():
                break
            others = np.abs(cells - changes.argmax()) > burst
            changes *= others
            weights = self.weights * np.maximum(others, np.float32(1e-6))
            if rival := self._familiar_fit(place_c, weights):
                rivals.append(rival)
        if not rivals:
            return None
        best = min(rivals, key=self._extent)
        if isinstance(first, Assessed) and first.odd and self._extent(best) < self._extent(first):
            return best
        return best if self._changed_in_part(best, sizes**2, resized) else None

    def _familiar_fit(self, place_c: float, weights: Singles) -> Assessed | None:
        """A fit that strays must not grow the basis."""
        rival = self.fit_at(self.learnt.borrowed(), place_c, weights)
        if isinstance(rival, Verdict) or rival.fit.covariates.size > self.learnt.basis.size:
            return None
        return rival if rival.familiar else None

    def _knows(self, place_c: float) -> bool:
        covariates, _, covered = self.learnt.basis.at(place_c)
        return covered and self.learnt.model.uncertainty(covariates) < 1

    def _extent(self, assessed: Assessed) -> float:
        """It grows with how much of the trace has changed, and hardly with how far."""
        amiss = weighted_power(assessed.fit.residual, self.weights) / assessed.noise
        return float(np.log1p(amiss / _NOISE_POWER).sum())

    def _changed_in_part(self, assessed: Assessed, echoes: Doubles, resized: Doubles) -> bool:
        """No temperature changes so much while it leaves so many echoes just as they were."""
        amiss = weighted_power(assessed.fit.residual, self.weights)
        clear = amiss[echoes > _ECHO_POWER * assessed.noise]
        intact = np.count_nonzero(
            clear < _NOISE_POWER * (assessed.noise + assessed.fit.uncertainty)
        )
        enough = max(_INTACT * clear.size, _FEWEST_BURSTS * self.compensator.band.burst_cells)
        return bool(np.minimum(amiss, resized).sum() > _LARGE * echoes.sum() and intact > enough)
