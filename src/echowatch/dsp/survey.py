"""The facts about a raw trace that the quality gate decides on."""

import numpy as np

from echowatch.dsp.arrays import Singles
from echowatch.dsp.compile import kernel

# Beyond these, single precision cannot hold the squares. As bits, which sort like the values.
_SMALLEST, _LARGEST = np.array([1e-12, 1e12], np.float32).view(np.uint32).tolist()


@kernel
def survey(samples: Singles, first: int) -> tuple[bool, bool, int, int, int, int]:
    """Return whether the trace is finite, whether it is flat, its ties, a fingerprint, and keys
    to its lowest and highest values.

    Ties are the samples that equal the highest or the lowest value. Samples before `first` count
    for finiteness and the fingerprint only.
    """
    bits = samples.view(np.uint32)
    magnitude, fingerprint = np.uint32(0), np.uint64(0)
    for i in range(bits.size):
        magnitude = max(magnitude, np.uint32(bits[i] & np.uint32(0x7FFFFFFF)))
        fingerprint += np.uint64(bits[i]) * np.uint64(np.uint32(i * 2654435761 + 1))

    # Flipping a negative float's low bits makes all floats sort as integers, which vectorises.
    signed = samples[first:].view(np.int32)
    keys = np.empty(signed.size, np.int32)
    low, high = np.int32(2**31 - 1), np.int32(-(2**31))
    for i in range(keys.size):
        key = np.int32(signed[i] ^ np.int32(np.int32(signed[i] >> 31) & 0x7FFFFFFF))
        keys[i] = key
        low, high = min(low, key), max(high, key)
    ties = np.int32(0)
    for i in range(keys.size):
        ties = np.int32(ties + ((keys[i] == low) | (keys[i] == high)))
    # The keys of -0.0 and 0.0 differ by one.
    flat = np.int64(high) - np.int64(low) <= 1
    return (
        bool(magnitude < _LARGEST),
        bool(flat or magnitude < _SMALLEST),
        int(ties),
        int(fingerprint >> np.uint64(1)),
        int(low),
        int(high),
    )


@kernel
def rail_visits(samples: Singles) -> tuple[int, float]:
    """Count the separate visits to the extreme values, and the converter steps between them."""
    low = high = samples[0]
    for value in samples:
        low, high = min(low, value), max(high, value)
    visits, step = 0, np.inf
    for i in range(1, samples.size):
        if samples[i] != samples[i - 1]:
            step = min(step, abs(samples[i] - samples[i - 1]))
            visits += samples[i] == low or samples[i] == high
    return visits, float(high - low) / step
