"""Plan from a healthy recording. Every trial adds an echo to it, at a new place and phase."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from echowatch.acquisition import Acquisition, Samples, Trace
from echowatch.errors import InputError
from echowatch.monitor.channel import Monitor
from echowatch.monitor.options import Method
from echowatch.monitor.outcome import Axis, Portrait
from echowatch.study.executor import spread
from echowatch.study.plan import Answer, Floats, Question, Trials, pooled
from echowatch.study.plan_trials import Echo, Fork, WarmUp, feed, learn, new_monitor, try_defects

MOST_WINDOWS = 10


@dataclass(frozen=True)
class _Job:
    """The trials that share one onset. `poses` holds each reading's stretch and gain."""

    forks: list[Fork]
    window: list[Acquisition]
    poses: Sequence[tuple[float, float]]
    axis: Axis
    noise: float
    places: Floats  # A row for each trial: the arrival in seconds, and the phase.
    sigmas: tuple[float, ...]


def one_channel(acquisitions: Iterable[Acquisition], name: str | None) -> list[Acquisition]:
    """The readings of the channel with this name, or else of the first."""
    readings, names = [], set()
    for acquisition in acquisitions:
        for trace in acquisition.traces:
            name = name or trace.channel
            names.add(trace.channel)
            if trace.channel == name:
                readings.append(replace(acquisition, traces=(trace,)))
    if not readings:
        raise InputError(
            f"no channel is named {name!r}; there are {', '.join(sorted(names))}"
            if names
            else "these files hold no readings"
        )
    return readings


def plan_recorded(
    readings: list[Acquisition],
    question: Question,
    scheduler: str | None = None,
    progress: Callable[[int], None] | None = None,
) -> Answer:
    """`readings` are one channel's. `progress` is told how many more trials are done."""
    first = readings[0].traces[0]
    warm_up = WarmUp(first, question)
    learn(warm_up.monitors, iter(readings))
    learnt = warm_up.monitors[0].readings
    onsets = _onsets(learnt, len(readings), question)
    end = onsets[-1] + question.readings
    surveyor = new_monitor(first, replace(question.options, method=Method.DEFAULT))
    poses, portrait = _poses(surveyor, readings[:end]), surveyor.portrait()
    assert portrait is not None
    noise = float(np.nanmedian(portrait.noise))

    jobs, shares = [], np.array_split(_places(portrait, question), len(onsets))
    forks = warm_up.fork_after(readings[learnt : onsets[0]])
    for (onset, until), places in zip(pairwise([*onsets, end]), shares, strict=True):
        window, own = readings[onset:until], poses[onset:until]
        jobs.append(_Job(forks, window, own, portrait.axis, noise, places, question.sigmas))
        # The job counts its own window's readings and alarms.
        forks = [
            replace(fork, readings=0, scored=0, false_alarms=0)
            for fork in warm_up.fork_after(window)
        ]
    results = []
    for result in spread(_trials, jobs, scheduler):
        results.append(result)
        if progress:
            progress(len(result[0].peaks))
    where = f"{onsets[0]:,}" if len(onsets) == 1 else f"{onsets[0]:,} to {onsets[-1]:,}"
    subject = (
        f"The first {end:,} readings of {first.channel}. An echo is added from reading {where}."
    )
    if surveyor.indications:
        alarm = surveyor.indications[0].first_reading
        subject += (
            f" They raise an alarm of their own at reading {alarm:,}."
            " If that is real, end before it with --healthy and --readings."
        )
    return Answer(subject, question, noise, pooled(results))


def burst(trace: Trace, axis: Axis, arrival_s: float, phase_rad: float, stretch: float) -> Samples:
    """A Hann toneburst that peaks at 1, delayed and lengthened as the reading's own echoes are."""
    times_s = trace.setup.start_s + np.arange(trace.samples.size) / trace.setup.sample_rate_hz
    lag_s = times_s / (1 + stretch) - arrival_s
    within = np.abs(lag_s) < axis.burst_s / 2
    carrier = np.cos(math.tau * axis.frequency_hz * lag_s[within] + phase_rad)
    waveform = np.zeros(lag_s.size, np.float32)
    waveform[within] = np.cos(math.pi * lag_s[within] / axis.burst_s) ** 2 * carrier
    return waveform


def _onsets(learnt: int, total: int, question: Question) -> range:
    """Unless the question names one, back-to-back windows that end the recording's later half."""
    length, earliest = question.readings, learnt + (question.healthy or 0)
    if earliest + length > total:
        raise InputError(
            f"this needs {earliest + length:,} readings ({learnt:,} for the --baselines,"
            f" {question.healthy or 0:,} --healthy and {length:,} --readings),"
            f" and there are {total:,}"
        )
    if question.healthy is not None:
        return range(earliest, earliest + 1)
    count = min(max((total - learnt) // (2 * length), 1), MOST_WINDOWS, question.trials)
    return range(total - count * length, total, length)


def _poses(monitor: Monitor, readings: Sequence[Acquisition]) -> list[tuple[float, float]]:
    """Each reading's stretch and gain."""
    poses, pose = [], (0.0, 1.0)
    for reading in readings:
        outcome = feed(monitor, reading)
        # A repeated trace keeps the last pose, and so is still a repeat with its echo.
        if outcome.stretch is not None and outcome.gain is not None:
            pose = outcome.stretch, outcome.gain
        poses.append(pose)
    return poses


def _places(portrait: Portrait, question: Question) -> Floats:
    axis = portrait.axis
    first_s, last_s = axis.times_s[np.isfinite(portrait.noise)][[0, -1]]
    margin_s = min(axis.burst_s, last_s - first_s) / 2
    low, high = (first_s + margin_s, 0), (last_s - margin_s, math.tau)
    return np.random.default_rng(question.seed).uniform(low, high, (question.trials, 2))


def _trials(job: _Job) -> list[Trials]:
    def echo(arrival_s: float, phase_rad: float) -> Echo:
        waveforms = [
            np.float32(job.noise * gain)
            * burst(reading.traces[0], job.axis, arrival_s, phase_rad, stretch)
            for reading, (stretch, gain) in zip(job.window, job.poses, strict=True)
        ]
        return Echo(arrival_s, waveforms)

    return [
        try_defects(fork, job.window, (echo(*place) for place in job.places.tolist()), job.sigmas)
        for fork in job.forks
    ]
