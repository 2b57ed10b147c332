"""The thermometer, and how it relates to the temperature that the waveform shows."""

import math
from dataclasses import dataclass, field

import numpy as np

from echowatch.dsp.arrays import Doubles
from echowatch.monitor.atlas import island_at, island_of

_ERROR_C = 1.0
_PRIOR = (_ERROR_C / 0.5) ** 2  # A slope of 1 +- 0.5 carries a commissioning at one temperature.
_WAVE_ERROR_C = 0.5  # So much of its spread may be noise, which tells nothing of the slope.
_AT_ODDS_C = 4.0
_STUCK_C = 8.0  # A change that even a coarse thermometer would show.
_ATLAS_POINTS = 10  # Readings at one waypoint share its error, so they do not add up.
_EARLY, _FEWEST = 2, 10  # Readings.
_DEFECT_SIGMAS, _MOST_LENIENCE = 20.0, 5.0
FLATTEST = 0.2  # With less slope, a line says nothing of the waveform.
_STEEPEST = 1.5  # Stray modes that are slow to warm can set the waveform's scale.
_BIN_C = 2.0
_COLDEST_C, _HOTTEST_C = -273.15, 900.0


def plausible_c(temperature_c: float | None) -> float | None:
    """A failed probe reads -999 or 9999, which is no temperature at all."""
    if temperature_c is None or not _COLDEST_C < temperature_c < _HOTTEST_C:
        return None
    return float(temperature_c)


@dataclass(slots=True)
class Line:
    """A line from the waveform's temperature to the thermometer's, kept as running moments."""

    count: float = 0.0
    wave_c: float = 0.0
    measured_c: float = 0.0
    spread: float = 0.0
    joint: float = 0.0
    measured_spread: float = 0.0

    @property
    def slope(self) -> float:
        return (self.joint + _PRIOR) / (self.spread + _PRIOR)

    @property
    def steepest(self) -> float:
        """The waveform's own errors flatten the slope. The true one lies between that and this."""
        reverse = (self.measured_spread + _PRIOR) / max(self.joint + _PRIOR, _PRIOR)
        return max(self.slope, min(reverse, _STEEPEST))

    def expected_c[Degrees: (float, Doubles)](self, wave_c: Degrees) -> Degrees:
        return self.measured_c + self.slope * (wave_c - self.wave_c)

    def learn(self, wave_c: float, measured_c: float) -> None:
        self.count += 1
        offset_c, warming_c = wave_c - self.wave_c, measured_c - self.measured_c
        self.wave_c += offset_c / self.count
        self.measured_c += warming_c / self.count
        self.spread += offset_c * (wave_c - self.wave_c)
        self.joint += offset_c * (measured_c - self.measured_c)
        self.measured_spread += warming_c * (measured_c - self.measured_c)

    def agrees(
        self,
        wave_c: float,
        measured_c: float,
        points: float,
        fresh: bool = True,
        lenience: float = 1.0,
    ) -> bool:
        """Check a reading, and learn from it if it is fresh and close.

        At most `points` of the readings learnt count as independent.
        """
        if self.count < _FEWEST:
            if fresh:
                self.learn(wave_c, measured_c)
            return True
        reach_c = abs(wave_c - self.wave_c)
        noise = self.count * (_WAVE_ERROR_C * lenience) ** 2
        spread = max(self.spread - noise, 0) * min(1.0, points / self.count)
        doubt_c = reach_c * (0.02 + _ERROR_C / math.sqrt(spread + _PRIOR))
        half_c = (self.steepest - self.slope) * (wave_c - self.wave_c) / 2
        error_c = abs(measured_c - self.expected_c(wave_c) - half_c) - abs(half_c)
        if fresh and error_c < 2 * _ERROR_C + 2 * doubt_c:
            self.learn(wave_c, measured_c)
        # A thermometer that stays put while the waveform moves teaches a slope near zero.
        stuck = reach_c > 20 * lenience and abs(self.slope) < 0.05
        return error_c < lenience * _AT_ODDS_C + 3 * doubt_c and not stuck


@dataclass(slots=True)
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


