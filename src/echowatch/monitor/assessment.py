"""Compensate a reading in the way that suits its channel, and say how surprising it is."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

from echowatch.dsp.arrays import Singles
from echowatch.dsp.cycles import SLIP, TOLD, UNTOLD
from echowatch.dsp.step_filter import StepFilter
from echowatch.monitor import guided
from echowatch.monitor.compensation import Assessed, Compensated, Compensator
from echowatch.monitor.noise import Cells, Noise, Surprise, measure
from echowatch.monitor.outcome import Verdict
from echowatch.monitor.reading import Reading
from echowatch.monitor.rivals import Rivals
from echowatch.monitor.thermometer import FLATTEST, Thermometer

_ODD_LEVEL = 3.0
_WIDEST_DELAY = 4.0  # Cells. With more, the first monitored ones would be empty.
_LEAP_C, _ABSURD_C = 30.0, 60.0  # From what the last reading and any thermometer suggest.
_STRANGERS = 8  # Readings in a row that changes of temperature may leave unplaced.
_OVERFLOW = 1e16  # Sums of a larger surprise would not fit in single precision.


@dataclass
class Assessor:
    """`previous` is the last reading's residual, of which learning left `previous_share`."""

    compensator: Compensator
    noise: Noise
    thermometer: Thermometer
    looks: float  # Independent cells.
    jitter: float  # The most that the delay moved between baselines.
    previous: Singles
    previous_share: float = 1.0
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
        compensator, envelope = self.compensator, reading.values
        if not compensator.energy:
            return self._judge(compensator.still(learnt, reading, cells.weights), cells)
        guide, last_c = compensator.guide, compensator.covariate_c
        place_c: float | None
        if not guide:
            place_c = last_c + self._warming_c(self._told_c(reading.temperature_c))
        elif guide.atlas:
            place_c = guide.atlas.place(envelope, cells.quiet, last_c)
            if place_c is None:
                lasting = guide.atlas.strangers >= _STRANGERS
                unplaced = Verdict.OUT_OF_RANGE if lasting else Verdict.HELD
                return self._reconsider(unplaced, learnt, reading, cells)
        else:
            place_c = last_c if reading.temperature_c is None else reading.temperature_c
        first = self._fit(reading, cells, learnt, place_c, cells.weights)
        if first is Verdict.NOT_FINITE or (
            isinstance(first, Assessed) and first.familiar and not first.odd
        ):
            return first
        return self._reconsider(first, learnt, reading, cells)

    def compare_with(self, residual: Singles) -> None:
        """The next reading's surprise leaves out what this one, which was not learnt, shows."""
        self.previous, self.previous_share = residual, 1.0

    def accept(self, reading: Reading, fit: Compensated, left: float, noise: float) -> None:
        self.previous, self.previous_share = fit.residual, left
        self.previous_noise, self.previous_c = noise, reading.temperature_c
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
        warming_c = told_c / max(slope, FLATTEST)
        return warming_c if 1 < abs(warming_c) < 100 else 0.0

    def _fit(
        self, reading: Reading, cells: Cells, learnt: StepFilter, place_c: float, weights: Singles
    ) -> Assessed | Verdict:
        compensator, envelope = self.compensator, reading.values
        if guide := compensator.guide:
            fit = guided.compensate(compensator, guide, learnt, envelope, weights, place_c)
            return self._judge(fit, cells)
        told_c = self._told_c(reading.temperature_c)
        fit = compensator.by_stretch(learnt, envelope, weights, place_c, TOLD if told_c else UNTOLD)
        if (
            isinstance(fit, Compensated)
            and self._escapes(fit, place_c, told_c)
            and compensator.front_holds(learnt, envelope, weights)
        ):
            fit = compensator.unregistered(learnt, envelope, weights)
        return self._judge(fit, cells)

    def _reconsider(
        self, first: Assessed | Verdict, learnt: StepFilter, reading: Reading, cells: Cells
    ) -> Assessed | Verdict:
        compensator, measured_c = self.compensator, reading.temperature_c
        fit_at = partial(self._fit, reading, cells)
        rivals = Rivals(compensator, learnt, reading.values, cells.weights, fit_at)
        atlas = compensator.guide and compensator.guide.atlas
        if atlas and isinstance(first, Assessed) and first.odd:
            anywhere_c = atlas.search(reading.values, cells.quiet)[0].place_c
            if healthy := rivals.healthy_at(anywhere_c, first):
                return healthy
        place_c = compensator.covariate_c
        if measured_c is not None and self.thermometer_agrees:
            place_c = self.thermometer.place_of(measured_c, place_c)
        return rivals.damaged_at(place_c, first) or first

    def _judge(self, fit: Compensated | Verdict, cells: Cells) -> Assessed | Verdict:
        if isinstance(fit, Verdict):
            return fit
        if abs(fit.pose.delay) > _WIDEST_DELAY:
            return Verdict.WRONG_SETUP
        # Dividing by the gain rescaled the noise.
        noise = self.noise.level / max(abs(fit.pose.gain), 1e-3) ** 2
        surprise = Surprise._make(
            measure(
                fit.residual, self.previous, self.previous_share, self.noise.weights, cells.quiet,
                cells.allowance, noise + fit.blur + fit.uncertainty,
                min(self.previous_noise, 2 * noise),
            )
        )  # fmt: skip
        if not surprise.fresh_peak < _OVERFLOW:
            return Verdict.NOT_FINITE
        odd = surprise.fresh_peak > self.odd_peak or surprise.fresh_level > _ODD_LEVEL
        return Assessed(fit, noise, surprise, odd)
