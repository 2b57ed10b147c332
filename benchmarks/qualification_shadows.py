"""What follows a large defect that shadows the echoes behind it: ghosts, and a second defect."""

import numpy as np

from benchmarks.figures import Figure
from benchmarks.qualification_runs import Watched, seeds
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.simulation import Simulation
from echowatch.study.executor import spread

FIRST_ONSET, SECOND_ONSET = 200, 500


def places_m(seed):
    """Two places that are more than two bursts apart."""
    rng, first_m, second_m = np.random.default_rng(seed), 0, 0
    while abs(first_m - second_m) < 1.2:
        first_m, second_m = rng.uniform(1.5, 22, 2).tolist()
    return first_m, second_m


def alarms_after(seed, percent, readings, later=()):
    first = Defect(FIRST_ONSET, distance_m=places_m(seed)[0], percent=percent, shadows=True)
    simulation = Simulation(Pipe([first, *later]), seed=seed)
    run = Watched(simulation)
    for acquisition in simulation.acquisitions(readings):
        run.feed(acquisition)
    return run.damage


def has_ghosts(job):
    return len(alarms_after(*job, readings=1500)) > 1


def finds_second(job):
    seed, sigmas = job
    second = Defect(SECOND_ONSET, distance_m=places_m(seed)[1], sigmas=sigmas)
    alarms = alarms_after(seed, 10, SECOND_ONSET + 100, [second])
    return any(abs(alarm.distance_m - second.distance_m) < 0.15 for alarm in alarms[1:])


def after_a_large_defect(seed, runs):
    def count(name, trial, size):
        hits = sum(spread(trial, [(one, size) for one in seeds(seed, name, runs)]))
        return Figure(name, f"{hits} of {runs}")

    return [
        *(count(f"ghost alarms after a {size}% echo", has_ghosts, size) for size in (10, 30)),
        *(count(f"{size} sigma found after a 10% echo", finds_second, size) for size in (2, 10)),
    ]
