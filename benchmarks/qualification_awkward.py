"""False alarms on healthy channels that give registration little to hold."""

from dataclasses import replace

from benchmarks.figures import Figure
from benchmarks.qualification_runs import Watched, seeds
from echowatch.simulate.conditions import PLANT
from echowatch.simulate.pipe import Pipe
from echowatch.simulate.simulation import Simulation
from echowatch.study.executor import spread

READINGS = 1000
PIPES = {
    "two welds": Pipe(welds_m=(6, 12)),
    "one weld": Pipe(welds_m=(8,)),
    "welds of 3%": Pipe(weld_percent=3),
    "stray modes alone": Pipe(weld_percent=0),
}


def alarms_falsely(simulation):
    run = Watched(simulation)
    for acquisition in simulation.acquisitions(READINGS):
        run.feed(acquisition)
    return bool(run.damage)


def with_few_echoes(seed, channels):
    jobs = [
        Simulation(pipe, conditions=replace(PLANT, thermometer=thermometer), seed=one)
        for name, pipe in PIPES.items()
        for thermometer in (True, False)
        for one in seeds(seed, name, channels)
    ]
    results = list(spread(alarms_falsely, jobs))
    counts = [sum(results[first : first + channels]) for first in range(0, len(jobs), channels)]
    return [
        Figure(
            f"false alarms in {READINGS:,} readings, {name}",
            f"{measured} of {channels} channels; {unmeasured} with no thermometer",
        )
        for name, measured, unmeasured in zip(PIPES, counts[::2], counts[1::2], strict=True)
    ]
