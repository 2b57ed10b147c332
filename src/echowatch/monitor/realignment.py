"""Register the baselines again under a guide, where one reference could not pin them down."""

from dataclasses import replace

import numpy as np

from echowatch.dsp.arrays import Doubles, Singles
from echowatch.dsp.envelope import Band
from echowatch.dsp.registration import UNSHAPED, Pose
from echowatch.dsp.step_filter import StepFilter
from echowatch.monitor import baseline_fit, guided
from echowatch.monitor.alignment import (
    Alignment,
    last_cell,
    live_cells,
)
from echowatch.monitor.compensation import Compensated, Compensator
from echowatch.monitor.guide import (
    Guide,
    ripple_of,
)
from echowatch.monitor.reading import Reading

_ROUNDS = 4
_USUAL_SPREAD, _LAST_STEP_RAD = 3.0, 1e-3


def realign(band: Band, aligned: Alignment, guide: Guide, readings: list[Reading]) -> Alignment:
    """Each round registers the baselines against a fit to the round before."""
    live = live_cells(band, aligned.last_cell)
    sigma = baseline_fit.noise_of(band, aligned)
    prior = baseline_fit.prior_of(band, aligned, ripple_of(band))
    weights = live / np.float32(sigma**2)
    rows, rows_c = aligned.reference[None], np.array([guide.origin_c])
    told_c = _temperatures_c(guide, readings, live)
    fits: dict[int, Compensated] = {}
    for _ in range(_ROUNDS):
        reference = rows.mean(axis=0)
        learnt = StepFilter.from_baselines(rows_c, rows - reference, prior)
        compensator = Compensator(
            band, reference, rows[:0], UNSHAPED, guide, _USUAL_SPREAD, 0.0, _LAST_STEP_RAD, Pose(),
            guide.origin_c,
        )  # fmt: skip
        for i in np.flatnonzero(np.isfinite(told_c)).tolist():
            if earlier := fits.get(i):
                compensator.pose = Pose(earlier.pose.stretch, earlier.pose.delay, misfit=1.0)
                compensator.covariate_c = earlier.covariate_c
            fit = guided.compensate(
                compensator, guide, learnt, readings[i].values, weights, float(told_c[i])
            )
            if isinstance(fit, Compensated):
                fits[i] = fit
        registered = np.array([fit.registered for fit in fits.values()])
        covariates_c = np.array([fit.covariate_c for fit in fits.values()])
        design = baseline_fit.design_for(covariates_c, prior)
        kept = baseline_fit.without_outliers(design, registered, live)
        rows, rows_c = registered[kept], covariates_c[kept]
        variance = baseline_fit.robust_variance(baseline_fit.residuals(design[kept], rows)[0], live)
        weights = live / np.maximum(variance, np.float32(sigma**2 / 100))
    if guide.atlas:
        for i in np.array(list(fits))[kept]:
            guide.atlas.note(readings[i].values, fits[i].covariate_c)
    poses = [fit.pose for fit in fits.values()]
    return replace(
        aligned,
        readings=[readings[i] for i in fits],
        registered=registered,
        poses=poses,
        covariates_c=covariates_c,
        has_echoes=True,
        last_cell=min(last_cell(band, pose.stretch, pose.delay) for pose in poses),
    )


def _temperatures_c(guide: Guide, readings: list[Reading], live: Singles) -> Doubles:
    """NaN where the thermometer missed a reading."""
    if not guide.atlas:
        return np.array([reading.temperature_c for reading in readings], np.float64)
    return guide.atlas.survey(np.array([reading.values for reading in readings]), live)
