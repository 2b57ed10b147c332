"""Forget an atlas's least read island when the basis is nearly full, so that watching goes on.

Its temperatures are learnt again, mostly by the islands beside it, so the islands grow fewer.
"""

import numpy as np

from echowatch.dsp.basis import MOST_BUMPS
from echowatch.monitor.atlas import island_at, island_of
from echowatch.monitor.detector import Detector
from echowatch.monitor.indications import Tracker

_ROOM = 20  # Bumps. A new island needs up to 16.


def make_room(detector: Detector, tracker: Tracker) -> None:
    learnt, coverage, assessor = detector.learnt, detector.coverage, detector.assessor
    guide = assessor.compensator.guide
    if learnt.basis.size <= MOST_BUMPS - _ROOM or not guide or not guide.atlas:
        return
    of_bumps, of_bins = island_of(learnt.basis.bumps[:, 0]), island_of(coverage.centres_c)
    others = set(of_bumps.tolist()) - {island_at(assessor.compensator.covariate_c)}
    if not others:
        return
    island = min(sorted(others), key=lambda one: coverage.counts[of_bins == one].sum())
    kept = np.concatenate([[True], of_bumps != island])  # The constant comes first.
    learnt.basis.bumps = learnt.basis.bumps[kept[1:]]
    learnt.model.keep(kept)
    learnt.bank.absorbed = np.ascontiguousarray(learnt.bank.absorbed[:, kept])
    for track in tracker.tracks:
        track.sizer.keep(kept)
    coverage.counts[of_bins == island] = 0
    guide.atlas.forget(island)
    assessor.thermometer.forget(island)
