"""What a model says of one instant, as if it were frozen there (Ahmed and Kopsaftopoulos, 22-24).

Coefficients have one row per instant, with the signs of y[t] + sum a_i y[t-i] = e[t].
Frequencies are in cycles per sample.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from echowatch.dsp.modal.series import Floats

# Where the spectrum is read on each side of a pole, in half-power half-widths.
_FLANK = np.array([0.5, 1.0, 1.5, 2.0, 3.0, 4.0])
# A narrow peak's flank is also read this far out, as a share of its frequency, past any twin.
_FOOT = 0.1


@dataclass(frozen=True)
class Poles:
    """A row per instant and a column per conjugate pair, lowest first; NaN where there is none."""

    frequency: Floats
    damping: Floats
    # How far the spectrum falls beside the pole, on its shallower side. A lone resonance gives
    # 12 dB. A pole that only shapes the background gives 1 or 2 dB.
    sharpness_db: Floats


def frequency_response(coefficients: Floats, frequency: Floats) -> NDArray[np.complex128]:
    """1 / A at each frequency, which may be given once or for each instant."""
    delay = np.exp(-2j * np.pi * frequency)
    total = np.zeros(np.broadcast_shapes(delay.shape, (len(coefficients), 1)), dtype=np.complex128)
    for column in coefficients.T[::-1]:
        total += column[:, None]
        total *= delay
    total += 1
    return np.asarray(1 / np.where(total == 0, 1e-30, total))


def frozen_poles(coefficients: Floats, resolution: float = 0.0) -> Poles:
    """`resolution` is the narrowest half-width of a peak that the record could show."""
    roots = _roots(coefficients)
    paired = roots.imag > 0
    logarithm: NDArray[np.complex128] = np.log(np.where(paired, roots, 1j))
    rank = np.argsort(np.where(paired, np.abs(logarithm), np.inf), axis=1)[:, : roots.shape[1] // 2]
    logarithm = np.take_along_axis(logarithm, rank, axis=1)
    absent = np.where(np.take_along_axis(paired, rank, axis=1), 0.0, np.nan)
    return Poles(
        np.abs(logarithm) / (2 * np.pi) + absent,
        -logarithm.real / np.abs(logarithm) + absent,
        _sharpness_db(coefficients, logarithm, resolution) + absent,
    )


def _roots(coefficients: Floats) -> NDArray[np.complex128]:
    distinct, place = np.unique(coefficients, axis=0, return_inverse=True)
    order = coefficients.shape[1]
    companion = np.tile(np.eye(order, k=-1), (len(distinct), 1, 1))
    companion[:, :1] = -distinct[:, None]
    return np.linalg.eigvals(companion).astype(np.complex128)[place.ravel()]


def _sharpness_db(coefficients: Floats, pole: NDArray[np.complex128], resolution: float) -> Floats:
    centre, width = pole.imag / (2 * np.pi), np.maximum(np.abs(pole.real) / (2 * np.pi), resolution)

    def level(frequency: Floats) -> Floats:
        return np.abs(frequency_response(coefficients, np.clip(frequency, 0, 0.5)))

    def fall(side: int) -> Floats:
        flank = np.array([level(centre + side * offset) for offset in offsets]) / peak
        # A valley that lies beyond a higher peak belongs to that peak.
        beyond = np.maximum.accumulate(flank) > 1.1
        return np.asarray(np.where(beyond, 1.0, flank).min(axis=0))

    peak = level(centre)
    offsets = [*(step * width for step in _FLANK), np.maximum(_FLANK[-1] * width, _FOOT * centre)]
    return np.asarray(-20 * np.log10(np.maximum(fall(-1), fall(1))))
