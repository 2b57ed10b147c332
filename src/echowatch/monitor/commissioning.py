"""Build a channel's detector, and let its own history say how much change is healthy.

If the baselines are more than temperature and independent noise, a detector built on their first
half is run over the second. What it would have taken for damage sets the real one's allowances.
"""

import math
from itertools import compress

import numpy as np

from echowatch.dsp.arrays import power
from echowatch.dsp.envelope import Band
from echowatch.monitor.alignment import Alignment, align, live_cells
from echowatch.monitor.assessment import Assessor
from echowatch.monitor.calibration import calibrate
from echowatch.monitor.detector import Detector
from echowatch.monitor.guidance import (
    can_go_unguided,
    choose_guide,
    moves_as_one,
    stretch_is_fine,
    thermometer_lenience,
)
from echowatch.monitor.guide import Guide
from echowatch.monitor.indications import Tracker
from echowatch.monitor.interference import Interference
from echowatch.monitor.leeway import covariate_doubt_c
from echowatch.monitor.options import FEWEST_BASELINES
from echowatch.monitor.reading import Reading
from echowatch.monitor.realignment import realign
from echowatch.monitor.second_look import SecondLook
from echowatch.monitor.thermometer import Coverage, Thermometer

_CORRELATED = 0.1
# A guide can misjudge a new temperature, which turns the stray modes by about this much.
_TURN_RAD = 0.25
_MARGIN = 1.8  # The rehearsal covers days, and years will bring worse.


def commission(band: Band, baselines: list[Reading]) -> Detector:
    plain = aligned = align(band, baselines)
    if guide := choose_guide(band, plain):
        aligned = realign(band, plain, guide, baselines)
    detector = _build(band, aligned, guide)
    # An atlas takes some of a structure's restlessness for temperature.
    if guide and _restless(detector) and can_go_unguided(band, plain, guide):
        aligned, guide, detector = plain, None, _build(band, plain, None)
    wander, half = detector.wander, len(aligned.readings) // 2
    if guide or (
        aligned.has_echoes and not (stretch_is_fine(band, aligned) or moves_as_one(band, aligned))
    ):
        wander.caution = _MARGIN  # Its pose is least sure at new temperatures, which are to come.
    if guide and not _restless(detector):
        wander.novel_tolerance = _TURN_RAD**2 * _stray_power(detector)
    if wander.caution == 1 and aligned.has_echoes and not _restless(detector):
        detector.second_look = SecondLook.start(
            band.cells, len(aligned.readings), detector.assessor.chance
        )
    if not _restless(detector) or half < FEWEST_BASELINES:
        return detector

    understudy = _build(band, aligned.head(half), guide)
    understudy.wander.tolerance = math.inf
    undamaged, peak = Tracker.empty(band.cells, band.burst_cells), 0.0
    for reading in aligned.readings[half:]:
        understudy.observe(reading, undamaged)
        peak = max(peak, float(understudy.score.max()))
        wander.tolerance = max(wander.tolerance, understudy.wander.widespread)
    # Gaussian noise would have peaked at about this, over so many cells and readings.
    wander.caution = _MARGIN * max(1.0, peak / math.log(1.5 * understudy.assessor.looks * half))
    return detector


def _build(band: Band, aligned: Alignment, guide: Guide | None) -> Detector:
    start, cells = calibrate(band, aligned, guide), band.cells
    thermometer = Thermometer(
        bool(guide and guide.atlas), thermometer_lenience(band, aligned, guide)
    )
    coverage = Coverage(0, np.zeros(0))
    placed = zip(aligned.readings, aligned.covariates_c.tolist(), strict=True)
    for reading, wave_c in compress(placed, start.kept):
        coverage.add(wave_c)
        thermometer.learn(wave_c, reading.temperature_c)
    assessor = Assessor(
        start.compensator,
        start.noise,
        thermometer,
        looks=max(1.0, aligned.last_cell / start.compensator.spread),
        previous=np.zeros(2 * cells, np.float32),
    )
    size = np.sqrt(power(start.compensator.reference)) * live_cells(band, aligned.last_cell)
    peak = max(float(size.max()), 1e-30)
    detector = Detector(
        band,
        assessor,
        start.learnt,
        start.wander,
        Interference(float(1 - start.kept.mean())),
        coverage,
        aligned.last_cell,
        brightness=(size / peak * aligned.has_echoes).astype(np.float32),
        peak=peak,
        usual_power=start.usual_power,
        score=np.zeros(cells, np.float32),
        leeway=np.zeros(cells, np.float32),
        doubt_c=covariate_doubt_c(aligned, guide) if guide else 0.0,
    )
    if guide:
        detector.refresh_leeway()
    return detector


def _stray_power(detector: Detector) -> float:
    """The trace's median, per component and in noise variances."""
    weights = detector.assessor.noise.weights
    return float(np.median((detector.usual_power * weights)[weights > 0])) / 2


def _restless(detector: Detector) -> bool:
    patterns = detector.assessor.compensator.patterns
    return len(patterns) > 0 or detector.wander.persistence > _CORRELATED
