"""What the plant does to measurements, and what goes wrong with sensors."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

DRIFT_READINGS = 1100


@dataclass(frozen=True)
class Conditions:
    """Nuisances that are always present. The defaults are a working plant's."""

    thermometer: bool = True
    thermometer_error_c: float = 0.3
    # Per DRIFT_READINGS. Each keeps this pace, turns at random and stays within five times it.
    gain_drift: float = 0.02
    phase_drift_deg: float = 2.0
    jitter_samples: float = 0.1
    interference_rate: float = 0.005
    repeat_rate: float = 0.0
    # Deviations, in noise sigmas, of two more noises: one that groups of about five readings
    # share, and one that takes about 500 readings to change.
    grouped_sigmas: float = 0.0
    wander_sigmas: float = 0.0


PLANT = Conditions()
LABORATORY = Conditions(
    thermometer_error_c=0, gain_drift=0, phase_drift_deg=0, jitter_samples=0, interference_rate=0
)
HARSH = Conditions(thermometer=False, repeat_rate=0.04, grouped_sigmas=1.0, wander_sigmas=1.0)


class FaultKind(StrEnum):
    DEAD = "dead"  # Zeros.
    DISCONNECTED = "disconnected"  # The amplifier's noise and nothing else.
    FROZEN = "frozen"
    CLIPPED = "clipped"
    COUPLING = "coupling"
    THERMOMETER_STUCK = "thermometer_stuck"
    THERMOMETER_OFFSET = "thermometer_offset"


@dataclass(frozen=True)
class Onset:
    """A change that starts at reading `onset` and is complete after `growth_readings`."""

    onset: int = 0
    growth_readings: int = 1

    def progress(self, readings: NDArray[np.int64]) -> NDArray[np.float64]:
        return np.clip((readings - self.onset + 1) / self.growth_readings, 0.0, 1.0)


@dataclass(frozen=True, kw_only=True)
class Fault(Onset):
    """A sensor fault, which is mended at reading `until`."""

    kind: FaultKind
    until: int | None = None
    channels: tuple[str, ...] | None = None  # None means all.
    # The part of the signal left by lost coupling, or of its peak left by clipping.
    remaining: float = 0.3
    offset_c: float = 8.0

    def progress(self, readings: NDArray[np.int64]) -> NDArray[np.float64]:
        progress = super().progress(readings)
        return progress if self.until is None else progress * (readings < self.until)
