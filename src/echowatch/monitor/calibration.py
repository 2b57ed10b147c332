"""Learn the default method's starting state from the aligned baselines."""

from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles, Singles, power
from echowatch.dsp.basis import MOST_BUMPS
from echowatch.dsp.envelope import Band
from echowatch.dsp.projection import project_out
from echowatch.dsp.registration import POSE_DIRECTIONS, STRETCH
from echowatch.dsp.step_filter import StepFilter
from echowatch.dsp.warp import shape
from echowatch.monitor import baseline_fit
from echowatch.monitor.alignment import STRETCH_PER_C, Alignment, directions_of, live_cells
from echowatch.monitor.compensation import Compensator
from echowatch.monitor.noise import Noise
from echowatch.monitor.wander import LEAST_TOLERANCE, Wander

# The first follows a stray mode that turns through a cycle in 15 C; the others must earn a place.
_WIDTHS_C = (8.0, 4.0, 2.0)
# Single precision and interpolation leave about this part of the largest echo.
_PRECISION = 2e-5


@dataclass
class Calibration:
    compensator: Compensator
    learnt: StepFilter
    noise: Noise
    wander: Wander
    covariates_c: Doubles  # For each of the alignment's readings.


def calibrate(band: Band, aligned: Alignment) -> Calibration:
    live = live_cells(band, aligned.last_cell)
    both = np.tile(live, 2)
    values = aligned.registered * both
    peak = float(np.sqrt(power(aligned.reference * both).max()))
    sigma = max(_rough_sigma(aligned, live), _PRECISION * peak, 1e-15)
    prior = max(30.0, 0.1 * peak / sigma) ** 2
    covariates_c, by_stretch = _choose_covariate(band, aligned, live, sigma)

    design = baseline_fit.design_for(covariates_c, _WIDTHS_C[0])
    kept = baseline_fit.without_outliers(design, values, prior, live)
    kept_c, design = covariates_c[kept], design[kept]
    unshaped = _whiten(baseline_fit.residuals(design, values[kept], prior)[0], live)[0]
    half = band.burst_cells // 2
    correlation = baseline_fit.autocorrelation(unshaped, 2 * half + 1)
    taps = baseline_fit.matched_taps(correlation, band.pulse(np.arange(-half, half + 1.0)))

    values = np.array([shape(row, taps) for row in aligned.registered[kept]])
    reference = values.mean(axis=0)
    values = values - reference
    rest, scale = _whiten(baseline_fit.residuals(design, values, prior)[0], live)
    correlation = baseline_fit.autocorrelation(rest, band.burst_cells + 1)
    spread = float(2 * np.sum(correlation**2) - 1)
    looks = float(live.sum()) / spread
    patterns = baseline_fit.patterns(rest, looks)
    width_c = _WIDTHS_C[0]
    if patterns.size:
        width_c = _choose_width(kept_c, values * scale, prior)
        design = baseline_fit.design_for(kept_c, width_c)
        rest = baseline_fit.residuals(design, values, prior)[0]
        patterns = baseline_fit.patterns(rest * scale, looks)

    rest, retained = baseline_fit.residuals(design, values, prior)
    shapes = (patterns.T @ rest / len(rest)).astype(np.float32)
    # Take them out whole, or the temperature fit would keep a share and extrapolate it wildly.
    amounts = scale[:, None] * np.linalg.pinv(shapes * scale)
    values, rest = values - values @ amounts @ shapes, rest - rest @ amounts @ shapes
    # Patterns are fitted along the trace as well as across the readings.
    freedom = (retained.sum() - len(shapes)) * max(0.5, 1 - len(shapes) / (2 * looks))
    measured = (power(rest).sum(axis=0) / (2 * freedom)).astype(np.float32)
    noise_kept = _kept_by_registration(reference, scale[: band.cells] ** 2, correlation)
    noise_kept = noise_kept if aligned.has_echoes else np.ones_like(live)
    floor = max((_PRECISION * peak) ** 2, 1e-4 * float(np.median(measured[live > 0])), 1e-30)
    noise = Noise.start(measured, noise_kept, live, floor, freedom)

    scale = np.tile(np.sqrt(noise.weights), 2)
    rest *= scale
    persistence = float(np.sum(rest[1:] * rest[:-1]) / max(np.sum(rest * rest), 1e-30))
    wander = Wander(LEAST_TOLERANCE, max(persistence, 0.0))

    last = int(np.flatnonzero(kept)[-1])
    pose = aligned.poses[last]
    energy = float(np.median([reading.values @ reading.values for reading in aligned.readings]))
    compensator = Compensator(
        band, reference, shapes, taps, aligned.has_echoes, by_stretch, spread, energy,
        pose.stretch, pose.delay, 0.0, float(covariates_c[last]),
    )  # fmt: skip
    learnt = StepFilter.from_baselines(kept_c, values, width_c, prior)
    return Calibration(compensator, learnt, noise, wander, covariates_c)


