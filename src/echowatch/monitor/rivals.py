"""Other explanations of a reading that is odd, has leapt in gain, or is at a new temperature.

A look-alike at the wrong temperature would raise a false alarm. A large defect on one of few echoes
draws the fit to itself, and would be blamed on another echo, or learnt as temperature or gain.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Singles, power
from echowatch.dsp.projection import weighted_power
from echowatch.dsp.step_filter import StepFilter
from echowatch.monitor.compensation import FAMILIAR, Assessed, Compensator
from echowatch.monitor.ghosts import peaks
from echowatch.monitor.noise import sparing
from echowatch.monitor.outcome import Verdict

_ELSEWHERE_C = 1.0
_ECHO_POWER, _NOISE_POWER = 25.0, 8.0  # In noise variances.
# Places to leave out in turn, if their echo has changed by this part.
_SUSPECTS, _RESIZED = 2, 0.04
# Parts of the echoes: their energy that has changed, and their cells that have not.
_LARGE, _INTACT = 0.05, 0.35
_ALONE = 0.15  # The least part of its echo by which a lone change counts.
_FEWEST_BURSTS = 0.5
_DECISIVE = 3.0  # A log likelihood ratio.
_SURE_SIGMAS = 10.0
_SHADOW = 0.5  # The most that a defect takes from the highest echo, as a part of its own.
_GAIN_STEP, _SLIP = 0.02, 0.5  # What a healthy reading keeps within: a part, and cells of delay.


class Blame(NamedTuple):
    """A fit, taken as a defect at one cell. `changes` is how far each cell is from healthy."""

    assessed: Assessed
    cell: int
    changes: Singles
    cost: float


@dataclass(slots=True)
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

    def resized(self, first: Assessed) -> Assessed | None:
        """The highest echo may have changed, and not the gain, which the faint ones would share."""
        place_c, burst = first.fit.covariate_c, self.compensator.band.burst_cells
        echoes = weighted_power(self.compensator.echoes_at(self.learnt, place_c), self.weights)
        cell = int(echoes.argmax())
        spared = sparing(self.weights, cell, burst, float(echoes[cell]))
        if not (rival := self._familiar_fit(place_c, spared)) or not rival.odd:
            return None
        elsewhere = spared == self.weights
        lead = self._misfit(first, elsewhere) - self._misfit(rival, elsewhere)
        steadier = self.compensator.gain_step(rival.fit) < self.compensator.gain_step(first.fit) / 2
        return rival if steadier and lead > _DECISIVE else None

    def damaged_at(self, place_c: float, told: bool, first: Assessed | Verdict) -> Assessed | None:
        """`told` says that the place comes from a thermometer, and not from the last reading."""
        if not self._knows(place_c):
            return None
        fitted = first if isinstance(first, Assessed) else None
        echoes, resized = self._resized(place_c, fitted)
        burst = self.compensator.band.burst_cells
        suspects = [(cell, resized[cell]) for cell in peaks(resized, burst, _SUSPECTS)]
        odd = None
        if fitted and fitted.odd:
            amiss = self._amiss(fitted)
            odd = self._blame(fitted, int(amiss.argmax()), echoes)
            suspects.append((odd.cell, amiss.max()))
        rivals = [
            self._blame(rival, cell, echoes)
            for cell, change in suspects
            if (rival := self._familiar_fit(place_c, sparing(self.weights, cell, burst, change)))
            and not self._slipped(rival)
        ]
        if not rivals:
            return None
        best = min(rivals, key=lambda one: one.cost)
        elsewhere = np.abs(np.arange(echoes.size) - best.cell) > burst
        left = best.changes @ elsewhere
        changed = np.minimum(self._amiss(best.assessed), resized)
        if odd:
            better = best.cost < odd.cost and left < odd.changes @ elsewhere / 2
        else:
            # One changed echo is likelier than a new temperature that something else denies.
            denied = told or not fitted or self._slipped(fitted)
            alone = left < burst / 2 and changed[best.cell] > _ALONE**2 * echoes[best.cell]
            better = denied and alone
        large = changed.sum() > _LARGE * echoes.sum()
        wins = better or (large and self._partly_intact(best.assessed, echoes))
        return best.assessed if wins else None

    def _resized(self, place_c: float, first: Assessed | None) -> tuple[Doubles, Doubles]:
        """The echoes' power, and the square of any change in size that no shift explains.

        A size needs no exact pose, so it shows what to leave out of the fit.
        """
        compensator = self.compensator
        places = [compensator.place_at(place_c), *([first.fit.pose.place] if first else [])]
        traces = [compensator.echoes_at(self.learnt, place_c)]
        traces += [compensator.at_last_gain(self.envelope, place) for place in places]
        # In double precision, since a reading may be absurdly large.
        sizes = np.sqrt(power(np.array(traces, np.float64)) * self.weights)
        change = np.abs(sizes[1:] - sizes[0]).min(axis=0)
        return sizes[0] ** 2, change**2 * (change > np.maximum(_RESIZED * sizes[0], _SURE_SIGMAS))

    def _familiar_fit(self, place_c: float, weights: Singles) -> Assessed | None:
        """A fit that strays must not grow the basis."""
        rival = self.fit_at(self.learnt.borrowed(), place_c, weights)
        if isinstance(rival, Verdict) or rival.fit.covariates.size > self.learnt.basis.size:
            return None
        return rival if rival.fit.familiar else None

    def _knows(self, place_c: float) -> bool:
        covariates, _, covered = self.learnt.basis.at(place_c)
        return covered and self.learnt.model.uncertainty(covariates) < FAMILIAR

    def _slipped(self, assessed: Assessed) -> bool:
        return abs(assessed.fit.pose.delay - self.compensator.pose.delay) > _SLIP

    def _amiss(self, assessed: Assessed) -> Singles:
        return weighted_power(assessed.fit.residual, self.weights)

    def _misfit(self, assessed: Assessed, cells: Flags) -> float:
        """The negative log likelihood of these cells."""
        return float(self._amiss(assessed) @ cells) / (2 * assessed.noise * self.compensator.spread)

    def _blame(self, assessed: Assessed, cell: int, echoes: Doubles) -> Blame:
        """The cost grows with how much of the trace has changed, and hardly with how far.

        Of two echoes, either may seem to have changed, but the wrong one takes a step in gain.
        """
        amiss, burst = self._amiss(assessed), self.compensator.band.burst_cells
        usual = np.full(amiss.size, _NOISE_POWER * assessed.noise)
        shadow = min(_SHADOW**2 * amiss[cell] / (echoes.max() + 1e-30), _ALONE**2)
        usual[cell + burst :] += shadow * echoes[cell + burst :]
        changes = np.log(np.maximum(amiss / usual, 1), dtype=np.float32)
        step = self.compensator.gain_step(assessed.fit) / _GAIN_STEP
        return Blame(assessed, cell, changes, float(changes.sum()) + burst * math.log1p(step**2))

    def _partly_intact(self, assessed: Assessed, echoes: Doubles) -> bool:
        """No temperature changes much while it leaves so many echoes just as they were."""
        clear = self._amiss(assessed)[echoes > _ECHO_POWER * assessed.noise]
        intact = np.count_nonzero(
            clear < _NOISE_POWER * (assessed.noise + assessed.fit.uncertainty)
        )
        enough = max(_INTACT * clear.size, _FEWEST_BURSTS * self.compensator.band.burst_cells)
        return bool(intact > enough)
