"""One mode's log frequency, through the same temperature model and GLR as a trace's cells."""

import math
from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles
from echowatch.dsp.basis import Smoothness
from echowatch.dsp.step_filter import StepFilter

_WIDTH_C = 60.0
# Prior deviation of each bump, in log frequency. It allows about 0.3% per degree.
_BUMP = 0.15
_THERMOMETER_DRIFT_C = 0.5
WANDER = 5e-4  # Of log frequency, in a healthy structure.
_LEAST_NOISE = 1e-4
_CLIP_SIGMAS = 3.0
_ODD_SIGMAS = 4.0
_ODD_IN_A_ROW = 3
_NOISE_MEMORY = 2000
_FEWEST_FOR_NOISE = 30  # Extra doubt about the noise, which wears off over this many readings.
_ACCEPTED_AFTER = 16  # Readings. Onsets thin out with age, so waiting longer would blur it.


@dataclass(frozen=True)
class Step:
    """The whole change so far. `size` and `error` are shares of the frequency."""

    score: float
    size: float
    error: float
    onset_reading: int
    onset_time: float


@dataclass
class Origin:
    """The first accepted step: where the mode stood before it, and how well that is known."""

    level: float
    variance: float
    reading: int
    time: float


@dataclass
class Trend:
    """The filter works in units of `unit`, the scatter of log frequency in the baselines."""

    centre: float
    unit: float
    filter: StepFilter
    variance: float
    counted: float
    usual_c: float  # Levels before and after a step are compared at this temperature.
    origin: Origin | None = None
    last_surprise: float = 0.0
    odd: int = 0
    fresh_score: float = 0.0  # Of a step that has not been accepted yet.

    @classmethod
    def from_baselines(cls, temperatures_c: Doubles, frequencies_hz: Doubles) -> Trend:
        logarithms = np.log(frequencies_hz)
        centre = float(np.median(logarithms))
        values = np.column_stack([logarithms - centre, np.zeros(len(logarithms))])
        unit, kept = max(float(logarithms.std()), _LEAST_NOISE), np.ones(len(values), dtype=bool)
        for _ in range(4):
            learnt = _fitted(temperatures_c[kept], values[kept], unit)
            design = learnt.basis.design(temperatures_c)
            errors = values[:, 0] - unit * design @ learnt.model.coefficients[:, 0]
            used = np.sum(design[kept] @ learnt.model.covariance * design[kept])
            freedom = max(kept.sum() - used, 1.0)
            unit = max(math.sqrt(np.sum(errors[kept] ** 2) / freedom), _LEAST_NOISE)
            kept = np.abs(errors) <= max(6.5 * np.median(np.abs(errors)), _LEAST_NOISE)
        learnt = _fitted(temperatures_c[kept], values[kept], unit)
        return cls(centre, unit, learnt, 1.0, freedom, float(np.median(temperatures_c)))

    @property
    def noise(self) -> float:
        """The variance of one reading's log frequency."""
        return self.unit**2 * self.variance

    @property
    def searched_c(self) -> Doubles:
        """The temperatures that have been seen, and a margin that the model can guess at."""
        centres_c, unseen_c = self.filter.basis.bumps[:, 0], 3 * _WIDTH_C
        return np.arange(centres_c.min() + unseen_c, centres_c.max() - unseen_c, 0.5)

    def curve(self, temperatures_c: Doubles) -> tuple[Doubles, Doubles]:
        """The expected log frequencies, and their variances."""
        design, model = self.filter.basis.design(temperatures_c), self.filter.model
        doubt = np.maximum(np.sum(design @ model.covariance * design, axis=1), 0)
        return self.centre + self.unit * design @ model.coefficients[:, 0], self.unit**2 * doubt

    def reaches(self, temperature_c: float) -> bool:
        """Grow the temperature model to here if it can. The other methods rely on that."""
        return self.filter.covariates_at(temperature_c) is not None

    def expected_hz(self, temperature_c: float) -> float:
        covariates = self.filter.basis.at(temperature_c)[0]
        return math.exp(self.centre + self.unit * self.filter.model.predict(covariates)[0])

    def healthy_hz(self, temperature_c: float) -> float:
        """What would be expected without the steps that have been accepted."""
        shift = self._level() - self.origin.level if self.origin else 0.0
        return self.expected_hz(temperature_c) / math.exp(self.unit * shift)

    def _is_odd(self, temperature_c: float, frequency_hz: float) -> bool:
        return self._surprise(temperature_c, frequency_hz) ** 2 > _ODD_SIGMAS**2 * self.variance

    def update(self, temperature_c: float, frequency_hz: float, reading: int, time: float) -> None:
        """An odd reading is left out. A change that persists is scored, however large it is."""
        self.odd = self.odd + 1 if self._is_odd(temperature_c, frequency_hz) else 0
        if 0 < self.odd < _ODD_IN_A_ROW:
            return
        self._refine_noise(self._surprise(temperature_c, frequency_hz))
        innovation = np.array([self._error(temperature_c, frequency_hz), 0.0])
        self.filter.update(self.filter.basis.at(temperature_c)[0], innovation, 1.0, reading, time)

    def step(self, temperature_c: float, threshold: float) -> Step:
        """A step that lasts goes into the baseline, so that the next one adds to its size."""
        bank, origin = self.filter.bank, self.origin
        usual = self.filter.basis.at(self.usual_c)[0]
        level, score = self._level(), 0.0
        if bank.count > bank.settled:
            row, size, variance = self._likeliest(temperature_c)
            score = size**2 / (2 * variance)
            before = level - size * float(usual @ bank.absorbed[row])
            onset_reading, onset_time = bank.labels[row].tolist()
            if origin is None or score > threshold:
                origin = origin or Origin(before, variance, int(onset_reading), onset_time)
                level = before + size
            if score > threshold and bank.updates - bank.started[row] >= _ACCEPTED_AFTER:
                self.filter.accept_step(row)
                self.origin = origin
        self.fresh_score = score
        if origin is None:
            return Step(0.0, 0.0, 0.0, 0, 0.0)
        return Step(
            max(score, (level - origin.level) ** 2 / (2 * origin.variance)),
            math.expm1(np.clip(self.unit * (level - origin.level), -1, 1)),
            self.unit * math.sqrt(origin.variance),
            origin.reading,
            origin.time,
        )

    def _level(self) -> float:
        return float(self.filter.model.predict(self.filter.basis.at(self.usual_c)[0])[0])

    def _likeliest(self, temperature_c: float) -> tuple[int, float, float]:
        """The live onset that scores highest, its step, and the variance of that."""
        bank = self.filter.bank
        live = slice(bank.settled, bank.count)
        noise = self.variance * (1 + _FEWEST_FOR_NOISE / self.counted)
        slope = self.filter.model.predict(self.filter.basis.at(temperature_c)[1])[0]
        # Offsets that last do not average away, so no length of record makes them significant.
        wander = (WANDER / self.unit) ** 2 + (_THERMOMETER_DRIFT_C * slope) ** 2
        evidence = np.maximum(bank.evidence[live], 1e-12)
        sizes, variances = bank.sums[live, 0] / evidence, noise / evidence + wander
        best = int(np.argmax(sizes**2 / variances))
        return bank.settled + best, float(sizes[best]), float(variances[best])

    def _error(self, temperature_c: float, frequency_hz: float) -> float:
        return math.log(frequency_hz / self.expected_hz(temperature_c)) / self.unit

    def _surprise(self, temperature_c: float, frequency_hz: float) -> float:
        doubt = self.filter.model.uncertainty(self.filter.basis.at(temperature_c)[0])
        return self._error(temperature_c, frequency_hz) / math.sqrt(1 + doubt)

    def _refine_noise(self, surprise: float) -> None:
        """From successive differences, which a step does not inflate."""
        square = min((surprise - self.last_surprise) ** 2 / 2, _CLIP_SIGMAS**2 * self.variance)
        self.last_surprise = surprise
        self.counted = min(self.counted + 1, _NOISE_MEMORY)
        self.variance = max(self.variance + (square - self.variance) / self.counted, 0.25)


def _fitted(temperatures_c: Doubles, values: Doubles, unit: float) -> StepFilter:
    return StepFilter.from_baselines(
        temperatures_c, values / unit, Smoothness(_WIDTH_C, _BUMP / unit)
    )
