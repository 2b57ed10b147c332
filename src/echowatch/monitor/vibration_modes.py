"""The frequencies that one reading gives to the watch on a channel's modes."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from echowatch.acquisition import Samples
from echowatch.dsp.modal.candidates import Band, slowest_band
from echowatch.dsp.modal.frozen import frozen_poles
from echowatch.dsp.modal.ladder import fit_ladder, ladder_modes
from echowatch.dsp.modal.series import SPOILT_SAMPLES, Floats, decimate
from echowatch.dsp.modal.tar import fit_tar
from echowatch.dsp.modal.waveform import decimated_band

_FEWEST_SAMPLES = 200
_MOST_SAMPLES = 2**20  # The rest of a longer record is left out.
_INSTANTS = 48
_DIMENSIONS = (0, 1, 2)  # A reading is short beside any change of temperature.
_LEAST_SEEN = 0.5
_TONE_SHARE = 0.85
_TONE_BINS = 8
_PADDING = 8

_TAR_ORDER = 6
_TAR_FORGETTING = 0.9
_TAR_SAMPLES_PER_CYCLE = 8


@dataclass(frozen=True)
class Record:
    samples: Samples
    rate_hz: float
    burst_hz: float | None = None  # Only a guided wave has one.


@dataclass(frozen=True)
class Measured:
    """The modes of one reading, lowest first."""

    order: int = 0
    frequency_hz: Floats = field(default_factory=lambda: np.empty(0))
    damping: Floats = field(default_factory=lambda: np.empty(0))
    # Which are steady tones, as a machine or the mains gives.
    tone: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, dtype=bool))


def measure_modes(record: Record) -> Measured:
    samples = record.samples[:_MOST_SAMPLES].astype(np.float64)
    if len(samples) < _FEWEST_SAMPLES:
        return Measured()
    if record.burst_hz is None:
        return _by_tvar(samples - samples.mean(), record.rate_hz)
    return _by_tar(samples - samples.mean(), record.rate_hz, record.burst_hz)


def _by_tvar(samples: Floats, rate_hz: float) -> Measured:
    times_s = np.linspace(0, (len(samples) - 1) / rate_hz, _INSTANTS)
    ladder = fit_ladder(decimated_band(samples, rate_hz, 1), _DIMENSIONS)
    modes = [mode for mode in ladder_modes(ladder, times_s) if mode.seen.mean() >= _LEAST_SEEN]
    frequency_hz = np.array([mode.frequency_hz[mode.seen].mean() for mode in modes])
    bands = [rung.band for rung in ladder]
    return Measured(
        max(rung.model.order for rung in ladder),
        frequency_hz,
        np.array([mode.damping[mode.seen].mean() for mode in modes]),
        np.array([_is_tone(slowest_band(bands, hz), hz) for hz in frequency_hz], dtype=bool),
    )


def _is_tone(band: Band, frequency_hz: float) -> bool:
    """Whether one steady sinusoid holds nearly all the power around this frequency.

    Low damping would not tell, because noise makes a faint tone look damped.
    """
    size = _PADDING * len(band.samples)
    centre, reach = round(size * frequency_hz / band.rate_hz), _PADDING * _TONE_BINS
    power = np.abs(np.fft.rfft(band.samples, size)[max(0, centre - reach) : centre + reach]) ** 2
    return bool(_PADDING * power.max() > _TONE_SHARE * power.sum())


def _by_tar(samples: Floats, rate_hz: float, burst_hz: float) -> Measured:
    """The three frozen frequencies of the paper's order 6, averaged where the wave is strong.

    Nothing is selected from the reading, so that one reading can be compared with the next.
    """
    factor = max(1, round(min(rate_hz / (_TAR_SAMPLES_PER_CYCLE * burst_hz), len(samples) / 100)))
    record = decimate(samples, factor)[SPOILT_SAMPLES:-SPOILT_SAMPLES]
    model = fit_tar(record, _TAR_ORDER, _TAR_FORGETTING)
    poles = frozen_poles(model.coefficients)
    weight = record[model.at_sample.astype(int)] ** 2 * np.isfinite(poles.frequency).all(axis=1)
    if not weight.any():
        return Measured()
    frequency, damping = (
        weight @ np.nan_to_num(each) / weight.sum() for each in (poles.frequency, poles.damping)
    )
    return Measured(_TAR_ORDER, frequency * rate_hz / factor, damping, np.zeros(len(damping), bool))
