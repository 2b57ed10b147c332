"""Baseline signal stretch: fit stretch, delay, gain and phase against a template."""

from typing import NamedTuple

import numpy as np

from echowatch.dsp.arrays import Doubles, Singles, add_scaled, dot
from echowatch.dsp.compile import kernel
from echowatch.dsp.projection import project_out, weigh
from echowatch.dsp.stretch_search import WIDEST_STRETCH, search
from echowatch.dsp.warp import shape, warp

# Rows of `directions`. The last three let the transducer's pass band shift, widen and disperse.
STRETCH, DELAY, GAIN, PHASE, TILT, WIDTH, CHIRP = range(7)
POSE_DIRECTIONS = 7
# A second-order error of 3e-5 is left when a step this small is applied linearly.
_SMALL_TURN_RAD = 0.008


class Pose(NamedTuple):
    """How a reading sits against the template. Misfit is the share of its energy left over."""

    stretch: float
    delay: float
    gain: float
    misfit: float


@kernel
def fill_directions(template: Singles, geometry: tuple[float, float], directions: Singles) -> None:
    """Write how the template changes with each part of a pose into the first rows."""
    origin, turn = geometry
    cells = template.size // 2
    slope = shape(template, np.array([1 / 12, -2 / 3, 0, 2 / 3, -1 / 12], np.float32))
    # A plain second difference would amplify whatever a learning template holds above the band.
    bend = shape(template, np.array([0.25, 0, -0.5, 0, 0.25], np.float32))
    for row, values in ((DELAY, slope), (GAIN, template), (WIDTH, bend)):
        target = directions[row]
        for i in range(2 * cells):
            target[i] = values[i]
    for row, values in ((TILT, slope), (PHASE, template), (CHIRP, bend)):
        real, imag, values_imag = directions[row, :cells], directions[row, cells:], values[cells:]
        for i in range(cells):
            real[i], imag[i] = -values_imag[i], values[i]
    for part in (0, cells):
        target, turned, sloped = directions[STRETCH, part:], directions[PHASE, part:], slope[part:]
        for i in range(cells):
            time = np.float32(origin) + np.float32(np.int32(i))
            target[i] = time * (sloped[i] + np.float32(turn) * turned[i])


@kernel
def _match(
    warped: Singles, template: Singles, probes: Singles, weights: Singles
) -> tuple[complex, float, Singles]:
    """Return the complex gain, the misfit, and the reading divided by that gain."""
    cells = weights.size
    weighted = np.empty(2 * cells, np.float32)
    weigh(template, weights, weighted)
    expected = complex(dot(weighted, probes[GAIN]), dot(weighted, probes[PHASE]))
    template_energy = dot(weighted, template)
    weigh(warped, weights, weighted)
    overlap = complex(dot(weighted, probes[GAIN]), dot(weighted, probes[PHASE]))
    if not abs(overlap * expected) > 0:
        return 0j, 1.0, warped
    energy, inverse = dot(weighted, warped), expected / overlap
    a, b = np.float32(inverse.real), np.float32(inverse.imag)
    real, imag = warped[:cells], warped[cells:]
    for i in range(cells):
        weighted[i] = real[i] * a - imag[i] * b
    result_imag = weighted[cells:]
    for i in range(cells):
        result_imag[i] = real[i] * b + imag[i] * a
    weigh(weighted, weights, warped)
    shared = max(dot(warped, template), 0.0) / abs(inverse)
    return 1 / inverse, 1 - shared**2 / (template_energy * energy), weighted


@kernel
def _refine(
    envelope: Singles,
    taps: Singles,
    geometry: tuple[float, float],
    directions: Singles,
    probes: Singles,
    weights: Singles,
    stiffness: Doubles,
    stretch: float,
    delay: float,
    robust: bool,
) -> tuple[float, float, float, float, Doubles, Singles]:
    """Gauss-Newton steps from a start that is within half a cycle."""
    turn_per_stretch = geometry[1] * weights.size
    for attempt in range(8):
        warped = shape(warp(envelope, geometry, stretch, delay), taps)
        gain, misfit, residual = _match(warped, directions[GAIN], probes, weights)
        add_scaled(residual, -1.0, directions[GAIN])
        amounts, rest = project_out(residual, directions, probes, weights, stiffness, robust)
        turn, slip = amounts[STRETCH] * turn_per_stretch, amounts[DELAY]
        damping = 1 / max(1.0, abs(turn) / 3, abs(slip))
        stretch -= amounts[STRETCH] * damping
        delay -= slip * damping
        lost = not abs(stretch) < 1.5 * WIDEST_STRETCH or (attempt >= 2 and misfit > 0.8)
        if lost or max(abs(turn) / 2, abs(slip) * 2) < _SMALL_TURN_RAD:
            break
    if not abs(stretch) < 1.5 * WIDEST_STRETCH:
        stretch, delay, misfit = 0.0, 0.0, 1.0
    # What the pose explains comes out of the reading; what other directions explain stays in.
    add_scaled(rest, 1.0, directions[GAIN])
    for row in range(POSE_DIRECTIONS, amounts.size):
        add_scaled(rest, amounts[row], directions[row])
    return stretch, delay, abs(gain * (1 + amounts[GAIN])), misfit, amounts, rest


def register(
    envelope: Singles,
    taps: Singles,
    geometry: tuple[float, float],
    directions: Singles,
    probes: Singles,
    weights: Singles,
    stiffness: Doubles,
    guess: Pose,
    robust: bool,
) -> tuple[Pose, Doubles, Singles]:
    """Return the pose, the amount of each direction, and the reading on the template's axis.

    `probes` are the directions of a fixed reference. A template that learns from registered
    readings would otherwise feed its own errors of gain and stretch back into itself.

    The fit starts from the guess, and searches afresh if it ends clearly worse than the guess did.
    """
    problem = (envelope, taps, geometry, directions, probes, weights, stiffness)
    best = _refine(*problem, guess.stretch, guess.delay, robust)
    if not best[3] < 1.3 * guess.misfit + 0.01:
        for stretch, delay in search(envelope, directions[GAIN], weights, geometry).tolist():
            if abs(stretch - best[0]) * geometry[1] * weights.size > 2 or abs(delay - best[1]) > 1:
                rival = _refine(*problem, stretch, delay, robust)
                best = rival if rival[3] < best[3] else best
    return Pose(*best[:4]), best[4], best[5]


def register_stretch(
    envelope: Singles,
    geometry: tuple[float, float],
    directions: Singles,
    weights: Singles,
    start: float,
) -> tuple[float, Singles]:
    """The published form, with stretch alone: polish a start that `register` found."""
    stretch = start
    for _ in range(6):
        residual = warp(envelope, geometry, stretch, 0.0) - directions[GAIN]
        amounts, rest = project_out(residual, directions, directions, weights, np.zeros(1), False)
        stretch -= amounts[STRETCH]
        if abs(amounts[STRETCH]) * geometry[1] * weights.size < 2 * _SMALL_TURN_RAD:
            break
    return stretch, rest + directions[GAIN]
