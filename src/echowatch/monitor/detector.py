"""The default method: a baseline that keeps learning, scored with its own error accounted for."""

import math
from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Singles, power
from echowatch.dsp.compile import kernel
from echowatch.dsp.envelope import Band
from echowatch.dsp.registration import Pose
from echowatch.dsp.step_filter import StepFilter
from echowatch.monitor.alignment import Alignment, last_cell, live_cells
from echowatch.monitor.calibration import calibrate
from echowatch.monitor.compensation import Compensator
from echowatch.monitor.noise import Noise, Surprise, measure
from echowatch.monitor.outcome import Verdict
from echowatch.monitor.reading import Evidence, Reading, Scored
from echowatch.monitor.thermometer import Coverage, Thermometer
from echowatch.monitor.wander import Wander

_HOLD = 2  # Odd readings in a row that are taken for interference.
_ODD_LEVEL = 3.0
_CAUTION = 0.5
_REFRESH = 16  # Readings between updates of the noise profile.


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
    previous: Singles
    previous_noise: float
    previous_c: float | None
    held: list[Reading]
    discounts: Doubles
    score: Singles
    odd_run: int = 0
    thermometer_agrees: bool = True

    @classmethod
    def from_baselines(cls, band: Band, aligned: Alignment) -> "Detector":
        start = calibrate(band, aligned)
        thermometer, coverage = Thermometer(), Coverage(0, np.zeros(0))
        for reading, covariate_c in zip(aligned.readings, start.covariates_c.tolist(), strict=True):
            coverage.add(covariate_c)
            if reading.temperature_c is not None:
                thermometer.learn(covariate_c, reading.temperature_c)
        size = np.sqrt(power(start.compensator.reference)) * live_cells(band, aligned.last_cell)
        brightness = (size / max(size.max(), 1e-30) * aligned.has_echoes).astype(np.float32)
        return cls(
            band, start.compensator, start.learnt, start.noise, start.wander, thermometer, coverage,
            aligned.last_cell, brightness, np.zeros(2 * band.cells, np.float32), 1.0, None, [],
            np.zeros(0), np.zeros(band.cells, np.float32),
        )  # fmt: skip

    @property
    def looks(self) -> float:
        return max(1.0, self.last_cell / self.compensator.spread)

    def observe(self, reading: Reading, masked: Flags) -> Scored | Verdict:
        """Compensate a reading and learn from it. `masked` marks the cells of known indications."""
        weights, quiet = _unmasked(self.noise.variance, self.noise.weights, masked)
        fitted = self._compensate(reading, weights)
        if isinstance(fitted, Verdict):
            return fitted
        surprise = self._surprise(fitted[0], quiet)
        odd = surprise.fresh_peak > self._odd_peak or surprise.fresh_level > _ODD_LEVEL
        self.odd_run = self.odd_run + 1 if odd else 0
        if 0 < self.odd_run <= _HOLD:
            self.held.append(reading)
            return Verdict.HELD
        held, self.held = self.held, []
        if held and odd:
            result = self._release([*held, reading], fitted[0], weights, quiet)
        else:
            result = self._learn(reading, *fitted, surprise, quiet)
        self._score(masked)
        return result

    def evidence(self) -> Evidence:
        learnt, noise = self.learnt, self.noise
        profile = (noise.weights, noise.variance, self.brightness)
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

    def _compensate(
        self, reading: Reading, weights: Singles
    ) -> tuple[Scored, Pose, float] | Verdict:
        warming_c, now_c = 0.0, reading.temperature_c
        if now_c is not None and not self.compensator.by_stretch:
            warming_c = now_c - self.compensator.covariate_c if self.thermometer.count else 0.0
        elif now_c is not None and self.previous_c is not None and self.thermometer_agrees:
            warming_c = (now_c - self.previous_c) / max(self.thermometer.slope, 0.2)
            warming_c = warming_c if 1 < abs(warming_c) < 100 else 0.0
        fitted = self.compensator.compensate(self.learnt, reading, weights, warming_c)
        if not isinstance(fitted, Verdict):
            # Dividing by the gain rescaled the noise.
            fitted[0].noise = self.noise.level / max(fitted[1].gain, 1e-3) ** 2
        return fitted

    def _surprise(self, scored: Scored, quiet: Singles) -> Surprise:
        variance = scored.noise + self.learnt.model.uncertainty(scored.covariates)
        pair = (scored.residual, self.previous, self.noise.weights, quiet)
        return Surprise(*measure(*pair, variance, min(self.previous_noise, 2 * scored.noise)))

    def _release(
        self, readings: list[Reading], latest: Scored, weights: Singles, quiet: Singles
    ) -> Scored | Verdict:
        """The change has lasted, so learn the held readings too, each weighed against the next."""
        self.previous = latest.residual
        result: Scored | Verdict = Verdict.HELD
        for reading in readings:
            fitted = self._compensate(reading, weights)
            if isinstance(fitted, Verdict):
                result = fitted
            else:
                result = self._learn(reading, *fitted, self._surprise(fitted[0], quiet), quiet)
        return result

    def _learn(
        self,
        reading: Reading,
        scored: Scored,
        pose: Pose,
        covariate_c: float,
        surprise: Surprise,
        quiet: Singles,
    ) -> Scored:
        uncertainty = self.learnt.model.uncertainty(scored.covariates)
        # A noisy reading counts for less; what it shares with the previous one is not noise.
        excess = max(surprise.fresh_level, 2 * surprise.fresh_peak / self._odd_peak - 1)
        if excess > 1 + 3.5 / math.sqrt(self.looks):
            scored.noise += (excess - 1) * (scored.noise + uncertainty)
        # At a new temperature, interference cannot be told from news: no one reading settles it.
        trusted = scored.noise + _CAUTION * uncertainty**2 / (uncertainty + scored.noise)
        self.learnt.model.covariance[0, 0] += self.wander.drift
        variance = self.learnt.update(
            scored.covariates, scored.residual, trusted, reading.number, reading.time
        )
        if variance < 1.3 * scored.noise:
            self.wander.follow(surprise.persistence)
            self.noise.follow(surprise.level if surprise.level < 2 else surprise.fresh_level)
            if surprise.level < 2:
                self.noise.learn(scored.residual, variance, quiet)
        self.previous = scored.residual * np.float32(trusted / variance)
        self.previous_noise, self.previous_c = scored.noise, reading.temperature_c

        self.compensator.accept(pose, covariate_c)
        self.coverage.add(covariate_c)
        if reading.temperature_c is not None and self.compensator.by_stretch:
            self.thermometer_agrees = self.thermometer.agrees(covariate_c, reading.temperature_c)
        # A cell that a stretched reading left empty has missed its lesson, and stays unmonitored.
        end = last_cell(self.band, pose.stretch, pose.delay)
        if end < self.last_cell or self.learnt.bank.updates % _REFRESH == 0:
            self.last_cell = min(end, self.last_cell)
            self.noise.refresh(live_cells(self.band, self.last_cell))
        return scored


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
