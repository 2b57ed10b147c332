"""One alarm per defect, in the right place: whole rings and plates, simulated over 40 C.

Every run has a working plant's drift, jitter, thermometer error and interference. Even seeds
hold set points and odd ones follow the days.
"""

import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from benchmarks.figures import Figure, main
from echowatch.acquisition import Acquisition
from echowatch.monitor import Monitor
from echowatch.monitor.alarm_rules import judge
from echowatch.monitor.finding import Finding
from echowatch.monitor.layout import Layout
from echowatch.monitor.options import Options
from echowatch.monitor.outcome import AlarmKind
from echowatch.simulate.climate import Daily, Held
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.plate import Debond, Plate, Scatterer
from echowatch.simulate.ring import WELDS_M, Ring
from echowatch.simulate.simulation import Simulation

ONSET = 250
READINGS = 350
FIRST_SEED = 30_000
FULL_PLATE = Plate()
LIGHT_PLATE = Plate(samples=800, sample_rate_hz=2.4e6)


@dataclass(frozen=True)
class Run:
    right: bool
    findings: list[Finding]
    errors: tuple[float, ...] = ()


def findings_of(
    acquisitions: Iterable[Acquisition], layout: Layout, readings: int = READINGS
) -> list[Finding]:
    monitors: dict[str, Monitor] = {}
    known: dict[int, Finding] = {}
    for one in islice(acquisitions, readings):
        monitors = monitors or {
            trace.channel: Monitor(
                trace.setup, layout.options_for(trace.channel, trace.setup, Options())
            )
            for trace in one.traces
        }
        outcomes = {
            trace.channel: monitors[trace.channel].feed(trace.samples, one.time, one.temperature_c)
            for trace in one.traces
        }
        for event in judge(layout, monitors, outcomes, list(known.values())):
            known[event.finding.number] = event.finding
    return list(known.values())


def over_forty_degrees(structure: Ring | Plate, low_c: float, seed: int) -> Iterable[Acquisition]:
    climate = (Daily if seed % 2 else Held)(low_c, low_c + 40)
    return Simulation(structure, climate, seed=seed).acquisitions()


def plate_findings(plate: Plate, seed: int, readings: int = READINGS) -> list[Finding]:
    layout = Layout(discs=tuple(plate.discs), group_speed_m_s=plate.group_speed_m_s)
    return findings_of(over_forty_degrees(plate, 10, seed), layout, readings)


def only(kind: AlarmKind, findings: list[Finding]) -> Finding | None:
    match findings:
        case [finding] if finding.kind is kind and finding.reading >= ONSET:
            return finding
    return None


def ring_run(seed: int) -> Run:
    """Anywhere from 1.5 to 23 m either way, at any angle, from 2 to 200 noise sigmas."""
    rng = np.random.default_rng(seed)
    defect = Defect(
        ONSET,
        distance_m=rng.choice([-1, 1]) * rng.uniform(1.5, 23),
        sigmas=2 * 100 ** rng.random(),
        clock_hour=rng.uniform(0, 12),
        shadows=True,
    )
    findings = findings_of(over_forty_degrees(Ring(Pipe([defect], WELDS_M)), 35, seed), Layout())
    found = only(AlarmKind.DAMAGE, findings)
    if not found or found.clock_hour is None or found.distance_m is None:
        return Run(False, findings)
    metres = abs(found.distance_m - defect.distance_m)
    hours = abs(math.remainder(found.clock_hour - defect.clock_hour, 12))
    return Run(metres <= 0.1 and hours <= 1, findings, (metres, hours))


def plate_run(seed: int, plate: Plate = FULL_PLATE) -> Run:
    """Anywhere among the discs, scattering from 1% to 20%."""
    rng = np.random.default_rng(seed)
    x_m, y_m = rng.uniform(np.min(plate.discs, axis=0), np.max(plate.discs, axis=0))
    defect = Scatterer(ONSET, x_m=x_m, y_m=y_m, percent=20 ** rng.random())
    findings = plate_findings(replace(plate, defects=[defect]), seed)
    found = only(AlarmKind.DAMAGE, findings)
    if not found or found.x_m is None or found.y_m is None:
        return Run(False, findings)
    millimetres = 1000 * math.dist((found.x_m, found.y_m), (x_m, y_m))
    return Run(millimetres <= 15, findings, (millimetres,))


def second_defect_run(seed: int, plate: Plate = LIGHT_PLATE) -> Run:
    """Two scatterers of 2% to 8%, at least 0.12 m and 100 readings apart."""
    rng = np.random.default_rng(seed)
    points = np.zeros((2, 2))
    while math.dist(*points) < 0.12:
        points = rng.uniform(np.min(plate.discs, axis=0), np.max(plate.discs, axis=0), (2, 2))
    defects = [
        Scatterer(onset, x_m=x_m, y_m=y_m, percent=rng.uniform(2, 8))
        for onset, (x_m, y_m) in zip((ONSET - 100, ONSET), points, strict=True)
    ]
    findings = plate_findings(replace(plate, defects=defects), seed)
    found = only(AlarmKind.DAMAGE, findings[1:])
    if not found or found.x_m is None or found.y_m is None:
        return Run(False, findings)
    millimetres = 1000 * math.dist((found.x_m, found.y_m), points[1])
    return Run(millimetres <= 15, findings, (millimetres,))


def debond_run(seed: int, plate: Plate = LIGHT_PLATE) -> Run:
    """Any disc keeps from 10% to 90% of its signal, at once or over 50 readings."""
    rng = np.random.default_rng(seed)
    disc = int(rng.integers(len(plate.discs))) + 1
    debond = Debond(ONSET, rng.choice([1, 50]), disc=disc, remaining=rng.uniform(0.1, 0.9))
    findings = plate_findings(replace(plate, defects=[debond]), seed)
    found = only(AlarmKind.COUPLING, findings)
    return Run(found is not None and found.landmark == f"disc {disc}", findings)


def study(
    name: str, run: Callable[[int], Run], count: int, units: tuple[str, ...], target: bool = True
) -> list[Figure]:
    runs = {seed: run(seed) for seed in range(FIRST_SEED, FIRST_SEED + count)}
    if wrong := [seed for seed, one in runs.items() if not one.right]:
        print(f"{name}: wrong on seeds {wrong}", file=sys.stderr)
    right = count - len(wrong)
    verdict = ("95%", right >= 0.95 * count) if target else ()
    figures = [Figure(name, f"{right} of {count} runs", *verdict)]
    for index, unit in enumerate(units):
        errors = [one.errors[index] for one in runs.values() if one.errors] or [math.nan]
        spread = f"median {np.median(errors):.2g}, worst {max(errors):.2g} {unit}"
        figures.append(Figure("  error where there was one alarm", spread))
    return figures


def measure(quick: bool = False) -> list[Figure]:
    rings, plates, debonds = (6, 2, 2) if quick else (100, 40, 20)
    return [
        *study("ring: one alarm, within 0.1 m and an hour", ring_run, rings, ("m", "hours")),
        *study("12-disc plate: one alarm, within 15 mm", plate_run, plates, ("mm",)),
        *study(
            "debonded disc: one sensor alarm naming it, no other",
            lambda seed: debond_run(seed + 10_000),
            debonds,
            (),
        ),
        *study("a plate's second defect, within 15 mm", second_defect_run, debonds, ("mm",), False),
    ]


if __name__ == "__main__":
    main(measure)
