"""What a user may choose about detection on one channel."""

from dataclasses import dataclass
from enum import StrEnum

from echowatch.errors import InputError

FEWEST_BASELINES = 10
MOST_BASELINES = 5000


class Method(StrEnum):
    DEFAULT = "default"
    CLASSIC = "classic"
    OBS = "obs"


@dataclass(frozen=True, slots=True)
class ReferenceEcho:
    """A reflector of known size, which turns amplitudes into percent of cross-section."""

    distance_m: float
    reflection_percent: float
    attenuation_db_m: float = 0.0


@dataclass(frozen=True, slots=True)
class Options:
    """Detector settings. `threshold` overrides the one derived from the false-alarm budget."""

    method: Method = Method.DEFAULT
    baselines: int = 100
    false_alarms_per_year: float = 0.01
    threshold: float | None = None
    # Arrivals before this time are crosstalk or the transmitter ringing down.
    gate_s: float | None = None
    reference_echo: ReferenceEcho | None = None

    def __post_init__(self) -> None:
        problems = []
        if not FEWEST_BASELINES <= self.baselines <= MOST_BASELINES:
            problems.append(f"baselines must be from {FEWEST_BASELINES} to {MOST_BASELINES}")
        if not 0 < self.false_alarms_per_year <= 1000:
            problems.append("false_alarms_per_year must be above 0 and at most 1000")
        if self.threshold is not None and not self.threshold > 0:
            problems.append("threshold must be above 0")
        if problems:
            raise InputError("; ".join(problems))
