"""Register a reading against what the baseline predicts for it, and subtract that prediction."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from echowatch.dsp.arrays import Doubles, Singles, add_scaled, divide, dot
from echowatch.dsp.compile import kernel
from echowatch.dsp.envelope import Band
from echowatch.dsp.projection import (
    STANDS_OUT,
    STIFFNESS,
    free,
    project_out,
    weigh,
    weighted_power,
)
from echowatch.dsp.registration import (
    GAIN,
    POSE_DIRECTIONS,
    Pose,
    Problem,
    directions_of,
    fill_directions,
    register,
)
from echowatch.dsp.regression import combine
from echowatch.dsp.step_filter import StepFilter
from echowatch.dsp.warp import shape, warp
from echowatch.monitor.alignment import STRETCH_PER_C
from echowatch.monitor.guide import Guide
from echowatch.monitor.outcome import Verdict
from echowatch.monitor.reading import Reading

WARMING = POSE_DIRECTIONS  # The row of directions after the pose; the patterns follow it.
_GUESS_ERROR_C, _STRETCH_ERROR_C = 1.0, 0.05  # Prior deviations of the covariate's error.
LOST = 0.75  # With more misfit than this, a pose means nothing.
_UNEVEN = 300.0


class Compensated(NamedTuple):
    """The baseline learns from `lesson`, and `residual` is scored.

    `blur` is the variance that doubt about the covariate adds, in noise variances.
    """

    registered: Singles
    lesson: Singles
    residual: Singles
    pose: Pose
    covariate_c: float
    covariates: Doubles
    uncertainty: float
    blur: float = 0.0


class Prediction(NamedTuple):
    covariates: Doubles
    slopes: Doubles
    directions: Singles  # Those in which a healthy reading may vary.
    uncertainty: float

    @property
    def usual(self) -> float:
        """The power that a healthy cell may reach, since some are predicted far worse than most."""
        return 2 * STANDS_OUT + _UNEVEN * self.uncertainty


@dataclass
class Compensator:
    """With no guide, the stretch is the covariate: it is a finer thermometer than any probe."""

    band: Band
    reference: Singles
    patterns: Singles  # Ways in which the baselines varied, other than with temperature.
    taps: Singles
    guide: Guide | None
    spread: float  # Cells per independent cell.
    energy: float  # Of the baselines; zero if they hold no steady echo.
    last_step_rad: float
    pose: Pose
    covariate_c: float

    @cached_property
    def probes(self) -> Singles:
        return directions_of(self.reference, self.band.geometry)

    def accept(self, compensated: Compensated) -> None:
        stretch, delay, gain, misfit = compensated.pose
        if self.guide and compensated.uncertainty > 0.3:
            gain = self.pose.gain  # Against a poor template it reads low, and would ratchet down.
        # It rises slowly, so that one poor fit does not excuse the next from a search.
        self.pose = Pose(stretch, delay, gain, min(misfit, self.pose.misfit + 0.005, 0.3))
        self.covariate_c = compensated.covariate_c

    def by_stretch(
        self, learnt: StepFilter, envelope: Singles, weights: Singles, covariate_c: float
    ) -> Compensated | Verdict:
        """The template depends on the covariate, which the fit refines, so a jump takes rounds."""
        pose = self.pose._replace(stretch=STRETCH_PER_C * covariate_c)
        for _ in range(3):
            if not (prediction := self.predict(learnt, covariate_c)):
                return Verdict.OUT_OF_RANGE
            prior = self._warming_prior(prediction, _GUESS_ERROR_C)
            if prediction.uncertainty > 1 and self._swamped(prediction, weights):
                prediction.directions[:WARMING] = self.probes
            pose, _, registered, _ = register(
                envelope, self.problem(prediction, self.probes, weights, prior), pose
            )
            if not pose.misfit < LOST:
                return self.unregistered(learnt, envelope, weights)
            guessed_c, covariate_c = covariate_c, pose.stretch / STRETCH_PER_C
            if abs(covariate_c - guessed_c) < 1.5:
                break
        return self._subtract(learnt, registered, weights, pose, covariate_c)

    def still(
        self, learnt: StepFilter, reading: Reading, weights: Singles
    ) -> Compensated | Verdict:
        """A trace with no steady echo has nothing to register."""
        covariate_c = self.covariate_c if reading.temperature_c is None else reading.temperature_c
        if not (covered := learnt.covariates_at(covariate_c)):
            return Verdict.OUT_OF_RANGE
        shaped, covariates = shape(reading.values, self.taps), covered[0]
        residual = shaped - self.reference - learnt.model.predict(covariates)
        prior = free(len(self.patterns))
        _, residual = project_out(residual, self.patterns, self.patterns, weights, prior, np.inf)
        weigh(residual, np.sign(weights), residual)
        uncertainty = learnt.model.uncertainty(covariates)
        return Compensated(shaped, residual, residual, Pose(), covariate_c, covariates, uncertainty)

    def trust(self, uncertainty: float) -> float:
        """How far to believe a direction that comes from the prediction, and shares its error."""
        looks = self.band.cells / self.spread
        return (1 + uncertainty) / (1 + looks * uncertainty)

    def faint(self, envelope: Singles) -> bool:
        return dot(envelope, envelope) < 0.3 * self.energy

    def unregistered(
        self, learnt: StepFilter, envelope: Singles, weights: Singles
    ) -> Compensated | Verdict:
        """Interference, or a great change: either way, keep the last pose and judge later."""
        if self.faint(envelope):
            return Verdict.NO_ECHO
        stretch, delay, gain, _ = self.pose
        registered = shape(warp(envelope, self.band.geometry, stretch, delay), self.taps)
        registered = divide(registered, gain)
        return self._subtract(learnt, registered, weights, self.pose, self.covariate_c)

    def _subtract(
        self,
        learnt: StepFilter,
        registered: Singles,
        weights: Singles,
        pose: Pose,
        covariate_c: float,
    ) -> Compensated | Verdict:
        if not (prediction := self.predict(learnt, covariate_c)):
            return Verdict.OUT_OF_RANGE
        covariates, _, directions, uncertainty = prediction
        prior = self._warming_prior(prediction, _STRETCH_ERROR_C)
        prior[STIFFNESS, WARMING] /= self.trust(uncertainty)
        _, residual = project_out(
            registered - directions[GAIN], directions, self.probes, weights, prior, prediction.usual
        )
        weigh(residual, np.sign(weights), residual)  # Cells that are not monitored learn nothing.
        return Compensated(
            registered, residual, residual, pose, covariate_c, covariates, uncertainty
        )

    def problem(
        self, prediction: Prediction, probes: Singles, weights: Singles, prior: Doubles
    ) -> Problem:
        fitted = (
            prediction.directions,
            probes,
            weights,
            prior,
            prediction.usual,
            self.last_step_rad,
        )
        return Problem(self.taps, self.band.geometry, *fitted)

    def _swamped(self, prediction: Prediction, weights: Singles) -> bool:
        """Whether the plain reference is a safer template than this far an extrapolation."""
        errors = 2 * weights.size * prediction.uncertainty
        return errors > 0.2 * float(weighted_power(self.reference, weights).sum())

    def _warming_prior(self, prediction: Prediction, error_c: float) -> Doubles:
        prior = free(len(prediction.directions))
        prior[STIFFNESS, WARMING] = self.spread * (1 + prediction.uncertainty) / error_c**2
        return prior

    def predict(self, learnt: StepFilter, covariate_c: float) -> Prediction | None:
        if not (covered := learnt.covariates_at(covariate_c)):
            return None
        model, rows = learnt.model, WARMING + 1 + len(self.patterns)
        directions = np.empty((rows, self.reference.size), np.float32)
        _fill(self.reference, model.coefficients, *covered, self.band.geometry, directions)
        directions[WARMING + 1 :] = self.patterns
        return Prediction(*covered, directions, model.uncertainty(covered[0]))


@kernel
def _fill(
    reference: Singles,
    coefficients: Singles,
    covariates: Doubles,
    slopes: Doubles,
    geometry: tuple[float, float],
    directions: Singles,
) -> None:
    template = combine(covariates, coefficients)
    add_scaled(template, 1.0, reference)
    fill_directions(template, geometry, directions)
    directions[WARMING].fill(0)
    add_scaled(directions[WARMING], 1.0, combine(slopes, coefficients))
