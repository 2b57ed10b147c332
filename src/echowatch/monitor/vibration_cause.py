"""Whether a change in the modes is the structure's doing or the thermometer's.

A crack can move the modes just as heating does, so their pattern alone never blames the
thermometer for a fall. It takes something that damage cannot do.
"""

from copy import deepcopy
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import compress

import numpy as np

from echowatch.dsp.arrays import Doubles
from echowatch.monitor.vibration_evidence import Evidence, Seen
from echowatch.monitor.vibration_trend import Trend

# In readings.
_FEWEST = 3
_STUCK_AFTER = 2
_COPY_EVERY = 8
_AGREES_FOR = 12
_LONGEST_WAIT = 24  # At hourly readings, a day's heating and cooling.
_REMEMBERED = 2 * _LONGEST_WAIT

_TICKS_PER_C = 80  # Tenths and sixteenths of a degree both fall on these.
_CALM_SHARE = 0.25  # Of the threshold.
# Chi-squares.
_RULED_OUT = 14.0
_RULED_OUT_BLIND = 20.0  # Higher, as it is tried at every reading.
_AS_GOOD = 0.5
_BETTER = 6.0
_FAR_BETTER = 9.0


class Cause(StrEnum):
    NONE = "none"
    AWAITED = "awaited"  # A few more readings may tell.
    EITHER = "either"
    STRUCTURE = "structure"
    THERMOMETER = "thermometer"
    BOTH = "both"

    @property
    def blames_thermometer(self) -> bool:
        return self in (Cause.THERMOMETER, Cause.BOTH)


@dataclass
class Inquiry:
    """Readings are judged against `trusted`, a copy of the trends from before the change."""

    trusted: list[Trend]
    next_trusted: list[Trend]
    repeats_are_usual: bool
    coarse: bool  # Then even a sound thermometer repeats itself while the process is steady.
    recent: list[Seen] = field(default_factory=list)
    cause: Cause = Cause.NONE
    # In readings.
    cause_age: int = 0
    calm_for: int = 0
    changed_for: int = 0
    repeats: int = 0

    @classmethod
    def of(cls, trends: list[Trend], baselines_c: Doubles) -> Inquiry:
        usual = bool(np.mean(np.diff(baselines_c) == 0) > 0.05)
        ticks = _TICKS_PER_C * baselines_c
        on_ticks = np.allclose(ticks, ticks.round(), rtol=0, atol=0.01)
        coarse = on_ticks or len(np.unique(baselines_c)) < len(baselines_c)
        return cls(deepcopy(trends), deepcopy(trends), usual, coarse)

    @property
    def stuck(self) -> bool:
        return self.repeats >= _STUCK_AFTER and not self.repeats_are_usual

    def note(self, seen: Seen, trends: list[Trend], threshold: float) -> list[Trend]:
        """Return the trends to go on with: without what a wrong thermometer has taught them."""
        same = bool(self.recent) and seen.temperature_c == self.recent[-1].temperature_c
        self.repeats = self.repeats + 1 if same else 0
        self.recent = [*self.recent[1 - _REMEMBERED :], seen]
        shown = list(compress(trends, np.isfinite(seen.log_hz)))
        score = max(trend.fresh_score for trend in shown)
        odd = score > _CALM_SHARE * threshold or any(trend.odd for trend in shown)
        calm = self.cause is Cause.NONE and not odd
        self.calm_for = self.calm_for + 1 if calm and not self.stuck else 0
        self.changed_for = 0 if calm else self.changed_for + 1
        if self.calm_for and self.calm_for % _COPY_EVERY == 0:
            # A small change takes some readings to show, so the newest copy may hold part of it.
            self.trusted, self.next_trusted = self.next_trusted, deepcopy(trends)

        was, self.cause = self.cause, self._decide(score > threshold)
        self.cause_age = self.cause_age + 1 if self.cause is was else 0
        if self.cause is was:
            return trends
        if was is Cause.STRUCTURE:
            self.trusted, self.next_trusted = deepcopy(trends), deepcopy(trends)
        elif self.cause is Cause.NONE or self.cause.blames_thermometer:
            self.next_trusted, self.changed_for = deepcopy(self.trusted), 0
            return deepcopy(self.trusted)
        return trends

    def _decide(self, over: bool) -> Cause:
        if self.cause is Cause.STRUCTURE:
            # Until the trends have accepted the step.
            return self.cause if over or self.cause_age < _LONGEST_WAIT else Cause.NONE
        if self.cause is Cause.NONE and not over:
            return Cause.NONE
        if len(self.recent) < _FEWEST:
            return Cause.AWAITED
        evidence = Evidence(self.trusted, self.recent)
        if self.cause.blames_thermometer:
            return self._review(evidence)
        passed = self.cause is not Cause.NONE and self.cause_age >= _AGREES_FOR
        return Cause.NONE if passed and evidence.agrees(_AGREES_FOR) else self._weigh(evidence)

    def _weigh(self, evidence: Evidence) -> Cause:
        last = min(max(self.changed_for, _FEWEST), _LONGEST_WAIT)
        heat_misfit = evidence.heat_misfit(last)
        for_heat = evidence.stiffness_misfit(last) - heat_misfit
        if heat_misfit > _RULED_OUT or for_heat < -_FAR_BETTER:
            return Cause.STRUCTURE
        if for_heat < -_BETTER:
            return Cause.EITHER
        alarmed = self.cause is Cause.EITHER
        out_of_time = alarmed or (self.cause is Cause.AWAITED and self.cause_age >= _LONGEST_WAIT)
        learnt, still = evidence.is_learnt(last), evidence.is_still(last)
        has_pattern = learnt and evidence.modes(last) > 1
        like_heat = has_pattern and for_heat > (0 if out_of_time else _BETTER)
        # A loss that comes with sudden cooling also leaves the modes where they were.
        jump_counts = for_heat > -_AS_GOOD and (learnt or not alarmed)
        if (
            (jump_counts and evidence.jumped_away(self.changed_for + _COPY_EVERY))
            or (still and evidence.swings(last))
            or (like_heat and (evidence.rose(last) or (self.stuck and not self.coarse)))
        ):
            return Cause.THERMOMETER
        worth_waiting = has_pattern or self.stuck or (learnt and still)
        return Cause.AWAITED if worth_waiting and not out_of_time else Cause.EITHER

    def _review(self, evidence: Evidence) -> Cause:
        """While the thermometer is blamed, only what no temperature explains can be damage."""
        if self._may_be_mended(evidence):
            return Cause.NONE
        return Cause.BOTH if evidence.heat_misfit(_LONGEST_WAIT) > _RULED_OUT_BLIND else self.cause

    def _may_be_mended(self, evidence: Evidence) -> bool:
        last = _AGREES_FOR
        if self.changed_for < max(last, self.repeats) or not evidence.is_steady(last):
            return False
        # Damage that came meanwhile would keep the modes from ever agreeing with it.
        misfit = evidence.stiffness_misfit(last)
        only_loss = misfit < _BETTER and misfit + _FAR_BETTER < evidence.heat_misfit(last)
        only_loss &= evidence.is_told_learnt(last)
        return evidence.agrees(last) or only_loss or evidence.jumped_again(self.changed_for, last)
