"""Bring the baselines onto one time axis, which every method needs before it calibrates."""

import math
from dataclasses import dataclass, replace

import numpy as np

from echowatch.dsp.arrays import Doubles, Singles, power
from echowatch.dsp.cycles import UNPROVEN, UNTOLD, Expected, register
from echowatch.dsp.envelope import Band
from echowatch.dsp.registration import Pose, directions_of, plain_problem
from echowatch.dsp.regression import combine
from echowatch.dsp.stretch_search import WIDEST_STRETCH
from echowatch.dsp.warp import REACH
from echowatch.monitor.reading import Reading

# Steel's echoes come later by about this part per degree. It only sets the covariate's scale.
STRETCH_PER_C = 1.3e-4
# Above this misfit, a trace is mostly something other than the reference's echoes.
_UNRELATED = 0.3
_CLEAN = 0.005  # What a misfit may gain from one baseline to the next, besides doubling.
_TIPPED_C = 10.0  # From what the thermometer says.


@dataclass
class Alignment:
    """The usable baselines, registered. A trace with no steady echo has nothing to register."""

    readings: list[Reading]
    registered: Singles
    poses: list[Pose]
    covariates_c: Doubles
    medoid: Reading
    has_echoes: bool
    last_cell: int

    def head(self, count: int) -> Alignment:
        first = slice(count)
        return replace(
            self,
            readings=self.readings[first],
            registered=self.registered[first],
            poses=self.poses[first],
            covariates_c=self.covariates_c[first],
        )

    @property
    def reference(self) -> Singles:
        return self.medoid.values

    @property
    def temperatures_c(self) -> Doubles | None:
        """The thermometer's values with gaps as NaN, or None if it missed most baselines."""
        values = np.array([reading.temperature_c for reading in self.readings], np.float64)
        return values if np.isfinite(values).mean() > 0.5 else None


def last_cell(band: Band, stretch: float, delay: float = 0.0) -> int:
    """One past the last cell that a reading with this pose fills, clear of the filters' edge."""
    shift = stretch * (band.geometry[0] + band.cells) + delay
    return band.cells - band.burst_cells - math.ceil(max(shift, 0.0))


def last_firm_cell(band: Band) -> int:
    """The same for a reading some 100 C hotter than the reference."""
    return last_cell(band, WIDEST_STRETCH / 2)


def overall_stretch(band: Band, reference: Singles, pose: Pose) -> float:
    """The stretch alone that moves the echoes as the pose does. A lone echo tells no more."""
    times = band.geometry[0] + np.arange(band.cells)
    moments = power(reference) * times
    return pose.stretch + pose.delay * float(moments.sum() / (moments @ times + 1e-30))


def live_cells(band: Band, end: int) -> Singles:
    live = np.zeros(band.cells, np.float32)
    live[REACH : max(end, REACH + 1)] = 1
    return live


def _expected(last: Pose, last_c: float | None, now_c: float | None) -> Expected:
    """The delay is expected at the medoid's, or one slip of a cycle would lead the rest astray."""
    warming_c = 0.0 if now_c is None or last_c is None else min(max(now_c - last_c, -100), 100)
    pose = Pose(last.stretch + STRETCH_PER_C * warming_c, 0.0, last.gain)
    return Expected(pose, UNPROVEN if warming_c else UNTOLD)


def align(band: Band, readings: list[Reading]) -> Alignment:
    envelopes = np.array([reading.values for reading in readings])
    sizes = np.sqrt(power(envelopes))
    medoid = readings[np.argmin(np.abs(sizes - np.median(sizes, axis=0)).sum(axis=1))]
    weights = live_cells(band, last_firm_cell(band))
    weights /= max(float(sizes.max()), 1e-15) ** 2
    problem = plain_problem(medoid.values, band.geometry, weights)

    poses, registered = [Pose()] * len(readings), envelopes.copy()
    last, last_c, previous_misfit = poses[0], medoid.temperature_c, 0.0
    tipped = np.zeros(len(readings), bool)
    # Neighbours in temperature start each other close enough to need no search.
    for i in sorted(range(len(readings)), key=lambda i: readings[i].temperature_c or 0.0):
        expected = _expected(last, last_c, readings[i].temperature_c)
        start = expected.pose.stretch, last.delay
        poses[i], amounts, registered[i], rest = register(envelopes[i], problem, expected, start)
        # The fit took its linear terms from the reference; what differs from that needs them too.
        # One round would leave a sigma of strong stray modes, which later readings do not have.
        taken = np.zeros_like(rest)
        for _ in range(3):
            taken = combine(amounts, directions_of(rest - taken, band.geometry))
        registered[i] -= taken
        # Interference can tip a fit into the wrong cycle, and all that follow would stay there.
        if poses[i].misfit < 2 * previous_misfit + _CLEAN:
            last, last_c = poses[i], readings[i].temperature_c
        elif readings[i].temperature_c is not None:
            tipped[i] = abs(poses[i].stretch - expected.pose.stretch) > _TIPPED_C * STRETCH_PER_C
        previous_misfit = poses[i].misfit

    misfits = np.array([pose.misfit for pose in poses])
    if not np.median(misfits) < _UNRELATED:
        still = [Pose(misfit=1.0)] * len(readings)
        told_c = np.array([reading.temperature_c for reading in readings], np.float64)
        known = np.isfinite(told_c)
        told_c[~known] = np.median(told_c[known]) if known.any() else 0.0
        return Alignment(readings, envelopes, still, told_c, medoid, False, last_cell(band, 0))
    kept = np.flatnonzero((misfits < 2 * _UNRELATED) & ~tipped).tolist()
    poses = [poses[i] for i in kept]
    end = min(last_cell(band, pose.stretch, pose.delay) for pose in poses)
    wave_c = np.array([pose.stretch for pose in poses]) / STRETCH_PER_C
    return Alignment(
        [readings[i] for i in kept], registered[kept], poses, wave_c, medoid, True, end
    )
