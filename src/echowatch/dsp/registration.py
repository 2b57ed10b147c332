"""Baseline signal stretch: fit stretch, delay, gain and phase against a template."""

import cmath
from typing import NamedTuple

import numpy as np

from echowatch.dsp.arrays import Doubles, Singles, add_scaled, copy_into, divide, dot
from echowatch.dsp.compile import kernel
from echowatch.dsp.projection import CENTRE, STIFFNESS, free, project_out, weigh, weighted_power
from echowatch.dsp.stretch_search import WIDEST_STRETCH
from echowatch.dsp.warp import shape, warp

# Rows of `directions`. The last three let the transducer's pass band shift, widen and disperse.
STRETCH, DELAY, GAIN, PHASE, TILT, WIDTH, CHIRP = range(7)
POSE_DIRECTIONS = 7
# The last step is applied to the template, not the reading, so a poor template needs a small one.
_EXACT_RAD = 2e-4
_SPOILT, _BOUND = 0.1, 4.0  # A misfit, and times the power that a cell should have.
UNSHAPED = np.ones(1, np.float32)


class Pose(NamedTuple):
    """How a reading sits against the template. Misfit is the share of its energy left over."""

    stretch: float = 0.0
    delay: float = 0.0
    gain: complex = 1 + 0j
    misfit: float = 0.0

    @property
    def place(self) -> tuple[float, float]:
        return self.stretch, self.delay


class Problem(NamedTuple):
    """What a reading is fitted to. The fields are those of `project_out`.

    `probes` lean on a fixed reference. A template that learns from registered readings would
    otherwise feed its own errors of gain and stretch back into itself.
    """

    taps: Singles
    geometry: tuple[float, float]
    directions: Singles
    probes: Singles
    weights: Singles
    prior: Doubles
    usual: float
    last_step_rad: float


class Fit(NamedTuple):
    pose: Pose
    amounts: Doubles  # Of each direction, in the last step.
    registered: Singles
    residual: Singles


@kernel
def fill_directions(template: Singles, geometry: tuple[float, float], directions: Singles) -> None:
    """Write how the template changes with each part of a pose into the first rows."""
    origin, turn = geometry
    cells = template.size // 2
    slope = shape(template, np.array([1 / 12, -2 / 3, 0, 2 / 3, -1 / 12], np.float32))
    # A plain second difference would amplify whatever a learning template holds above the band.
    bend = shape(template, np.array([0.25, 0, -0.5, 0, 0.25], np.float32))
    for row, values in ((DELAY, slope), (GAIN, template), (WIDTH, bend)):
        copy_into(directions[row], values)
    for row, values in ((TILT, slope), (PHASE, template), (CHIRP, bend)):
        real, imag, values_imag = directions[row, :cells], directions[row, cells:], values[cells:]
        for i in range(cells):
            real[i], imag[i] = -values_imag[i], values[i]
    for part in (0, cells):
        target, turned, sloped = directions[STRETCH, part:], directions[PHASE, part:], slope[part:]
        for i in range(cells):
            time = np.float32(origin) + np.float32(np.int32(i))
            target[i] = time * (sloped[i] + np.float32(turn) * turned[i])


def directions_of(template: Singles, geometry: tuple[float, float]) -> Singles:
    directions = np.empty((POSE_DIRECTIONS, template.size), np.float32)
    fill_directions(template, geometry, directions)
    return directions


@kernel
def _bounded(residual: Singles, template: Singles, weights: Singles) -> tuple[float, Singles]:
    """The misfit and weights with a bound on each cell's say: a new echo can outweigh the rest."""
    expected, amiss = weighted_power(template, weights), weighted_power(residual, weights)
    energy, total, kept = float(expected.sum()), 0.0, weights.copy()
    for i in range(weights.size):
        bound = _BOUND * (expected[i] + energy / weights.size)
        total += min(amiss[i], bound)
        if amiss[i] > bound:
            kept[i] *= (bound / amiss[i]) ** 2
    return total / (total + energy), kept


