"""Compensate a reading in the way that suits its channel, and say how surprising it is."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from echowatch.dsp.arrays import Singles
from echowatch.dsp.cycles import SLIP, TOLD, UNTOLD
from echowatch.dsp.step_filter import StepFilter
from echowatch.monitor import guided
from echowatch.monitor.compensation import Compensated, Compensator
from echowatch.monitor.guide import Guide
from echowatch.monitor.noise import Cells, Noise, Surprise, measure
from echowatch.monitor.outcome import Verdict
from echowatch.monitor.reading import Reading
from echowatch.monitor.thermometer import Thermometer

_ODD_LEVEL = 3.0
_WIDEST_DELAY = 4.0  # Cells. With more, the first monitored ones would be empty.
_LEAP_C, _ABSURD_C = 30.0, 60.0  # From what the last reading and any thermometer suggest.
_STRANGERS = 8  # Readings in a row that changes of temperature may leave unplaced.
_OVERFLOW = 1e16  # Sums of a larger surprise would not fit in single precision.


class Assessed(NamedTuple):
    fit: Compensated
    noise: float
    surprise: Surprise
    odd: bool


@dataclass
class Assessor:
    """`previous` is the last reading's residual, as it stood once that reading was learnt."""

    compensator: Compensator
    noise: Noise
    thermometer: Thermometer
    looks: float  # Independent cells.
    jitter: float  # The most that the delay moved between baselines.
    previous: Singles
    previous_noise: float = 1.0
    previous_c: float | None = None
    thermometer_agrees: bool = True

    @cached_property
    def chance(self) -> float:
        """The usual highest score of one reading's noise."""
        return math.log(self.looks)

    @property
    def odd_peak(self) -> float:
        return self.chance + 9

    def assess(self, learnt: StepFilter, reading: Reading, cells: Cells) -> Assessed | Verdict:
        """The baseline is not changed."""
        compensator, weights = self.compensator, cells.weights
        if not compensator.energy:
            return self._judge(compensator.still(learnt, reading, weights), cells)
        if compensator.guide:
            return self._guided(compensator.guide, learnt, reading, cells)
        told_c = self._told_c(reading.temperature_c)
        guess_c = compensator.covariate_c + self._warming_c(told_c)
        against_leap = TOLD if told_c else UNTOLD
        fit = compensator.by_stretch(learnt, reading.values, weights, guess_c, against_leap)
        if (
            isinstance(fit, Compensated)
            and self._escapes(fit, guess_c, told_c)
            and compensator.front_holds(learnt, reading.values, weights)
        ):
            fit = compensator.unregistered(learnt, reading.values, weights)
        return self._judge(fit, cells)

    def accept(self, reading: Reading, fit: Compensated, left: Singles, noise: float) -> None:
        self.previous, self.previous_noise, self.previous_c = left, noise, reading.temperature_c
        self.compensator.accept(fit)
        if reading.temperature_c is None:
            self.thermometer.learn(fit.covariate_c, None)
        else:
            self.thermometer_agrees = self.thermometer.agrees(
                fit.covariate_c, reading.temperature_c
            )
        if (guide := self.compensator.guide) and guide.atlas and fit.told_c is not None:
            guide.atlas.note(reading.values, fit.told_c)

    def _escapes(self, fit: Compensated, guess_c: float, told_c: float) -> bool:
        """A large defect on one of few echoes can pass for a leap to a temperature never seen."""
        leap_c = abs(fit.covariate_c - guess_c)
        if leap_c < _LEAP_C or fit.uncertainty < 1:
            return False
        if abs(fit.pose.delay - self.compensator.pose.delay) > self.jitter + SLIP:
            return True
        return leap_c > _ABSURD_C and 0 < abs(told_c) < _LEAP_C

    def _told_c(self, now_c: float | None) -> float:
        """A trusted thermometer's change. Zero tells nothing, since it may have stuck."""
        if now_c is None or self.previous_c is None or not self.thermometer_agrees:
            return 0.0
        return now_c - self.previous_c

    def _warming_c(self, told_c: float) -> float:
        """The change of covariate that this suggests since the last reading."""
        slope = self.thermometer.line_at(self.compensator.covariate_c).slope
        warming_c = told_c / max(slope, 0.2)
        return warming_c if 1 < abs(warming_c) < 100 else 0.0

    def _guided(
        self, guide: Guide, learnt: StepFilter, reading: Reading, cells: Cells
    ) -> Assessed | Verdict:
        compensator, measured_c = self.compensator, reading.temperature_c
        if guide.atlas:
            told_c = guide.atlas.place(reading.values, cells.quiet, compensator.covariate_c)
            if told_c is None:
                return Verdict.HELD if guide.atlas.strangers < _STRANGERS else Verdict.OUT_OF_RANGE
        else:
            told_c = compensator.covariate_c if measured_c is None else measured_c
        fit = guided.compensate(compensator, guide, learnt, reading.values, cells.weights, told_c)
        return self._judge(fit, cells)

    def _judge(self, fit: Compensated | Verdict, cells: Cells) -> Assessed | Verdict:
        if isinstance(fit, Verdict):
            return fit
        if abs(fit.pose.delay) > _WIDEST_DELAY:
            return Verdict.WRONG_SETUP
        # Dividing by the gain rescaled the noise.
        noise = self.noise.level / max(abs(fit.pose.gain), 1e-3) ** 2
        variances = (noise + fit.blur + fit.uncertainty, min(self.previous_noise, 2 * noise))
        counted = (self.noise.weights, cells.quiet, cells.allowance)
        surprise = Surprise(*measure(fit.residual, self.previous, *counted, *variances))
        if not surprise.fresh_peak < _OVERFLOW:
            return Verdict.NOT_FINITE
        odd = surprise.fresh_peak > self.odd_peak or surprise.fresh_level > _ODD_LEVEL
        return Assessed(fit, noise, surprise, odd)
