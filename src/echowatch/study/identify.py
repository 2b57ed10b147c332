"""Time-varying models of one record, from Python or from files."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from echowatch.acquisition import Acquisition, Setup, Trace
from echowatch.dsp.modal.series import Floats
from echowatch.errors import InputError
from echowatch.study.identify_result import Choices, Ensemble, Identification

__all__ = ["Choices", "Ensemble", "Identification", "identify"]

FEWEST_SAMPLES = 48
MOST_SAMPLES = 2**24


def identify(
    samples: ArrayLike, setup: Setup | float, model: str = "tvar", choices: Choices | None = None
) -> Identification:
    """Fit "tvar" to a vibration record or "tar" to a waveform. `setup` may be a sample rate."""
    choices = choices or Choices()
    record, setup = gated(samples, setup, choices, skip_burst=model == "tar")
    # Each model is imported alone: tvar needs no numba, which is slow to import.
    if model == "tar":
        from echowatch.study.identify_tar import identify_tar

        return identify_tar(record, setup, choices)
    if model == "tvar":
        from echowatch.study.identify_tvar import identify_tvar

        return identify_tvar(record, setup, choices)
    raise InputError(f"the model must be tar or tvar, not {model!r}")


def gated(
    samples: ArrayLike, setup: Setup | float, choices: Choices, skip_burst: bool
) -> tuple[Floats, Setup]:
    """A checked record, without its offset or what comes before the gate."""
    setup = setup if isinstance(setup, Setup) else Setup(setup)
    record = np.asarray(samples, dtype=np.float64)
    if not 0 < setup.sample_rate_hz < math.inf:
        raise InputError(f"the sample rate must be a positive number, not {setup.sample_rate_hz}")
    if record.ndim != 1:
        raise InputError(f"a record is one row of samples, not an array of shape {record.shape}")
    if not np.isfinite(record).all():
        raise InputError(f"sample {np.argmin(np.isfinite(record))} is not a finite number")
    gate_s = choices.gate_s
    if gate_s is None and skip_burst and setup.frequency_hz and setup.cycles:
        gate_s = setup.cycles / setup.frequency_hz / 2  # Until then, a disc hears crosstalk.
    skipped = 0.0 if gate_s is None else (gate_s - setup.start_s) * setup.sample_rate_hz
    first = math.ceil(min(max(skipped, 0), len(record)))
    record = record[first:]
    if not FEWEST_SAMPLES * (choices.decimate or 1) <= len(record) <= MOST_SAMPLES:
        raise InputError(
            f"a model takes from {FEWEST_SAMPLES} to {MOST_SAMPLES} samples after the gate and "
            f"decimation, and there are {len(record) // (choices.decimate or 1)}"
        )
    start_s = setup.start_s + first / setup.sample_rate_hz
    record = record - record[0]  # This leaves a constant record at exactly zero.
    return record - record.mean(), replace(setup, start_s=start_s)


@dataclass(frozen=True)
class Reading:
    trace: Trace
    temperature_c: float | None


def readings_of(acquisitions: Iterable[Acquisition], channel: str | None) -> Iterable[Reading]:
    """The readings of the channel with this name, in any letter case, or else of the first."""
    names: dict[str, None] = {}
    found = False
    for acquisition in acquisitions:
        names |= dict.fromkeys(trace.channel for trace in acquisition.traces)
        channel = channel or next(iter(names))
        alike = [t for t in acquisition.traces if t.channel.casefold() == channel.casefold()]
        if alike:
            found = True
            trace = min(alike, key=lambda trace: trace.channel != channel)
            yield Reading(trace, acquisition.temperature_c)
    if not found:
        raise InputError(f"there is no channel {channel!r}; there are: {', '.join(names)}")
