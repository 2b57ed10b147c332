"""Sparse Bayesian learning (Tipping) of the spectral lines that neighbouring cells share.

A cell's table has a real and an imaginary part, and a row for each measurement, whose noise is 1.
"""

import math

import numpy as np

from echowatch.dsp.arrays import Doubles, add_scaled
from echowatch.dsp.compile import kernel

# Stopping early keeps the spectrum from closing in on noise, which would overstate the score.
ROUNDS = 7
_FIRST_ROUNDS = 3  # These bring most of the gain.
# The columns of a table: the response to a unit step, the value, and then the
# response to each line of the spectrum and to each measurement's noise.
STEP, VALUE, LINES = 0, 1, 2


@kernel
def learn_spectra(
    tables: Doubles, lines: int, evidence: float, direct: Doubles, blur: Doubles, hopeless: float
) -> float:
    """Each echo has a power at each line, which it shares among the cells that it covers.

    A step is allowed at every cell, so a defect cannot bend the spectra. Return the first's score.
    """
    cells, columns = len(tables), tables.shape[-1]
    echoes, variances = np.ones((cells, lines)), np.ones(columns)
    variances[STEP] = variances[VALUE] = 0.0
    spectrum = variances[LINES : LINES + lines]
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
                add_scaled(found[echo], blur[cell, echo], seen[LINES:])
                add_scaled(expected[echo], blur[cell, echo], due[LINES:])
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
        x, y, u, v = a[VALUE], b[VALUE], a[STEP], b[STEP]
        for k in range(a.size):
            due[k] += a[k] * a[k] + b[k] * b[k]
            value_real[k] += a[k] * x + b[k] * y
            value_imag[k] += a[k] * y - b[k] * x
            step_real[k] += a[k] * u + b[k] * v
            step_imag[k] += a[k] * v - b[k] * u
    evidence += due[STEP]
    x, y = (direct[0] + value_real[STEP]) / evidence, (direct[1] + value_imag[STEP]) / evidence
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
