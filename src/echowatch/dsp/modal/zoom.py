"""A closer look at one mode: shift it to zero frequency, and fit a first-order TVAR model there.

A whole-band model gives every coefficient the same basis, and pays for each basis function
once per lag. Here a mode has one coefficient, so it can afford the basis that it needs.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.fft import next_fast_len

from echowatch.dsp.modal.candidates import Band, slowest_band
from echowatch.dsp.modal.curves import Curves
from echowatch.dsp.modal.series import Floats, moving_mean
from echowatch.dsp.modal.tracks import Mode, lowest_first

Envelope = NDArray[np.complex128]

_FEWEST_POINTS = 32
_FLATTENING_ROUNDS = 3
_BACKGROUND_TERMS = 4
_ENOUGH_POINTS = 400
_HALF_WIDTHS = 24  # A band wider than this many adds more bias than precision.
_EDGE = 2  # Points at each end that the low-pass filter has spoilt.


def refine(bands: Sequence[Band], times_s: Floats, modes: list[Mode]) -> list[Mode]:
    refined = []
    for mode in modes:
        track_hz = mode.frequency_hz
        gaps = [np.abs(other.frequency_hz - track_hz) for other in modes if other is not mode]
        mirrors = [track_hz, bands[0].rate_hz - 2 * track_hz]
        room_hz = 0.8 * min(float(np.quantile(gap, 0.1)) for gap in mirrors + gaps)
        band = slowest_band(bands, track_hz.max() + room_hz / 2)
        refined.append(_refined(band, times_s, mode, room_hz))
    return lowest_first(refined)


def _refined(band: Band, times_s: Floats, mode: Mode, room_hz: float) -> Mode:
    first, last = (round(time_s * band.rate_hz) for time_s in _span_s(mode, times_s))
    part, times_s = band.samples[first : last + 1], times_s - first / band.rate_hz
    part = np.pad(part, (0, next_fast_len(len(part)) - len(part)))
    duration_s = len(part) / band.rate_hz
    most = int(room_hz * duration_s)
    if most < _FEWEST_POINTS:
        return mode
    limits_hz = mode.frequency_hz + np.array([[-room_hz], [room_hz]]) / 2
    # Jumps come last: one put in the wrong place would hide the mode from later rounds.
    for curve in (Curves.smooth, Curves.smooth, Curves.simplest):
        useful = _HALF_WIDTHS * np.median(mode.damping * mode.frequency_hz) * duration_s
        points = min(most, max(_ENOUGH_POINTS, int(useful)))
        mode = _closer(part, band.rate_hz, times_s, mode, points, limits_hz, curve)
    # A peak stands at the damped frequency, a little under the natural one.
    return Mode(mode.frequency_hz * np.hypot(1, np.median(mode.damping)), mode.damping, mode.seen)


def _span_s(mode: Mode, times_s: Floats) -> tuple[float, float]:
    """From the first to the last stretch in which the mode is seen more often than not."""
    steady_s = times_s[moving_mean(mode.seen.astype(float), len(times_s) // 20) > 0.4]
    if not len(steady_s):
        return 0.0, 0.0
    # A short lapse at an end is only a fade. Elsewhere, a mode is seen a little past its life.
    first, last, blur = steady_s[0], steady_s[-1], times_s[-1] / 32
    first = 0.0 if first < 3 * blur else first + blur
    return first, max(first, times_s[-1] if last > times_s[-1] - 3 * blur else last - blur)


def _closer(
    samples: Floats,
    rate_hz: float,
    times_s: Floats,
    mode: Mode,
    points: int,
    limits_hz: Floats,
    curve: Callable[[Curves], Floats],
) -> Mode:
    duration_s = len(samples) / rate_hz
    step_s = duration_s / points
    sample_s = np.arange(len(samples)) / rate_hz
    fine_hz = np.interp(sample_s, times_s, mode.frequency_hz)
    cycles = (np.cumsum(fine_hz) - fine_hz / 2) / rate_hz
    envelope = _alone(np.asarray(samples * np.exp(-2j * np.pi * cycles), np.complex128), points)
    ratio, weight = _ratios(envelope)
    edges_s = step_s * np.arange(_EDGE, points - _EDGE)
    share = (edges_s[1:] - step_s / 2) / duration_s
    wanted = np.clip(times_s / duration_s, *_firm_span(share, weight, np.abs(envelope[1:]) ** 2))

    # Each ratio's phase, to first order about the track. Unlike the angle, it cannot wrap.
    kept = float(np.clip(np.average(ratio.real, weights=weight), 0.5, 1))
    offset_hz = ratio.imag / (2 * np.pi * kept * step_s)
    guide_hz = np.diff(np.interp(edges_s, sample_s, cycles)) / step_s
    # The curve is fitted to the frequency squared, which follows the stiffness.
    squares = Curves(share, guide_hz * (guide_hz + 2 * offset_hz), weight / guide_hz**2, wanted)
    frequency_hz = np.sqrt(np.clip(curve(squares), *np.maximum(limits_hz, 1 / duration_s) ** 2))
    radius = np.clip(Curves(share, ratio.real, weight, wanted).gentle(), kept / 2, 1)
    return Mode(frequency_hz, -np.log(radius) / (2 * np.pi * step_s * frequency_hz), mode.seen)


def _firm_span(share: Floats, weight: Floats, power: Floats) -> tuple[float, float]:
    """Past this span the mode is lost in noise, and its curve is held level."""
    firm = moving_mean(weight, 6) > 0.1 * weight.mean()
    firm |= moving_mean(power, 6) > 0.5 * power.mean()
    first, last = np.quantile(share[firm], [0.03, 0.97])
    return 0.0 if firm[0] else first, 1.0 if firm[-1] else last


def _alone(shifted: Envelope, points: int) -> Envelope:
    """Resample to `points` values, and flatten the spectrum apart from the pole itself.

    Noise and the skirts of other modes would otherwise pull a first-order fit towards them.
    """
    spectrum = np.fft.fft(shifted, 2 * len(shifted))  # Doubled, so that the ends do not meet.
    wide = np.concatenate([spectrum[: 2 * points], spectrum[-2 * points :]])
    offset = 2 * np.fft.fftfreq(4 * points)
    # The band's two edges overlap at constant power, so that white noise stays white.
    taper = np.sin(np.pi / 2 * np.clip((0.6 - np.abs(offset)) / 0.2, 0, 1))
    shapes = np.vander(np.clip(offset, -0.5, 0.5), _BACKGROUND_TERMS, increasing=True)
    inside = np.abs(offset) < 0.5
    least = 3e-3 * np.abs(wide).max()  # A pure tone has no background worth flattening.
    gain = np.ones(len(wide))
    for _ in range(_FLATTENING_ROUNDS):
        envelope = _resampled(wide * taper * gain)
        drive = np.abs(wide * (1 - _pole(envelope) * np.exp(-2j * np.pi * offset)))[inside]
        level = np.linalg.lstsq(shapes[inside], np.log(drive + least))[0]
        gain = np.exp(-shapes[:, 1:] @ level[1:])
    return _resampled(wide * taper * gain)


def _resampled(wide: Envelope) -> Envelope:
    return np.fft.ifft(wide.reshape(2, -1).sum(axis=0))[_EDGE : len(wide) // 4 - _EDGE]


def _pole(envelope: Envelope) -> complex:
    return complex(np.vdot(envelope[:-1], envelope[1:]) / np.vdot(envelope[:-1], envelope[:-1]))


def _ratios(envelope: Envelope) -> tuple[Envelope, Floats]:
    """Each value over the one before, and its precision up to a common factor."""
    power = np.abs(envelope[:-1]) ** 2
    power += 1e-9 * power.mean()
    innovation = np.abs(envelope[1:] - _pole(envelope) * envelope[:-1]) ** 2
    # The share of the power stops the stretch that happens to fit best from taking all the weight.
    variance = moving_mean(innovation + 0.01 * power, 20) + 1e-4 * power.mean()
    # The filter's ringing at the record's ends dies away over a few more points.
    inwards = np.minimum(np.arange(len(power)), np.arange(len(power))[::-1])
    fade = np.minimum((inwards + 1) / 4, 1) ** 2
    return envelope[1:] * envelope[:-1].conj() / power, fade * power / variance
