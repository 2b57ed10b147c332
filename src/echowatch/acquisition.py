"""What a sensor measured: the records that every layer shares."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Setup:
    """How a trace was taken. Sample 0 is `start_s` after the centre of the transmitted burst."""

    sample_rate_hz: float
    frequency_hz: float | None = None
    cycles: float | None = None
    wave_speed_m_s: float | None = None
    start_s: float = 0.0


@dataclass(frozen=True, slots=True)
class Trace:
    """One channel's waveform."""

    channel: str
    samples: Samples
    setup: Setup


@dataclass(frozen=True, slots=True)
class Acquisition:
    """The traces that one sensor took at one time, given in Unix seconds."""

    traces: tuple[Trace, ...]
    time: float | None = None
    temperature_c: float | None = None
    sequence: int | None = None
