"""Compensate a reading under a guide: start from the thermometer, and let the trace refine it."""

from echowatch.dsp.arrays import Singles, largest
from echowatch.dsp.projection import CENTRE, STIFFNESS, blank, free, project_out, weighted_power
from echowatch.dsp.registration import Pose, Problem, register
from echowatch.dsp.step_filter import StepFilter
from echowatch.monitor.compensation import Compensated, Compensator, packed
from echowatch.monitor.guide import Guide, blend_probes
from echowatch.monitor.outcome import Verdict
from echowatch.monitor.prediction import LOST, WARMING, predict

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
    anchored, _, taps, geometry, spread, last_step_rad = fixed = compensator.fixed
    last, precisions = compensator.pose, guide.precisions(measured_c)
    told_c = covariate_c = compensator.covariate_c if measured_c is None else measured_c
    expected = Pose(guide.stretch_at(told_c), 0.0, last.gain, last.misfit)
    start = (last.stretch + guide.stretch_per_c * (told_c - compensator.covariate_c), last.delay)
    for attempt in range(_ROUNDS):
        if not learnt.covariates_at(covariate_c):
            return Verdict.OUT_OF_RANGE
        _, _, directions, uncertainty, usual, trust = predict(packed(learnt), fixed, covariate_c)
        probes = blend_probes(directions, anchored, guide.anchors, trust, WARMING + 1)
        prior = free(len(directions))
        prior[STIFFNESS, : WARMING + 1] = spread * (1 + uncertainty) * precisions
        prior[CENTRE, WARMING] = told_c - covariate_c
        problem = Problem(taps, geometry, directions, probes, weights, prior, usual, last_step_rad)
        fit = register(envelope, problem, expected, start)
        foreseen = uncertainty < 1 or compensator.faint(envelope)
        if not fit.pose.misfit < LOST and compensator.energy and foreseen:
            return compensator.unregistered(learnt, envelope, weights)
        start, step_c = fit.pose.place, float(fit.amounts[WARMING])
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
    # What the priors left of the pose teaches the baseline its scale, but is no sign of damage.
    lesson, loose = fit.residual, free(len(directions))
    loose[STIFFNESS] = _LOOSENING * prior[STIFFNESS]
    _, residual = project_out(lesson, directions, directions, weights, loose, usual)
    blank(lesson, weights)
    blank(residual, weights)
    return Compensated(
        residual, covariates, learnt.model.uncertainty(covariates), fit.pose, covariate_c,
        float(blur / precisions[WARMING]), lesson, fit.registered,
    )  # fmt: skip