@kernel
def _match(
    warped: Singles,
    template: Singles,
    probes: Singles,
    weights: Singles,
    pulls: Doubles,
    to: complex,
) -> tuple[complex, float, Singles]:
    """Return the complex gain, the misfit, and the reading divided by that gain."""
    cells, pull, turning = weights.size, pulls[GAIN], pulls[PHASE]
    weighted = np.empty(2 * cells, np.float32)
    weigh(template, weights, weighted)
    expected = complex(dot(weighted, probes[GAIN]), dot(weighted, probes[PHASE])) + pull
    template_energy = dot(weighted, template)
    weigh(warped, weights, weighted)
    overlap = complex(dot(weighted, probes[GAIN]), dot(weighted, probes[PHASE])) + turning * to
    if not abs(overlap * expected) > 0:
        return 1 + 0j, 1.0, warped
    # The gain's size may be held more firmly than its phase.
    overlap *= 1 + (pull - turning) * abs(to) / abs(overlap)
    energy, gain = dot(weighted, warped), overlap / expected
    divided = divide(warped, gain)
    weigh(divided, weights, weighted)
    shared = max(dot(weighted, template), 0.0) * abs(gain)
    return gain, 1 - shared**2 / (template_energy * energy + 1e-300), divided


@kernel
def refine(envelope: Singles, problem: Problem, guess: Pose, stretch: float, delay: float) -> Fit:
    """Gauss-Newton steps from a start that is within half a cycle."""
    taps, geometry, directions, probes, weights, given, usual, last_step_rad = problem
    turn_per_stretch = geometry[1] * weights.size
    prior = given.copy()
    centre, template = prior[CENTRE], directions[GAIN]
    for attempt in range(10):
        warped = shape(warp(envelope, geometry, stretch, delay), taps)
        gain, misfit, residual = _match(
            warped, template, probes, weights, prior[STIFFNESS], guess.gain
        )
        add_scaled(residual, -1.0, template)
        kept = weights
        if misfit > _SPOILT and 0.5 < abs(gain / guess.gain) < 2:
            bounded, kept = _bounded(residual, template, weights)
            misfit = min(misfit, bounded)
        centre[STRETCH], centre[DELAY] = stretch - guess.stretch, delay - guess.delay
        centre[GAIN], centre[PHASE] = abs(guess.gain / gain) - 1, cmath.phase(guess.gain / gain)
        amounts, rest = project_out(residual, directions, probes, kept, prior, usual)
        turn, slip = amounts[STRETCH] * turn_per_stretch, amounts[DELAY]
        damping = 1 / max(1.0, abs(turn) / 3, abs(slip))
        stretch -= amounts[STRETCH] * damping
        delay -= slip * damping
        lost = not abs(stretch) < 1.5 * WIDEST_STRETCH or (attempt >= 2 and misfit > 0.8)
        if lost or max(abs(turn), abs(slip)) < 2 * last_step_rad:
            break
    if not abs(stretch) < 1.5 * WIDEST_STRETCH:
        stretch, delay, misfit = 0.0, 0.0, 1.0
    # What the pose explains comes out of the reading; what other directions explain stays in.
    registered = rest.copy()
    add_scaled(registered, 1.0, template)
    for row in range(POSE_DIRECTIONS, amounts.size):
        add_scaled(registered, amounts[row], directions[row])
    gain *= complex(1 + amounts[GAIN], amounts[PHASE])
    return Fit(Pose(stretch, delay, gain, misfit), amounts, registered, rest)


def plain_problem(template: Singles, geometry: tuple[float, float], weights: Singles) -> Problem:
    """Least squares against one template, with no filter and no prior."""
    directions = directions_of(template, geometry)
    prior = free(POSE_DIRECTIONS)
    return Problem(UNSHAPED, geometry, directions, directions, weights, prior, np.inf, _EXACT_RAD)


def register_stretch(envelope: Singles, problem: Problem, start: float) -> tuple[float, Singles]:
    """The published form, with stretch alone: polish a start that has the right cycle."""
    stretch, directions, weights = start, problem.directions, problem.weights
    for _ in range(6):
        residual = warp(envelope, problem.geometry, stretch, 0.0) - directions[GAIN]
        amounts, rest = project_out(residual, directions, directions, weights, free(1), np.inf)
        if not abs(stretch - amounts[STRETCH]) < 1.5 * WIDEST_STRETCH:
            break
        stretch -= amounts[STRETCH]
        if abs(amounts[STRETCH]) * problem.geometry[1] * weights.size < 2 * problem.last_step_rad:
            break
    return stretch, rest + directions[GAIN]
