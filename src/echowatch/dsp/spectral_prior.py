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
from echowatch.dsp.line_spectra import LINES, STEP, VALUE, learn_spectra
from echowatch.dsp.step_filter import StepFilter

_LINES_PER_BUMP = 1.5
_UNMEASURED = 0.98  # The part of its prior variance that such a direction keeps.
_NEIGHBOURS = 3  # On each side, a quarter of a burst apart.


def rescore(
    learnt: StepFilter, row: int, cell: int, weights: Singles, burst_cells: int, hopeless: float
) -> float:
    """The score of an onset at a cell. If it stays under `hopeless`, the search ends early.

    `weights` is one over each cell's noise variance.
    """
    bank, model = learnt.bank, learnt.model
    left, directions = np.linalg.eigh(model.covariance[1:, 1:])
    return _rescore(
        left, directions, learnt.basis.places, model.coefficients[1:], bank.absorbed[row, 1:],
        bank.evidence[row], bank.sums[row], cell, weights, burst_cells, hopeless,
    )  # fmt: skip


@kernel
def _rescore(
    left: Doubles,
    directions: Doubles,
    places: Doubles,
    coefficients: Floats,
    absorbed: Doubles,
    evidence: float,
    sums: Floats,
    cell: int,
    weights: Singles,
    burst_cells: int,
    hopeless: float,
) -> float:
    lines = math.ceil(_LINES_PER_BUMP * places.size)
    offsets, blur = _neighbours(burst_cells)
    whiten, left = _measured(left, directions)
    columns = -((LINES + lines + left.size) // -16) * 16  # Whole vectors, no remainder.
    responses = np.zeros((2, left.size, columns))
    _fill_responses(responses, whiten, left, places, absorbed, lines)
    # `evidence` and `direct` become what the test would keep if the tables said nothing of a step.
    tables, direct = np.zeros((offsets.size, 2, left.size, columns)), np.zeros((offsets.size, 2))
    for i in range(left.size):
        evidence -= left[i] * responses[0, i, STEP] ** 2
    for index in range(offsets.size):
        scale = math.sqrt(weights[cell + offsets[index]])
        for part in range(2):
            column, table = cell + offsets[index] + part * weights.size, tables[index, part]
            direct[index, part] = scale * sums[column]
            for i in range(left.size):
                add_scaled(table[i], 1.0, responses[part, i])
                for bump in range(places.size):
                    table[i, VALUE] += whiten[i, bump] * scale * coefficients[bump, column]
                direct[index, part] -= left[i] * responses[0, i, STEP] * table[i, VALUE]
    return learn_spectra(tables, lines, max(evidence, 1e-9), direct, blur, hopeless)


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
        table[0, i, STEP], table[0, i, LINES + lines + i] = dot(whiten[i], absorbed), 1.0
