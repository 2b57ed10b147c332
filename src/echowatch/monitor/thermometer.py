"""The thermometer, and how it relates to the temperature that the waveform shows."""

import math
from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles

_ERROR_C = 1.0
_AT_ODDS_C = 4.0
_BIN_C = 2.0
_COLDEST_C, _HOTTEST_C = -273.15, 900.0


def plausible_c(temperature_c: float | None) -> float | None:
    """A failed probe reads -999 or 9999, which is no temperature at all."""
    if temperature_c is None or not _COLDEST_C < temperature_c < _HOTTEST_C:
        return None
    return float(temperature_c)


@dataclass
class Thermometer:
    """A line from the waveform's temperature to the thermometer's, kept as running moments."""

    count: float = 0.0
    wave_c: float = 0.0
    measured_c: float = 0.0
    spread: float = 0.0
    joint: float = 0.0

    @property
    def slope(self) -> float:
        # The prior of 1 +- 0.5 carries a commissioning at one temperature.
        return (self.joint + 4 * _ERROR_C**2) / (self.spread + 4 * _ERROR_C**2)

    def expected_c(self, wave_c: float) -> float:
        return self.measured_c + self.slope * (wave_c - self.wave_c)

    def learn(self, wave_c: float, measured_c: float) -> None:
        self.count += 1
        offset_c = wave_c - self.wave_c
        self.wave_c += offset_c / self.count
        self.measured_c += (measured_c - self.measured_c) / self.count
        self.spread += offset_c * (wave_c - self.wave_c)
        self.joint += offset_c * (measured_c - self.measured_c)

    def agrees(self, wave_c: float, measured_c: float) -> bool:
        """Check a reading, and learn from it if it is close."""
        if self.count < 10:
            self.learn(wave_c, measured_c)
            return True
        reach_c = abs(wave_c - self.wave_c)
        doubt_c = reach_c * (0.02 + _ERROR_C / math.sqrt(self.spread + 4 * _ERROR_C**2))
        error_c = abs(measured_c - self.expected_c(wave_c))
        if error_c < 2 * _ERROR_C + 2 * doubt_c:
            self.learn(wave_c, measured_c)
        # A thermometer that stays put while the waveform moves teaches a slope near zero.
        stuck = reach_c > 20 and abs(self.slope) < 0.05
        return error_c < _AT_ODDS_C + 3 * doubt_c and not stuck


@dataclass
class Coverage:
    """How many readings have been learnt at each temperature."""

    first_bin: int
    counts: Doubles

    def add(self, temperature_c: float) -> None:
        position = math.floor(temperature_c / _BIN_C)
        if not self.counts.size:
            self.first_bin = position
        index = position - self.first_bin
        if not 0 <= index < self.counts.size:
            before, after = max(0, -index), max(0, index + 1 - self.counts.size)
            self.counts, self.first_bin = (
                np.pad(self.counts, (before, after)),
                self.first_bin - before,
            )
        self.counts[position - self.first_bin] += 1

    @property
    def centres_c(self) -> Doubles:
        return _BIN_C * (self.first_bin + 0.5 + np.arange(self.counts.size, dtype=np.float64))
