"""The default method: a baseline that keeps learning, scored with its own error accounted for."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Singles, power
from echowatch.dsp.compile import kernel
from echowatch.dsp.envelope import Band
from echowatch.dsp.step_filter import StepFilter
from echowatch.monitor import guided
from echowatch.monitor.alignment import Alignment, last_cell, live_cells
from echowatch.monitor.calibration import calibrate
from echowatch.monitor.compensation import Compensated, Compensator
from echowatch.monitor.guide import Guide
from echowatch.monitor.noise import Noise, Surprise, measure
from echowatch.monitor.outcome import Verdict
from echowatch.monitor.reading import Evidence, Reading, Scored
from echowatch.monitor.thermometer import Coverage, Thermometer
from echowatch.monitor.wander import Wander

_HOLD = 2  # Odd readings in a row that are taken for interference.
_ODD_LEVEL = 3.0
_CAUTION = 0.5
_REFRESH = 16  # Readings between updates of the noise profile.


_APART_C = 3.0


class Assessed(NamedTuple):
    fit: Compensated
    noise: float
    surprise: Surprise
    odd: bool

    @property
    def familiar(self) -> bool:
        return self.fit.uncertainty < 0.5


@dataclass
class Detector:
    band: Band
    compensator: Compensator
    learnt: StepFilter
    noise: Noise
    wander: Wander
    thermometer: Thermometer
    coverage: Coverage
    last_cell: int
    brightness: Singles
    peak: float
    previous: Singles
    previous_noise: float
    previous_c: float | None
    held: list[Reading]
    discounts: Doubles
    score: Singles
    odd_run: int = 0
    thermometer_agrees: bool = True

    @classmethod
    def from_baselines(cls, band: Band, aligned: Alignment, guide: Guide | None) -> "Detector":
        start = calibrate(band, aligned, guide)
        thermometer, coverage = Thermometer(), Coverage(0, np.zeros(0))
        for reading, covariate_c in zip(
            aligned.readings, aligned.covariates_c.tolist(), strict=True
        ):
            coverage.add(covariate_c)
            if reading.temperature_c is not None:
                thermometer.learn(covariate_c, reading.temperature_c)
        size = np.sqrt(power(start.compensator.reference)) * live_cells(band, aligned.last_cell)
        brightness = (size / max(size.max(), 1e-30) * aligned.has_echoes).astype(np.float32)
        return cls(
            band, start.compensator, start.learnt, start.noise, start.wander, thermometer, coverage,
            aligned.last_cell, brightness, float(size.max()),
            np.zeros(2 * band.cells, np.float32), 1.0, None, [],
            np.zeros(0), np.zeros(band.cells, np.float32),
        )  # fmt: skip

    @property
    def looks(self) -> float:
        return max(1.0, self.last_cell / self.compensator.spread)

    def observe(self, reading: Reading, masked: Flags) -> Scored | Verdict:
        """Compensate a reading and learn from it. `masked` marks the cells of known indications."""
        weights, quiet = _unmasked(self.noise.variance, self.noise.weights, masked)
        assessed = self._assess(reading, weights, quiet)
        if isinstance(assessed, Verdict):
            return assessed
        self.odd_run = self.odd_run + 1 if assessed.odd else 0
        if 0 < self.odd_run <= _HOLD:
            self.held.append(reading)
            return Verdict.HELD
        held, self.held = self.held, []
        if held and assessed.odd:
            result = self._release([*held, reading], assessed.fit.residual, weights, quiet)
        else:
            result = self._learn(reading, assessed, quiet)
        self._score(masked)
        return result

    def accept_step(self, row: int, masked: Flags) -> None:
        """Left out, a large step would bend the baseline between old and new temperatures."""
        self.learnt.accept_step(row)
        self.previous = np.zeros_like(self.previous)
        self._score(masked)

    def evidence(self) -> Evidence:
        learnt, noise = self.learnt, self.noise
        profile = (noise.weights, noise.variance, self.brightness, self.peak)
        return Evidence(learnt.bank, learnt.model, self.discounts, *profile, self.score)

    def coverage_c(self) -> tuple[Doubles, Doubles]:
        """Temperatures on the thermometer's scale, and the readings learnt at each."""
        if not self.thermometer.count:
            return np.zeros(0), np.zeros(0)
        centres_c = [self.thermometer.expected_c(wave_c) for wave_c in self.coverage.centres_c]
        return np.array(centres_c), self.coverage.counts

    def baseline(self) -> Singles:
        covariates = self.learnt.basis.at(self.compensator.covariate_c)[0]
        return self.compensator.reference + self.learnt.model.predict(covariates)

    def step_variance(self, readings: int) -> float:
        """Of a step's size after so many more readings at this temperature, in noise variances."""
        covariates = self.learnt.basis.at(self.compensator.covariate_c)[0]
        variance = self.previous_noise / readings + self.learnt.model.uncertainty(covariates)
        correlated = min(max(self.wander.persistence, 0.0), 0.9)
        return variance * (1 + correlated) / (1 - correlated) + self.wander.drift * readings / 3

    @property
    def _odd_peak(self) -> float:
        return math.log(self.looks) + 9

    def _score(self, masked: Flags) -> None:
        bank, weights = self.learnt.bank, self.noise.weights
        # The best candidate is left out of the level that it is compared with.
        rest, cells = _elsewhere(weights, masked, self.score, self.band.burst_cells)
        looks = max(cells / self.compensator.spread, 1.0)
        self.discounts = self.wander.discounts(bank, bank.levels(rest), looks)
        self.score = bank.scores(weights, self.discounts)

    def _assess(self, reading: Reading, weights: Singles, quiet: Singles) -> Assessed | Verdict:
        if not self.compensator.energy:
            fitted = self.compensator.still(self.learnt, reading, weights)
            return self._judge(fitted, quiet)
        if self.compensator.guide is None:
            start_c = self.compensator.covariate_c + self._warming_c(reading.temperature_c)
            fitted = self.compensator.by_stretch(self.learnt, reading.values, weights, start_c)
            return self._judge(fitted, quiet)
        return self._assess_guided(self.compensator.guide, reading, weights, quiet)

    def _warming_c(self, now_c: float | None) -> float:
        """The change of covariate that the thermometer suggests since the last reading."""
        if now_c is None or self.previous_c is None or not self.thermometer_agrees:
            return 0.0
        warming_c = (now_c - self.previous_c) / max(self.thermometer.slope, 0.2)
        return warming_c if 1 < abs(warming_c) < 100 else 0.0

    def _assess_guided(
        self, guide: Guide, reading: Reading, weights: Singles, quiet: Singles
    ) -> Assessed | Verdict:
        """Believe the thermometer, unless the waveform makes better sense without it."""
        compensator, learnt, measured_c = self.compensator, self.learnt, reading.temperature_c

        def attempt(told_c: float | None) -> Assessed | Verdict:
            fit = guided.compensate(compensator, guide, learnt, reading.values, weights, told_c)
            return self._judge(fit, quiet)

        if not self.thermometer.count:
            return attempt(None)
        if not guide.reads_temperature:
            return attempt(compensator.covariate_c if measured_c is None else measured_c)
        doubted = measured_c is None or not self.thermometer_agrees
        told = attempt(measured_c)
        if isinstance(told, Verdict) or (told.familiar and not told.odd):
            return told
        alone = attempt(None)
        if isinstance(alone, Assessed):
            # Interference and damage also fit a temperature never seen, but do not stretch.
            wave_c = guide.temperature_at(alone.fit.pose.stretch)
            apart = measured_c is None or abs(wave_c - measured_c) > _APART_C
            if apart and alone.familiar and (doubted or not alone.odd):
                return alone
            if apart and (doubted or (told.familiar and not alone.odd)):
                self.thermometer_agrees = measured_c is None and self.thermometer_agrees
                return Verdict.OUT_OF_RANGE
        # The second attempt may have grown the basis, which the covariates must match.
        return told if told.fit.covariates.size == learnt.basis.size else attempt(measured_c)

    def _judge(self, fit: Compensated | Verdict, quiet: Singles) -> Assessed | Verdict:
        if isinstance(fit, Verdict):
            return fit
        # Dividing by the gain rescaled the noise.
        noise = self.noise.level / max(abs(fit.pose.gain), 1e-3) ** 2
        pair = (fit.residual, self.previous, self.noise.weights, quiet)
        variance = noise + fit.blur + fit.uncertainty
        surprise = Surprise(*measure(*pair, variance, min(self.previous_noise, 2 * noise)))
        odd = surprise.fresh_peak > self._odd_peak or surprise.fresh_level > _ODD_LEVEL
        return Assessed(fit, noise, surprise, odd)

    def _release(
        self, readings: list[Reading], latest: Singles, weights: Singles, quiet: Singles
    ) -> Scored | Verdict:
        """The change has lasted, so learn the held readings too, each weighed against the next."""
        self.previous = latest
        result: Scored | Verdict = Verdict.HELD
        for reading in readings:
            assessed = self._assess(reading, weights, quiet)
            unfit = isinstance(assessed, Verdict)
            result = assessed if unfit else self._learn(reading, assessed, quiet)
        return result

    def _learn(self, reading: Reading, assessed: Assessed, quiet: Singles) -> Scored:
        fit, plain, surprise, _ = assessed
        noise, uncertainty = plain + fit.blur, fit.uncertainty
        # A noisy reading counts for less; what it shares with the previous one is not noise.
        excess = max(surprise.fresh_level, 2 * surprise.fresh_peak / self._odd_peak - 1)
        if excess > 1 + 3.5 / math.sqrt(self.looks):
            noise += (excess - 1) * (noise + uncertainty)
        loudness = noise / (1 + fit.blur + uncertainty)
        # At a new temperature, interference cannot be told from news: no one reading settles it.
        trusted = noise + _CAUTION * uncertainty**2 / (uncertainty + noise)
        self.learnt.drift(self.wander.drift)
        variance = self.learnt.update(
            fit.covariates, fit.residual, trusted, reading.number, reading.time, fit.lesson
        )
        if variance < 1.3 * (noise - fit.blur):
            self.wander.follow(surprise.persistence)
            self.noise.follow(surprise.level if surprise.level < 2 else surprise.fresh_level)
            if surprise.level < 2:
                self.noise.learn(fit.residual, variance, quiet)
        self.previous = fit.residual * np.float32(trusted / variance)
        self.previous_noise, self.previous_c = noise, reading.temperature_c

        self.compensator.accept(fit)
        self.coverage.add(fit.covariate_c)
        if reading.temperature_c is not None:
            self.thermometer_agrees = self.thermometer.agrees(
                fit.covariate_c, reading.temperature_c
            )
        # A cell that a stretched reading left empty has missed its lesson, and stays unmonitored.
        stretch, delay, gain, _ = fit.pose
        end = last_cell(self.band, stretch, delay)
        if end < self.last_cell or self.learnt.bank.updates % _REFRESH == 0:
            self.last_cell = min(end, self.last_cell)
            self.noise.refresh(live_cells(self.band, self.last_cell))
        return Scored(
            fit.covariates, fit.residual, noise, stretch, abs(gain), uncertainty, loudness
        )


@kernel
def _unmasked(variance: Singles, weights: Singles, masked: Flags) -> tuple[Singles, Singles]:
    """Registration weights, and 1 for each cell that shows noise alone."""
    fitting, quiet = np.empty(masked.size, np.float32), np.empty(masked.size, np.float32)
    for i in range(masked.size):
        live = np.float32(weights[i] > 0)
        quiet[i] = np.float32(0) if masked[i] else live
        # A trace of weight keeps the fit defined when indications cover every echo.
        fitting[i] = (quiet[i] + np.float32(1e-6) * live) / variance[i]
    return fitting, quiet


@kernel
def _elsewhere(weights: Singles, masked: Flags, score: Singles, reach: int) -> tuple[Singles, int]:
    """Weights that average over the cells away from the best score, and how many those are."""
    cell, top = 0, np.float32(0)
    for i in range(score.size):
        if score[i] > top and not masked[i]:
            cell, top = i, score[i]
    rest, count = np.empty(weights.size, np.float32), 0
    for i in range(weights.size):
        rest[i] = np.float32(0) if masked[i] or abs(i - cell) <= reach else weights[i]
        count += rest[i] > 0
    for i in range(weights.size):
        rest[i] *= np.float32(1 / max(count, 1))
    return rest, count
