"""Defects in a plant: found in time and in the right place, and at half the classic size."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.figures import Figure
from benchmarks.qualification_runs import Recurring, Watched, seeds, smallest_sigmas
from echowatch.formats.options import ReadOptions
from echowatch.monitor import Method
from echowatch.simulate.climate import Commissioned, Daily, Held, Random
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.simulation import Simulation
from echowatch.study.executor import spread
from echowatch.study.plan import FALSE_CALLS, Question
from echowatch.study.plan_simulated import plan_simulated, simulated_site

WITHIN_M = 0.15
BY_A_WELD_M = 0.4
PLACES_M = 1.0, 23.0  # Welds included.
CLIMATES = {"ever new set points": Held(), "four recurring set points": Recurring()}


@dataclass(frozen=True)
class Case:
    name: str
    defect: Defect
    readings: int


CASES = (
    Case("1.0 sigma within 100 readings, after 800", Defect(800, distance_m=0, sigmas=1.0), 100),
    Case("0.5 sigma within 400, after 1,400", Defect(1400, distance_m=0, sigmas=0.5), 400),
    Case(
        "growth to 1.5 sigma over 1,500, before 1.2",
        Defect(800, 1500, distance_m=0, sigmas=1.5),
        1200,
    ),
    Case("a 10% echo within 4", Defect(800, distance_m=0, percent=10, shadows=True), 4),
)


def defect_run(job):
    """For each method, how its first damage alarm turned out, and its delay."""
    case, climate, seed = job
    defect = replace(case.defect, distance_m=np.random.default_rng(seed).uniform(*PLACES_M))
    simulation = Simulation(Pipe([defect]), climate, seed=seed)
    runs = {m: Watched(simulation, method=m) for m in (Method.DEFAULT, Method.CLASSIC)}
    for acquisition in simulation.acquisitions(defect.onset + case.readings):
        for run in runs.values():
            if not run.damage or run.damage[0].reading >= defect.onset:
                run.feed(acquisition)
    return {method: _result(run.damage, defect) for method, run in runs.items()}


def _result(alarms, defect):
    if not alarms:
        by_a_weld = min(abs(defect.distance_m - weld_m) for weld_m in Pipe().welds_m) < BY_A_WELD_M
        return "missed by a weld" if by_a_weld else "missed elsewhere", None
    if alarms[0].reading < defect.onset:
        return "false alarm first", None
    if abs(alarms[0].distance_m - defect.distance_m) > WITHIN_M:
        return "misplaced", None
    return "found", alarms[0].reading - defect.onset + 1


def _tally(results):
    kinds = Counter(kind for kind, _ in results)
    found = kinds.pop("found", 0)
    delays = [delay for _, delay in results if delay]
    notes = [f"median delay {np.median(delays):.0f}"] if delays else []
    notes += [f"{count} {kind}" for kind, count in kinds.most_common()]
    return found, f"{found} of {len(results)} ({', '.join(notes)})"


def in_a_plant(seed, runs):
    climates = CLIMATES | {"a daily cycle": Daily(30, 90)}
    groups = [(name, climate, case) for name, climate in climates.items() for case in CASES]
    jobs = [
        (case, climate, one)
        for name, climate, case in groups
        for one in seeds(seed, name + case.name, runs)
    ]
    results, figures = list(spread(defect_run, jobs)), []
    for index, (name, _, case) in enumerate(groups):
        own = results[index * runs : (index + 1) * runs]
        found, text = _tally([result[Method.DEFAULT] for result in own])
        figures += [
            Figure(f"{case.name}; {name}", text, ">= 95%", found >= 0.95 * runs),
            Figure("  classic", _tally([result[Method.CLASSIC] for result in own])[1]),
        ]
    return figures


def beside_the_classic_size(seed, name, trials):
    """The baselines cover the range, or the classic method would discard most readings."""
    site = simulated_site("laboratory", 24, 1, ReadOptions())
    site = replace(site, climate=Commissioned(Random(27, 93), CLIMATES[name]))
    sigmas = (0.5, 1.0, 2.0, 4.0)
    [own] = seeds(seed, name, 1)
    question = Question(sigmas, (Method.DEFAULT, Method.CLASSIC), trials=trials, seed=own)
    results = plan_simulated(site, question).methods
    default, classic = (smallest_sigmas(result, sigmas, 0.99, FALSE_CALLS) for result in results)
    typical = " and ".join(f"{smallest_sigmas(r, sigmas, 0.9, FALSE_CALLS):.2f}" for r in results)
    return [
        Figure(
            f"found 99% of the time at {FALSE_CALLS:.0%} false calls; {name}",
            f"{default:.2f} sigma",
            "<= half the classic",
            default <= classic / 2 and default < np.inf,
        ),
        Figure("  classic", f"{classic:.2f} sigma"),
        Figure("  both, 90% of the time", f"{typical} sigma"),
    ]
