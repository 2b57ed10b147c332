"""From a false-alarm budget to a threshold."""

import math
from dataclasses import dataclass

from echowatch.dsp.compile import kernel

HOUR_S = 3600.0
YEAR_S = 365.25 * 24 * HOUR_S
# Chance crossings of a threshold h come at this many times exp(-h) per independent cell and
# reading. Onsets and the peaks between cells add looks; benchmarks/qualification.py checks it.
_CROSSINGS, _DISCOUNTED_CROSSINGS = 12.0, 4.5
_YOUTH, _YOUNG_READINGS = 0.18, 64
_MARGIN = 2.0  # A budget is a ceiling, so aim under it.
_LONGEST_INTERVAL_S = 14 * 24 * HOUR_S


@kernel
def youth_discount(age: int) -> float:
    """The divisor of a score whose onset is so many readings old.

    Young onsets hold fresh noise at every reading, and would spend nine tenths of the budget. What
    they alone can find is large, and barely delayed. The small defects need the old ones.
    """
    return 1 + _YOUTH * max(0.0, 1 - age / _YOUNG_READINGS)


def derive_threshold(
    false_alarms_per_year: float, interval_s: float, looks: float, discounted: bool = False
) -> float:
    """`looks` is the number of independent cells in a reading; see also `youth_discount`."""
    crossings = _DISCOUNTED_CROSSINGS if discounted else _CROSSINGS
    per_year = _MARGIN * crossings * looks * YEAR_S / interval_s
    return math.ceil(10 * math.log(max(per_year / false_alarms_per_year, 1e4))) / 10


@dataclass(slots=True)
class Cadence:
    """The mean time between readings, which a wrong clock does not move."""

    interval_s: float = HOUR_S
    intervals: int = 0
    last_time: float = math.nan
    late: bool = False

    def note(self, time: float) -> None:
        elapsed_s, self.last_time = time - self.last_time, time
        # The step forward after a late reading covers time that was counted already.
        was_late, self.late = self.late, elapsed_s < 0
        if 0 < elapsed_s <= _LONGEST_INTERVAL_S and not was_late:
            self.intervals += 1
            # One outage should not lower the threshold, but a daily gap between bursts should.
            elapsed_s = min(max(elapsed_s, 1.0), max(24 * HOUR_S, 4 * self.interval_s))
            self.interval_s += (elapsed_s - self.interval_s) / min(self.intervals, 1000)
