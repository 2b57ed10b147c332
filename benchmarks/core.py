"""The detection core beside its peers, its memory, and how soon the command answers.

Times are CPU time on one core: the least of several repeats, with ours and the peer's in turn.
"""

import gc
import importlib.util
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.core_peers import PublishedChain, WindowedGlr
from benchmarks.figures import Figure, main
from echowatch.dsp.basis import Smoothness
from echowatch.dsp.envelope import Band
from echowatch.dsp.step_filter import StepFilter
from echowatch.formats.recording import Recording, write_recording
from echowatch.monitor import Monitor, Verdict
from echowatch.simulate.climate import HOURS_PER_YEAR, Daily, Held
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.plate import TWELVE_DISCS, Plate
from echowatch.simulate.simulation import Simulation
from echowatch.study.replay import Request, replay

RING = Simulation(Pipe(), Held(), seed=1)
DAMAGED_RING = replace(RING, structure=Pipe([Defect(200, distance_m=8.6, percent=1)]))
ONE_WELD = replace(RING, structure=Pipe(welds_m=(8,)))
PLATE = Simulation(Plate(discs=TWELVE_DISCS[::6]), Daily(10, 50), seed=1)
BASELINES = 100
PEER_READINGS = 40


def least_seconds(jobs, repeats, clock=time.process_time):
    """The least time of each job. A first round, which may compile, does not count."""

    def seconds(job):
        start = clock()
        job()
        return clock() - start

    return np.min([[seconds(job) for job in jobs] for _ in range(1 + repeats)][1:], axis=0)


def ratio(name, ours, peer, unit, target):
    value = f"{peer / ours:,.1f}x ({ours:,.1f} against {peer:,.0f} {unit})"
    return Figure(name, value, f">= {target}x", bool(peer / ours >= target))


def write(simulation, readings, path):
    block, [(name, setup)] = simulation.record(readings), simulation.setups.items()
    recording = Recording(name, block.samples[name], setup, block.time, block.temperature_c)
    write_recording(path, recording)
    return recording


def whole_core(name, simulation, readings, repeats, folder):
    """Ours includes reading the file and learning the baseline. The peer's does not."""
    path = folder / "long.npz"
    recording = write(simulation, readings, path)
    samples, temperatures_c = recording.samples, recording.temperature_c
    chain = PublishedChain(samples[:BASELINES], temperatures_c[:BASELINES])

    def ours():
        [sensor] = replay([path], Request())
        assert sensor.channels[0].verdicts[Verdict.SCORED] > 0.9 * (readings - BASELINES)

    def peer():
        for row in range(BASELINES, BASELINES + PEER_READINGS):
            chain.feed(samples[row], temperatures_c[row])

    ours_s, peer_s = least_seconds([ours, peer], repeats) / (readings, PEER_READINGS)
    return ratio(f"replay / published chain, {name}", 1e6 * ours_s, 1e6 * peer_s, "us", 30)


def update_alone(repeats, samples=3000, readings=200):
    """Per sample of a ring's trace. Ours works on the envelope, and pays for making it."""
    rng, setup = np.random.default_rng(1), RING.setups["forward"]
    band = Band(setup.sample_rate_hz, setup.frequency_hz, setup.cycles, 0.0, 0, samples)
    traces = rng.standard_normal((readings, samples), np.float32)
    envelopes = np.array([band.envelope(trace) for trace in traces])
    temperatures_c = rng.uniform(30, 90, readings)
    learnt = StepFilter.from_baselines(temperatures_c, envelopes, Smoothness(8.0, 100.0))
    weights, glr = np.ones(band.cells, np.float32), WindowedGlr(samples, 1.0)

    def ours():
        for trace, temperature_c in zip(traces, temperatures_c.tolist(), strict=True):
            values = band.envelope(trace)
            covariates = learnt.basis.at(temperature_c)[0]
            learnt.update(covariates, values - learnt.model.predict(covariates), 1.0, 0, 0.0)
            learnt.bank.scores(weights, np.ones(learnt.bank.count))

    def numpy_glr():
        for trace in traces:
            glr.score(trace)

    while learnt.bank.updates < HOURS_PER_YEAR:  # An older channel has more onsets to follow.
        ours()
    name = "LSTC and GLR update / {}, per sample"
    ours_ns, numpy_ns = 1e9 * least_seconds([ours, numpy_glr], repeats) / traces.size
    figures = [ratio(name.format("NumPy GLR"), ours_ns, numpy_ns, "ns", 10)]
    if importlib.util.find_spec("focus_cpt") is None:
        return [*figures, Figure(name.format("focus-cpt"), "needs the `benchmark` extra")]
    import focus_cpt

    some = traces[:, :100].T.tolist()

    def focus():
        for history in some:
            detector = focus_cpt.Detector(type="univariate")
            for value in history:
                detector.update(value)
                detector.get_statistics(family="gaussian", theta0=0.0)

    ours_ns, focus_ns = 1e9 * least_seconds([ours, focus], repeats) / (traces.size, np.size(some))
    return [*figures, ratio(name.format("focus-cpt"), ours_ns, focus_ns, "ns", 200)]


def memory_after_a_year():
    """What is freed when the monitor is dropped."""
    tracemalloc.start()
    monitor = Monitor(RING.setups["forward"])
    for acquisition in RING.acquisitions(HOURS_PER_YEAR):
        monitor.feed(acquisition.traces[0].samples, acquisition.time, acquisition.temperature_c)
    gc.collect()
    with_it = tracemalloc.get_traced_memory()[0]
    del monitor
    gc.collect()
    held_kb = (with_it - tracemalloc.get_traced_memory()[0]) / 1e3
    tracemalloc.stop()
    name = "memory of a 3,000-sample channel after a year"
    return Figure(name, f"{held_kb:.0f} kB", "<= 300 kB", held_kb <= 300)


def commands(repeats, folder):
    write(DAMAGED_RING, 300, folder / "short.npz")

    def command(*arguments):
        line = [sys.executable, "-m", "echowatch", *arguments]
        return lambda: subprocess.run(line, check=True, capture_output=True)

    def children_s():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    jobs = [command("--help"), command("replay", folder / "short.npz")]
    help_s, replay_s = least_seconds(jobs, repeats, children_s).tolist()
    return [
        Figure("echowatch --help", f"{help_s:.2f} s", "<= 0.3 s", help_s <= 0.3),
        Figure("echowatch replay, 300 readings", f"{replay_s:.2f} s", "< 2 s", replay_s < 2),
    ]


def measure(quick: bool = False) -> list[Figure]:
    readings, repeats = (3000, 3) if quick else (HOURS_PER_YEAR, 5)
    records = {
        "3,000-sample ring": RING,
        "the same with a defect": DAMAGED_RING,
        "the same with one weld and no defect": ONE_WELD,
        "8,000-sample plate": PLATE,
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return [
            *(whole_core(*record, readings, repeats, folder) for record in records.items()),
            *update_alone(repeats),
            memory_after_a_year(),
            *commands(repeats, folder),
        ]


if __name__ == "__main__":
    main(measure)
