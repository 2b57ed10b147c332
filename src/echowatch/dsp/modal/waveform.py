"""Getting a waveform ready for one model: where it starts, and how far it can be decimated."""

import numpy as np

from echowatch.dsp.modal.candidates import Band
from echowatch.dsp.modal.series import CLEAN_SHARE, Floats, decimate, moving_mean

_SAMPLES_PER_CYCLE = 8  # The paper models 250 kHz at 2 MHz.
_FEWEST_SAMPLES = 100
_ARRIVED = 0.02
_POWER_KEPT = 0.999
_ABOVE_THE_FLOOR = 4.0
_CLEARLY_ABOVE = 20.0
_FAINTEST = 2e-5


def first_arrival(samples: Floats) -> int:
    """The end of the time of flight, which holds no dynamics."""
    size = np.abs(samples - np.median(samples))
    return max(0, min(int(np.argmax(size >= _ARRIVED * size.max())), len(size) - _FEWEST_SAMPLES))


def decimated_band(samples: Floats, rate_hz: float, factor: int | None = None) -> Band:
    factor = factor or decimation_factor(samples)
    high_hz = rate_hz / (2 * factor) * (CLEAN_SHARE if factor > 1 else 1.0)
    return Band(decimate(samples, factor), rate_hz / factor, 0.0, high_hz)


def decimation_factor(samples: Floats) -> int:
    """The largest that keeps the signal's band, and eight samples in a typical cycle."""
    # A record may start or end at full swing, and the jump would spread over the whole band.
    inwards = np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1])
    taper = np.sin(np.pi / 2 * np.minimum(20 * inwards / len(samples), 1)) ** 2
    power = np.abs(np.fft.rfft((samples - samples.mean()) * taper)) ** 2
    smooth = moving_mean(power, 7)
    power[smooth < _ABOVE_THE_FLOOR * np.median(smooth)] = 0
    if not power[1:].any():
        return 1
    share = np.cumsum(power[1:]) / power[1:].sum()
    middle, top = (np.searchsorted(share, [0.5, _POWER_KEPT]) + 1) / len(samples)
    # A weak mode may hold less than the power left out, and still stand far above the noise.
    clear = smooth > max(_FAINTEST * smooth.max(), _CLEARLY_ABOVE * np.median(smooth))
    top = max(top, np.flatnonzero(clear).max(initial=0) / len(samples))
    limits = round(1 / (_SAMPLES_PER_CYCLE * middle)), CLEAN_SHARE / (2 * top)
    return max(1, int(min(*limits, len(samples) / _FEWEST_SAMPLES)))
