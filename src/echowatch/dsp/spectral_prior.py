"""Score a step again, under a prior for the baseline that is learnt from the cells around it.

The regression's prior lets every cell vary with temperature in every smooth way. A real cell holds
a few stray echoes, each turning at its own rate, so along the row of bumps its coefficients have a
spectrum of a few lines. Once found, they pin the baseline down at temperatures seldom seen, which
leaves more of a step to be scored.

No reading is needed again: dividing the posterior by the old prior gives back all that they said.
"""

import math

import numpy as np

from echowatch.dsp.arrays import Doubles, Floats, Integers, Singles, add_scaled, dot
from echowatch.dsp.compile import kernel
from echowatch.dsp.line_spectra import LINES, VALUE, learn_spectra
from echowatch.dsp.step_filter import StepFilter

_LINES_PER_BUMP = 1.5
_UNMEASURED = 0.98  # The part of its prior variance that such a direction keeps.
_TOO_FAST = 1e-3  # The power that other lines start with. One that is there soon regains its own.
_NEIGHBOURS = 3  # On each side, a quarter of a burst apart.


def rescore(
    learnt: StepFilter,
    doubts: Doubles,
    cell: int,
    weights: Singles,
    burst_cells: int,
    fastest_rad_c: float,
    hopeless: float,
) -> float:
    """A cell's best score. If it stays under `hopeless`, the search ends early.

    `doubts` divides each onset's score, and is infinite for those to leave out. `weights` is one
    over each cell's noise variance. Echoes there are expected to turn by up to `fastest_rad_c`.
    """
    bank, basis, model = learnt.bank, learnt.basis, learnt.model
    left, directions = np.linalg.eigh(model.covariance[1:, 1:])
    rows = np.flatnonzero(doubts < np.inf)
    return _rescore(
        left, directions, basis.places, model.coefficients[1:], bank.absorbed[rows],
        bank.evidence[rows], bank.sums[rows], doubts[rows], cell, weights, burst_cells,
        fastest_rad_c * basis.spacing_c / math.tau, hopeless,
    )  # fmt: skip


@kernel
def _rescore(
    left: Doubles,
    directions: Doubles,
    places: Doubles,
    coefficients: Floats,
    absorbed: Doubles,
    evidence: Doubles,
    sums: Floats,
    doubts: Doubles,
    cell: int,
    weights: Singles,
    burst_cells: int,
    fastest: float,
    hopeless: float,
) -> float:
    lines, onsets = math.ceil(_LINES_PER_BUMP * places.size), evidence.size
    offsets, blur = _neighbours(burst_cells)
    whiten, left = _measured(left, directions)
    columns = -((LINES + lines + left.size + onsets) // -16) * 16  # Whole vectors, no remainder.
    responses = np.zeros((2, left.size, columns))
    _fill_responses(responses, whiten, left, places, absorbed, lines)
    steps = responses[0, :, columns - onsets :]
    # `rest` and `direct` are what the test would keep if the tables said nothing of a step.
    rest, direct = evidence.copy(), np.zeros((offsets.size, onsets, 2))
    for onset in range(onsets):
        for i in range(left.size):
            rest[onset] = max(rest[onset] - left[i] * steps[i, onset] ** 2, 1e-9)
    tables = np.zeros((offsets.size, 2, left.size, columns))
    for index in range(offsets.size):
        scale = math.sqrt(weights[cell + offsets[index]])
        for part in range(2):
            column, table = cell + offsets[index] + part * weights.size, tables[index, part]
            for i in range(left.size):
                add_scaled(table[i], 1.0, responses[part, i])
                for bump in range(places.size):
                    table[i, VALUE] += whiten[i, bump] * scale * coefficients[bump, column]
            for onset in range(onsets):
                direct[index, onset, part] = scale * sums[onset, column]
                for i in range(left.size):
                    direct[index, onset, part] -= left[i] * steps[i, onset] * table[i, VALUE]
    return learn_spectra(tables, _likely(lines, fastest), rest, direct, doubts, blur, hopeless)


@kernel
def _likely(lines: int, fastest: float) -> Doubles:
    """The spectrum to start from. `fastest` is in turns from one bump to the next."""
    spectrum = np.empty(lines)
    for line in range(lines):
        spectrum[line] = _TOO_FAST + 1 / (1 + (min(line, lines - line) / lines / fastest) ** 16)
    return spectrum


@kernel
def reach_of(burst_cells: int) -> int:
    """How many cells on each side of the one scored must be fit to use."""
    return _NEIGHBOURS * max(1, round(burst_cells / 4))


@kernel
def _neighbours(burst_cells: int) -> tuple[Integers, Doubles]:
    """The offsets of the cells, the nearest first, and how much of its power each gives each."""
    count, stride = 2 * _NEIGHBOURS + 1, reach_of(burst_cells) // _NEIGHBOURS
    offsets, blur = np.empty(count, np.int64), np.empty((count, count))
    for i in range(count):
        offsets[i] = (i + 1) // 2 * (stride if i % 2 else -stride)
        for j in range(i + 1):
            blur[i, j] = blur[j, i] = math.exp(-8 * ((offsets[i] - offsets[j]) / burst_cells) ** 2)
    return offsets, blur


@kernel
def _measured(left: Doubles, directions: Doubles) -> tuple[Doubles, Doubles]:
    """Rows that turn the posterior mean into independent measurements with a noise of 1."""
    whiten, kept, count = np.zeros(directions.shape), np.empty(left.size), 0
    for i in range(left.size):
        if 0 < left[i] < _UNMEASURED:
            for bump in range(left.size):
                whiten[count, bump] = directions[bump, i] / math.sqrt(left[i] * (1 - left[i]))
            kept[count], count = left[i], count + 1
    return whiten[:count], kept[:count]


@kernel
def _fill_responses(
    table: Doubles, whiten: Doubles, left: Doubles, places: Doubles, absorbed: Doubles, lines: int
) -> None:
    """The lines are scaled so that a flat spectrum of 1 is the old prior."""
    real, imag = np.empty(places.size), np.empty(places.size)
    for line in range(lines):
        for bump in range(places.size):
            turn = 2 * math.pi * places[bump] * line / lines
            real[bump], imag[bump] = math.cos(turn), math.sin(turn)
        for i in range(left.size):
            scale = (1 - left[i]) / math.sqrt(lines)
            table[0, i, LINES + line] = scale * dot(whiten[i], real)
            table[1, i, LINES + line] = scale * dot(whiten[i], imag)
    for i in range(left.size):
        table[0, i, LINES + lines + i] = 1.0
        for onset in range(len(absorbed)):
            table[0, i, onset - len(absorbed)] = dot(whiten[i], absorbed[onset, 1:])
