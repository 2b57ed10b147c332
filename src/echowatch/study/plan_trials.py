"""Warm monitors up once, then branch from their snapshots: healthy, and with each defect."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from echowatch.acquisition import Acquisition, Samples, Setup, Trace
from echowatch.errors import InputError
from echowatch.monitor.channel import Monitor
from echowatch.monitor.layout import Layout
from echowatch.monitor.options import Options
from echowatch.monitor.outcome import Outcome, Verdict
from echowatch.monitor.snapshot import Snapshot
from echowatch.study.plan import Question, Trials


@dataclass(frozen=True)
class Echo:
    """What a defect of one sigma adds to each reading."""

    arrival_s: float
    waveforms: Sequence[Samples]


@dataclass(frozen=True)
class Fork:
    """A monitor just before a defect. The counts are of the healthy readings that led up to it."""

    setup: Setup
    options: Options
    snapshot: Snapshot
    readings: int
    scored: int
    false_alarms: int

    def resume(self) -> Monitor:
        return Monitor.restore(self.setup, self.options, self.snapshot)


def feed(monitor: Monitor, acquisition: Acquisition, added: Samples | None = None) -> Outcome:
    [trace] = acquisition.traces
    samples = trace.samples if added is None else trace.samples + added
    return monitor.feed(samples, acquisition.time, acquisition.temperature_c, trace.setup)


def new_monitor(trace: Trace, options: Options) -> Monitor:
    return Monitor(trace.setup, Layout().options_for(trace.channel, trace.setup, options))


def learn(monitors: Sequence[Monitor], acquisitions: Iterator[Acquisition]) -> None:
    """Take readings until every monitor has its baseline. Unusable ones do not count."""
    for acquisition in acquisitions:
        for monitor in monitors:
            feed(monitor, acquisition)
        if all(monitor.axis for monitor in monitors):
            return
    first = monitors[0]
    raise InputError(
        f"this channel cannot be monitored: {first.reason}"
        if first.reason
        else f"{first.readings} readings do not hold {first.options.baselines} usable --baselines"
    )


class WarmUp:
    """A monitor for each method in the question, all fed the same healthy readings."""

    def __init__(self, trace: Trace, question: Question) -> None:
        self._setup = trace.setup
        self.monitors = [
            new_monitor(trace, replace(question.options, method=method))
            for method in question.methods
        ]

    def fork_after(self, acquisitions: Iterable[Acquisition]) -> list[Fork]:
        before = [len(monitor.indications) for monitor in self.monitors]
        readings, scored = 0, [0] * len(self.monitors)
        for acquisition in acquisitions:
            readings += 1
            for index, monitor in enumerate(self.monitors):
                scored[index] += feed(monitor, acquisition).verdict is Verdict.SCORED
        return [
            Fork(self._setup, m.options, m.snapshot(), readings, count, len(m.indications) - old)
            for m, count, old in zip(self.monitors, scored, before, strict=True)
        ]


def try_defects(
    fork: Fork, window: Sequence[Acquisition], echoes: Iterable[Echo], sigmas: Sequence[float]
) -> Trials:
    """Go through the window once as it is, and once for every echo at every size."""
    healthy = fork.resume()
    known = len(healthy.indications)
    healthy_peaks, scored = _highest_scores(healthy, window, [None] * len(window))
    portrait, threshold = healthy.portrait(), healthy.threshold
    assert portrait is not None and threshold is not None
    axis = portrait.axis
    section = int(axis.burst_s / axis.step_s)
    watched = healthy_peaks[np.isfinite(portrait.noise)]
    section = min(section, watched.size)

    def alarms_at(monitor: Monitor, arrival_s: float) -> list[int]:
        near = (i for i in monitor.indications if abs(i.arrival_s - arrival_s) < axis.burst_s / 2)
        return [indication.first_reading for indication in near]

    def trial(echo: Echo, size: float) -> tuple[float, float]:
        monitor = fork.resume()
        onset = monitor.readings
        peaks, _ = _highest_scores(monitor, window, (size * one for one in echo.waveforms))
        # An alarm that the healthy branch also raised is not the defect's.
        alarms = [] if alarms_at(healthy, echo.arrival_s) else alarms_at(monitor, echo.arrival_s)
        nearest = np.argsort(np.abs(axis.times_s - echo.arrival_s))[:section]
        delay = min((a - onset + 1 for a in alarms if a >= onset), default=math.inf)
        return float(peaks[nearest].max()), delay

    results = np.array([[trial(echo, size) for size in sigmas] for echo in echoes], np.float64)
    sections = watched[: watched.size // section * section].reshape(-1, section)
    return Trials(
        fork.options.method,
        threshold,
        healthy_readings=fork.readings + len(window),
        scored_readings=fork.scored + scored,
        false_alarms=fork.false_alarms + len(healthy.indications) - known,
        healthy_peaks=sections.max(axis=1).astype(np.float64),
        peaks=results[..., 0],
        delays=results[..., 1],
    )


def _highest_scores(
    monitor: Monitor, window: Sequence[Acquisition], additions: Iterable[Samples | None]
) -> tuple[NDArray[np.float32], int]:
    """Each cell's highest score, and how many readings were scored."""
    assert monitor.axis is not None
    peaks, scored = np.zeros(monitor.axis.cells, np.float32), 0
    for acquisition, added in zip(window, additions, strict=True):
        if (score := feed(monitor, acquisition, added).score) is not None:
            np.maximum(peaks, score, out=peaks)
            scored += 1
    return peaks, scored