@dataclass(slots=True)
class Thermometer:
    """A line for each island of an atlas, since nothing ties their scales together.

    `last_c` is its latest value on an island that has a line.
    """

    has_islands: bool
    lenience: float  # Widens every tolerance, for a waveform that is a coarse thermometer.
    islands: list[int] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    last_c: float | None = None
    last_wave_c: float = 0.0  # When it first showed that value.
    at_odds: int = 0  # Readings in a row.

    def line_at(self, wave_c: float) -> Line:
        if (island := self._island(wave_c)) not in self.islands:
            self.islands.append(island)
            self.lines.append(Line())
        return self.lines[self.islands.index(island)]

    def learn(self, wave_c: float, measured_c: float | None) -> None:
        """Take in a baseline, or a reading that the thermometer missed."""
        line, self.last_c, self.last_wave_c = self.line_at(wave_c), measured_c, wave_c
        if measured_c is not None and self.has_islands:
            line.agrees(wave_c, measured_c, _ATLAS_POINTS)  # The atlas misplaces a few.
        elif measured_c is not None:
            line.learn(wave_c, measured_c)

    def agrees(self, wave_c: float, measured_c: float) -> bool:
        island = self._island(wave_c)
        if island not in self.islands and not self._can_name_island(measured_c):
            return False
        # A repeated value says nothing new, and a stuck one would spoil the line for good.
        if fresh := measured_c != self.last_c:
            self.last_c, self.last_wave_c = measured_c, wave_c
        moved = abs(wave_c - self.last_wave_c) > _STUCK_C * self.lenience
        moved &= island == self._island(self.last_wave_c)
        points = _ATLAS_POINTS if self.has_islands else math.inf
        close = self.line_at(wave_c).agrees(wave_c, measured_c, points, fresh, self.lenience)
        agreed = close and (fresh or not (self.at_odds or moved))
        self.at_odds = 0 if agreed else self.at_odds + 1
        return agreed

    def place_of(self, measured_c: float) -> float | None:
        """The waveform's temperature for this value, by the line that was learnt nearest to it."""
        lines = [line for line in self.lines if line.count >= _FEWEST and line.slope > FLATTEST]
        if not lines:
            return None
        line = min(lines, key=lambda line: abs(line.measured_c - measured_c))
        return line.wave_c + (measured_c - line.measured_c) / line.slope

    def _can_name_island(self, measured_c: float) -> bool:
        """It takes a leap of temperature to reach one, which a probe may show a little early."""
        if self.at_odds or self.last_c is None:
            return self.at_odds <= _EARLY
        return abs(measured_c - self.last_c) * self.lenience > _AT_ODDS_C

    def allow_for_defect(self, sigmas: float) -> None:
        """It lies on an echo that tells the temperature. A fault already shown still stands."""
        if self.at_odds < _FEWEST:
            self.lenience = max(self.lenience, min(1 + sigmas / _DEFECT_SIGMAS, _MOST_LENIENCE))

    def forget(self, island: int) -> None:
        if island in self.islands:
            del self.lines[self.islands.index(island)]
            self.islands.remove(island)

    def label(self, coverage: Coverage) -> tuple[Doubles, Doubles]:
        """Temperatures on the thermometer's scale, as far as it has been, and readings at each."""
        islands = island_of(coverage.centres_c) * self.has_islands
        parts = [
            (line.expected_c(coverage.centres_c[own]), coverage.counts[own])
            for island, line in zip(self.islands, self.lines, strict=True)
            if line.count and (own := (islands == island) & (coverage.counts > 0)).any()
        ]
        if not parts:
            return np.zeros(0), np.zeros(0)
        centres_c, counts = map(np.concatenate, zip(*parts, strict=True))
        # Bins of two scales do not line up, so each count is shared between the nearest two.
        below, share = np.divmod(centres_c / _BIN_C - 0.5, 1)
        bins = (below - below.min()).astype(np.int64)
        shared = np.bincount(np.r_[bins, bins + 1], np.r_[counts * (1 - share), counts * share])
        labelled = Coverage(int(below.min()), np.diff(np.cumsum(shared).round(), prepend=0))
        return labelled.centres_c, labelled.counts

    def _island(self, wave_c: float) -> int:
        return island_at(wave_c) if self.has_islands else 0
