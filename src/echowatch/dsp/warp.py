"""Resample an envelope onto the reference's time axis, and filter it along the trace."""

import cmath
import math

import numpy as np

from echowatch.dsp.arrays import Singles, copy_into
from echowatch.dsp.compile import kernel

REACH = 4  # Cells that the interpolator reads on each side.
_BLOCK = 32


@kernel
def warp(envelope: Singles, geometry: tuple[float, float], stretch: float, delay: float) -> Singles:
    """Read the envelope at (1 + stretch) x time + delay, with the delay in cells.

    The stretch is about time zero, wherever the trace starts. Cells outside the trace are zero.
    """
    origin, turn = geometry
    cells = envelope.size // 2
    padded = np.zeros((2, cells + 2 * REACH), np.float32)
    copy_into(padded[0, REACH:], envelope[:cells])
    copy_into(padded[1, REACH:], envelope[cells:])
    warped = np.zeros(2 * cells, np.float32)
    if not (abs(stretch) < 0.5 and abs(delay) < cells):
        return warped
    begin = 0
    while begin < cells:
        # Within a run the shift has one whole part, so the loop needs no gathering.
        shift = stretch * (origin + begin) + delay
        whole = math.floor(shift)
        room = whole + 1 - shift if stretch > 0 else shift - whole
        end = min(cells, begin + 1 + int(room / max(abs(stretch), 1e-9)))
        low, high = max(begin, -whole), min(end, cells - whole)
        if low < high:
            fraction = shift - whole + stretch * (low - begin)
            for part in range(2):
                target = warped[part * cells + low : part * cells + high]
                _interpolate(padded[part, low + whole + 1 :], fraction, stretch, target)
        begin = end
    _rotate(warped, turn * stretch * origin, turn * stretch)
    return warped


@kernel
def _interpolate(source: Singles, fraction: float, slope: float, target: Singles) -> None:
    """Eight-point Lagrange interpolation between source[i + 3] and source[i + 4]."""
    f = np.float32
    for i in range(target.size):
        x = f(fraction) + f(slope) * f(np.int32(i))
        a, b, c, e, g, h, k = x + f(3), x + f(2), x + f(1), x - f(1), x - f(2), x - f(3), x - f(4)
        ab, cx, eg, hk = a * b, c * x, e * g, h * k
        left = cx * (a * source[i + 1] * f(7) - b * source[i])
        left += ab * (c * source[i + 3] * f(35) - x * source[i + 2] * f(21))
        right = hk * (e * source[i + 5] * f(21) - g * source[i + 4] * f(35))
        right += eg * (h * source[i + 7] - k * source[i + 6] * f(7))
        target[i] = (left * eg * hk + right * ab * cx) * f(1 / 5040)


@kernel
def _rotate(envelope: Singles, angle: float, slope: float) -> None:
    cells, step = envelope.size // 2, cmath.exp(1j * slope)
    cos, sin = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    leap, phasor = 1 + 0j, cmath.exp(1j * angle)
    for i in range(_BLOCK):
        cos[i], sin[i], leap = leap.real, leap.imag, leap * step
    # One running phasor would make each cell wait for the last.
    for begin in range(0, cells, _BLOCK):
        a, b = np.float32(phasor.real), np.float32(phasor.imag)
        real, imag = envelope[begin:cells], envelope[cells + begin :]
        for i in range(min(_BLOCK, real.size)):
            c, s = a * cos[i] - b * sin[i], a * sin[i] + b * cos[i]
            real[i], imag[i] = real[i] * c - imag[i] * s, real[i] * s + imag[i] * c
        phasor *= leap


@kernel
def smooth(values: Singles, taps: Singles) -> Singles:
    """Correlate with an odd number of taps, taking zeros beyond the ends."""
    return _correlate(values, 1, taps)


@kernel
def shape(envelope: Singles, taps: Singles) -> Singles:
    """Filter both parts of an envelope."""
    return _correlate(envelope, 2, taps)


@kernel
def _correlate(values: Singles, parts: int, taps: Singles) -> Singles:
    size, result = values.size // parts, np.zeros(values.size, np.float32)
    padded, fives = np.zeros(size + taps.size + 4, np.float32), np.zeros(taps.size + 4, np.float32)
    copy_into(fives, taps)
    for begin in range(0, values.size, size):
        copy_into(padded[taps.size // 2 :], values[begin : begin + size])
        # Five taps at a time, since storing the result is what takes longest.
        for k in range(0, taps.size, 5):
            a, b, c, d, e = fives[k], fives[k + 1], fives[k + 2], fives[k + 3], fives[k + 4]
            x, target = padded[k:], result[begin:]
            for i in range(size):
                target[i] += a * x[i] + b * x[i + 1] + c * x[i + 2] + d * x[i + 3] + e * x[i + 4]
    return result
