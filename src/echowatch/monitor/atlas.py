"""A thermometer made of past readings, for a trace whose stretch against one reference is unsure.

Stray modes lose their likeness within ten degrees or so. So a reading is kept every few degrees as
a waypoint, and a new one is placed by its stretch against the nearest. Waypoints never change, so
a temperature reads the same at every visit.

A reading like no waypoint cannot be placed, and a wrong guess would give two temperatures one
baseline. It begins an island, far along the scale, where the baseline is learnt afresh. A lone
weld is alike at any temperature, but is too coarse a guide to count.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Integers, Singles, dot, power, to_complex
from echowatch.dsp.envelope import Band
from echowatch.dsp.warp import smooth
from echowatch.monitor import likeness
from echowatch.monitor.alignment import STRETCH_PER_C

_ISLAND_C = 500.0  # From one island to the next.
# In radians of the carrier at the end of the trace: the search's step, and the waypoints' spacing.
_STEP_RAD, _SPACING_RAD = 0.3, 1.0
_NEARBY_STEPS = 4
_REACH_C = 50.0  # Beyond an island's outermost waypoints.
_SAME = 0.3  # With less amiss, a match needs no wider search.
_LINKED = 0.5  # With less in common, it does not place the reading.
# In spacings. Further off only a firm echo is alike, and it places a reading to a few degrees.
_LONGEST_LINK = 2.5
_MOST_SWING = 2.5  # The factor by which temperature may change a trace's power.
_JITTERS = 4.0  # Deviations by which two readings' triggers may differ.
_BURST = 1.4  # Times the energy of the reading before.


class Match(NamedTuple):
    explained: float  # The part of the reading that the nearest waypoint accounts for.
    found: float  # The part of that waypoint which the reading holds.
    amiss: float  # What is unexplained, as a part of the stray modes. A lone echo fits anywhere.
    place_c: float


def island_at(place_c: float) -> int:
    return round(place_c / _ISLAND_C)


def island_of(places_c: Doubles) -> Integers:
    return np.array([island_at(place_c) for place_c in places_c.tolist()], np.int64)


def within_island_c(place_c: float) -> float:
    """The part of a place that is temperature."""
    return place_c - _ISLAND_C * island_at(place_c)


@dataclass(slots=True)
class Atlas:
    """A place is the warming since the first waypoint, plus `_ISLAND_C` for each island."""

    band: Band
    floor: float  # The usual size of the envelope between the firm echoes.
    sigma: float
    legible: bool  # If not, the floor is mostly noise, and only the firm echoes count.
    jitter: float  # The trigger's deviation in cells.
    waypoints: Singles
    waypoints_c: Doubles
    latest: Singles
    stranger: Singles  # The last reading that was like no waypoint.
    strangers: int = 0  # How many have come in a row.

    @classmethod
    def start(
        cls, band: Band, floor: float, sigma: float, legible: bool, jitter: float, first: Singles
    ) -> Atlas:
        return cls(band, floor, sigma, legible, jitter, first[None], np.zeros(1), first, first)

    @property
    def _turn_per_c(self) -> float:
        return math.tau * self.band.end_cycles * STRETCH_PER_C

    @property
    def _step_c(self) -> float:
        return _STEP_RAD / self._turn_per_c

    def place(self, envelope: Singles, live: Singles, last_c: float) -> float | None:
        """As `read`, but it takes two like readings to begin an island: noise does not repeat."""
        place_c = self.read(envelope, live, last_c)
        if not self._begins_island(place_c):
            self.strangers = 0
            return place_c
        now, before = (to_complex(one) * live for one in (envelope, self.stranger))
        shared = abs(np.vdot(now, before)) / (np.linalg.norm(now) * np.linalg.norm(before) + 1e-30)
        self.stranger, self.strangers = envelope, self.strangers + 1
        return place_c if shared**2 > _LINKED else None

    def read(self, envelope: Singles, live: Singles, last_c: float, sound: bool = False) -> float:
        """The place of a reading. `live` is 1 at the cells to go by; a baseline is `sound`."""
        if not live.any():
            return last_c
        nearby_c = (_NEARBY_STEPS - 1) * self._step_c

        def settles(match: Match) -> bool:
            return match.amiss < _SAME and abs(match.place_c - last_c) < nearby_c

        if settles(nearby := self._climb(envelope, live, last_c, _NEARBY_STEPS)):
            return nearby.place_c
        # If the stray modes are as they were, a large echo has changed and the temperature has not.
        strays = live * self._between_echoes(envelope)
        readable = self.legible and live.sum() / 3 < strays.sum() < live.sum()
        if readable and settles(unmoved := self._climb(envelope, strays, last_c, _NEARBY_STEPS)):
            return unmoved.place_c
        # Damage and a dead sensor must not escape to a temperature never seen.
        if not sound and not self._as_loud_as_latest(envelope, live):
            return nearby.place_c if nearby.explained > _LINKED else last_c
        matches = self.search(envelope, live)
        if readable and not matches[0].amiss < _SAME:
            known = self.search(envelope, strays)[0]
            if known.amiss < _SAME and self.gap(known.place_c) < 1:
                return known.place_c
        for match in matches:
            sure = match.amiss < _LINKED or self.gap(match.place_c) < _LONGEST_LINK
            if match.found > _LINKED and sure:
                return match.place_c
        if power(envelope) @ live > _MOST_SWING * power(self.latest) @ live:
            return last_c
        vacant = min(set(range(len(matches) + 1)) - set(island_of(self.waypoints_c).tolist()))
        return within_island_c(matches[0].place_c) + _ISLAND_C * vacant

    def search(self, envelope: Singles, live: Singles) -> list[Match]:
        """The best match on each island, the best of them first."""
        islands = island_of(self.waypoints_c)
        groups = [self.waypoints_c[islands == one] for one in np.unique(islands)]
        spans = [(own.min() - _REACH_C, own.max() + _REACH_C) for own in groups]
        return sorted((self._best(envelope, live, *span) for span in spans), reverse=True)

    def gap(self, place_c: float) -> float:
        """The way to the nearest waypoint, in their spacings."""
        return likeness.nearest(self.waypoints_c, place_c)[1] * self._turn_per_c / _SPACING_RAD

    def note(self, envelope: Singles, place_c: float) -> None:
        interfered = dot(envelope, envelope) > _BURST * dot(self.latest, self.latest)
        self.latest = envelope
        if self._begins_island(place_c) or (not interfered and self.gap(place_c) > 1):
            self.waypoints = np.vstack([self.waypoints, envelope])
            self.waypoints_c = np.append(self.waypoints_c, place_c)

    def forget(self, island: int) -> None:
        kept = island_of(self.waypoints_c) != island
        if kept.any():
            self.waypoints, self.waypoints_c = self.waypoints[kept], self.waypoints_c[kept]

    def survey(self, envelopes: Singles, live: Singles) -> Doubles:
        """Read and note baselines, each time the one most like any so far, to keep links short."""
        rows = [self.waypoints[0], *envelopes]
        traces = np.array([to_complex(row) * live for row in rows])
        traces /= np.linalg.norm(traces, axis=1, keepdims=True) + 1e-30
        alike = np.abs(traces @ traces[1:].conj().T)
        found_c, waiting = np.zeros(len(traces)), np.ones(len(envelopes), bool)
        placed = [0]
        while waiting.any():
            links = np.where(waiting, alike[placed], -1)
            link, row = divmod(int(links.argmax()), len(envelopes))
            self.latest = rows[placed[link]]
            found_c[row + 1] = self.read(envelopes[row], live, found_c[placed[link]], sound=True)
            self.note(envelopes[row], found_c[row + 1])
            waiting[row] = False
            placed.append(row + 1)
        return found_c[1:]

    def _begins_island(self, place_c: float) -> bool:
        return likeness.nearest(self.waypoints_c, place_c)[1] > 2 * _REACH_C

    def _between_echoes(self, envelope: Singles) -> Flags:
        firm = power(envelope) + power(self.latest) > 2 * (likeness.FIRM * self.floor) ** 2
        taps = np.ones(self.band.burst_cells | 1, np.float32)
        between: Flags = smooth(firm.astype(np.float32), taps) == 0
        return between

    def _as_loud_as_latest(self, envelope: Singles, live: Singles) -> bool:
        """The median is blind to one new echo or a burst, but also to the loss of a lone echo."""
        now, before = (power(one)[live > 0] for one in (envelope, self.latest))
        usual = np.median(before)
        alike = usual / _MOST_SWING < np.median(now) < usual * _MOST_SWING
        return bool(alike and now.sum() > before.sum() / _MOST_SWING)

    def _best(self, envelope: Singles, live: Singles, first_c: float, last_c: float) -> Match:
        trials_c = np.arange(first_c, last_c, self._step_c)
        start_c = trials_c[self._scan(envelope, live, trials_c)[:, 0].argmax()]
        return self._climb(envelope, live, float(start_c), 0)

    def _climb(self, envelope: Singles, live: Singles, place_c: float, steps: int) -> Match:
        """The peak of the match, after at most so many steps uphill."""
        step_c, heading = self._step_c, 0.0
        while True:
            # Neighbouring waypoints match differently, so all three trials use one.
            row = likeness.nearest(self.waypoints_c, place_c)[0]
            trials_c = np.array([place_c - step_c, place_c, place_c + step_c])
            (before, *_), here, (after, *_) = self._scan(envelope, live, trials_c, row).tolist()
            uphill = math.copysign(1, after - before)
            if not steps or here[0] >= max(before, after) or uphill == -heading:
                break
            place_c, heading, steps = place_c + uphill * step_c, uphill, steps - 1
        shift = (before - after) / (2 * min(before - 2 * here[0] + after, -1e-30))
        return Match._make([*here, place_c + step_c * min(max(shift, -1), 1)])

    def _scan(self, envelope: Singles, live: Singles, trials_c: Doubles, row: int = -1) -> Doubles:
        lag = min(_JITTERS * self.jitter, 1.0) if self.legible else 0.0
        traits = self.band.geometry, self.floor, self.sigma, self.legible
        atlas = self.waypoints, self.waypoints_c
        return likeness.scan(envelope, live, *atlas, trials_c, traits, lag, row)
