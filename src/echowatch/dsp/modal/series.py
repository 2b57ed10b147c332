"""Filters on a plain series. They use NumPy alone, because scipy.signal is slow to import."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# After `decimate`, the spectrum is true up to this share of the new Nyquist frequency.
CLEAN_SHARE = 0.8
_HALF_LENGTH = 16
# The filter runs off the record for this many decimated samples at each end, to 60 dB.
SPOILT_SAMPLES = 13
_DRIFT_BLOCKS = 32


def decimate(samples: Floats, factor: int) -> Floats:
    """Every `factor`-th sample from the first, with aliases 100 dB down in the clean share.

    The filter's edge is centred on the new Nyquist frequency, so white noise stays nearly
    white and a model spends no poles on the filter.
    """
    if factor == 1:
        return samples
    half = _HALF_LENGTH * factor
    taps = np.sinc(np.arange(-half, half + 1) / factor) * np.kaiser(2 * half + 1, 10)
    padded = np.pad(samples, half, mode="reflect", reflect_type="odd")
    windows = sliding_window_view(padded, len(taps))[::factor]
    return np.asarray(np.einsum("ij,j->i", windows, taps / taps.sum()))


def moving_mean(values: Floats, half_width: int) -> Floats:
    """The mean over a centred window, which shrinks at the ends."""
    window = np.ones(2 * half_width + 1)
    inner = slice(half_width, half_width + len(values))
    return np.convolve(values, window)[inner] / np.convolve(np.ones(len(values)), window)[inner]


def without_drift(samples: Floats) -> Floats:
    """Less a cubic, fitted to the means of a few blocks."""
    edges = np.linspace(0, len(samples), min(_DRIFT_BLOCKS, len(samples)) + 1).astype(int)
    means = np.add.reduceat(samples, edges[:-1]) / np.diff(edges)
    drift = np.polynomial.Polynomial.fit((edges[:-1] + edges[1:] - 1) / 2, means, 3)
    return np.asarray(samples - drift(np.arange(len(samples))))


def lagged(samples: Floats, order: int) -> Floats:
    """A view whose rows are y[t], y[t-1], ..., y[t-order], from t = order."""
    return sliding_window_view(samples, order + 1)[:, ::-1]


def spectrogram(samples: Floats, window: int, columns: int, bins: int) -> tuple[Floats, Floats]:
    """Each Hann window's centre, in samples, and its power at `bins` steps from 0 to Nyquist."""
    starts = np.unique(np.linspace(0, len(samples) - window, columns).astype(int))
    taper = np.hanning(window + 2)[1:-1]
    spectra = np.fft.rfft(sliding_window_view(samples, window)[starts] * taper, 2 * (bins - 1))
    return starts + (window - 1) / 2, np.abs(spectra) ** 2 / (taper @ taper)
