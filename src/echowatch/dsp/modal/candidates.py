"""Which of a model's poles may be physical."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from echowatch.dsp.modal.frozen import Poles, frozen_poles
from echowatch.dsp.modal.presence import Presence
from echowatch.dsp.modal.series import Floats, without_drift
from echowatch.dsp.modal.tvar import Tvar

_SHARP_DB = 5.0
_MOST_DAMPING = 0.25
_FEWEST_CYCLES = 4
_SHORTEST_MEMORY = 40
_LONGEST_BURST = 200  # A model with a longer memory usually describes something steady.


@dataclass(frozen=True)
class Band:
    """A record at one sample rate, and the frequencies that a model of it answers for."""

    samples: Floats
    rate_hz: float
    low_hz: float
    high_hz: float


def slowest_band(bands: Sequence[Band], frequency_hz: float) -> Band:
    """Of bands in falling order of rate, the last that reaches this frequency."""
    return [bands[0], *(band for band in bands if band.high_hz >= frequency_hz)][-1]


@dataclass(frozen=True)
class Candidates:
    """A flat list of poles."""

    instant: NDArray[np.intp]
    frequency_hz: Floats
    damping: Floats
    worth: Floats  # The share of the record that the pole accounts for.
    blur_hz: Floats  # Another pole this near is the same mode seen twice.

    @staticmethod
    def joined(parts: list[Candidates]) -> Candidates:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return Candidates(*map(np.concatenate, columns))


def resonances(
    band: Band,
    model: Tvar,
    times_s: Floats,
    coefficients: Floats | None = None,
    sharp_db: float = _SHARP_DB,
) -> Candidates:
    """The poles that make a sharp peak where the record has energy.

    `coefficients`, a row for each time, replace the model's own.
    """
    at_sample = times_s * band.rate_hz
    coefficients = model.coefficients(at_sample) if coefficients is None else coefficients
    resolution = _resolution(len(band.samples) / (model.dimension + 1))
    poles = frozen_poles(coefficients, resolution)
    sounding = Presence(band.samples, at_sample, poles.frequency).sounding()
    return _listed(band, at_sample, poles, (poles.sharpness_db > sharp_db) & sounding, resolution)


def wave_poles(band: Band, coefficients: Floats, at_sample: Floats, memory: float) -> Candidates:
    """The same for a recursive model, whose short memory makes sharp poles of noise too.

    Poles within a burst's main lobe also count. Together they describe its spectrum, though
    none makes a peak of its own.
    """
    resolution = _resolution(memory)
    poles = frozen_poles(coefficients, resolution)
    presence = Presence(band.samples, at_sample, poles.frequency)
    resonant = (poles.sharpness_db > _SHARP_DB) & presence.sounding() & presence.above_noise()
    in_burst = presence.in_burst() & (memory < _LONGEST_BURST or presence.comes_and_goes())
    wanted = (resonant | in_burst) & (np.abs(poles.damping) < _MOST_DAMPING)
    # A model follows a sweeping tone with a cluster of poles, which stands for one mode.
    near = np.abs(poles.frequency[:, :, None] - poles.frequency[:, None]) < resolution
    weights = near * (wanted * presence.power())[:, None] + 1e-300
    frequency, damping = (
        np.sum(weights * np.nan_to_num(each)[:, None], axis=2) / weights.sum(axis=2)
        for each in (poles.frequency, poles.damping)
    )
    merged = Poles(frequency, damping, poles.sharpness_db)
    return _listed(band, at_sample, merged, wanted, resolution)


def _resolution(memory: float) -> float:
    """In cycles per sample, of a model that averages over this many samples."""
    return 1 / (2 * max(memory, _SHORTEST_MEMORY))


def _listed(
    band: Band, at_sample: Floats, poles: Poles, wanted: NDArray[np.bool_], resolution: float
) -> Candidates:
    frequency_hz = poles.frequency * band.rate_hz
    physical = (
        wanted
        & (np.abs(poles.damping) < _MOST_DAMPING)
        & (poles.frequency * len(band.samples) > _FEWEST_CYCLES)
        & (band.low_hz < frequency_hz)
        & (frequency_hz < band.high_hz)
    )
    instant = np.nonzero(physical)[0]
    frequency_hz, damping = frequency_hz[physical], poles.damping[physical]
    width_hz = frequency_hz * np.clip(np.abs(damping), 0.01, 0.08)
    blur_hz = np.maximum(width_hz, resolution * band.rate_hz)
    return Candidates(instant, frequency_hz, damping, _worth(band, at_sample)[instant], blur_hz)


def _worth(band: Band, at_sample: Floats) -> Floats:
    """Half by time and half by energy, so that the modes of a short ring-down still count."""
    edges = np.concatenate([[0], (at_sample[1:] + at_sample[:-1]) / 2, [len(band.samples)]])
    running = np.concatenate([[0], np.cumsum(without_drift(band.samples) ** 2)])
    energy = np.diff(np.interp(edges, np.arange(len(running)), running))
    return np.asarray((1 / len(energy) + energy / (energy.sum() or 1.0)) / 2)
