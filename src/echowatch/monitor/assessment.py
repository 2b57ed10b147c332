"""Compensate a reading in the way that suits its channel, and say how surprising it is."""

import math
from dataclasses import dataclass, field
from functools import partial

from echowatch.dsp.arrays import Singles
from echowatch.dsp.cycles import TOLD, UNTOLD
from echowatch.dsp.step_filter import StepFilter
from echowatch.monitor import guided
from echowatch.monitor.compensation import Assessed, Compensated, Compensator
from echowatch.monitor.noise import Cells, Noise, Surprise, measure
from echowatch.monitor.outcome import Verdict
from echowatch.monitor.reading import Reading
from echowatch.monitor.rivals import Rivals
from echowatch.monitor.thermometer import FLATTEST, Thermometer

_ODD_PEAK, _ODD_LEVEL = 9.0, 3.0  # Above chance, and times the noise.
_WIDEST_DELAY = 4.0  # Cells. With more, the first monitored ones would be empty.
_STRANGERS = 8  # Readings in a row that changes of temperature may leave unplaced.
_OVERFLOW = 1e16  # Sums of a larger surprise would not fit in single precision.


@dataclass(slots=True)
class Assessor:
    """`previous` is the last reading's residual, of which learning left `previous_share`."""

    compensator: Compensator
    noise: Noise
    thermometer: Thermometer
    looks: float  # Independent cells.
    previous: Singles
    previous_share: float = 1.0
    previous_noise: float = 1.0
    previous_c: float | None = None
    thermometer_agrees: bool = True
    chance: float = field(init=False)  # The usual highest score of one reading's noise.

    def __post_init__(self) -> None:
        self.chance = math.log(self.looks)

    def assess(self, learnt: StepFilter, reading: Reading, cells: Cells) -> Assessed | Verdict:
        """The baseline is not changed."""
        result = self._explain(learnt, reading, cells)
        if result is Verdict.NO_ECHO:
            self.compensator.echoless = True
        return result

    def _explain(self, learnt: StepFilter, reading: Reading, cells: Cells) -> Assessed | Verdict:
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
        if first is Verdict.NOT_FINITE:
            return first
        if isinstance(first, Assessed) and first.fit.familiar and not first.odd:
            if self._gain_may_hide_damage(first):
                return self._rivals(learnt, reading, cells).resized(first) or first
            return first
        return self._reconsider(first, learnt, reading, cells)

    def _gain_may_hide_damage(self, assessed: Assessed) -> bool:
        """A guided fit follows a lone weld. Damage that shows already needs no seeking."""
        guide = self.compensator.guide
        return (
            bool(guide and guide.atlas and guide.atlas.legible)
            and self.compensator.gain_leaps(assessed.fit)
            and assessed.surprise.new_peak < self.chance + _ODD_PEAK
        )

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
        return self._judge(fit, cells)

    def _rivals(self, learnt: StepFilter, reading: Reading, cells: Cells) -> Rivals:
        fit_at = partial(self._fit, reading, cells)
        return Rivals(self.compensator, learnt, reading.values, cells.weights, fit_at)

    def _reconsider(
        self, first: Assessed | Verdict, learnt: StepFilter, reading: Reading, cells: Cells
    ) -> Assessed | Verdict:
        compensator, measured_c = self.compensator, reading.temperature_c
        rivals = self._rivals(learnt, reading, cells)
        atlas = compensator.guide and compensator.guide.atlas
        if atlas and isinstance(first, Assessed) and first.odd:
            anywhere_c = atlas.search(reading.values, cells.quiet)[0].place_c
            if healthy := rivals.healthy_at(anywhere_c, first):
                return healthy
        told_c = None
        if measured_c is not None and self.thermometer_agrees:
            told_c = self.thermometer.place_of(measured_c)
        place_c = compensator.covariate_c if told_c is None else told_c
        return rivals.damaged_at(place_c, told_c is not None, first) or first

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
        odd = surprise.fresh_peak > self.chance + _ODD_PEAK or surprise.fresh_level > _ODD_LEVEL
        return Assessed(fit, noise, surprise, odd)
