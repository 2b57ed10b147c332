"""Sparse Bayesian learning (Tipping) of the spectral lines that neighbouring cells share.

A cell's table has a real and an imaginary part, and a row for each measurement, whose noise is 1.
"""

import math

import numpy as np

from echowatch.dsp.arrays import Doubles, add_scaled
from echowatch.dsp.compile import kernel

# Stopping early keeps the spectrum from closing in on noise, which would overstate the score.
ROUNDS = 5
_FIRST_ROUNDS = 2  # These bring most of the gain.
# The columns of a table: the value, the response to each line of the spectrum and to each
# measurement's noise, and last of all the response to a unit step from each onset.
VALUE, LINES = 0, 1


@kernel
def learn_spectra(
    tables: Doubles,
    start: Doubles,
    evidence: Doubles,
    direct: Doubles,
    doubts: Doubles,
    blur: Doubles,
    hopeless: float,
) -> float:
    """Each echo has a power at each line, which it shares among the cells that it covers.

    A step is allowed at every cell, so a defect cannot bend the spectra. Its onset is the one that
    scores highest at the first cell, once each is divided by its doubt. Return that score.
    """
    cells, columns, lines = len(tables), tables.shape[-1], start.size
    echoes, variances = np.zeros((cells, lines)), np.ones(columns)
    for echo in range(cells):
        add_scaled(echoes[echo], 1.0, start)
    variances[VALUE] = 0.0
    variances[columns - evidence.size :].fill(0)
    spectrum, onset = variances[LINES : LINES + lines], 0
    for done in range(ROUNDS + 1):
        found, expected = np.zeros((cells, lines)), np.zeros((cells, lines))
        for cell in range(cells):
            spectrum.fill(0)
            for echo in range(cells):
                add_scaled(spectrum, blur[cell, echo] / blur[cell].sum(), echoes[echo])
            real, imag = _decorrelate(tables[cell], variances)
            if cell == 0:
                score, onset = _best_onset(real, imag, evidence, direct[0], doubts)
                if done == ROUNDS or (done >= _FIRST_ROUNDS and score < hopeless):
                    return score
            column = columns - evidence.size + onset
            seen, due = _beside_step(real, imag, column, evidence[onset], direct[cell, onset])
            for echo in range(cells):
                add_scaled(found[echo], blur[cell, echo], seen[LINES:])
                add_scaled(expected[echo], blur[cell, echo], due[LINES:])
        for echo in range(cells):
            for line in range(lines):
                echoes[echo, line] *= found[echo, line] / expected[echo, line]
    return 0.0


@kernel
def _step(
    real: Doubles, imag: Doubles, column: int, evidence: float, direct: Doubles
) -> tuple[float, float, float]:
    """The two parts of a step's size, and its evidence."""
    x, y = direct[0], direct[1]
    for i in range(len(real)):
        u, v = real[i, column], imag[i, column]
        x += u * real[i, VALUE] + v * imag[i, VALUE]
        y += u * imag[i, VALUE] - v * real[i, VALUE]
        evidence += u * u + v * v
    return x / evidence, y / evidence, evidence


@kernel
def _best_onset(
    real: Doubles, imag: Doubles, evidence: Doubles, direct: Doubles, doubts: Doubles
) -> tuple[float, int]:
    top, best = 0.0, 0
    for onset in range(evidence.size):
        column = real.shape[1] - evidence.size + onset
        x, y, known = _step(real, imag, column, evidence[onset], direct[onset])
        score = (x * x + y * y) * known / (2 * doubts[onset])
        if score > top:
            top, best = score, onset
    return top, best


@kernel
def _beside_step(
    real: Doubles, imag: Doubles, column: int, evidence: float, direct: Doubles
) -> tuple[Doubles, Doubles]:
    """The power seen along each column beside a step, and the power due."""
    sums = np.zeros((5, real.shape[1]))
    due, value_real, value_imag, step_real, step_imag = sums[0], sums[1], sums[2], sums[3], sums[4]
    for i in range(len(real)):
        a, b = real[i], imag[i]
        x, y, u, v = a[VALUE], b[VALUE], a[column], b[column]
        for k in range(a.size):
            due[k] += a[k] * a[k] + b[k] * b[k]
            value_real[k] += a[k] * x + b[k] * y
            value_imag[k] += a[k] * y - b[k] * x
            step_real[k] += a[k] * u + b[k] * v
            step_imag[k] += a[k] * v - b[k] * u
    x, y, evidence = _step(real, imag, column, evidence, direct)
    seen = np.empty(due.size)
    for k in range(due.size):
        u, v = step_real[k], step_imag[k]
        seen[k] = ((value_real[k] - u * x + v * y) ** 2 + (value_imag[k] - u * y - v * x) ** 2) / 2
        due[k] = max(due[k] - (u * u + v * v) / evidence, 1e-12)
    return seen, due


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
