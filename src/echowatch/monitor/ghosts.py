"""Tell a new defect from the changes that a known one makes elsewhere in the trace."""

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Singles, power
from echowatch.dsp.compile import kernel
from echowatch.dsp.projection import free, project_out
from echowatch.monitor.leeway import widening

# The most that a defect can add elsewhere, as parts of its own echo. Behind it lie its shadow on
# other echoes and its reverberations; in front, only what it leaks through registration.
_BEHIND, _BEHIND_ECHO, _NEARBY, _IN_FRONT, _IN_FRONT_ECHO = 0.1, 1.0, 0.06, 0.005, 0.5
_SWING = 2.5  # A ghost can turn with temperature, and so move by twice its size.
_GHOST_SCORE = 11.0
_CHANCE = 4.0  # A score that noise seldom passes.
# Shadows unsettle registration, which can show at any large echo, and at any later time.
_BRIGHT, _AT_ECHOES = 0.15, 0.1


def pose_to_undo(
    step: Singles,
    directions: Singles,
    weights: Singles,
    apparent: int,
    brightest: int,
    reach: int,
    threshold: float,
) -> Singles | None:
    """What to add to a step, if a defect at the brightest echo explains it clearly better.

    The weights turn a cell's squared step into its score.
    """

    def without(cell: int) -> tuple[float, Singles]:
        others = weights * (np.abs(np.arange(weights.size) - cell) > reach)
        prior = free(len(directions))
        rest = project_out(step.copy(), directions, directions, others, prior, np.inf)[1]
        return float(np.maximum(power(rest) * others - _CHANCE, 0).sum()), rest

    (unexplained, _), (rival, rest) = without(apparent), without(brightest)
    return rest - step if rival < min(unexplained / 4, unexplained - threshold / 4) else None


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
