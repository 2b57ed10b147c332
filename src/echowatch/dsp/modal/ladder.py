"""The modes of a vibration record, from TVAR models at a ladder of sample rates.

A model resolves modes well only in the top two octaves or so of its band. So the record is
decimated by four again and again, and each rung answers for its own part of the spectrum.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from echowatch.dsp.modal.candidates import Band, Candidates, resonances, slowest_band
from echowatch.dsp.modal.close_modes import separate
from echowatch.dsp.modal.series import CLEAN_SHARE, Floats, decimate
from echowatch.dsp.modal.tracks import Mode, link
from echowatch.dsp.modal.tvar import FLOOR, Tvar
from echowatch.dsp.modal.tvar_selection import DIMENSIONS, select_by_bic
from echowatch.dsp.modal.zoom import refine

_STEP = 4
_FEWEST_SAMPLES = 400
_OVERLAP = 0.8
_RUNGS_DIFFER = 0.04
_FEWEST_BINS = 4
_STEADY = 0.7
_LEAST_RISE = 1.7  # A lone resonance stands 7 times above these flanks.


@dataclass(frozen=True)
class Rung:
    band: Band
    model: Tvar


def fit_ladder(top: Band, dimensions: Sequence[int] = DIMENSIONS) -> list[Rung]:
    """From the highest rate down."""
    floor = FLOOR * float(np.mean(top.samples**2))
    return [Rung(band, select_by_bic(band.samples, floor, dimensions)) for band in _bands(top)]


def ladder_modes(ladder: Sequence[Rung], times_s: Floats) -> list[Mode]:
    found = [resonances(rung.band, rung.model, times_s) for rung in ladder]
    for step, lower in enumerate(ladder[1:]):
        found[step] = _second_best(found[step], lower.band.high_hz)
    modes = link(Candidates.joined(found), len(times_s))
    bands = [rung.band for rung in ladder]
    modes = refine(bands, times_s, separate(bands, times_s, modes))
    return [mode for mode in modes if not _is_ripple(bands, times_s, mode)]


def _is_ripple(bands: Sequence[Band], times_s: Floats, mode: Mode) -> bool:
    """Beside a strong tone, a model's spectrum has peaks that the record's own does not."""
    if mode.seen.mean() < _STEADY:
        return False  # A mode that rings only now and then is lost in the whole record's spectrum.
    half_width_hz = float(np.median(mode.damping * mode.frequency_hz))
    band = slowest_band(bands, mode.frequency_hz.max() + 4 * half_width_hz)
    sample_s = np.arange(len(band.samples)) / band.rate_hz
    cycles = np.cumsum(np.interp(sample_s, times_s, mode.frequency_hz)) / band.rate_hz
    power = np.abs(np.fft.fft(band.samples * np.exp(-2j * np.pi * cycles))) ** 2
    half = max(_FEWEST_BINS, round(half_width_hz * sample_s[-1]))
    below, peak, above = (
        power.take(np.arange(-half, half + 1) + side * half, mode="wrap").mean()
        for side in (-3, 0, 3)
    )
    return bool(peak < _LEAST_RISE * min(below, above))


def _second_best(poles: Candidates, below_hz: float) -> Candidates:
    """Where the next rung sees a mode too, it resolves it better."""
    shared = poles.frequency_hz < below_hz
    blur_hz = np.maximum(poles.blur_hz, shared * _RUNGS_DIFFER * poles.frequency_hz)
    return replace(poles, worth=poles.worth * np.where(shared, 0.9, 1.0), blur_hz=blur_hz)


def _bands(top: Band) -> Iterator[Band]:
    samples, rate_hz, high_hz = top.samples, top.rate_hz, top.high_hz
    while len(samples) >= _STEP * _FEWEST_SAMPLES:
        next_hz = CLEAN_SHARE * rate_hz / (2 * _STEP)
        yield Band(samples, rate_hz, _OVERLAP * next_hz, high_hz)
        samples, rate_hz, high_hz = decimate(samples, _STEP), rate_hz / _STEP, next_hz
    yield Band(samples, rate_hz, 0.0, high_hz)
