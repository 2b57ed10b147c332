"""Build a channel's detector, and let its own history say how much change is healthy.

If the baselines are more than temperature and independent noise, a detector built on their first
half is run over the second. What it would have taken for damage sets the real one's allowances.
"""

import math

import numpy as np

from echowatch.dsp.envelope import Band
from echowatch.monitor.alignment import align
from echowatch.monitor.detector import Detector
from echowatch.monitor.options import FEWEST_BASELINES
from echowatch.monitor.reading import Reading
from echowatch.monitor.realignment import (
    can_check_thermometer,
    can_go_unguided,
    choose_guide,
    realign,
    stretch_is_fine,
)
from echowatch.monitor.second_look import SecondLook

_CORRELATED = 0.1
_MARGIN = 1.8  # The rehearsal covers days, and years will bring worse.


def commission(band: Band, baselines: list[Reading]) -> Detector:
    plain = aligned = align(band, baselines)
    if guide := choose_guide(band, plain):
        aligned = realign(band, plain, guide, baselines)
    detector = Detector.from_baselines(band, aligned, guide)
    # An atlas takes some of a structure's restlessness for temperature.
    if guide and _restless(detector) and can_go_unguided(band, plain, guide):
        aligned, guide, detector = plain, None, Detector.from_baselines(band, plain, None)
    detector.assessor.checks_thermometer = can_check_thermometer(band, aligned, guide)
    wander, half = detector.wander, len(aligned.readings) // 2
    if guide or (aligned.has_echoes and not stretch_is_fine(band, aligned)):
        wander.caution = _MARGIN  # Its pose is least sure at new temperatures, which are to come.
    if wander.caution == 1 and not _restless(detector):
        detector.second_look = SecondLook.start(
            band.cells, len(aligned.readings), band.burst_cells, detector.assessor.chance
        )
    if not _restless(detector) or half < FEWEST_BASELINES:
        return detector

    understudy = Detector.from_baselines(band, aligned.head(half), guide)
    understudy.wander.tolerance, understudy.wander.caution = math.inf, _MARGIN
    unmasked, peak = np.zeros(band.cells, bool), 0.0
    for reading in aligned.readings[half:]:
        understudy.observe(reading, unmasked)
        peak = max(peak, _MARGIN * float(understudy.score.max()))
        wander.tolerance = max(wander.tolerance, understudy.wander.widespread)
    # Gaussian noise would have peaked at about this, over so many cells and readings.
    wander.caution = _MARGIN * max(1.0, peak / math.log(1.5 * understudy.assessor.looks * half))
    return detector


def _restless(detector: Detector) -> bool:
    patterns = detector.assessor.compensator.patterns
    return len(patterns) > 0 or detector.wander.persistence > _CORRELATED
