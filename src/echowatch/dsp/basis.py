"""A basis for smooth functions of temperature that grows to cover whatever is seen."""

import math
from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles
from echowatch.dsp.compile import kernel

MOST_BUMPS = 96
_SPACING = 0.85  # In widths. Closer bumps add cost and no accuracy.
_REACH = 4.6  # In widths. A bump is 2.5e-5 of its height here, and is taken as zero beyond.


@dataclass
class TemperatureBasis:
    """Gaussian bumps on a regular grid, after a constant.

    Each bump has its own prior, so one can be added when a reading first comes within its reach,
    and the result is what it would have been with the bump there from the start. Far from
    anything seen, a prediction falls back to the constant where a polynomial would run away.
    """

    width_c: float
    centres_c: Doubles

    @classmethod
    def covering(cls, temperatures_c: Doubles, width_c: float) -> "TemperatureBasis":
        basis = cls(width_c, np.zeros(0))
        for temperature_c in temperatures_c.tolist():
            if not basis.at(temperature_c)[2]:
                basis.add(basis.missing(temperature_c))
        return basis

    @property
    def size(self) -> int:
        return 1 + self.centres_c.size

    def missing(self, temperature_c: float) -> list[float]:
        """The centres that a reading at this temperature needs, and that are not here yet."""
        spacing = _SPACING * self.width_c
        first = math.ceil((temperature_c - _REACH * self.width_c) / spacing)
        last = math.floor((temperature_c + _REACH * self.width_c) / spacing)
        present = set(np.rint(self.centres_c / spacing).tolist())
        return [spacing * i for i in range(first, last + 1) if i not in present]

    def add(self, centres_c: list[float]) -> None:
        self.centres_c = np.append(self.centres_c, centres_c)

    def at(self, temperature_c: float) -> tuple[Doubles, Doubles, bool]:
        """Return the covariates, their slopes per degree, and whether no bump is missing."""
        return _evaluate(self.centres_c, self.width_c, temperature_c)

    def design(self, temperatures_c: Doubles) -> Doubles:
        return np.array([self.at(temperature_c)[0] for temperature_c in temperatures_c.tolist()])


@kernel
def _evaluate(
    centres_c: Doubles, width_c: float, temperature_c: float
) -> tuple[Doubles, Doubles, bool]:
    values, slopes = np.zeros(1 + centres_c.size), np.zeros(1 + centres_c.size)
    values[0] = 1.0
    within = 0
    for i in range(centres_c.size):
        distance = (temperature_c - centres_c[i]) / width_c
        if abs(distance) <= _REACH:
            values[1 + i] = math.exp(-0.5 * distance * distance)
            slopes[1 + i] = -values[1 + i] * distance / width_c
            within += 1
    position = temperature_c / width_c
    needed = math.floor((position + _REACH) / _SPACING) - math.ceil((position - _REACH) / _SPACING)
    return values, slopes, within > needed
