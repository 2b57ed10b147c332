"""The default method: a baseline that keeps learning, scored with its own error accounted for."""

import math
from dataclasses import dataclass, field

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Floats, Singles, largest, power
from echowatch.dsp.envelope import Band
from echowatch.dsp.step_filter import StepFilter
from echowatch.monitor.alignment import last_cell, live_cells
from echowatch.monitor.assessment import Assessor
from echowatch.monitor.compensation import Assessed
from echowatch.monitor.ghosts import best_row, pose_to_undo
from echowatch.monitor.guide import stretch_rests_on
from echowatch.monitor.interference import Interference
from echowatch.monitor.leeway import leeway_of, on_firm_echoes
from echowatch.monitor.noise import Cells, cautious
from echowatch.monitor.outcome import Verdict
from echowatch.monitor.reading import Evidence, Indicated, Reading, Scored
from echowatch.monitor.second_look import SecondLook, lift
from echowatch.monitor.strain import temper
from echowatch.monitor.thermometer import Coverage
from echowatch.monitor.wander import Wander

_HOLD = 2  # Odd readings in a row that are taken for interference.
_DROWNED = 100.0  # Times the expected variance.
_TELLING = 6.0  # A score this far above chance is worth checking for strain.
_FADED = 0.7  # A lower gain is checked.
_REFRESH = 16  # Readings between updates of the noise profile and the leeway.


