"""What a sensor's channels are to each other, and where things are on the structure."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from echowatch.acquisition import Setup
from echowatch.errors import InputError
from echowatch.monitor.options import Options

MOST_DISCS = 256
LANDMARK_REACH_M = 0.3

_PATH = re.compile(r"(?P<frequency>[\d.]+ ?khz[-_ ])?(\d{1,4})-(\d{1,4})")


@dataclass(frozen=True, slots=True)
class Landmark:
    """A weld, support or other known feature. Behind the ring, its distance is negative."""

    name: str
    distance_m: float


@dataclass(frozen=True, slots=True)
class RingChannel:
    direction: int  # 1 forward, -1 backward.
    flexural: bool
    plane: str | None  # "vertical" or "horizontal", for a flexural channel that says so.
    series: frozenset[str]  # The rest of its name, such as the frequency.


@dataclass(frozen=True)
class Layout:
    """`discs` holds x and y in metres, and they count from 1. `aliases` renames channels."""

    landmarks: tuple[Landmark, ...] = ()
    discs: tuple[tuple[float, float], ...] = ()
    group_speed_m_s: float | None = None  # Of the first wave to cross a plate.
    aliases: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if problems := self._problems():
            raise InputError("; ".join(problems))

    def _problems(self) -> list[str]:
        problems = []
        places = [mark.distance_m for mark in self.landmarks] + [x + y for x, y in self.discs]
        if not all(map(math.isfinite, places)):
            problems.append("landmarks and discs need finite positions")
        if len(self.discs) > MOST_DISCS:
            problems.append(f"a plate may have at most {MOST_DISCS} discs")
        if len(set(self.discs)) < len(self.discs):
            problems.append("two discs have the same position")
        if self.discs and not 100 <= (self.group_speed_m_s or 0) <= 20_000:
            problems.append(
                "discs need group_speed_m_s, from 100 to 20000: "
                "a path's length over the time of its first arrival"
            )
        elif self.discs and max(math.dist(self.discs[0], disc) for disc in self.discs) > 20:
            problems.append("discs lie over 20 m apart; give their positions in metres")
        problems += [
            f"alias {alias!r} is neither a ring's channel (like 24kHz-torsional-forward) "
            "nor a path between discs (like 250kHz-1-2)"
            for channel, alias in self.aliases.items()
            if not (self.ring_channel(channel) or self.path(channel))
        ]
        return problems

    def ring_channel(self, channel: str) -> RingChannel | None:
        return _ring_channel(self.aliases.get(channel, channel))

    def direction(self, channel: str) -> int:
        """The sign of the channel's distances."""
        ring = self.ring_channel(channel)
        return ring.direction if ring else 1

    def path(self, channel: str) -> tuple[int, int] | None:
        """A plate channel's actuator and receiver."""
        found = _as_path(self.aliases.get(channel, channel))
        # A bare "1-2" could be anything, unless this is known to be a plate.
        if found and (found["frequency"] or self.discs or channel in self.aliases):
            return int(found[2]), int(found[3])
        return None

    def position(self, disc: int) -> tuple[float, float] | None:
        return self.discs[disc - 1] if 1 <= disc <= len(self.discs) else None

    def ends(self, channel: str) -> tuple[tuple[float, float], tuple[float, float]] | None:
        """Where a path starts and finishes, if both are known."""
        start, finish = map(self.position, self.path(channel) or (0, 0))
        return (start, finish) if start and finish else None

    def landmark_near(self, distance_m: float) -> str | None:
        near = [(abs(mark.distance_m - distance_m), mark.name) for mark in self.landmarks]
        return min(near)[1] if near and min(near)[0] <= LANDMARK_REACH_M else None

    def options_for(self, channel: str, setup: Setup, options: Options) -> Options:
        """Gate a path until the drive's crosstalk has ended and a wave could have arrived."""
        if options.gate_s is not None or not self.path(channel):
            return options
        if setup.cycles and setup.frequency_hz:
            half_burst_s = setup.cycles / setup.frequency_hz / 2
        elif setup.start_s < 0:
            half_burst_s = -setup.start_s
        else:
            return options
        ends = self.ends(channel)
        flight_s = math.dist(*ends) / self.group_speed_m_s if ends and self.group_speed_m_s else 0
        return replace(options, gate_s=max(1.2 * half_burst_s, flight_s - 1.5 * half_burst_s))


@lru_cache(maxsize=4096)
def _as_path(name: str) -> re.Match[str] | None:
    return _PATH.fullmatch(name.lower())


@lru_cache(maxsize=4096)
def _ring_channel(name: str) -> RingChannel | None:
    words = frozenset(re.split(r"[-_/ ]+", name.lower()))
    if len(words & {"forward", "backward"}) != 1:
        return None
    planes = words & {"vertical", "horizontal"}
    return RingChannel(
        direction=1 if "forward" in words else -1,
        flexural="flexural" in words,
        plane=min(planes, default=None),
        series=words - planes - {"forward", "backward", "torsional", "flexural"},
    )
