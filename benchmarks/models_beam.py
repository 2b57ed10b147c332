"""TVAR on the simulated heated beam, and on the real DROPBEAR beam."""

import math
import os
from pathlib import Path

import numpy as np

from benchmarks.figures import Figure, main
from echowatch.formats.series import Series
from echowatch.simulate.beam import Beam
from echowatch.simulate.beam_records import SAMPLE_RATE_HZ, Heating, beam_response
from echowatch.study.identify import Choices, identify, readings_of

DATA = Path(os.environ.get("ECHOWATCH_SHARED", Path(__file__).parents[2] / "shared")) / "data"
DROPBEAR_S = (1.25, 2.75, 3.75, 6.25, 7.25, 8.25, 9.75, 10.75, 12.25)
DROPBEAR_HZ = (28.0, 30.8, 33.9, 42.0, 37.5, 33.9, 30.8, 28.2, 26.4)
TARGET_PERCENT = 0.85


def beam_errors(heating, noise_ratio, seed, choices=None, displacement=False):
    """Mean absolute percentage errors of frequency, then damping. None if not three modes."""
    beam, temperatures_c = Beam(), heating.temperatures_c()
    response = beam_response(beam, temperatures_c, noise_ratio, seed, displacement)
    found = identify(response.astype(np.float32), SAMPLE_RATE_HZ, "tvar", choices)
    if len(found.modes) != 3:
        return None
    at_c = temperatures_c[np.rint(found.time_s * SAMPLE_RATE_HZ).astype(int)]
    truth = np.array([beam.frequencies_hz(at_c).T[:3], beam.damping_ratios(at_c).T[:3]])
    estimates = [[m.frequency_hz for m in found.modes], [m.damping for m in found.modes]]
    return 100 * np.abs(np.array(estimates) / truth - 1).mean(axis=2)


def dropbear_errors(data):
    series = Series([data / "beam/dropbear-10steps.txt"])
    trace = next(iter(readings_of(series, "Low G Accel"))).trace
    found = identify(trace.samples, trace.setup, "tvar")
    first_hz = np.interp(DROPBEAR_S, found.time_s, found.modes[0].frequency_hz)
    return 100 * np.abs(first_hz / DROPBEAR_HZ - 1)


def _row(values, digits=2):
    return " / ".join(f"{value:.{digits}f}" for value in values)


def _physics():
    cold_hz, fixed_c = Beam().frequencies_hz(0.0)[:3], Beam(spring_n_m=math.inf).buckling_c()
    right = _row(cold_hz, 1) == "23.1 / 92.4 / 207.8"
    yield Figure("beam at 0 C, Hz", _row(cold_hz, 1), "23.1 / 92.4 / 207.8", right)
    yield Figure("buckling with fixed ends, C", f"{fixed_c:.2f}", "3.57", round(fixed_c, 2) == 3.57)


def _tracking(records):
    everything = []
    for number, (heating, noise) in enumerate((h, n) for h in Heating for n in (0, 0.01, 0.05)):
        runs = [beam_errors(heating, noise, 1000 * (number + 1) + i) for i in range(records)]
        everything += runs
        errors = np.array([run for run in runs if run is not None])
        mean = errors[:, 0].mean(axis=0)
        value = f"{_row(mean)} (worst record {errors[:, 0].max():.2f})"
        name = f"{heating}, {noise:.0%} noise: frequency error, %"
        yield Figure(name, value, f"<= {TARGET_PERCENT}", bool(mean.max() <= TARGET_PERCENT))
    errors, total = np.array([run for run in everything if run is not None]), len(everything)
    yield Figure(
        "records with exactly three modes", f"{len(errors)}", f"{total}", len(errors) == total
    )
    within = int(np.sum(errors[:, 0].max(axis=1) <= TARGET_PERCENT))
    yield Figure("single records with every mode within the target", f"{within} of {total}")
    yield Figure("damping error, % of its value", _row(errors[:, 1].mean(axis=0), 0))


def _paper(records):
    for heating in Heating:
        runs = [beam_errors(heating, 0.05, seed, Choices(paper=True)) for seed in range(records)]
        errors = [run[0] for run in runs if run is not None]
        value = _row(np.mean(errors, axis=0)) if errors else "-"
        yield Figure(
            f"--paper, {heating}, 5%", f"{value} (three modes in {len(errors)} of {records})"
        )


def measure(quick: bool = False) -> list[Figure]:
    figures = [*_physics(), *_tracking(1 if quick else 20), *_paper(1 if quick else 5)]
    if DATA.is_dir():
        worst = dropbear_errors(DATA).max()
        figures.append(
            Figure("DROPBEAR first mode, worst of nine, %", f"{worst:.2f}", "<= 3", worst <= 3)
        )
    return figures


if __name__ == "__main__":
    main(measure)
