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
from echowatch.monitor.ghosts import peaks
from echowatch.monitor.noise import sparing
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
        burst = self.compensator.band.burst_cells
        # In double precision, since a reading may be absurdly large.
        now, sizes = np.sqrt(power(np.array([seen, echoes], np.float64)) * self.weights)
        resized = (now - sizes) ** 2
        resized *= resized > np.maximum(_RESIZED * sizes, _SURE_SIGMAS) ** 2
        suspects = [(cell, resized[cell]) for cell in peaks(resized, burst, _SUSPECTS)]
        odd = first if isinstance(first, Assessed) and first.odd else None
        if odd:
            amiss = weighted_power(odd.fit.residual, self.weights)
            suspects.append((int(amiss.argmax()), amiss.max()))
        rivals = [
            (rival, cell)
            for cell, change in suspects
            if (rival := self._familiar_fit(place_c, sparing(self.weights, cell, burst, change)))
        ]
        if not rivals:
            return None
        best, cell = min(rivals, key=lambda one: self._changes(one[0]).sum())
        if odd:
            before, after = self._changes(odd), self._changes(best)
            elsewhere = np.abs(np.arange(before.size) - cell) > burst
            if after.sum() < before.sum() and after @ elsewhere < before @ elsewhere / 2:
                return best
        return best if self._changed_in_part(best, sizes**2, resized) else None

    def _familiar_fit(self, place_c: float, weights: Singles) -> Assessed | None:
        """A fit that strays must not grow the basis, nor declare the echoes gone."""
        echoless = self.compensator.echoless
        rival = self.fit_at(self.learnt.borrowed(), place_c, weights)
        self.compensator.echoless = echoless
        if isinstance(rival, Verdict) or rival.fit.covariates.size > self.learnt.basis.size:
            return None
        return rival if rival.familiar else None

    def _knows(self, place_c: float) -> bool:
        covariates, _, covered = self.learnt.basis.at(place_c)
        return covered and self.learnt.model.uncertainty(covariates) < 1

    def _changes(self, assessed: Assessed) -> Singles:
        """Their sum grows with how much of the trace has changed, and hardly with how far."""
        amiss = weighted_power(assessed.fit.residual, self.weights) / assessed.noise
        return np.log(np.maximum(amiss / _NOISE_POWER, 1), dtype=np.float32)

    def _changed_in_part(self, assessed: Assessed, echoes: Doubles, resized: Doubles) -> bool:
        """No temperature changes so much while it leaves so many echoes just as they were."""
        amiss = weighted_power(assessed.fit.residual, self.weights)
        clear = amiss[echoes > _ECHO_POWER * assessed.noise]
        intact = np.count_nonzero(
            clear < _NOISE_POWER * (assessed.noise + assessed.fit.uncertainty)
        )
        enough = max(_INTACT * clear.size, _FEWEST_BURSTS * self.compensator.band.burst_cells)
        return bool(np.minimum(amiss, resized).sum() > _LARGE * echoes.sum() and intact > enough)
