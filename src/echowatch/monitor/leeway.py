"""The step that a channel's own error of temperature could cause.

Each set point is learnt at the temperature that its first readings were given. Without firm echoes
that may be a little off, and where two such parts of the baseline meet, they disagree by the error
times the baseline's slope. Every reading there shows the same, so it never averages away.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echowatch.dsp.arrays import Flags, Singles, power
from echowatch.dsp.compile import kernel
from echowatch.dsp.glr import FAIR_EVIDENCE
from echowatch.dsp.step_filter import StepFilter
from echowatch.monitor.alignment import Alignment
from echowatch.monitor.guide import DOMINANT, Guide
from echowatch.monitor.thermometer import Coverage

# Where the slope is taken, as parts of the readings learnt. Stray modes beat, so one will not do.
_SHARES = (np.arange(8) + 0.5) / 8
_DOUBT_C, _DOUBT_PER_SCATTER = 2.0, 6.0  # With no atlas.
# About the error of an atlas's longest links. It is larger where a lone echo steers them.
_ATLAS_DOUBT_C, _LONE_DOUBT_C = 1.0, 1.5
_GAIN_LAG, _LAG_SIGMAS = 0.04, 2.0  # A part of the echo, and its limit.
_REACH = 2  # Cells.


def covariate_doubt_c(aligned: Alignment, guide: Guide) -> float:
    """How far a guided channel's covariate may be off for good, at some temperatures."""
    if guide.atlas or (measured_c := aligned.temperatures_c) is None:
        return _LONE_DOUBT_C if guide.anchored > DOMINANT else _ATLAS_DOUBT_C
    # A new set point is placed by a single reading of the thermometer.
    scatter_c = float(np.nanstd(measured_c - aligned.covariates_c))
    return max(_DOUBT_C, _DOUBT_PER_SCATTER * scatter_c)


def leeway_of(learnt: StepFilter, coverage: Coverage, doubt_c: float, suspect: Flags) -> Singles:
    """What the baseline has absorbed of a step at a `suspect` cell must not excuse that step."""
    counts = np.cumsum(coverage.counts)
    usual_c = coverage.centres_c[np.searchsorted(counts, _SHARES * counts[-1])]
    bank, design = learnt.bank, np.array([learnt.basis.at(one)[1] for one in usual_c.tolist()])
    slopes = np.array([learnt.model.predict(row) for row in design])
    if suspect.any():
        columns = np.flatnonzero(np.tile(suspect, 2))
        rows = np.tile(bank.best_onsets(np.ones(bank.count))[suspect], 2)
        steps = bank.sums[rows, columns] / bank.evidence[rows] * (rows >= bank.settled)
        slopes[:, columns] -= design @ bank.absorbed[rows].T * steps
    nearby = sliding_window_view(np.pad(power(slopes).mean(axis=0), _REACH), 2 * _REACH + 1)
    return np.asarray(doubt_c * np.sqrt(nearby.max(axis=1)), np.float32)


def on_firm_echoes(echoes: Singles, variance: Singles) -> Singles:
    """A guided fit follows a drift of gain with a lag, which shows on a faint weld."""
    return np.asarray(np.minimum(_GAIN_LAG * echoes, _LAG_SIGMAS * np.sqrt(variance)), np.float32)


@kernel
def widening(evidence: float) -> float:
    """Slight evidence rests on a baseline carried far in temperature, where the error is larger."""
    return float(np.sqrt(1 + FAIR_EVIDENCE / max(evidence, 1e-20)))