@dataclass(slots=True)
class Detector:
    band: Band
    assessor: Assessor
    learnt: StepFilter
    wander: Wander
    interference: Interference
    coverage: Coverage
    last_cell: int
    brightness: Singles
    peak: float
    usual_power: Singles
    score: Singles
    leeway: Singles
    doubt_c: float  # How far the covariate may be off for good, at some temperatures.
    discounts: Doubles = field(default_factory=lambda: np.zeros(0))
    held: list[Reading] = field(default_factory=list)
    odd_run: int = 0
    peak_score: float = 0.0
    second_look: SecondLook | None = None

    def observe(self, reading: Reading, indicated: Indicated) -> Scored | Verdict:
        """Compensate a reading and learn from it."""
        cells = self.assessor.noise.cells(indicated)
        assessed = self.assessor.assess(self.learnt, reading, cells)
        if isinstance(assessed, Verdict):
            return assessed
        self.interference.note(assessed.odd)
        self.odd_run = self.odd_run + 1 if assessed.odd else 0
        if 0 < self.odd_run <= _HOLD:
            self.held.append(reading)
            return Verdict.HELD
        held, self.held = self.held, []
        if held and assessed.odd:
            result = self._release([*held, reading], assessed.fit.residual, cells)
        else:
            result = self._learn(reading, assessed, cells)
        self._score(indicated.masked)
        if self.doubt_c and self.learnt.bank.updates % _REFRESH == 0:
            self.refresh_leeway()
        return result

    def refresh_leeway(self) -> None:
        suspect = self.score > self.assessor.chance + _TELLING
        self.leeway = np.maximum(
            leeway_of(self.learnt, self.coverage, self.doubt_c, suspect),
            on_firm_echoes(self.brightness * np.float32(self.peak), self.assessor.noise.variance),
        )

    def accept_step(self, row: int, masked: Flags) -> None:
        """Left out, a large step would bend the baseline between old and new temperatures."""
        self.learnt.accept_step(row)
        self.assessor.previous_share = 0.0
        self._score(masked)

    def note_damage(self, indicated: Indicated) -> None:
        live, reference = live_cells(self.band, self.last_cell), self.assessor.compensator.reference
        if self.brightness.any() and stretch_rests_on(self.band, reference, live, indicated.masked):
            self.assessor.thermometer.allow_for_defect(indicated.largest_sigmas)

    def regauge(self, cell: int, masked: Flags, threshold: float) -> int | None:
        """Return the cell that changed, if its step has gone into the baseline.

        A change of a large echo passes in part for one of pose, and shows at the others.
        """
        bank = self.learnt.bank
        row = best_row(bank.sums, bank.evidence, self.discounts, cell, 0)
        if row < bank.settled or not self.brightness.any():
            return None
        weights = self.assessor.noise.weights * ~masked * np.float32(bank.evidence[row] / 2)
        step = bank.sums[row] / np.float32(bank.evidence[row])
        probes = self.assessor.compensator.probes(self.learnt)
        places = (cell, self.brightness * ~masked)
        undo = pose_to_undo(step, probes, weights, *places, self.band.burst_cells, threshold)
        if not undo:
            return None
        shift, changed = undo
        self.learnt.shift_step(row, shift * np.tile(self.assessor.noise.weights > 0, 2))
        self.accept_step(row, masked)
        # The pose may have been all that changed.
        return changed if power(step + shift)[changed] * weights[changed] > threshold else None

    def evidence(self) -> Evidence:
        learnt, noise = self.learnt, self.assessor.noise
        profile = (noise.weights, noise.variance, self.brightness, self.peak)
        return Evidence(
            learnt.bank, learnt.model, self.discounts, *profile, self.score, self.leeway
        )

    def coverage_c(self) -> tuple[Doubles, Doubles]:
        """Temperatures on the thermometer's scale, and the readings learnt at each."""
        return self.assessor.thermometer.label(self.coverage)

    def baseline(self) -> Floats:
        return self.assessor.compensator.echoes_at(
            self.learnt, self.assessor.compensator.covariate_c
        )

    def step_variance(self, readings: int) -> float:
        """Of a step's size after so many more readings at this temperature, in noise variances."""
        variance = self.assessor.previous_noise / readings
        variance += self.learnt.model.uncertainty(self._covariates())
        correlated = min(max(self.wander.persistence, 0.0), 0.9)
        variance = variance * (1 + correlated) / (1 - correlated) + self.wander.drift * readings / 3
        return variance * self.wander.caution

    def _covariates(self) -> Doubles:
        return self.learnt.basis.at(self.assessor.compensator.covariate_c)[0]

    def _score(self, masked: Flags) -> None:
        model, bank, assessor = self.learnt.model, self.learnt.bank, self.assessor
        weights, spread = assessor.noise.weights, assessor.compensator.spread
        self.discounts, self.score = self.wander.score(
            bank, weights, masked, self.score, self.band.burst_cells, spread
        )
        if self.second_look:
            self.second_look.review(
                self.band, self.score, self.learnt, self.discounts, weights, masked
            )
            self.peak_score = lift(self.score, self.second_look.scores)
        else:
            self.peak_score = largest(self.score)
        if self.peak_score > (least := assessor.chance + _TELLING):
            self.peak_score = temper(
                self.score, least, masked, weights, model.coefficients, model.covariance,
                self._covariates(), self.learnt.basis.prior.height, bank.absorbed, bank.evidence,
                bank.sums, self.discounts,
            )  # fmt: skip

    def _release(self, readings: list[Reading], latest: Singles, cells: Cells) -> Scored | Verdict:
        """The change has lasted, so learn the held readings too, each weighed against the next."""
        self.assessor.compare_with(latest)
        result: Scored | Verdict = Verdict.HELD
        for reading in readings:
            assessed = self.assessor.assess(self.learnt, reading, cells)
            result = (
                assessed if isinstance(assessed, Verdict) else self._learn(reading, assessed, cells)
            )
        return result

    def _learn(self, reading: Reading, assessed: Assessed, cells: Cells) -> Scored | Verdict:
        assessor, fit = self.assessor, assessed.fit
        plain, surprise = assessed.noise, assessed.surprise
        if surprise.fresh_level > _DROWNED:
            # Damage repeats from one reading to the next, and this has not.
            assessor.compare_with(fit.residual)
            return Verdict.NOISY
        noise, uncertainty = plain + fit.blur, fit.uncertainty
        # A noisy reading counts for less; what it shares with the previous one is not noise.
        excess = self.interference.excess(surprise, assessor.looks, self.wander.caution)
        if surprise.fresh_level > 1 + 3.5 / math.sqrt(assessor.looks):
            excess = max(excess, surprise.fresh_level)
        noise += (excess - 1) * (noise + uncertainty)
        trusted = cautious(noise, uncertainty)
        if self.wander.drift:
            self.learnt.drift(self.wander.drift)
        variance = self.learnt.update(
            fit.covariates, fit.residual, trusted, reading.number, reading.time, fit.lesson
        )
        if variance < 1.3 * (noise - fit.blur):
            self.wander.follow(surprise.persistence)
            assessor.noise.follow(surprise.level if surprise.level < 2 else surprise.fresh_level)
            if surprise.level < 2:
                assessor.noise.learn(fit.residual, plain + fit.blur + uncertainty, cells.quiet)
        assessor.accept(reading, fit, trusted / variance, noise)
        self.coverage.add(fit.covariate_c)

        # A cell that a stretched reading left empty has missed its lesson, and stays unmonitored.
        stretch, delay, gain, _ = fit.pose
        end = last_cell(self.band, stretch, delay)
        if end < self.last_cell or self.learnt.bank.updates % _REFRESH == 0:
            self.last_cell = min(end, self.last_cell)
            assessor.noise.refresh(live_cells(self.band, self.last_cell))
        loudness = abs(gain) if abs(gain) > _FADED else self._loudness(abs(gain), cells.quiet)
        return Scored(fit.covariates, fit.residual, noise, stretch, loudness, uncertainty)

    def _loudness(self, gain: float, quiet: Singles) -> float:
        """Stray modes that turn from the reference lower the gain of a trace as loud as ever."""
        ratio = float(power(self.baseline()) @ quiet / (self.usual_power @ quiet + 1e-30))
        return max(gain, min(gain * math.sqrt(ratio), _FADED))
