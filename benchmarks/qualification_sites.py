"""False alarms, and the defects found, at sites that are all drawn at random."""

from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np

from benchmarks.figures import Figure
from benchmarks.qualification_awkward import ONSET, READINGS, indicated
from benchmarks.qualification_runs import Recurring, Watched, seeds
from echowatch.simulate.climate import HOURS_PER_YEAR, Commissioned, Daily, Held, Random, Seasons
from echowatch.simulate.conditions import PLANT
from echowatch.simulate.pipe import SLOWING_PER_C, Pipe
from echowatch.simulate.simulation import Simulation
from echowatch.study.executor import spread

CLIMATES = (
    Held(),
    Held(40, 70),
    Recurring(),
    Daily(40, 70),
    Random(),
    Commissioned(then=Seasons(readings_per_year=READINGS)),
)
DEFECTS = {
    "2 sigma within 100 readings": ({"sigmas": 2}, 100),
    "a 10% echo within 4 readings": ({"percent": 10, "shadows": True}, 4),
}


def draw_site(seed):
    rng = np.random.default_rng(seed)
    samples = int(rng.choice([1000, 1500, 2000, 3000, 4000]))
    length_m = samples / Pipe.sample_rate_hz * Pipe.wave_speed_m_s / 2
    pipe = Pipe(
        welds_m=np.sort(rng.uniform(1, length_m - 1, rng.integers(2, 6))).tolist(),
        weld_percent=rng.choice([5, 10, 20, 40]),
        stray_echoes=samples // 50,
        stray_percent=rng.choice([0, 0.1, 0.3, 0.7, 1.0]),
        noise=rng.choice([2e-4, 4e-4, 1e-3]),
        samples=samples,
        frequency_hz=rng.choice([18e3, 23.5e3, 35e3]),
        cycles=float(rng.choice([5, 8, 10])),
    )
    plant = replace(PLANT, thermometer=rng.random() < 0.75)
    return Simulation(pipe, CLIMATES[rng.integers(len(CLIMATES))], plant, seed=seed)


def draw_poor_site(seed):
    """With fewer and weaker welds, and stronger stray modes."""
    simulation, rng = draw_site(seed), np.random.default_rng([seed, 5])
    welds_m = simulation.structure.welds_m
    count = min(len(welds_m), rng.choice([1, 2, 2, 2, 3]))
    pipe = replace(
        simulation.structure,
        welds_m=sorted(rng.choice(welds_m, count, replace=False).tolist()),
        weld_percent=rng.choice([3, 5, 5, 10, 10, 20]),
        stray_percent=rng.choice([0, 0.1, 0.3, 0.7, 1, 1, 2]),
    )
    return replace(simulation, structure=pipe)


KINDS = {"unlike sites": draw_site, "poor sites": draw_poor_site}


def place_m(simulation):
    rng = np.random.default_rng([simulation.seed, 1])
    return rng.uniform(*watched_span_m(simulation.structure))


def watched_span_m(pipe):
    """All but the ends, which are blind."""
    last_m = pipe.wave_speed_m_s / 2 * pipe.duration_s * (1 - 100 * SLOWING_PER_C)
    return 1.3 * burst_m(pipe), last_m - 2 * burst_m(pipe)


def burst_m(pipe):
    return pipe.wave_speed_m_s / 2 * pipe.cycles / pipe.frequency_hz


def trial(simulation):
    """The alarms of the healthy site, where its defect lies, and how each size of that fares."""
    pipe, run, acquisitions = (
        simulation.structure,
        Watched(simulation),
        simulation.acquisitions(READINGS),
    )
    for acquisition in islice(acquisitions, ONSET):
        run.feed(acquisition)
    distance_m, results = place_m(simulation), []
    for defect in DEFECTS.values():
        places_m = [] if run.damage else indicated(run, simulation, distance_m, *defect)
        right = any(abs(found_m - distance_m) < 0.15 for found_m in places_m)
        results.append("found" if right else "misplaced" if places_m else "missed")
    for acquisition in acquisitions:
        run.feed(acquisition)
    by_a_weld = min(abs(distance_m - weld_m) for weld_m in pipe.welds_m) < 0.75 * burst_m(pipe)
    kinds = {finding.kind.value for finding in run.findings.values()}
    return kinds, "by a weld" if by_a_weld else "elsewhere", results


def at_random_sites(seed, kind, sites):
    trials = list(spread(trial, [KINDS[kind](one) for one in seeds(seed, kind, sites)]))
    alarms = Counter(alarm for raised, _, _ in trials for alarm in raised)
    years = sites * (READINGS - 100) / HOURS_PER_YEAR
    figures = [Figure(f"false alarms at {sites} {kind}, in {years:.0f} years", listed(alarms))]
    for index, name in enumerate(DEFECTS):
        for place in ("elsewhere", "by a weld"):
            tally = Counter(results[index] for _, where, results in trials if where == place)
            figures.append(Figure(f"  {name}, {place}", listed(tally)))
    return figures


def listed(tally):
    return ", ".join(f"{count} {kind}" for kind, count in tally.most_common()) or "none"
