"""A defect on a weld, which registration can take for a change of gain or temperature."""

from collections import Counter
from copy import deepcopy
from dataclasses import replace
from itertools import islice

import numpy as np

from benchmarks.figures import Figure
from benchmarks.qualification_defects import WITHIN_M
from benchmarks.qualification_runs import Watched, seeds
from benchmarks.qualification_sites import KINDS, burst_m, listed, watched_span_m
from echowatch.simulate.pipe import Defect
from echowatch.study.executor import spread

ONSET, READINGS = 300, 150
DEFECTS = {
    "10 sigma": {"sigmas": 10},
    "a 2% echo": {"percent": 2, "shadows": True},
    "a 10% echo": {"percent": 10, "shadows": True},
}


def on_a_weld_m(simulation):
    """Within 0.4 of a burst of one, or None if all lie at the blind ends."""
    pipe, rng = simulation.structure, np.random.default_rng(simulation.seed)
    (first_m, last_m), reach_m = watched_span_m(pipe), 0.4 * burst_m(pipe)
    welds_m = [weld_m for weld_m in pipe.welds_m if first_m + reach_m < weld_m < last_m - reach_m]
    return rng.choice(welds_m) + rng.uniform(-reach_m, reach_m) if welds_m else None


def outcome(healthy, simulation, defect):
    damaged = replace(simulation, structure=replace(simulation.structure, defects=[defect]))
    run = deepcopy(healthy)
    for acquisition in islice(damaged.acquisitions(ONSET + READINGS), ONSET, None):
        run.feed(acquisition)
    if not run.damage:
        return "missed"
    if abs(run.damage[0].distance_m - defect.distance_m) > WITHIN_M:
        return "misplaced"
    return "found" if len(run.findings) == 1 else "found with other alarms"


def trial(simulation):
    if (distance_m := on_a_weld_m(simulation)) is None:
        return None
    run = Watched(simulation)
    for acquisition in simulation.acquisitions(ONSET):
        run.feed(acquisition)
    defects = (Defect(ONSET, distance_m=distance_m, **size) for size in DEFECTS.values())
    return [outcome(run, simulation, defect) for defect in defects]


def on_welds(seed, kind, sites):
    jobs = [KINDS[kind](one) for one in seeds(seed, f"welds of {kind}", sites)]
    by_size = zip(*filter(None, spread(trial, jobs)), strict=True)
    return [
        Figure(f"{name} on a weld, within {READINGS} readings; {kind}", listed(Counter(outcomes)))
        for name, outcomes in zip(DEFECTS, by_size, strict=True)
    ]
