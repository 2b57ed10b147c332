"""Telling apart two modes so close that a whole-band model gives them one pole.

Such a pole wanders towards whichever mode is louder. The band around it is cut out and modelled
alone, where the modes lie far apart.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.polynomial import Polynomial

from echowatch.dsp.modal.candidates import Band, resonances, slowest_band
from echowatch.dsp.modal.series import Floats
from echowatch.dsp.modal.tracks import Mode, link, lowest_first
from echowatch.dsp.modal.tvar_selection import select_by_bic

_CLOSE = 0.15  # As a share of the frequency.
_FEWEST_BINS = 50
_DIMENSIONS = (0, 1, 2)
_MOST_ORDER = 16
_SHARP_DB = 2.5  # Each peak stands on the other's skirt.
_TOGETHER = 0.6  # One mode that jumps also makes two tracks, but not at the same time.
_VALLEY_SIGMAS = 3.0


def separate(bands: Sequence[Band], times_s: Floats, modes: list[Mode]) -> list[Mode]:
    tracks_hz = np.array([mode.frequency_hz for mode in modes])
    separated = []
    for number, mode in enumerate(modes):
        pair = _pair_around(bands, times_s, mode)
        nearest = {np.abs(tracks_hz - each.frequency_hz).mean(axis=1).argmin() for each in pair}
        separated += pair if nearest == {number} else [mode]
    return lowest_first(separated)


def _pair_around(bands: Sequence[Band], times_s: Floats, mode: Mode) -> list[Mode]:
    """The band moves with the mode's trend, so the model spends little on their common drift."""
    band = slowest_band(bands, (1 + _CLOSE) * mode.frequency_hz.max())
    duration_s = len(band.samples) / band.rate_hz
    bins = int(2 * _CLOSE * np.median(mode.frequency_hz) * duration_s)
    if bins < _FEWEST_BINS:
        return []
    rate_hz = 2 * bins / duration_s
    edge_hz = Polynomial.fit(times_s, mode.frequency_hz - rate_hz / 4, 2)
    cycles = edge_hz.integ()(np.arange(len(band.samples)) / band.rate_hz)
    spectrum = np.fft.fft(band.samples * np.exp(-2j * np.pi * cycles))[: bins + 1]
    narrow = Band(np.fft.irfft(spectrum), rate_hz, 0.02 * rate_hz, 0.48 * rate_hz)
    model = select_by_bic(narrow.samples, dimensions=_DIMENSIONS, highest_order=_MOST_ORDER)
    pair = link(resonances(narrow, model, times_s, sharp_db=_SHARP_DB), len(times_s))
    if len(pair) != 2 or np.mean(pair[0].seen & pair[1].seen) < _TOGETHER:
        return []
    low, high = (float(np.median(each.frequency_hz)) * duration_s for each in pair)
    real = _has_valley(np.abs(spectrum) ** 2, low, high)
    return [_shifted(each, edge_hz(times_s)) for each in pair] if real else []


def _has_valley(power: Floats, low: float, high: float) -> bool:
    """Whether the periodogram dips between these bins by more than one ragged peak would."""
    width = max(1, round((high - low) / 3))
    first, middle, last = (
        power[max(0, round(centre - width / 2)) :][:width].mean()
        for centre in (low, (low + high) / 2, high)
    )
    return bool(min(first, last) > middle * math.exp(_VALLEY_SIGMAS * math.sqrt(2 / width)))


def _shifted(mode: Mode, shift_hz: Floats) -> Mode:
    frequency_hz = mode.frequency_hz + shift_hz
    return Mode(frequency_hz, mode.damping * mode.frequency_hz / frequency_hz, mode.seen)
