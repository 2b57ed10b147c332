"""Compensate a reading under a guide: start from a temperature, and let the trace refine it."""

import numpy as np

from echowatch.dsp.arrays import Singles, largest
from echowatch.dsp.cycles import TOLD, Expected, register
from echowatch.dsp.projection import CENTRE, STIFFNESS, blank, free, project_out, weighted_power
from echowatch.dsp.registration import GAIN, PHASE, Pose, Problem
from echowatch.dsp.step_filter import StepFilter
from echowatch.monitor.compensation import FAMILIAR, Compensated, Compensator, packed
from echowatch.monitor.guide import DOMINANT, Guide, blend_probes
from echowatch.monitor.outcome import Verdict
from echowatch.monitor.prediction import LOST, WARMING, predict

_ROUNDS = 5
_SETTLED_C, _JUMP_C = 0.2, 2.0
# How far the trace may move the covariate from a thermometer's, and from an atlas's. Left free, it
# would slide to the nearest temperature that has been learnt.
_LEASH_C, _ATLAS_LEASH_C = 2.0, 1.0
_LOOSENING = 0.01
_ASTRAY = 0.3  # A last step in gain or phase.
_AMONG_NOISE = 0.001  # What a template holds between the anchors is then mostly its own error.
_DRAWN, _SLIP = 0.3, 1.0  # A misfit, and a delay in cells, that no healthy reading shows.


def compensate(
    compensator: Compensator,
    guide: Guide,
    learnt: StepFilter,
    envelope: Singles,
    weights: Singles,
    told_c: float,
) -> Compensated | Verdict:
    anchored, _, taps, geometry, spread, last_step_rad = fixed = compensator.fixed
    last, precisions, covariate_c = compensator.pose, guide.precisions(told_c), told_c
    leash_c = _ATLAS_LEASH_C if guide.atlas else _LEASH_C
    # Among stray modes a search finds chance matches, and expecting no fit turns it off.
    misfit = last.misfit if guide.anchored > DOMINANT else 1.0
    expected = Pose(guide.stretch_at(told_c), 0.0, last.gain, misfit)
    start = compensator.place_at(told_c)
    for _ in range(_ROUNDS):
        if not learnt.covariates_at(covariate_c):
            return Verdict.OUT_OF_RANGE
        directions, uncertainty, usual, trust = predict(packed(learnt), fixed, covariate_c)[2:]
        trust *= _AMONG_NOISE if guide.bare else 1
        prior = free(len(directions))
        prior[STIFFNESS, : WARMING + 1] = spread * (1 + uncertainty) * precisions
        prior[CENTRE, WARMING] = told_c - covariate_c
        # A template that has turned far from the reference can leave their blend singular.
        for share in (trust, 1.0):
            probes = blend_probes(directions, anchored, guide.anchors, share, WARMING + 1)
            problem = Problem(
                taps, geometry, directions, probes, weights, prior, usual, last_step_rad
            )
            fit = register(envelope, problem, Expected(expected, TOLD), start)
            if max(abs(fit.amounts[GAIN]), abs(fit.amounts[PHASE])) < _ASTRAY:
                break
        foreseen = uncertainty < FAMILIAR or compensator.faint(envelope)
        # A huge new echo draws the fit to itself, so the last pose is the better one.
        drawn = fit.pose.misfit > _DRAWN or abs(fit.pose.delay - last.delay) > _SLIP
        lost = not fit.pose.misfit < LOST or (
            drawn and compensator.front_holds(learnt, envelope, weights)
        )
        if lost and compensator.energy and foreseen:
            return compensator.unregistered(learnt, envelope, weights)
        start, step_c = fit.pose.place, float(fit.amounts[WARMING])
        covariate_c += min(max(step_c, -_JUMP_C), _JUMP_C)
        covariate_c = min(max(covariate_c, told_c - leash_c), told_c + leash_c)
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
    if guide.bare:
        # Among noise it would teach only the temperature's error, and the template's own noise
        # would pull the gain down. So the pose is taken out whole, at the reference's anchors.
        directions[:WARMING], directions[WARMING] = anchored * np.tile(guide.anchors, 2), 0
    _, residual = project_out(lesson, directions, directions, weights, loose, usual)
    registered = fit.registered
    if guide.bare:
        registered, lesson = registered - lesson + residual, residual
    blank(lesson, weights)
    blank(residual, weights)
    return Compensated(
        residual, covariates, learnt.model.uncertainty(covariates), fit.pose, covariate_c, True,
        float(blur / precisions[WARMING]), lesson, registered, told_c,
    )  # fmt: skip
