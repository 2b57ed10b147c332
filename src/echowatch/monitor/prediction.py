"""What the baseline expects of a reading, and the fit of a reading to that by its stretch.

These run for every reading, so they are compiled as one and called once.
"""

from typing import NamedTuple

import numpy as np

from echowatch.dsp.arrays import Doubles, Singles, add_scaled, copy_into
from echowatch.dsp.basis import evaluate
from echowatch.dsp.compile import kernel
from echowatch.dsp.projection import (
    STANDS_OUT,
    STIFFNESS,
    blank,
    free,
    project_out,
    weighted_power,
)
from echowatch.dsp.registration import (
    GAIN,
    POSE_DIRECTIONS,
    STRETCH,
    Pose,
    Problem,
    fill_directions,
    refine,
)
from echowatch.dsp.regression import combine, uncertainty_of
from echowatch.monitor.alignment import STRETCH_PER_C

WARMING = POSE_DIRECTIONS  # The row of directions after the pose; the patterns follow it.
LOST = 0.75  # With more misfit than this, a pose means nothing.
_GUESS_ERROR_C, _STRETCH_ERROR_C = 1.0, 0.05  # Prior deviations of the covariate's error.
_UNEVEN = 300.0
# A prior deviation of the stretch. It counts only where indications leave one echo to go by.
_STEADYING = 3 * STRETCH_PER_C

# Kernels are entered faster with plain tuples than with named ones.
# The basis's bumps and prior, then the regression's coefficients and covariance.
Learnt = tuple[Doubles, tuple[float, float, bool], Singles, Doubles]
# The reference's directions, the patterns, the taps, the geometry, the spread and the last step.
Fixed = tuple[Singles, Singles, Singles, tuple[float, float], float, float]


class Prediction(NamedTuple):
    covered: bool  # If not, the basis must grow before the rest means anything.
    covariates: Doubles
    directions: Singles  # Those in which a healthy reading may vary.
    uncertainty: float
    usual: float  # The power that a healthy cell may reach: some are predicted far worse than most.
    trust: float  # How far to believe a direction that shares the prediction's own error.


@kernel
def predict(learnt: Learnt, fixed: Fixed, covariate_c: float) -> Prediction:
    bumps, prior, coefficients, covariance = learnt
    probes, patterns, _, geometry, spread, _ = fixed
    covariates, slopes, covered = evaluate(bumps, prior, covariate_c)
    template = combine(covariates, coefficients)
    add_scaled(template, 1.0, probes[GAIN])
    directions = np.empty((WARMING + 1 + len(patterns), template.size), np.float32)
    fill_directions(template, geometry, directions)
    copy_into(directions[WARMING], combine(slopes, coefficients))
    for row in range(len(patterns)):
        copy_into(directions[WARMING + 1 + row], patterns[row])
    uncertainty, looks = uncertainty_of(covariance, covariates), template.size / 2 / spread
    usual = 2 * STANDS_OUT + _UNEVEN * uncertainty
    trust = (1 + uncertainty) / (1 + looks * uncertainty)
    return Prediction(covered, covariates, directions, uncertainty, usual, trust)


@kernel
def fit_by_stretch(
    learnt: Learnt,
    fixed: Fixed,
    envelope: Singles,
    weights: Singles,
    covariate_c: float,
    delay: float,
    gain: complex,
) -> tuple[tuple[float, float, complex, float], float, bool, Singles, Doubles, float]:
    """Return the pose and the covariate nearest to these, then what `subtract` does.

    The template depends on the covariate, which the fit refines, so a jump takes rounds.
    """
    probes, _, taps, geometry, spread, last_step_rad = fixed
    pose = Pose(STRETCH_PER_C * covariate_c, delay, gain, 0.0)
    registered = envelope
    for _ in range(3):
        _, _, directions, uncertainty, usual, _ = predict(learnt, fixed, covariate_c)
        # Far enough from what is known, the plain reference is the safer template.
        errors = 2 * weights.size * uncertainty
        if uncertainty > 1 and errors > 0.2 * weighted_power(probes[GAIN], weights).sum():
            for row in range(WARMING):
                copy_into(directions[row], probes[row])
        prior = free(len(directions))
        prior[STIFFNESS, WARMING] = spread * (1 + uncertainty) / _GUESS_ERROR_C**2
        prior[STIFFNESS, STRETCH] = spread / _STEADYING**2
        problem = Problem(taps, geometry, directions, probes, weights, prior, usual, last_step_rad)
        pose, _, registered, _ = refine(envelope, problem, pose, pose.stretch, pose.delay)
        if not pose.misfit < LOST:
            break
        guessed_c, covariate_c = covariate_c, pose.stretch / STRETCH_PER_C
        if abs(covariate_c - guessed_c) < 1.5:
            break
    covered, residual, covariates, uncertainty = subtract(
        learnt, fixed, probes, registered, weights, covariate_c
    )
    found = (pose.stretch, pose.delay, pose.gain, pose.misfit)
    return found, covariate_c, covered, residual, covariates, uncertainty


@kernel
def subtract(
    learnt: Learnt,
    fixed: Fixed,
    probes: Singles,
    registered: Singles,
    weights: Singles,
    covariate_c: float,
) -> tuple[bool, Singles, Doubles, float]:
    """Return whether the basis reaches, the residual, the covariates and the uncertainty."""
    covered, covariates, directions, uncertainty, usual, trust = predict(learnt, fixed, covariate_c)
    prior = free(len(directions))
    prior[STIFFNESS, WARMING] = fixed[4] * (1 + uncertainty) / _STRETCH_ERROR_C**2 / trust
    prior[STIFFNESS, STRETCH] = fixed[4] / _STEADYING**2
    difference = registered.copy()
    add_scaled(difference, -1.0, directions[GAIN])
    _, residual = project_out(difference, directions, probes, weights, prior, usual)
    blank(residual, weights)
    return covered, residual, covariates, uncertainty
