"""A basis for smooth functions of temperature that grows to cover whatever is seen."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echowatch.dsp.arrays import Doubles
from echowatch.dsp.compile import kernel

MOST_BUMPS = 200
# In widths: the spacing of the bumps, and the reach beyond which one is taken as zero. The broad
# ones carry the echoes, and must be exact to 2.5e-5; the narrow ones only carry a small ripple.
_BROAD, _NARROW = (0.85, 4.6), (1.25, 3.0)
_NARROWING = 0.4


@dataclass(frozen=True)
class Smoothness:
    """A broad bump's width, and the prior deviations of a broad and a narrow one, in sigmas."""

    width_c: float
    height: float
    ripple: float = 0.0

    @property
    def level(self) -> float:
        """The constant's prior deviation."""
        return 10 * self.height

    @cached_property
    def packed(self) -> tuple[float, float, bool]:
        return float(self.width_c), float(self.level), bool(self.ripple > 0)


@dataclass(slots=True)
class TemperatureBasis:
    """A constant, then Gaussian bumps of two widths on regular grids.

    Each bump has its own prior, so one can be added when a reading first comes within its reach,
    and the result is what it would have been with the bump there from the start. Far from
    anything seen, a prediction falls back to the constant where a polynomial would run away.

    Bumps are scaled so that every coefficient's prior variance is 1.
    """

    prior: Smoothness
    bumps: Doubles  # Rows of centre, width, reach and height.

    @classmethod
    def covering(cls, temperatures_c: Doubles, prior: Smoothness) -> TemperatureBasis:
        basis = cls(prior, np.zeros((0, 4)))
        for temperature_c in temperatures_c.tolist():
            if not basis.at(temperature_c)[2]:
                basis.add(basis.missing(temperature_c))
        return basis

    @property
    def size(self) -> int:
        return 1 + len(self.bumps)

    def missing(self, temperature_c: float) -> list[tuple[float, ...]]:
        """The bumps that a reading at this temperature needs, and that are not here yet."""
        present, needed = set(map(tuple, self.bumps.tolist())), []
        for width_c, (spacing, reach), height in (
            (self.prior.width_c, _BROAD, self.prior.height),
            (self.prior.width_c * _NARROWING, _NARROW, self.prior.ripple),
        ):
            first, last = _within_reach(temperature_c / width_c, spacing, reach)
            needed += [(i * spacing * width_c, width_c, reach, height) for i in range(first, last)]
        return [bump for bump in needed if bump[3] and bump not in present]

    def add(self, bumps: list[tuple[float, ...]]) -> None:
        self.bumps = np.array([*self.bumps.tolist(), *bumps])

    def at(self, temperature_c: float) -> tuple[Doubles, Doubles, bool]:
        """Return the covariates, their slopes per degree, and whether no bump is missing."""
        return evaluate(self.bumps, self.prior.packed, temperature_c)

    @property
    def spacing_c(self) -> float:
        return _BROAD[0] * self.prior.width_c

    @property
    def places(self) -> Doubles:
        """Each broad bump's number on its grid."""
        return self.bumps[:, 0] / self.spacing_c

    def design(self, temperatures_c: Doubles) -> Doubles:
        return np.array([self.at(temperature_c)[0] for temperature_c in temperatures_c.tolist()])


@kernel
def _within_reach(position: float, spacing: float, reach: float) -> tuple[int, int]:
    return math.ceil((position - reach) / spacing), math.floor((position + reach) / spacing) + 1


@kernel
def evaluate(
    bumps: Doubles, prior: tuple[float, float, bool], temperature_c: float
) -> tuple[Doubles, Doubles, bool]:
    width_c, level, rippled = prior
    values, slopes = np.zeros(1 + len(bumps)), np.zeros(1 + len(bumps))
    values[0] = level
    within = 0
    for i in range(len(bumps)):
        distance = (temperature_c - bumps[i, 0]) / bumps[i, 1]
        if abs(distance) <= bumps[i, 2]:
            values[1 + i] = bumps[i, 3] * math.exp(-0.5 * distance * distance)
            slopes[1 + i] = -values[1 + i] * distance / bumps[i, 1]
            within += 1
    first, last = _within_reach(temperature_c / width_c, *_BROAD)
    near, far = _within_reach(temperature_c / (width_c * _NARROWING), *_NARROW)
    return (
        values,
        slopes,
        abs(temperature_c) < 1e4 and within >= last - first + (far - near) * rippled,
    )
