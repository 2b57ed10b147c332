"""Plan from simulation. Every trial is a new pipe, with its own noise, temperatures and defect."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from echowatch.errors import InputError
from echowatch.formats.options import ReadOptions
from echowatch.simulate.climate import Climate, Held, Random, Seasons
from echowatch.simulate.conditions import HARSH, LABORATORY, PLANT, Conditions
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.simulation import Simulation
from echowatch.study.executor import spread
from echowatch.study.plan import Answer, Question, Trials, pooled
from echowatch.study.plan_trials import Echo, WarmUp, learn, try_defects

HEALTHY_READINGS = 700
SHORTEST_M, LONGEST_M = 6.0, 200.0
MOST_SAMPLES = 50_000
_FIRST_WELD_M, _JOINT_M = 5.0, 6.0
_CLEAR_SIGMAS = 100.0  # An echo this large survives a subtraction in single precision.

SITES: dict[str, tuple[str, Climate, Conditions]] = {
    "plant": ("in a plant, at held set points", Held(), PLANT),
    "outdoors": ("outdoors, through the seasons", Seasons(-5, 35), PLANT),
    "harsh": ("with no thermometer, correlated noise and wander", Held(), HARSH),
    "laboratory": ("in a laboratory, at random temperatures", Random(), LABORATORY),
}


@dataclass(frozen=True)
class Site:
    description: str
    pipe: Pipe
    climate: Climate
    conditions: Conditions
    interval_s: float = 3600.0

    def simulation(self, seed: int, *defects: Defect) -> Simulation:
        pipe = replace(self.pipe, defects=defects)
        return Simulation(
            pipe, self.climate, self.conditions, seed=seed, interval_s=self.interval_s
        )


def simulated_site(name: str, length_m: float, interval_h: float, given: ReadOptions) -> Site:
    """`given` may change the pipe's sample rate, burst and wave speed."""
    if given.start_s is not None or given.temperature_log or given.timezone or given.date_order:
        raise InputError("--start-s, --temperature-log, --timezone and --date-order need a PATH")
    if not SHORTEST_M <= length_m <= LONGEST_M:
        raise InputError(f"--length-m must be from {SHORTEST_M:g} to {LONGEST_M:g}")
    if not 0.01 <= interval_h <= 168:
        raise InputError("--interval-h must be from 0.01 to 168")
    pipe = replace(Pipe(), **given.setup_overrides())  # type: ignore[arg-type]
    duration_s = 2 * length_m / pipe.wave_speed_m_s
    if duration_s * pipe.sample_rate_hz > MOST_SAMPLES:
        raise InputError(f"a simulated trace holds at most {MOST_SAMPLES:,} samples")
    if duration_s * pipe.frequency_hz < 6 * pipe.cycles:
        raise InputError("a simulated pipe must be at least six bursts long; raise --length-m")
    pipe = replace(
        pipe,
        samples=round(duration_s * pipe.sample_rate_hz),
        welds_m=np.arange(_FIRST_WELD_M, length_m, _JOINT_M).tolist(),
        stray_echoes=round(pipe.stray_echoes * duration_s / pipe.duration_s),
    )
    where, climate, conditions = SITES[name]
    description = (
        f"A simulated {length_m:g} m pipe {where}, "
        f"read every {interval_h:g} h at {pipe.frequency_hz / 1000:g} kHz"
    )
    return Site(description, pipe, climate, conditions, 3600 * interval_h)


def plan_simulated(
    site: Site,
    question: Question,
    scheduler: str | None = None,
    progress: Callable[[int], None] | None = None,
) -> Answer:
    """`progress` is told how many more trials are done."""
    if question.healthy is None:
        question = replace(question, healthy=HEALTHY_READINGS)
    seeds = np.random.default_rng(question.seed).integers(2**62, size=question.trials).tolist()
    results = []
    for result in spread(_trial, [(site, question, seed) for seed in seeds], scheduler):
        results.append(result)
        if progress:
            progress(1)
    subject = (
        f"{site.description}. A defect appears {question.healthy:,} readings after the baselines."
    )
    return Answer(subject, question, site.pipe.noise, pooled(results))


def _trial(job: tuple[Site, Question, int]) -> list[Trials]:
    site, question, seed = job
    pipe = site.pipe
    margin_s = 2.5 * pipe.cycles / pipe.frequency_hz
    arrival_s = np.random.default_rng(seed).uniform(margin_s, 0.99 * pipe.duration_s - margin_s)
    stream = site.simulation(seed).acquisitions()
    warm_up = WarmUp(next(site.simulation(seed).acquisitions()).traces[0], question)
    learn(warm_up.monitors, islice(stream, 2 * question.options.baselines))
    forks = warm_up.fork_after(islice(stream, question.healthy))
    window = list(islice(stream, question.readings))

    # A defect leaves the simulator's random draws alone, so the difference is its echo.
    onset = warm_up.monitors[0].readings
    defect = Defect(distance_m=arrival_s * pipe.wave_speed_m_s / 2, sigmas=_CLEAR_SIGMAS)
    damaged = islice(site.simulation(seed, defect).acquisitions(), onset, None)
    waveforms = [
        (after.traces[0].samples - before.traces[0].samples) / np.float32(_CLEAR_SIGMAS)
        for before, after in zip(window, damaged, strict=False)
    ]
    echo = Echo(arrival_s, waveforms)
    return [try_defects(fork, window, [echo], question.sigmas) for fork in forks]
