"""A direct search over stretch and delay, on a grid too fine to skip a cycle."""

import cmath
import math

import numpy as np

from echowatch.dsp.arrays import Doubles, Singles
from echowatch.dsp.compile import kernel

WIDEST_STRETCH = 0.03
_SEGMENT = 8  # Cells over which even the widest stretch turns the carrier little.
_MOST_CANDIDATES = 4


@kernel
def _add_product(real: Singles, imag: Singles, factor: complex, x: Singles, y: Singles) -> None:
    """Real and imaginary parts lie apart, so that the loop vectorises."""
    a, b = np.float32(factor.real), np.float32(factor.imag)
    for i in range(real.size):
        real[i], imag[i] = real[i] + a * x[i] - b * y[i], imag[i] + a * y[i] + b * x[i]


@kernel
def _correlate(
    envelope: Singles, template: Singles, weights: Singles, reach: int
) -> tuple[Singles, Singles]:
    """Each segment of the template against the envelope, at every lag within reach."""
    cells, lags = weights.size, 2 * reach + 1
    real = np.zeros(cells + lags, np.float32)
    imag = np.zeros(cells + lags, np.float32)
    for i in range(cells):
        real[reach + i], imag[reach + i] = envelope[i], envelope[cells + i]
    along = np.zeros((-(-cells // _SEGMENT), lags), np.float32)
    across = np.zeros_like(along)
    for i in range(cells):
        row, conjugate = i // _SEGMENT, complex(template[i], -template[cells + i]) * weights[i]
        _add_product(along[row], across[row], conjugate, real[i:], imag[i:])
    return along, across


@kernel
def search(
    envelope: Singles,
    template: Singles,
    weights: Singles,
    geometry: tuple[float, float],
    widest_delay: int,
) -> Doubles:
    """Return rows of stretch and delay, best first.

    Evenly spaced welds match almost as well a whole cycle out, so close rivals are returned too.
    """
    origin, turn = geometry
    cells = weights.size
    reach = int(WIDEST_STRETCH * (abs(origin) + cells + _SEGMENT)) + widest_delay + 2
    along, across = _correlate(envelope, template, weights, reach)
    spacing = math.pi / 3 / (turn * cells)
    steps = int(WIDEST_STRETCH / spacing)
    match, delays = np.zeros(2 * steps + 3), np.zeros(2 * steps + 3)
    real = np.empty(2 * widest_delay + 1, np.float32)
    imag = np.empty_like(real)
    for step in range(-steps, steps + 1):
        stretch = step * spacing
        phasor, advance = 1 + 0j, cmath.exp(1j * turn * stretch * _SEGMENT)
        real.fill(0)
        imag.fill(0)
        for segment in range(len(along)):
            lag = stretch * (origin + (segment + 0.5) * _SEGMENT) + reach - widest_delay
            nearest = np.uint64(lag + 0.5)
            _add_product(real, imag, phasor, along[segment, nearest:], across[segment, nearest:])
            phasor *= advance
        for k in range(real.size):
            strength = np.float64(real[k]) ** 2 + np.float64(imag[k]) ** 2
            if strength > match[steps + step + 1]:
                match[steps + step + 1], delays[steps + step + 1] = strength, k - widest_delay

    found = np.zeros((_MOST_CANDIDATES, 2))
    count, best, ceiling = 0, 0.0, np.inf
    while count < _MOST_CANDIDATES:
        top = 0
        for i in range(1, match.size - 1):
            if match[i - 1] <= match[i] >= match[i + 1] and match[top] < match[i] < ceiling:
                top = i
        if match[top] <= 0.75 * best:
            break
        best, ceiling = max(best, match[top]), match[top]
        found[count, 0], found[count, 1] = (top - steps - 1) * spacing, delays[top]
        count += 1
    return found[:count]
