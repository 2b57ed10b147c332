"""What the baselines say once temperature is fitted: outliers, noise, patterns and wander."""

import math

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Floats, Singles, power
from echowatch.dsp.basis import Smoothness, TemperatureBasis
from echowatch.dsp.envelope import Band
from echowatch.dsp.regression import fit
from echowatch.dsp.warp import smooth
from echowatch.monitor.alignment import Alignment, live_cells
from echowatch.monitor.guide import wobble_rad

# The basis must follow a stray mode that slows twice as fast as the main one, or not at all. The
# more cycles a trace holds, the faster such a mode turns with temperature.
_WIDTH_C_CYCLES, _NARROWEST_C, _WIDEST_C = 3200.0, 2.0, 10.0
_NOISE_POWER = 2 * math.log(2)  # Its median in an envelope, in variances.
_FAINT_SIGMAS, _MOST_NARROWING = 0.008, 1.7
# Single precision and interpolation leave about this part of the largest echo.
PRECISION = 2e-5
MOST_PATTERNS = 8
_ODD_PEAK, _ODD_LEVEL = 16.0, 3.0
_MOSTLY_CLEAN, _ALONE = 0.85, 0.7
_TAPS = np.hanning(19).astype(np.float32)


def noise_of(band: Band, aligned: Alignment) -> float:
    """The noise's deviation, from the closer pairs of baselines."""
    live, order = live_cells(band, aligned.last_cell), np.argsort(aligned.covariates_c)
    steps = power(np.diff(aligned.registered[order], axis=0)) @ live / live.sum()
    peak = float(np.sqrt(power(aligned.reference)[live > 0].max()))
    return max(float(np.sqrt(np.sort(steps)[steps.size // 4] / 4)), PRECISION * peak, 1e-15)


def prior_of(band: Band, aligned: Alignment, ripple: float) -> Smoothness:
    """The prior of the temperature model. `ripple` is a part of the trace's median envelope."""
    live, sigma = live_cells(band, aligned.last_cell), noise_of(band, aligned)
    size = np.sqrt(power(aligned.reference))[live > 0]
    peak, floor = float(size.max()), float(np.median(size))
    width_c = _allowed(_WIDTH_C_CYCLES / band.end_cycles)
    # The faster that stray modes may turn against the basis, the more height they need of it.
    strays, strain = 5 * floor / sigma, width_c * band.end_cycles / _WIDTH_C_CYCLES
    echoes = max(0.03 * peak, min(0.1 * peak, 12 * floor)) / sigma
    if not aligned.has_echoes:
        echoes = peak / sigma  # Unregistered, even the largest turns as a stray mode does.
    height = max(echoes, min(strays, 30.0), strays * min(strain, 1) ** 2, 3.0)
    if not ripple:
        narrowing = _narrowing(band, aligned.reference, live, floor / sigma)
        width_c = _allowed(_WIDTH_C_CYCLES / band.end_cycles / narrowing)
    over_noise = math.sqrt(max((floor / sigma) ** 2 - _NOISE_POWER, 0.1))
    return Smoothness(width_c, height, ripple * over_noise)


def _narrowing(band: Band, reference: Singles, live: Singles, stray_sigmas: float) -> float:
    """Stray modes on the firm echoes wobble the stretch, which sets all of them turning faster."""
    harmonics = stray_sigmas * wobble_rad(band, reference, live) ** 2 / _FAINT_SIGMAS
    return min(max(float(harmonics**0.28), 1.0), _MOST_NARROWING)


def _allowed(width_c: float) -> float:
    return min(max(width_c, _NARROWEST_C), _WIDEST_C)


def design_for(covariate_c: Doubles, prior: Smoothness) -> Doubles:
    return TemperatureBasis.covering(covariate_c, prior).design(covariate_c)


def residuals(design: Doubles, values: Singles) -> tuple[Singles, Doubles]:
    """Return the residuals of a ridge fit, and the part of the noise that each row's retains."""
    vectors, sizes, _ = np.linalg.svd(design, full_matrices=False)
    hat = (vectors * np.sqrt(sizes**2 / (sizes**2 + 1))).astype(np.float32)
    centred = values - values.mean(axis=0)
    return centred - hat @ (hat.T @ centred), np.maximum(1 - (hat**2).sum(axis=1), 1e-3)


def robust_variance(rest: Singles, live: Singles) -> Singles:
    """Each cell's variance per component, from its median power, which outliers do not move."""
    middle = (np.sort(power(rest), axis=0)[len(rest) // 2] / (2 * np.log(2))).astype(np.float32)
    pooled = smooth(middle * live, _TAPS) / np.maximum(smooth(live, _TAPS), 1e-6)
    variance: Singles = np.maximum(pooled, 0.6 * middle) + np.float32(1e-30)
    return variance


def without_outliers(design: Doubles, values: Singles, live: Singles) -> Flags:
    """Keep the readings that agree with the fit, or with a reading next to them."""
    kept = np.ones(len(values), bool)
    while kept.sum() > 0.7 * len(values):
        rest, retained = residuals(design[kept], values[kept])
        rest /= np.sqrt(retained, dtype=np.float32)[:, None]
        weights = live / (2 * robust_variance(rest, live))
        surprise, moved = power(rest) * weights, power(np.diff(rest, axis=0)) * weights / 2
        surprise[1:] = np.minimum(surprise[1:], moved)
        surprise[:-1] = np.minimum(surprise[:-1], moved)
        # A reading alone at its temperature does most harm if it is wrong.
        odd_peak = _ODD_PEAK * (0.6 + 0.4 * retained)
        oddness = np.maximum(
            surprise.max(axis=1) / odd_peak, surprise.sum(axis=1) / live.sum() / _ODD_LEVEL
        )
        if not oddness.max() >= 1:
            break
        # A large outlier spoils the fit for its neighbours, so the worst go first.
        worst = np.argsort(-oddness)[: min(np.sum(oddness >= oddness.max() / 4), len(rest) // 5)]
        if not worst.size:
            break
        kept[np.flatnonzero(kept)[worst[oddness[worst] >= 1]]] = False
    if kept.mean() < _MOSTLY_CLEAN:
        # Interference is common, and would not show in a reading that is alone at its temperature.
        retained = residuals(design[kept], values[kept])[1]
        kept[kept] = retained >= min(_ALONE, np.median(retained))
    return kept


def autocorrelation(rest: Singles, lags: int) -> Doubles:
    """The noise's correlation between cells, from whitened residuals."""
    flat = rest.ravel()
    products = np.array([flat[: flat.size - lag] @ flat[lag:] for lag in range(lags)], np.float64)
    return np.asarray(products / max(products[0], 1e-30))


def matched_taps(correlation: Doubles, pulse: Floats) -> Singles:
    """The filter that best lifts an echo out of this noise, and leaves its peak unchanged."""
    lags = np.abs(np.subtract.outer(np.arange(pulse.size), np.arange(pulse.size)))
    # The added white noise stops the filter from relying on the exact shape of the echo.
    taps = np.linalg.solve(correlation[lags] + 0.15 * np.eye(pulse.size), pulse)
    return np.asarray(taps / (taps @ pulse), np.float32)


def patterns(rest: Singles, looks: float) -> Doubles:
    """Scores of the whitened residuals' principal components that stand clear of the noise."""
    rows = rest.astype(np.float64)
    if len(rows) <= rows.shape[1]:
        energies, scores = np.linalg.eigh(rows @ rows.T)
    else:
        energies, shapes = np.linalg.eigh(rows.T @ rows)
        scores = rows @ shapes[:, -MOST_PATTERNS:]
    bulk = energies[::-1][: max(4, int(min(0.8 * len(rows), looks)))]
    count = min(int(np.sum(bulk > 5 * np.median(bulk))), MOST_PATTERNS, len(rows) // 10)
    chosen = scores[:, ::-1][:, :count]
    return np.asarray(chosen / np.sqrt(np.mean(chosen**2, axis=0)))


def held_out_error(design: Doubles, whitened: Singles) -> float:
    """The typical error in predicting each fifth of the baselines from the others."""
    fifths = np.arange(len(design)) * 5 // len(design)
    errors = []
    for held in (fifths == i for i in range(5)):
        model = fit(design[~held], whitened[~held])
        errors += np.sum((whitened[held] - design[held] @ model.coefficients) ** 2, 1).tolist()
    return float(np.median(errors))
