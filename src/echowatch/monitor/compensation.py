"""Register a reading against what the baseline predicts for it, and subtract that prediction."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echowatch.dsp.arrays import Doubles, Singles, add_scaled, dot
from echowatch.dsp.compile import kernel
from echowatch.dsp.envelope import Band
from echowatch.dsp.projection import project_out, weigh
from echowatch.dsp.registration import GAIN, POSE_DIRECTIONS, Pose, fill_directions, register
from echowatch.dsp.regression import combine
from echowatch.dsp.step_filter import StepFilter
from echowatch.dsp.warp import shape, warp
from echowatch.monitor.alignment import STRETCH_PER_C, directions_of
from echowatch.monitor.outcome import Verdict
from echowatch.monitor.reading import Reading, Scored

_WARMING = POSE_DIRECTIONS  # The row of directions after the pose; the patterns follow it.
_THERMOMETER_ERROR_C, _STRETCH_ERROR_C = 1.0, 0.05  # Prior deviations of the covariate's error.
_LOST = 0.75  # With more misfit than this, a pose means nothing.


@dataclass
class Compensator:
    """The stretch is a finer thermometer than any probe, so it is the covariate where it can be."""

    band: Band
    reference: Singles
    patterns: Singles  # Ways in which the baselines varied, other than with temperature.
    taps: Singles
    has_echoes: bool
    by_stretch: bool
    spread: float  # Cells per independent cell.
    energy: float
    stretch: float
    delay: float
    misfit: float
    covariate_c: float

    @cached_property
    def _probes(self) -> Singles:
        return directions_of(self.reference, self.band)

    def compensate(
        self, learnt: StepFilter, reading: Reading, weights: Singles, warming_c: float
    ) -> tuple[Scored, Pose, float] | Verdict:
        """Return the reading compensated, its pose and its covariate. This learns nothing.

        `warming_c` is the change of covariate that the thermometer suggests since the last reading.
        """
        covariate_c = self.covariate_c + warming_c
        if self.has_echoes:
            fitted = self._register(learnt, reading.values, weights, covariate_c)
            if isinstance(fitted, Verdict):
                return fitted
            registered, pose, covariate_c = fitted
        else:
            registered, pose = shape(reading.values, self.taps), Pose(0.0, 0.0, 1.0, 0.0)
        # Unregistered, nothing has yet corrected the thermometer's error.
        error_c = _STRETCH_ERROR_C if self.has_echoes else _THERMOMETER_ERROR_C
        prediction = self._predict(learnt, covariate_c, error_c)
        if prediction is None:
            return Verdict.OUT_OF_RANGE
        covariates, directions, stiffness = prediction
        if not self.has_echoes:
            stiffness[:_WARMING] = 1e30
        add_scaled(registered, -1.0, directions[GAIN])
        _, residual = project_out(registered, directions, self._probes, weights, stiffness, True)
        weigh(residual, np.sign(weights), residual)  # Cells that are not monitored learn nothing.
        return Scored(covariates, residual, 1.0, pose.stretch, pose.gain), pose, covariate_c

    def accept(self, pose: Pose, covariate_c: float) -> None:
        self.stretch, self.delay, self.covariate_c = pose.stretch, pose.delay, covariate_c
        # It rises slowly, so that one poor fit does not excuse the next from a search.
        self.misfit = min(pose.misfit, self.misfit + 0.005, 0.3)

    def _register(
        self, learnt: StepFilter, envelope: Singles, weights: Singles, covariate_c: float
    ) -> tuple[Singles, Pose, float] | Verdict:
        """The template depends on the covariate, which the fit refines, so a jump takes rounds."""
        geometry = self.band.geometry
        stretch = STRETCH_PER_C * covariate_c if self.by_stretch else self.stretch
        pose = Pose(stretch, self.delay, 1.0, self.misfit)
        for _ in range(3):
            prediction = self._predict(learnt, covariate_c, _THERMOMETER_ERROR_C)
            if prediction is None:
                return Verdict.OUT_OF_RANGE
            problem = (prediction[1], self._probes, weights, prediction[2])
            pose, amounts, registered = register(
                envelope, self.taps, geometry, *problem, pose, True
            )
            if not pose.misfit < _LOST:
                if dot(envelope, envelope) < 0.3 * self.energy:
                    return Verdict.NO_ECHO
                # Interference, or a great change: either way, keep the last pose and judge later.
                pose = Pose(self.stretch, self.delay, 1.0, self.misfit)
                registered = shape(warp(envelope, geometry, self.stretch, self.delay), self.taps)
                return registered, pose, self.covariate_c if self.by_stretch else covariate_c
            if not self.by_stretch:
                return registered, pose, covariate_c + float(amounts[_WARMING])
            guessed_c, covariate_c = covariate_c, pose.stretch / STRETCH_PER_C
            if abs(covariate_c - guessed_c) < 1.5:
                break
        return registered, pose, covariate_c

    def _predict(
        self, learnt: StepFilter, covariate_c: float, error_c: float
    ) -> tuple[Doubles, Singles, Doubles] | None:
        """The covariates, the directions in which a healthy reading may vary, and their priors."""
        covariates, slopes, covered = learnt.basis.at(covariate_c)
        if not covered:
            if not learnt.cover(covariate_c):
                return None
            covariates, slopes, _ = learnt.basis.at(covariate_c)
        model, rows = learnt.model, _WARMING + 1 + len(self.patterns)
        directions, stiffness = np.empty((rows, self.reference.size), np.float32), np.zeros(rows)
        _fill(
            self.reference, model.coefficients, covariates, slopes, self.band.geometry, directions
        )
        variance = self.spread * (1 + model.uncertainty(covariates))
        stiffness[_WARMING] = variance / error_c**2
        directions[_WARMING + 1 :] = self.patterns
        return covariates, directions, stiffness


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
    directions[_WARMING].fill(0)
    add_scaled(directions[_WARMING], 1.0, combine(slopes, coefficients))