def _whiten(rest: Singles, live: Singles) -> tuple[Singles, Singles]:
    scale = np.tile(live / np.sqrt(baseline_fit.robust_variance(rest, live)), 2)
    return rest * scale, scale


def _rough_sigma(aligned: Alignment, live: Singles) -> float:
    """The noise, from the closer pairs of baselines."""
    temperatures_c = aligned.temperatures_c
    key = aligned.stretches if aligned.has_echoes or temperatures_c is None else temperatures_c
    steps = power(np.diff(aligned.registered[np.argsort(key)], axis=0)) @ live / live.sum()
    return float(np.sqrt(np.sort(steps)[steps.size // 4] / 4))


def _choose_covariate(
    band: Band, aligned: Alignment, live: Singles, sigma: float
) -> tuple[Doubles, bool]:
    """The stretch, unless it is too noisy or has not followed the thermometer."""
    wave_c, measured_c = aligned.stretches / STRETCH_PER_C, aligned.temperatures_c
    if measured_c is None:
        return wave_c, aligned.has_echoes
    measured_c = np.where(np.isnan(measured_c), np.nanmedian(measured_c), measured_c)
    if aligned.has_echoes:
        directions = directions_of(aligned.reference, band)
        stiffness = np.zeros(POSE_DIRECTIONS - 1)
        _, own = project_out(
            directions[STRETCH].copy(), directions[1:], directions[1:], live, stiffness, False
        )
        error_c = 2 * sigma / np.sqrt(power(own) @ live + 1e-30) / STRETCH_PER_C
        low_c, high_c = np.sort(measured_c)[[measured_c.size // 10, -1 - measured_c.size // 10]]
        follows = high_c - low_c < 3 or np.ptp(wave_c) > 0.25 * (high_c - low_c)
        if error_c < 0.15 and follows:
            return wave_c, True
    return measured_c, False


def _choose_width(covariates_c: Doubles, whitened: Singles, prior: float) -> float:
    """A narrower basis is taken only if it predicts held-out baselines clearly better."""
    best_c, best = _WIDTHS_C[0], np.inf
    for width_c in _WIDTHS_C:
        design = baseline_fit.design_for(covariates_c, width_c)
        error = baseline_fit.held_out_error(design, whitened, prior)
        if design.shape[1] > MOST_BUMPS / 2 or error > best / 2:
            break
        best_c, best = width_c, error
    return best_c


def _kept_by_registration(reference: Singles, weights: Singles, correlation: Doubles) -> Singles:
    """Fitting gain and phase takes part of the noise at a large echo, and as much of a defect."""
    echo = reference * np.tile(np.sqrt(weights), 2)
    echo /= np.linalg.norm(echo) + 1e-30
    blurred = shape(echo, np.concatenate([correlation[:0:-1], correlation]).astype(np.float32))
    taken = (2 * echo * blurred - echo**2 * (echo @ blurred)).reshape(2, -1).sum(axis=0)
    return np.asarray(np.clip(1 - taken, 0.2, 1.0), np.float32)
