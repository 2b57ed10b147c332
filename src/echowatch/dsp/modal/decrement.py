"""Random decrement with a time-domain fit: the modes of a stationary record, with no AR model."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echowatch.dsp.modal.series import Floats

_LAGS = 120


def free_decay(samples: Floats, length: int) -> Floats:
    """The mean of what follows each sample past one deviation, negated where that is negative.

    The random force averages out, and the response to the starting state is left.
    """
    starts = samples[: len(samples) - length + 1]
    trigger = np.sign(starts) * (np.abs(starts) >= starts.std())
    return np.asarray(np.correlate(samples, trigger) / np.abs(trigger).sum())


def decay_modes(decay: Floats, count: int) -> tuple[Floats, Floats]:
    """Frequency, in cycles per sample, and damping of the `count` strongest decaying sinusoids.

    Ibrahim's time-domain method: the eigenvalues of the matrix that advances the decay by one
    sample. A singular value decomposition first leaves the noise out.
    """
    # Measurement noise is correlated with the trigger at lag 0 alone.
    hankel = sliding_window_view(decay[1:], len(decay) // 2)
    states = np.linalg.svd(hankel, full_matrices=False)[0][:, : 2 * count]
    roots = np.linalg.eigvals(np.linalg.lstsq(states[:-1], states[1:])[0])
    poles = np.log(roots[roots.imag > 0])
    poles = poles[np.argsort(np.abs(poles))]
    return np.abs(poles) / (2 * np.pi), -poles.real / np.abs(poles)


def stationary_mode(samples: Floats, frequency: float, count: int) -> tuple[float, float] | None:
    """Frequency and damping of the mode nearest `frequency`, of `count` or so in the record."""
    length = min(max(_LAGS, round(6 / frequency)), len(samples) // 4)
    found, damping = decay_modes(free_decay(samples, length), count + 1)
    near = np.flatnonzero(np.abs(found / frequency - 1) < 0.2)
    if not len(near):
        return None
    nearest = near[np.abs(found[near] - frequency).argmin()]
    return float(found[nearest]), float(damping[nearest])
