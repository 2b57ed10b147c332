"""Array types, and the layout of an envelope.

An envelope is stored flat: the real parts of all its cells, then the imaginary parts. Loops over
that layout vectorise, and the real dot product of two envelopes is their complex one's real part.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from echowatch.dsp.compile import kernel

Floats = NDArray[np.floating[Any]]
Singles = NDArray[np.float32]
Doubles = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


@kernel
def to_complex(envelope: Floats) -> NDArray[np.complex64]:
    cells = envelope.size // 2
    values = np.empty(cells, np.complex64)
    for i in range(cells):
        values[i] = complex(envelope[i], envelope[cells + i])
    return values


def to_flat(values: NDArray[np.complexfloating[Any, Any]]) -> Floats:
    return np.concatenate([values.real, values.imag], axis=-1)


def power(envelope: Floats) -> Floats:
    """The squared size of each cell."""
    cells = envelope.shape[-1] // 2
    return envelope[..., :cells] ** 2 + envelope[..., cells:] ** 2


@kernel
def dot(left: Floats, right: Floats) -> float:
    total = left.dtype.type(0)
    for i in range(left.size):
        total += left[i] * right[i]
    return float(total)


@kernel
def add_scaled(target: Floats, scale: float, source: Floats) -> None:
    factor = target.dtype.type(scale)
    for i in range(target.size):
        target[i] += factor * source[i]


@kernel
def copy_into(target: Singles, source: Singles) -> None:
    """Fill the start of the target. Assigning to a slice is far slower, to compile and to run."""
    for i in range(source.size):
        target[i] = source[i]


@kernel
def divide(envelope: Singles, gain: complex) -> Singles:
    cells, inverse = envelope.size // 2, 1 / gain
    a, b = np.float32(inverse.real), np.float32(inverse.imag)
    result = np.empty(2 * cells, np.float32)
    real, imag, result_imag = envelope[:cells], envelope[cells:], result[cells:]
    for i in range(cells):
        result[i] = real[i] * a - imag[i] * b
    for i in range(cells):
        result_imag[i] = real[i] * b + imag[i] * a
    return result


@kernel
def largest(values: Singles) -> float:
    """The maximum of values that are not negative, whose bits sort as integers and so vectorise."""
    bits = values.view(np.int32)
    top = np.int32(0)
    for i in range(bits.size):
        top = max(top, bits[i])
    return float(np.int32(top).view(np.float32))
