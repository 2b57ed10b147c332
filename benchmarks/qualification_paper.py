"""The classic method and OBS on the protocol of the GLR paper: an 8 m pipe in a laboratory."""

from dataclasses import replace
from itertools import islice

import numpy as np

from benchmarks.figures import Figure
from benchmarks.qualification_runs import seeds, smallest_sigmas
from echowatch.formats.options import ReadOptions
from echowatch.monitor import Method, Monitor, Options
from echowatch.simulate.climate import Fixed, Random
from echowatch.simulate.pipe import Defect
from echowatch.study.plan import Question
from echowatch.study.plan_simulated import plan_simulated, simulated_site
from echowatch.study.plan_trials import feed

FALSE_CALLS = 1e-4
KNOWN_BASELINES = 2000  # Their mean adds a 2,000th to the noise's variance.
CASES = (  # Sigmas, readings and temperatures.
    (3.0, 10, Fixed()),
    (1.5, 100, Fixed()),
    (1.5, 100, Random()),
)


def laboratory(length_m, climate):
    """As in the paper, defects lie in plain pipe, and BSS holds on to a reflector beyond them."""
    site = simulated_site("laboratory", length_m, 1, ReadOptions())
    return replace(site, pipe=replace(site.pipe, welds_m=[length_m - 1]), climate=climate)


def with_100_baselines(seed, case, trials):
    sigmas, readings, climate = case
    [own] = seeds(seed, repr(case), 1)
    sizes, methods = (sigmas / 3, sigmas), (Method.CLASSIC, Method.OBS)
    question = Question(sizes, methods, healthy=0, readings=readings, trials=trials, seed=own)
    lstc, obs = plan_simulated(laboratory(8, climate), question).methods
    lstc_found = lstc.detection(FALSE_CALLS)[-1]
    lstc_needs, obs_needs = (smallest_sigmas(m, sizes, 0.9, FALSE_CALLS) for m in (lstc, obs))
    needs = (f"{n:.2f}" if n <= sigmas else f"over {sigmas:g}" for n in (lstc_needs, obs_needs))
    temperature = "fixed" if isinstance(climate, Fixed) else "varying"
    name = f"{sigmas:g} sigma, 100 baselines, {readings} readings, {temperature} temperature"
    return [
        Figure(
            f"classic: {name}",
            f"{lstc_found:.1%}, no false call in {lstc.healthy_peaks.size:,} sections",
            ">= 99%",
            bool(lstc_found >= 0.99),
        ),
        Figure(
            "  size found 90% of the time, by LSTC and by OBS",
            " and ".join(needs) + " sigma",
            "LSTC ahead",
            lstc_needs < obs_needs,
        ),
    ]


def with_one_reading(seed, readings):
    """As in the paper, the call is made on the largest residual in half a metre."""
    site, [own] = laboratory(24, Fixed()), seeds(seed, "one reading", 1)
    onset, distance_m = KNOWN_BASELINES + readings, 14.0
    simulation = site.simulation(own, Defect(onset, distance_m=distance_m, sigmas=6))
    options = Options(Method.CLASSIC, KNOWN_BASELINES, threshold=1e9)
    monitor, stream = Monitor(simulation.setups["forward"], options), simulation.acquisitions()
    while monitor.axis is None:  # The gate may refuse a baseline.
        feed(monitor, next(stream))
    axis, watched = monitor.axis, np.flatnonzero(np.isfinite(monitor.portrait().noise))
    distances_m = axis.times_s * axis.wave_speed_m_s / 2
    section = round(0.5 / (distances_m[1] - distances_m[0]))
    sections = watched[: watched.size // section * section].reshape(-1, section)
    near = np.argsort(np.abs(distances_m - distance_m))[:section]

    def largest(cells, count):
        residuals = (feed(monitor, acquisition).residual for acquisition in islice(stream, count))
        return np.array([np.abs(one[cells]).max(axis=-1) for one in residuals if one is not None])

    threshold = np.quantile(largest(sections, onset - monitor.readings), 1 - FALSE_CALLS)
    found = float(np.mean(largest(near, readings // 4) > threshold))
    name = "classic: 6 sigma, known baseline, one reading, 0.01% false calls"
    return [Figure(name, f"{found:.1%}", "about 92% (88-96%)", 0.88 <= found <= 0.96)]
