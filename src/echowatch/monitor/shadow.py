"""Measure a defect's shadow, and allow for it on every echo.

Stray modes turn with temperature, and so do their shadows: one may first show weeks later, when a
temperature from before the defect returns. Registration can take either side's gain for the true
one, so the echoes in front need the same allowance as those behind.
"""

import math

from echowatch.dsp.arrays import Flags, Floats, Singles
from echowatch.dsp.compile import kernel
from echowatch.monitor.ghosts import allow_ghost

_SURE = 8.0  # Standard errors, as if the cells were independent.


@kernel
def shadow_of(
    sums: Floats, evidence: float, baseline: Floats, weights: Singles, masked: Flags, source: int
) -> float:
    """The least part by which an onset changed the echoes behind a cell, against those in front."""
    cells, difference, variance = weights.size, 0j, 0.0
    for first, last, sign in ((0, source, -1.0), (source, cells, 1.0)):
        overlap, energy = 0j, 1e-30
        for i in range(first, last):
            if not masked[i]:
                echo = complex(baseline[i], -baseline[cells + i])
                overlap += weights[i] * echo * complex(sums[i], sums[cells + i])
                energy += weights[i] * (echo.real**2 + echo.imag**2)
        difference += overlap * (sign / (energy * evidence))
        variance += 1 / (energy * evidence)
    return max(abs(difference) - _SURE * math.sqrt(variance), 0.0)


@kernel
def allow_for_shadow(allowance: Singles, baseline: Floats, shadow: float) -> None:
    cells = allowance.size
    for cell in range(cells):
        echo = math.sqrt(baseline[cell] ** 2 + baseline[cells + cell] ** 2)
        allow_ghost(allowance, cell, shadow * echo)
