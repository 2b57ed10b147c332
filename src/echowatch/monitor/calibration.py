"""Learn the default method's starting state from the aligned baselines."""

from dataclasses import dataclass, replace

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Singles, power
from echowatch.dsp.basis import MOST_BUMPS, Smoothness
from echowatch.dsp.envelope import Band
from echowatch.dsp.registration import directions_of
from echowatch.dsp.step_filter import StepFilter
from echowatch.dsp.warp import shape
from echowatch.monitor import baseline_fit
from echowatch.monitor.alignment import Alignment, live_cells
from echowatch.monitor.compensation import Compensator
from echowatch.monitor.guide import Guide, ripple_of
from echowatch.monitor.noise import Noise, cautious
from echowatch.monitor.wander import LEAST_TOLERANCE, Wander

_USUAL_PEAK = 32.0  # Of a whitened baseline's power.


@dataclass
class Calibration:
    compensator: Compensator
    learnt: StepFilter
    noise: Noise
    wander: Wander
    usual_power: Singles  # At each cell, with the baselines' gains left in.
    kept: Flags  # The baselines that were no outliers.


def calibrate(band: Band, aligned: Alignment, guide: Guide | None) -> Calibration:
    live = live_cells(band, aligned.last_cell)
    both = np.tile(live, 2)
    values = aligned.registered * both
    peak = float(np.sqrt(power(aligned.reference * both).max()))
    covariates_c = aligned.covariates_c
    prior = baseline_fit.prior_of(band, aligned, ripple_of(band) if guide else 0.0)

    design = baseline_fit.design_for(covariates_c, prior)
    kept = baseline_fit.without_outliers(design, values, live)
    kept_c, design = covariates_c[kept], design[kept]
    unshaped = _whiten(baseline_fit.residuals(design, values[kept])[0], live)[0]
    half = band.burst_cells // 2
    correlation = baseline_fit.autocorrelation(unshaped, 2 * half + 1)
    taps = baseline_fit.matched_taps(correlation, band.pulse(np.arange(-half, half + 1.0)))

    values = np.array([shape(row, taps) for row in aligned.registered[kept]])
    reference, gains = values.mean(axis=0), np.abs([pose.gain for pose in aligned.poses])[kept]
    usual_power = np.asarray(gains**2 @ power(values) / len(values), np.float32)
    values = values - reference
    rest, scale = _whiten(baseline_fit.residuals(design, values)[0], live)
    # Where more baselines hold interference than can be left out, they all count for less.
    excess = max(1.0, float(np.quantile(power(rest).max(axis=1), 0.95)) / _USUAL_PEAK)
    correlation = baseline_fit.autocorrelation(rest, band.burst_cells + 1)
    spread = float(2 * np.sum(correlation**2) - 1)
    looks = float(live.sum()) / spread
    patterns = baseline_fit.patterns(rest, looks)
    if patterns.size:
        prior = _choose_width(kept_c, values * scale, prior)
        design = baseline_fit.design_for(kept_c, prior)
        rest = baseline_fit.residuals(design, values)[0]
        patterns = baseline_fit.patterns(rest * scale, looks)

    rest, retained = baseline_fit.residuals(design, values)
    shapes = (patterns.T @ rest / len(rest)).astype(np.float32)
    # Take them out whole, or the temperature fit would keep a share and extrapolate it wildly.
    amounts = scale[:, None] * np.linalg.pinv(shapes * scale)
    values, rest = values - values @ amounts @ shapes, rest - rest @ amounts @ shapes
    # Patterns are fitted along the trace as well as across the readings.
    freedom = max(float(retained.sum()) - len(shapes), 2.0) * max(
        0.5, 1 - len(shapes) / (2 * looks)
    )
    measured = (power(rest).sum(axis=0) / (2 * freedom)).astype(np.float32)
    fitted = directions_of(reference, band.geometry) * scale * aligned.has_echoes
    noise_kept = _kept_by_registration(fitted, correlation)
    floor = max(
        (baseline_fit.PRECISION * peak) ** 2, 1e-4 * float(np.median(measured[live > 0])), 1e-30
    )
    noise = Noise.start(measured, noise_kept, live, floor, freedom)

    scale = np.tile(np.sqrt(noise.weights), 2)
    rest *= scale
    persistence = float(np.sum(rest[1:] * rest[:-1]) / max(np.sum(rest * rest), 1e-30))
    wander = Wander(LEAST_TOLERANCE, max(persistence, 0.0))

    last = int(np.flatnonzero(kept)[-1])
    pose = aligned.poses[last]._replace(misfit=0.0)
    energy = float(np.median([reading.values @ reading.values for reading in aligned.readings]))
    # Its square is the error of applying it linearly, which must stay well under the noise.
    last_step_rad = 0.25 / max(30.0, float((power(reference) * noise.weights).max()) ** 0.25)
    compensator = Compensator(
        band, reference, shapes, taps, guide, spread, energy * aligned.has_echoes, last_step_rad,
        pose, float(covariates_c[last]),
    )  # fmt: skip
    learnt = StepFilter.from_baselines(
        kept_c, values, prior, noise=excess * cautious(1.0, 1 / retained.astype(float) - 1)
    )
    return Calibration(compensator, learnt, noise, wander, usual_power, kept)


def _whiten(rest: Singles, live: Singles) -> tuple[Singles, Singles]:
    scale = np.tile(live / np.sqrt(baseline_fit.robust_variance(rest, live)), 2).astype(np.float32)
    return rest * scale, scale


def _choose_width(covariates_c: Doubles, whitened: Singles, prior: Smoothness) -> Smoothness:
    """A narrower basis is taken only if it predicts held-out baselines clearly better."""
    chosen, best = prior, np.inf
    for narrowing in (1, 2, 4):
        rival = replace(prior, width_c=prior.width_c / narrowing)
        design = baseline_fit.design_for(covariates_c, rival)
        error = baseline_fit.held_out_error(design, whitened)
        if design.shape[1] > MOST_BUMPS / 2 or error > best / 2:
            break
        chosen, best = rival, error
    return chosen


def _kept_by_registration(directions: Singles, correlation: Doubles) -> Singles:
    """Fitting a pose takes part of the noise at a large echo, and as much of a defect.

    It takes more across the echo's phase than along it, so the rows are the mean part that is left
    and the most. The directions are whitened.
    """
    directions = directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-30)
    _, sizes, basis = np.linalg.svd(directions, full_matrices=False)
    basis = basis[sizes > 1e-3]
    taps = np.concatenate([correlation[:0:-1], correlation]).astype(np.float32)
    blurred = np.array([shape(row, taps) for row in basis]).reshape(basis.shape)
    other = 2 * blurred - basis @ blurred.T @ basis
    parts = len(basis), 2, basis.shape[1] // 2
    taken = np.einsum("kic,kjc->ijc", basis.reshape(parts), other.reshape(parts))
    mean = 1 - (taken[0, 0] + taken[1, 1]) / 2
    most = mean + np.hypot(taken[0, 0] - taken[1, 1], taken[0, 1] + taken[1, 0]) / 2
    return np.asarray(np.clip([mean, most], 0.2, 1.0), np.float32)
