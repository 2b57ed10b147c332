"""What a channel has learnt and what it could now detect, in terms that an inspector uses."""

import math

import numpy as np

from echowatch.dsp.arrays import Floats, Singles, power
from echowatch.monitor.detector import Detector
from echowatch.monitor.leeway import widening
from echowatch.monitor.options import ReferenceEcho
from echowatch.monitor.outcome import Axis, Portrait
from echowatch.monitor.published import PublishedDetector
from echowatch.monitor.strain import step_variances

_READINGS = 100
_NINETY_FIVE_PERCENT = 1.645


def portray(
    axis: Axis, detector: Detector | PublishedDetector, threshold: float, allowance: Singles
) -> Portrait:
    """`detectable` is NaN at cells that are not monitored."""
    evidence = detector.evidence()
    watched = (evidence.weights > 0) & np.isfinite(allowance)
    # Registration takes the same share of a defect as of the noise's variance.
    lost = evidence.variance * np.sqrt(evidence.weights)
    variance = detector.step_variance(_READINGS)
    variances = np.full(lost.size, variance)
    if model := evidence.model:
        variances = step_variances(model.coefficients, model.covariance, evidence.weights, variance)
    error = np.sqrt(variances) * lost
    least = np.maximum(math.sqrt(2 * threshold) * error, evidence.leeway * widening(1 / variance))
    detectable = np.maximum(least + _NINETY_FIVE_PERCENT * error, allowance)
    centres_c, counts = detector.coverage_c()
    return Portrait(
        axis,
        baseline=np.sqrt(power(detector.baseline())).astype(np.float32),
        noise=np.where(evidence.weights > 0, np.sqrt(evidence.variance), np.nan).astype(np.float32),
        detectable=np.where(watched, detectable, np.nan).astype(np.float32),
        coverage_c=centres_c.astype(np.float32),
        coverage_readings=counts.astype(np.int64),
    )


def percent_per_amplitude(
    echo: ReferenceEcho, axis: Axis, baseline: Floats, distance_m: float | None
) -> float | None:
    """A T(0,1) echo is about the same part of the incident wave as the cross-section lost."""
    if distance_m is None or axis.wave_speed_m_s is None:
        return None
    offsets_s = axis.times_s - 2 * abs(echo.distance_m) / axis.wave_speed_m_s
    reference = float(baseline[np.abs(offsets_s) < axis.burst_s].max(initial=0.0))
    if not reference:
        return None
    loss_db = 2 * echo.attenuation_db_m * (distance_m - abs(echo.distance_m))
    return echo.reflection_percent / reference * math.pow(10, min(loss_db, 200) / 20)
