"""Bound what one reading can add to a score, so that bursts which fall alike raise no alarm.

A burst is new at each reading, and damage repeats. But now and then a few bursts meet at one place
and phase, and the more often they come, the more of them can.
"""

import math
from dataclasses import dataclass

from echowatch.monitor.noise import Surprise

_MEMORY = 64
_ALARMING = 17.0  # A young onset's score must be this far above chance.
_UNLIKELY = 1e-6  # Per reading.


@dataclass(slots=True)
class Interference:
    rate: float  # The part of recent readings that were odd.
    coincidence: float = 1.0  # The chance that bursts would repeat as the latest peaks have.

    def note(self, odd: bool) -> None:
        self.rate += (odd - self.rate) / _MEMORY

    def excess(self, surprise: Surprise, looks: float, caution: float) -> float:
        """The factor on a reading's variance that keeps its highest peak within bounds.

        Known damage can be restless, and bounding its peaks would hide a second defect.
        """
        peak, fresh = surprise.new_peak, surprise.fresh_new_peak
        self.coincidence = self.coincidence * fresh / (peak * looks) if peak > 1.5 * fresh else 1.0
        if self.coincidence * max(self.rate, 1 / _MEMORY) < _UNLIKELY:
            peak = fresh
        # For more bursts than this to meet is unlikely too.
        together = max(2, (2 + 3 * math.sqrt(self.rate)) / caution)
        return max(1.0, 2 * peak * together / (math.log(looks) + _ALARMING) - 1)
