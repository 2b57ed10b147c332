"""Slow, plain references. They import nothing from the product."""

import numpy as np

RATE_HZ, FREQUENCY_HZ, CYCLES = 200_000.0, 23_500.0, 8.0
BURST_S = CYCLES / FREQUENCY_HZ
ECHOES = ((2.1e-3, 0.2), (5.3e-3, -0.1), (9.0e-3, 0.15), (12.7e-3, 0.08))


def trace(times_s, echoes=ECHOES, phase_rad=0.0):
    """Hann bursts, timed at their centres."""
    total = np.zeros_like(times_s)
    for arrival_s, amplitude in echoes:
        lag_s = times_s - arrival_s
        window = np.cos(np.pi * lag_s / BURST_S) ** 2 * (np.abs(lag_s) < BURST_S / 2)
        total += amplitude * window * np.cos(2 * np.pi * FREQUENCY_HZ * lag_s + phase_rad)
    return total


def as_complex(flat):
    real, imag = np.split(np.asarray(flat, np.float64), 2, axis=-1)
    return real + 1j * imag


def equation_5(residuals, variance, window):
    """The GLR paper's score for the latest reading, with a column for each sample."""
    recent = residuals[::-1][:window]
    counts = np.arange(1, len(recent) + 1)[:, None]
    return (np.abs(np.cumsum(recent, axis=0)) ** 2 / (2 * variance * counts)).max(axis=0)


def likelihood_ratio(design, values, noise, onset):
    """The log ratio for a step of any size, and that size, by two whole least-squares fits.

    Each coefficient of the design has a unit normal prior, and the step has none.
    """
    rows, columns = design.shape
    scale = 1 / np.sqrt(noise)[:, None]
    without = np.vstack([design * scale, np.eye(columns)])
    step = np.vstack([(np.arange(rows) >= onset)[:, None] * scale, np.zeros((columns, 1))])
    targets = np.vstack([values * scale, np.zeros((columns, values.shape[1]))])

    def fit(matrix):
        coefficients = np.linalg.lstsq(matrix, targets, rcond=None)[0]
        return coefficients, (np.abs(targets - matrix @ coefficients) ** 2).sum(axis=0)

    coefficients, left = fit(np.hstack([without, step]))
    return (fit(without)[1] - left) / 2, coefficients[-1]


def spectral_score(design, places, values, onsets, offsets, rounds, fastest):
    """The best step's score in the first column of `values`, by sparse Bayesian learning.

    The design is a constant and then bumps, at these places on their grid. The noise is 1, a burst
    is 8 cells, and the columns of `values` are the cells at `offsets`. The spectrum starts
    with little power above `fastest`, in turns from one bump to the next.
    """
    count = int(np.ceil(1.5 * len(places)))
    turns = 2 * np.pi * np.outer(places, np.arange(count)) / count
    lines = design[:, 1:] @ np.exp(1j * turns) / np.sqrt(count)
    steps = [(np.arange(len(design)) >= onset) * 1.0 for onset in onsets]
    blur = np.exp(-(np.subtract.outer(offsets, offsets) ** 2) / 8)
    echoes = np.tile(1e-3 + 1 / (1 + (np.fft.fftfreq(count) / fastest) ** 16), (len(offsets), 1))
    for _ in range(rounds + 1):
        scores, seen, due = [], [], []
        for spectrum, cell in zip(blur @ echoes / blur.sum(1)[:, None], values.T, strict=True):
            covariance = np.outer(design[:, 0], design[:, 0]) + lines * spectrum @ lines.conj().T
            inverse = np.linalg.inv(covariance + np.eye(len(design)))
            if not scores:
                scores = [abs(s @ inverse @ cell) ** 2 / (2 * s @ inverse @ s).real for s in steps]
            step = steps[np.argmax(scores)]
            matched, evidence = inverse @ step, (step @ inverse @ step).real
            beside = inverse - np.outer(matched, matched.conj()) / evidence
            seen.append(abs(lines.conj().T @ beside @ cell) ** 2 / 2)
            due.append(np.diag(lines.conj().T @ beside @ lines).real)
        echoes = echoes * (blur @ seen) / (blur @ due)
    return max(scores)
