"""What the alarm rules conclude about a whole sensor."""

from dataclasses import dataclass
from enum import StrEnum

from echowatch.monitor.outcome import AlarmKind


@dataclass(frozen=True, slots=True)
class Finding:
    """The facts behind one alarm. `number` counts from 0 within a sensor and is never reused."""

    number: int
    kind: AlarmKind
    channel: str  # The channel with the best evidence; the reading numbers are its own.
    channels: tuple[str, ...]
    reading: int
    time: float
    onset_reading: int
    onset_time: float
    detail: str = ""
    active: bool = True  # False once a sensor fault has gone, or after a new baseline.
    arrival_s: float | None = None
    distance_m: float | None = None
    score: float | None = None
    amplitude: float | None = None
    amplitude_low: float | None = None
    amplitude_high: float | None = None
    called_amplitude: float | None = None  # Its size when it last called for attention.
    sigmas: float | None = None
    growth_per_year: float | None = None
    cross_section_percent: float | None = None
    clock_hour: float | None = None
    x_m: float | None = None
    y_m: float | None = None
    landmark: str | None = None


class Change(StrEnum):
    RAISED = "raised"
    REFINED = "refined"  # Better figures, and no news.
    GREW = "grew"
    CLEARED = "cleared"


@dataclass(frozen=True, slots=True)
class AlarmEvent:
    """`finding` replaces the earlier one with the same number."""

    change: Change
    finding: Finding
