"""Choose among poses that lie whole cycles apart.

With few echoes, a stretch that is a cycle out fits nearly as well, and noise or stray modes can tip
the balance. But it moves the delay, which a trigger seldom does, and takes a leap of temperature.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from echowatch.dsp.arrays import Singles
from echowatch.dsp.registration import GAIN, Fit, Pose, Problem, refine
from echowatch.dsp.stretch_search import search

# Delays to search in cells, and how much better a rival must fit. The first is for jitter, and the
# second for a trigger that has moved.
NEAR, FAR = (3, 1.0), (40, 0.25)
# Half the penalty is paid for a delay of so many cells, and for a stretch worth 15 C in steel.
SLIP, _LEAP = 0.25, 2e-3
_AGAINST_SLIP = 0.8
# Against a leap from what a trusted thermometer says, from what an untried one does, and from the
# last reading. A set point can change by a cycle's worth at once, so the last is slight.
TOLD, UNPROVEN, UNTOLD = 1.5, 0.5, 0.1


class Posed(Protocol):
    @property
    def pose(self) -> Pose: ...


class Expected(NamedTuple):
    """A pose with a misfit of 1 expects no fit, and so starts no search."""

    pose: Pose
    against_leap: float = 0.0

    def met_by(self, pose: Pose) -> bool:
        return pose.misfit < 1.3 * self.pose.misfit + 0.01

    def slipped(self, pose: Pose) -> bool:
        return self.pose.misfit < 1 and abs(pose.delay - self.pose.delay) > SLIP

    def cost(self, pose: Pose) -> float:
        slip = ((pose.delay - self.pose.delay) / SLIP) ** 2
        leap = ((pose.stretch - self.pose.stretch) / _LEAP) ** 2
        return (
            pose.misfit
            * (1 + _AGAINST_SLIP * slip / (1 + slip))
            * (1 + self.against_leap * leap / (1 + leap))
        )


def likeliest[Fitted: Posed](
    best: Fitted,
    fit_from: Callable[[float, float], Fitted],
    expected: Expected,
    sought: tuple[Singles, Singles, Singles, tuple[float, float]],
    searches: tuple[tuple[int, float], ...] = (NEAR, FAR),
) -> Fitted:
    """Keep a fit if it is much as expected, or else try each stretch and delay that a search finds.

    `sought` is the envelope, the template, the weights and the geometry.
    """
    turn_per_stretch = sought[3][1] * sought[2].size
    for widest_delay, margin in searches:
        if expected.met_by(best.pose) and not (margin == 1 and expected.slipped(best.pose)):
            break
        for stretch, delay in search(*sought, widest_delay).tolist():
            turn = abs(stretch - best.pose.stretch) * turn_per_stretch
            if turn > 2 or abs(delay - best.pose.delay) > 1:
                rival = fit_from(stretch, delay)
                if expected.cost(rival.pose) < margin * expected.cost(best.pose):
                    best = rival
    return best


def register(
    envelope: Singles, problem: Problem, expected: Expected, start: tuple[float, float]
) -> Fit:
    """Fit one template, from a stretch and a delay. The expected pose is the prior's centre."""

    def fit_from(stretch: float, delay: float) -> Fit:
        return refine(envelope, problem, expected.pose, stretch, delay)

    sought = envelope, problem.directions[GAIN], problem.weights, problem.geometry
    # A plain problem's one template fits too loosely to show the need for a wide search.
    searches = (NEAR,) if problem.usual == float("inf") else (NEAR, FAR)
    return likeliest(fit_from(*start), fit_from, expected, sought, searches)
