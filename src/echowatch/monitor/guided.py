"""Compensate a reading under a guide: start from the thermometer, and let the trace refine it."""

import numpy as np

from echowatch.dsp.arrays import Doubles, Singles, largest
from echowatch.dsp.projection import CENTRE, STIFFNESS, free, project_out, weigh, weighted_power
from echowatch.dsp.registration import Fit, Pose, register
from echowatch.dsp.step_filter import StepFilter
from echowatch.monitor.compensation import LOST, WARMING, Compensated, Compensator, Prediction
from echowatch.monitor.guide import Guide, blend_probes
from echowatch.monitor.outcome import Verdict

_ROUNDS = 5
_SETTLED_C, _JUMP_C = 0.2, 2.0
_LOOSENING = 0.01


def compensate(
    compensator: Compensator,
    guide: Guide,
    learnt: StepFilter,
    envelope: Singles,
    weights: Singles,
    measured_c: float | None,
) -> Compensated | Verdict:
    """With no measured temperature, the stretch stands in for the thermometer."""
    last, precisions = compensator.pose, guide.precisions(measured_c)
    told_c = covariate_c = compensator.covariate_c if measured_c is None else measured_c
    expected = Pose(guide.stretch_at(told_c), 0.0, last.gain, last.misfit)
    start = (last.stretch + guide.stretch_per_c * (told_c - compensator.covariate_c), last.delay)
    for attempt in range(_ROUNDS):
        if not (prediction := compensator.predict(learnt, covariate_c)):
            return Verdict.OUT_OF_RANGE
        directions, uncertainty = prediction.directions, prediction.uncertainty
        trust = compensator.trust(uncertainty)
        probes = blend_probes(directions, compensator.probes, guide.anchors, trust, WARMING + 1)
        prior = free(len(directions))
        prior[STIFFNESS, : WARMING + 1] = compensator.spread * (1 + uncertainty) * precisions
        prior[CENTRE, WARMING] = told_c - covariate_c
        problem = compensator.problem(prediction, probes, weights, prior)
        fit = register(envelope, problem, expected, start)
        foreseen = uncertainty < 1 or compensator.faint(envelope)
        if not fit.pose.misfit < LOST and compensator.energy and foreseen:
            return compensator.unregistered(learnt, envelope, weights)
        start, step_c = (fit.pose.stretch, fit.pose.delay), float(fit.amounts[WARMING])
        if measured_c is None and guide.reads_temperature:
            told_c, earlier_c = guide.temperature_at(fit.pose.stretch), told_c
            if abs(told_c - earlier_c) > _JUMP_C and attempt < _ROUNDS - 2:
                covariate_c = told_c
                continue
        covariate_c += min(max(step_c, -_JUMP_C), _JUMP_C)
        if abs(step_c) < _SETTLED_C:
            break

    if not (covered := learnt.covariates_at(covariate_c)):
        return Verdict.OUT_OF_RANGE
    covariates, slopes = covered
    slope = weighted_power(directions[WARMING], weights)
    uncorrected = 1 / (1 + trust * float(slope.sum()) / prior[STIFFNESS, WARMING])
    blur = uncorrected**2 * largest(slope) / 4 + learnt.model.uncertainty(slopes)
    return Compensated(
        fit.registered, *_split(fit, prediction, weights, prior), fit.pose, covariate_c, covariates,
        learnt.model.uncertainty(covariates), float(blur / precisions[WARMING]),
    )  # fmt: skip


def _split(
    fit: Fit, prediction: Prediction, weights: Singles, prior: Doubles
) -> tuple[Singles, Singles]:
    """What the priors left of the pose teaches the baseline its scale, but is no sign of damage."""
    lesson, directions, loose = fit.residual, prediction.directions, free(prior.shape[1])
    loose[STIFFNESS] = _LOOSENING * prior[STIFFNESS]
    _, residual = project_out(lesson, directions, directions, weights, loose, prediction.usual)
    for values in (lesson, residual):
        weigh(values, np.sign(weights), values)
    return lesson, residual
