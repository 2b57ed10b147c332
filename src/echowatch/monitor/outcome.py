"""What a channel monitor reports. Amplitudes are echo peaks, in the units of the samples."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray


class ChannelState(StrEnum):
    LEARNING = "learning"
    MONITORING = "monitoring"
    NOT_MONITORED = "not_monitored"


class Verdict(StrEnum):
    """What became of one reading."""

    BASELINE = "baseline"
    SCORED = "scored"
    HELD = "held"  # Odd. It counts later if the change persists, and never otherwise.
    REPEAT = "repeat"
    OUT_OF_RANGE = "out_of_range"
    NOT_FINITE = "not_finite"
    CLIPPED = "clipped"
    FLAT = "flat"
    NO_ECHO = "no_echo"
    NOISY = "noisy"
    WRONG_LENGTH = "wrong_length"
    WRONG_SETUP = "wrong_setup"


class AlarmKind(StrEnum):
    DAMAGE = "damage"
    DEAD = "dead"
    FROZEN = "frozen"
    CLIPPED = "clipped"
    COUPLING = "coupling"
    THERMOMETER = "thermometer"
    UNUSABLE = "unusable"


@dataclass(frozen=True, slots=True)
class Axis:
    """Where the cells of a residual or a score lie: cell i is at `start_s + i * step_s`."""

    start_s: float
    step_s: float
    cells: int
    frequency_hz: float
    burst_s: float
    wave_speed_m_s: float | None

    @property
    def times_s(self) -> NDArray[np.float64]:
        return self.start_s + self.step_s * np.arange(self.cells, dtype=np.float64)

    def distance_m(self, time_s: float) -> float | None:
        return None if self.wave_speed_m_s is None else self.wave_speed_m_s * time_s / 2


@dataclass(slots=True)
class Indication:
    """One located change, tracked over time. `number` counts from 0 within a baseline."""

    number: int
    arrival_s: float
    distance_m: float | None
    score: float
    first_reading: int
    onset_reading: int
    onset_time: float
    amplitude: float
    amplitude_low: float  # With amplitude_high, a 95% interval.
    amplitude_high: float
    sigmas: float  # The amplitude in noise deviations.
    phase_rad: float
    growth_per_year: float | None
    cross_section_percent: float | None
    widespread: bool  # The trace has also changed in many places behind this one.


@dataclass(frozen=True, slots=True)
class Trouble:
    """A sensor fault that is present now."""

    kind: AlarmKind
    onset_reading: int
    onset_time: float
    detail: str


# Not frozen, like Indication: freezing would add a twentieth to the cost of a reading.
@dataclass(slots=True)
class Outcome:
    """The result of one reading. The arrays are present when the verdict is `scored`."""

    reading: int
    time: float
    verdict: Verdict
    state: ChannelState
    reason: str | None = None  # Why the channel is not monitored.
    threshold: float | None = None
    peak_score: float | None = None
    residual: NDArray[np.complex64] | None = None  # A complex envelope, one value per cell.
    score: NDArray[np.float32] | None = None
    stretch: float | None = None
    gain: float | None = None
    indications: tuple[Indication, ...] = ()
    troubles: tuple[Trouble, ...] = ()


@dataclass(frozen=True, slots=True)
class Portrait:
    """What a channel has learnt, for display. The first three arrays have a value per cell."""

    axis: Axis
    baseline: NDArray[np.float32]  # The envelope's size.
    noise: NDArray[np.float32]
    detectable: NDArray[np.float32]  # The smallest echo found 95% of the time in 100 readings.
    coverage_c: NDArray[np.float32]  # Centres of the temperature bins; empty with no thermometer.
    coverage_readings: NDArray[np.int64]
