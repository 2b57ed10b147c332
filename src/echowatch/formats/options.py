"""What a user tells the readers, because a file cannot."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

from echowatch.errors import InputError

DateOrder = Literal["dmy", "mdy"]
SETUP_FIELDS = ("sample_rate_hz", "frequency_hz", "cycles", "wave_speed_m_s", "start_s")


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """A value given here replaces the one in the file."""

    sample_rate_hz: float | None = None
    frequency_hz: float | None = None
    cycles: float | None = None
    wave_speed_m_s: float | None = None
    start_s: float | None = None
    temperature_log: Path | None = None
    timezone: str | None = None
    date_order: DateOrder | None = None

    def __post_init__(self) -> None:
        for name, value in self.setup_overrides().items():
            check_setup_value(name, value, f"--{name.replace('_', '-')}")
        self.zone()

    def zone(self) -> ZoneInfo | None:
        """None stands for this machine's zone, as it does in `datetime`."""
        try:
            return ZoneInfo(self.timezone) if self.timezone else None
        except (KeyError, ValueError, OSError) as error:
            raise InputError(
                f"--timezone {self.timezone!r} is unknown; give a name such as UTC or Europe/Oslo"
            ) from error

    def setup_overrides(self) -> dict[str, float]:
        return {name: value for name in SETUP_FIELDS if (value := getattr(self, name)) is not None}


def check_setup_value(name: str, value: float, called: str) -> None:
    if not math.isfinite(value):
        raise InputError(f"{called} must be a finite number, not {value}")
    if value <= 0 and name != "start_s":
        raise InputError(f"{called} must be above zero, not {value:g}")
