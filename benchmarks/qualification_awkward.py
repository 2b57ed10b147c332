"""False alarms, and the defects found, on channels that give registration little to hold."""

from copy import deepcopy
from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from benchmarks.figures import Figure
from benchmarks.qualification_runs import Watched, seeds
from echowatch.monitor.outcome import AlarmKind
from echowatch.simulate.conditions import PLANT, Fault, FaultKind
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.simulation import Simulation
from echowatch.study.executor import spread

READINGS, ONSET = 1000, 500
PIPES = {
    "stray modes of 2%": Pipe(stray_percent=2),
    "two welds": Pipe(welds_m=(6, 12)),
    "one weld": Pipe(welds_m=(8,)),
    "welds of 3%": Pipe(weld_percent=3),
    "stray modes alone": Pipe(weld_percent=0),
}
# Each size, and the readings within which it must be found.
DEFECTS = {
    "3 sigma": ({"sigmas": 3}, 100),
    "10 sigma": ({"sigmas": 10}, 100),
    "30 sigma": ({"sigmas": 30}, 100),
    "a 10% echo": ({"percent": 10}, 4),
}
WEAK = ("one weld", "welds of 3%", "stray modes alone")
THERMOMETERS = {
    "with 1 C of noise": {"conditions": replace(PLANT, thermometer_error_c=1)},
    "that sticks": {"faults": [Fault(200, kind=FaultKind.THERMOMETER_STUCK)]},
    "that jumps by 8 C": {"faults": [Fault(200, kind=FaultKind.THERMOMETER_OFFSET)]},
    "that drifts by 8 C": {"faults": [Fault(150, 200, kind=FaultKind.THERMOMETER_OFFSET)]},
}


def indicated(healthy, simulation, distance_m, size, within):
    """Go on from a run that has reached the onset, and return where it first indicates."""
    pipe = replace(simulation.structure, defects=[Defect(ONSET, distance_m=distance_m, **size)])
    run, acquisitions = deepcopy(healthy), replace(simulation, structure=pipe).acquisitions()
    for acquisition in islice(acquisitions, ONSET, ONSET + within):
        if run.feed(acquisition).indications:
            break
    return [one.distance_m for one in run.monitor.indications]


def finds(healthy, simulation, size, within):
    """A run that has raised an alarm already has failed."""
    distance_m = np.random.default_rng(simulation.seed).uniform(1, 23)
    places_m = [] if healthy.damage else indicated(healthy, simulation, distance_m, size, within)
    return any(abs(place_m - distance_m) < 0.15 for place_m in places_m)


def trial(simulation):
    """Whether the healthy channel raises an alarm, then whether each defect is found."""
    run, acquisitions = Watched(simulation), simulation.acquisitions(READINGS)
    for acquisition in islice(acquisitions, ONSET):
        run.feed(acquisition)
    found = [finds(run, simulation, *defect) for defect in DEFECTS.values()]
    for acquisition in acquisitions:
        run.feed(acquisition)
    return [bool(run.damage), *found]


def blamed(simulation):
    """Whether the structure is blamed, and whether the thermometer is."""
    run = Watched(simulation)
    for acquisition in simulation.acquisitions(ONSET):
        run.feed(acquisition)
    kinds = {finding.kind for finding in run.findings.values()}
    return AlarmKind.DAMAGE in kinds, AlarmKind.THERMOMETER in kinds


def with_poor_thermometers(seed, channels):
    """The weak pipes share the channels between them."""
    figures = []
    for name, flaw in THERMOMETERS.items():
        jobs = [
            Simulation(PIPES[pipe], seed=one, **flaw)
            for pipe, one in zip(cycle(WEAK), seeds(seed, name, channels))
        ]
        damage, thermometer = np.sum(list(spread(blamed, jobs)), axis=0)
        figures.append(
            Figure(
                f"false alarms in {ONSET} readings, weak echoes and a thermometer {name}",
                f"{damage} of {channels} channels; a thermometer alarm on {thermometer}",
            )
        )
    return figures


def with_few_echoes(seed, channels, jitter_samples=PLANT.jitter_samples):
    """Every second channel has no thermometer."""
    plants = [replace(PLANT, jitter_samples=jitter_samples, thermometer=t) for t in (True, False)]
    jobs = [
        Simulation(pipe, conditions=plant, seed=one)
        for name, pipe in PIPES.items()
        for plant, one in zip(cycle(plants), seeds(seed, name, channels))
    ]
    counts = np.reshape(list(spread(trial, jobs)), (len(PIPES), channels, -1)).sum(axis=1)
    measures = [
        f"false alarms in {READINGS:,} readings",
        *(f"{name} found within {within} readings" for name, (_, within) in DEFECTS.items()),
    ]
    return [
        Figure(f"{measure}, {name}, jitter {jitter_samples}", f"{count} of {channels} channels")
        for name, own in zip(PIPES, counts, strict=True)
        for measure, count in zip(measures, own, strict=True)
    ]
