"""Tell a new defect from the changes that a known one makes elsewhere in the trace."""

from operator import itemgetter

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Floats, Singles, power
from echowatch.dsp.compile import kernel
from echowatch.dsp.projection import free, project_out
from echowatch.monitor.leeway import widening
from echowatch.monitor.noise import sparing

# The most that a defect can add elsewhere, as parts of its own echo. Behind it lie its shadow on
# other echoes and its reverberations; in front, only what it leaks through registration.
_BEHIND, _BEHIND_ECHO, _NEARBY, _IN_FRONT, _IN_FRONT_ECHO = 0.1, 1.0, 0.06, 0.005, 0.5
_SWING = 2.5  # A ghost can turn with temperature, and so move by twice its size.
_GHOST_SCORE = 11.0
_SURER, _MOST_SUSPECTS = 4.0, 6  # Scores summed over cells, by which another echo must fit better.
_ROUGH = 5.0  # In thresholds: what a fit to the right echo may leave.
_DIM = 0.02  # Of the brightest echo.
_CHANCE = 4.0  # A score that noise seldom passes.
# Shadows unsettle registration, which can show at any large echo, and at any later time.
_BRIGHT, _AT_ECHOES = 0.15, 0.1


def pose_to_undo(
    step: Singles,
    directions: Singles,
    weights: Singles,
    apparent: int,
    brightness: Singles,
    reach: int,
    threshold: float,
) -> tuple[Singles, int] | None:
    """What to add to a step, and whose change it is, if registration has spread one echo's.

    The weights turn a cell's squared step into its score.
    """
    change = 2 * float(power(step)[apparent] * weights[apparent])

    def without(cell: int) -> tuple[float, Singles, Singles]:
        others = weights * (np.abs(np.arange(weights.size) - cell) > reach)
        # A larger echo would have changed by as large a part of itself.
        larger = max(float(brightness[cell] / max(brightness[apparent], _DIM)), 1.0)
        fitting, prior = sparing(weights, cell, reach, change * larger**2), free(len(directions))
        rest = project_out(step.copy(), directions, directions, fitting, prior, np.inf)[1]
        # Of two echoes either fits, and the fit to the readings has already chosen between them.
        unexplained = max(_beyond_chance(rest, others) - _ROUGH * threshold, 0.0)
        handicap = _SURER * (1 + unexplained) * (cell != apparent)
        return float(power(rest) @ others) + handicap, rest, others

    suspects = [apparent, *peaks(brightness * (brightness > _BRIGHT), reach, _MOST_SUSPECTS)]
    _, rest, others = min(map(without, suspects), key=itemgetter(0))
    before, after = _beyond_chance(step, others), _beyond_chance(rest, others)
    if not after < min(before / 3, before - threshold / 4):
        return None
    return rest - step, int((power(rest) * (weights - others)).argmax())


def _beyond_chance(step: Singles, weights: Singles) -> float:
    return float(np.maximum(power(step) * weights - _CHANCE, 0).sum())


def peaks(sizes: Floats, reach: int, most: int) -> list[int]:
    """The cells of the highest sizes over zero, each out of reach of those before it."""
    left, found = sizes.copy(), list[int]()
    while len(found) < most and left.any():
        found.append(cell := int(left.argmax()))
        left[max(cell - reach, 0) : cell + reach + 1] = 0
    return found


@kernel
def best_row(sums: Singles, evidence: Doubles, discounts: Doubles, cell: int, first: int) -> int:
    best, top, cells = 0, -1.0, sums.shape[1] // 2
    for row in range(first, discounts.size):
        strength = float(sums[row, cell]) ** 2 + float(sums[row, cells + cell]) ** 2
        strength /= max(evidence[row] * discounts[row], 1e-20)
        if strength > top:
            best, top = row, strength
    return best


@kernel
def strongest_new(
    sums: Singles,
    evidence: Doubles,
    discounts: Doubles,
    score: Singles,
    masked: Flags,
    allowance: Singles,
    leeway: Singles,
    threshold: float,
    shaded: bool,
) -> int:
    """The highest peak over the threshold that is larger than its allowance and leeway, or -1."""
    best, top = -1, threshold
    for cell in range(score.size):
        if score[cell] < top or masked[cell] or allowance[cell] == np.inf:
            continue
        if score[cell] < max(score[max(cell - 1, 0)], score[min(cell + 1, score.size - 1)]):
            continue
        row = best_row(sums, evidence, discounts, cell, 0)
        # A shadow turns with temperature, so it is as uncertain at a new one as the baseline is.
        least = max(leeway[cell], allowance[cell] * shaded) * widening(evidence[row])
        least = max(least, allowance[cell])
        if np.hypot(sums[row, cell], sums[row, score.size + cell]) > least * evidence[row]:
            best, top = cell, score[cell]
    return best


@kernel
def raise_allowance(
    allowance: Singles,
    sums: Singles,
    evidence: float,
    weights: Singles,
    brightness: Singles,
    source: int,
    own: float,
    reach: int,
) -> None:
    """Put down to a defect what changed along with it, as far as it could have caused that."""
    cells = weights.size
    for cell in range(cells):
        if brightness[cell] > _BRIGHT:
            allowance[cell] = max(allowance[cell], _AT_ECHOES * brightness[cell] * own)
        strength = sums[cell] * sums[cell] + sums[cells + cell] * sums[cells + cell]
        if strength * weights[cell] < 2 * _GHOST_SCORE * evidence:
            continue
        if cell > source:
            most = _BEHIND + _BEHIND_ECHO * brightness[cell]
        else:
            most = _IN_FRONT + _IN_FRONT_ECHO * brightness[cell]
            most += _NEARBY * (source - cell < 2 * reach)
        allow_ghost(allowance, cell, min(np.sqrt(strength) / evidence, most * own))


@kernel
def allow_ghost(allowance: Singles, cell: int, size: float) -> None:
    for near in range(max(cell - 2, 0), min(cell + 3, allowance.size)):
        allowance[near] = max(allowance[near], np.float32(_SWING * size))
