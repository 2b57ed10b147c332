"""Register a reading against what the baseline predicts for it, and subtract that prediction."""

from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles, Singles, add_scaled, dot
from echowatch.dsp.compile import kernel
from echowatch.dsp.envelope import Band
from echowatch.dsp.projection import project_out
from echowatch.dsp.registration import GAIN, POSE_DIRECTIONS, Pose, fill_directions, register
from echowatch.dsp.regression import combine
from echowatch.dsp.step_filter import StepFilter
from echowatch.dsp.warp import shape, warp
from echowatch.monitor.alignment import STRETCH_PER_C
from echowatch.monitor.outcome import Verdict
from echowatch.monitor.reading import Reading, Scored

_WARMING = POSE_DIRECTIONS  # The row of directions after the pose; the patterns follow it.
# Prior deviations of the covariate's error, and of a pattern against its size in the baselines.
_THERMOMETER_ERROR_C, _STRETCH_ERROR_C, _PATTERN_RANGE = 1.0, 0.05, 10.0
_LOST = 0.75  # With more misfit than this, a pose means nothing.


@dataclass
class Compensator:
    """The stretch is a better thermometer than any probe, so it is the covariate where it can be."""

    reference: Singles
    taps: Singles
    has_echoes: bool
    by_stretch: bool
    spread: float  # Cells per independent cell.
    energy: float
    stretch: float
    delay: float
    misfit: float
    covariate_c: float

    def compensate(
        self, band: Band, learnt: StepFilter, reading: Reading, weights: Singles, warming_c: float
    ) -> tuple[Scored, Pose, float] | Verdict:
        """Return the reading compensated, its pose and its covariate. This learns nothing.

        `warming_c` is the change of covariate that the thermometer suggests since the last reading.
        """
        covariate_c = self.covariate_c + warming_c
        stretch = STRETCH_PER_C * covariate_c if self.by_stretch else self.stretch
        pose = Pose(stretch, self.delay, 1.0, self.misfit)
        patterns = learnt.basis.leading - 1
        directions = np.empty((_WARMING + 1 + patterns, self.reference.size), np.float32)
        stiffness = np.zeros(len(directions))
        stiffness[_WARMING] = self.spread / _THERMOMETER_ERROR_C**2
        stiffness[_WARMING + 1 :] = self.spread / _PATTERN_RANGE**2

        for _ in range(3):
            covariates = self._predict(band, learnt, covariate_c, directions)
            if covariates is None:
                return Verdict.OUT_OF_RANGE
            if not self.has_echoes:
                registered = shape(reading.values, self.taps)
                break
            pose, amounts, registered = register(
                reading.values, self.taps, band.geometry, directions, weights, stiffness, pose, True
            )
            if not pose.misfit < _LOST:
                if dot(reading.values, reading.values) < 0.3 * self.energy:
                    return Verdict.NO_ECHO
                pose = Pose(self.stretch, self.delay, 1.0, self.misfit)
                registered = shape(warp(reading.values, band.geometry, *pose[:2]), self.taps)
                break
            guessed_c = covariate_c
            covariate_c = (
                pose.stretch / STRETCH_PER_C if self.by_stretch else covariate_c + amounts[_WARMING]
            )
            if abs(covariate_c - guessed_c) < 1.5 or not self.by_stretch:
                break

        if self.has_echoes:
            covariates = self._predict(band, learnt, covariate_c, directions)
            if covariates is None:
                return Verdict.OUT_OF_RANGE
            stiffness[_WARMING] = self.spread / _STRETCH_ERROR_C**2
        else:
            stiffness[:_WARMING] = 1e30
        assert covariates is not None
        residual = _subtract(registered, directions, weights, stiffness, covariates)
        scored = Scored(covariates, residual, 1.0, pose.stretch, pose.gain)
        return scored, pose, covariate_c

    def accept(self, pose: Pose, covariate_c: float) -> None:
        self.stretch, self.delay, self.misfit = pose.stretch, pose.delay, min(pose.misfit, 0.3)
        self.covariate_c = covariate_c

    def _predict(
        self, band: Band, learnt: StepFilter, covariate_c: float, directions: Singles
    ) -> Doubles | None:
        covariates, slopes, covered = learnt.basis.at(covariate_c)
        if not covered:
            if not learnt.cover(covariate_c):
                return None
            covariates, slopes, _ = learnt.basis.at(covariate_c)
        coefficients = learnt.model.coefficients
        _fill(self.reference, coefficients, covariates, slopes, band.geometry, directions)
        return covariates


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
    directions[_WARMING:].fill(0)
    add_scaled(directions[_WARMING], 1.0, combine(slopes, coefficients))
    for row in range(_WARMING + 1, directions.shape[0]):
        add_scaled(directions[row], 1.0, coefficients[row - _WARMING])


@kernel
def _subtract(
    registered: Singles,
    directions: Singles,
    weights: Singles,
    stiffness: Doubles,
    covariates: Doubles,
) -> Singles:
    """Return the innovation, and write the patterns' amounts into the covariates."""
    add_scaled(registered, -1.0, directions[GAIN])
    amounts, residual = project_out(registered, directions, weights, stiffness, True)
    for row in range(_WARMING + 1, amounts.size):
        covariates[row - _WARMING] = amounts[row]
    return residual
