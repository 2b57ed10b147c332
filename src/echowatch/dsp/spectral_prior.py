"""Score a step again, under a prior for the baseline that is learnt from the cells around it.

The regression's prior lets every cell vary with temperature in every smooth way. A real cell holds
a few stray echoes, each turning at its own rate, so along the row of bumps its coefficients have a
spectrum of a few lines. Sparse Bayesian learning (Tipping) finds them. They pin the baseline down
at temperatures seldom seen, which leaves more of a step to be scored.

No reading is needed again: dividing the posterior by the old prior gives back all that they said.
"""

import math

import numpy as np

from echowatch.dsp.arrays import Doubles, Floats, Integers, Singles, add_scaled, dot
from echowatch.dsp.compile import kernel
from echowatch.dsp.step_filter import StepFilter

# Stopping early keeps the spectrum from closing in on noise, which would overstate the score.
ROUNDS = 7
_FIRST_ROUNDS = 3  # These bring most of the gain.
_LINES_PER_BUMP = 1.5
_UNMEASURED = 0.98  # The part of its prior variance that such a direction keeps.
_NEIGHBOURS = 3  # On each side, a quarter of a burst apart.
# The columns of a table of measurements: the response to a unit step, the value, and then the
# response to each line of the spectrum and to each measurement's noise.
_STEP, _VALUE, _LINES = 0, 1, 2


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
    tables = np.zeros((offsets.size, 2, left.size, -((_LINES + lines + left.size) // -16) * 16))
    _fill_responses(tables[0], whiten, left, places, absorbed, lines)
    # What the test would keep if these measurements said nothing of a step.
    direct = np.zeros((offsets.size, 2))
    for i in range(left.size):
        evidence -= left[i] * tables[0, 0, i, _STEP] ** 2
    for index in range(offsets.size - 1, -1, -1):
        scale = math.sqrt(weights[cell + offsets[index]])
        for part in range(2):
            column, table = cell + offsets[index] + part * weights.size, tables[index, part]
            direct[index, part] = scale * sums[column]
            for i in range(left.size):
                if index:
                    add_scaled(table[i], 1.0, tables[0, part, i])
                for bump in range(places.size):
                    table[i, _VALUE] += whiten[i, bump] * scale * coefficients[bump, column]
                direct[index, part] -= left[i] * tables[0, 0, i, _STEP] * table[i, _VALUE]
    return _learn_spectra(tables, lines, max(evidence, 1e-9), direct, blur, hopeless)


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
            table[0, i, _LINES + line] = scale * dot(whiten[i], real)
            table[1, i, _LINES + line] = scale * dot(whiten[i], imag)
    for i in range(left.size):
        table[0, i, _STEP], table[0, i, _LINES + lines + i] = dot(whiten[i], absorbed), 1.0


@kernel
def _learn_spectra(
    tables: Doubles, lines: int, evidence: float, direct: Doubles, blur: Doubles, hopeless: float
) -> float:
    """Each echo has a power at each line, which it shares among the cells that it covers.

    A step is allowed at every cell, so a defect cannot bend the spectra. Return the first's score.
    """
    cells, columns = len(tables), tables.shape[-1]
    echoes, variances = np.ones((cells, lines)), np.ones(columns)
    variances[_STEP] = variances[_VALUE] = 0.0
    spectrum = variances[_LINES : _LINES + lines]
    for done in range(ROUNDS + 1):
        found, expected = np.zeros((cells, lines)), np.zeros((cells, lines))
        for cell in range(cells):
            spectrum.fill(0)
            for echo in range(cells):
                add_scaled(spectrum, blur[cell, echo] / blur[cell].sum(), echoes[echo])
            score, seen, due = _test(tables[cell], variances, evidence, direct[cell])
            if cell == 0 and (done == ROUNDS or (done >= _FIRST_ROUNDS and score < hopeless)):
                return score
            for echo in range(cells):
                add_scaled(found[echo], blur[cell, echo], seen[_LINES:])
                add_scaled(expected[echo], blur[cell, echo], due[_LINES:])
        for echo in range(cells):
            for line in range(lines):
                echoes[echo, line] *= found[echo, line] / expected[echo, line]
    return 0.0


@kernel
def _test(
    table: Doubles, variances: Doubles, evidence: float, direct: Doubles
) -> tuple[float, Doubles, Doubles]:
    """The score; then the power seen along each column beside the step, and the power due."""
    real, imag = _decorrelate(table, variances)
    sums = np.zeros((5, variances.size))
    due, value_real, value_imag, step_real, step_imag = sums[0], sums[1], sums[2], sums[3], sums[4]
    for i in range(len(real)):
        a, b = real[i], imag[i]
        x, y, u, v = a[_VALUE], b[_VALUE], a[_STEP], b[_STEP]
        for k in range(a.size):
            due[k] += a[k] * a[k] + b[k] * b[k]
            value_real[k] += a[k] * x + b[k] * y
            value_imag[k] += a[k] * y - b[k] * x
            step_real[k] += a[k] * u + b[k] * v
            step_imag[k] += a[k] * v - b[k] * u
    evidence += due[_STEP]
    x, y = (direct[0] + value_real[_STEP]) / evidence, (direct[1] + value_imag[_STEP]) / evidence
    seen = np.empty(due.size)
    for k in range(due.size):
        u, v = step_real[k], step_imag[k]
        seen[k] = ((value_real[k] - u * x + v * y) ** 2 + (value_imag[k] - u * y - v * x) ** 2) / 2
        due[k] = max(due[k] - (u * u + v * v) / evidence, 1e-12)
    return (x * x + y * y) * evidence / 2, seen, due


@kernel
def _decorrelate(table: Doubles, variances: Doubles) -> tuple[Doubles, Doubles]:
    """Combine the measurements so that baseline and noise together are white (Gram-Schmidt)."""
    real, imag = table[0].copy(), table[1].copy()
    for i in range(len(real)):
        a, b = real[i], imag[i]
        for j in range(i + 1):
            c, d, x, y = real[j], imag[j], 0.0, 0.0
            for k in range(a.size):
                x += variances[k] * (a[k] * c[k] + b[k] * d[k])
                y += variances[k] * (b[k] * c[k] - a[k] * d[k])
            if j < i:
                for k in range(a.size):
                    a[k], b[k] = a[k] - x * c[k] + y * d[k], b[k] - x * d[k] - y * c[k]
        for k in range(a.size):
            a[k], b[k] = a[k] / math.sqrt(x), b[k] / math.sqrt(x)
    return real, imag
