"""Temperature histories. Each yields the structure's true temperature, one value per reading."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Protocol

from numpy.random import Generator

HOURS_PER_YEAR = 8766


class Climate(Protocol):
    def history(self, rng: Generator) -> Iterator[float]: ...


@dataclass(frozen=True)
class Fixed:
    temperature_c: float = 55.0

    def history(self, rng: Generator) -> Iterator[float]:
        while True:
            yield self.temperature_c


@dataclass(frozen=True)
class Random:
    """Every reading at a new temperature, as in a laboratory's Monte Carlo study."""

    low_c: float = 30.0
    high_c: float = 90.0

    def history(self, rng: Generator) -> Iterator[float]:
        while True:
            yield rng.uniform(self.low_c, self.high_c)


@dataclass(frozen=True)
class Held:
    """A process that moves between set points and holds each for about `readings`."""

    low_c: float = 30.0
    high_c: float = 90.0
    readings: int = 60
    ripple_c: float = 0.2

    def history(self, rng: Generator) -> Iterator[float]:
        wall_c = set_point_c = rng.uniform(self.low_c, self.high_c)
        while True:
            for _ in range(math.ceil(self.readings * rng.uniform(0.5, 1.5))):
                wall_c += 0.6 * (set_point_c - wall_c)
                yield wall_c + self.ripple_c * rng.standard_normal()
            set_point_c = rng.uniform(self.low_c, self.high_c)


@dataclass(frozen=True)
class Daily:
    """Days and nights with hourly readings. Each day swings through 60-100% of the range."""

    low_c: float = 10.0
    high_c: float = 30.0

    def history(self, rng: Generator) -> Iterator[float]:
        while True:
            swing = rng.uniform(0.6, 1.0)
            for hour in range(24):
                yield _between(self.low_c, self.high_c, swing * math.sin(math.tau * hour / 24))


@dataclass(frozen=True)
class Seasons:
    """A year that starts in spring, with days and spells of weather on top."""

    low_c: float = 30.0
    high_c: float = 80.0
    readings_per_year: int = HOURS_PER_YEAR

    def history(self, rng: Generator) -> Iterator[float]:
        weather = 0.0
        for hour in count():
            weather = 0.99 * weather + 0.14 * rng.standard_normal()
            season = math.sin(math.tau * hour / self.readings_per_year)
            day = math.sin(math.tau * hour / 24)
            level = 0.75 * season + 0.15 * day + 0.1 * math.tanh(weather)
            yield _between(self.low_c, self.high_c, level)


@dataclass(frozen=True)
class Commissioned:
    """A narrow range for the first `readings`, then a wide one."""

    first: Climate = Random(51.0, 60.0)
    then: Climate = Seasons()
    readings: int = 100

    def history(self, rng: Generator) -> Iterator[float]:
        yield from islice(self.first.history(rng), self.readings)
        yield from self.then.history(rng)


def _between(low: float, high: float, level: float) -> float:
    """Map -1..1 onto the range."""
    return low + (high - low) * (level + 1) / 2
