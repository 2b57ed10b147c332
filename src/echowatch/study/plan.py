"""What a set-up can detect: the question, and the answer that Monte Carlo trials give to it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from echowatch.errors import InputError
from echowatch.monitor.options import Method, Options

Floats = NDArray[np.float64]

RELIABLE = 0.95
FALSE_CALLS = 0.01
MOST_SIZES = 12
LARGEST_SIGMAS = 10_000


@dataclass(frozen=True)
class Question:
    """A defect appears `healthy` readings after the baselines, and has `readings` to be found.

    `sigmas` are its sizes: the echo's peak, in noise deviations. `options.method` is not used.
    """

    sigmas: tuple[float, ...]
    methods: tuple[Method, ...] = (Method.DEFAULT,)
    options: Options = field(default_factory=Options)
    healthy: int | None = None
    readings: int = 100
    trials: int = 60
    seed: int = 0

    def __post_init__(self) -> None:
        counts = {
            "healthy": (self.healthy or 0, 0, 100_000),
            "readings": (self.readings, 1, 5_000),
            "trials": (self.trials, 1, 100_000),
            "seed": (self.seed, 0, 2**32),
        }
        for name, (count, least, most) in counts.items():
            if not least <= count <= most:
                raise InputError(f"--{name} must be from {least} to {most:,}, not {count}")
        if not 1 <= len(self.sigmas) <= MOST_SIZES:
            raise InputError(f"give from 1 to {MOST_SIZES} values of --sigmas")
        if not all(0 < size <= LARGEST_SIGMAS for size in self.sigmas):
            raise InputError(f"--sigmas must be above 0 and at most {LARGEST_SIGMAS:,}")
        object.__setattr__(self, "sigmas", tuple(sorted(set(self.sigmas))))
        object.__setattr__(self, "methods", tuple(dict.fromkeys(self.methods)))


@dataclass(frozen=True)
class Trials:
    """One method's results. A section is one burst's length of trace, about half a metre of pipe.

    `peaks` and `delays` have a row for each trial and a column for each size.
    """

    method: Method
    threshold: float
    healthy_readings: int
    scored_readings: int
    false_alarms: int
    healthy_peaks: Floats  # The highest score of each healthy section.
    peaks: Floats  # The highest score of the defect's section.
    delays: Floats  # Readings with the defect until its alarm; infinite if there was none.

    @property
    def found(self) -> Floats:
        """The share of trials with an alarm at the defect, for each size."""
        return np.asarray(np.isfinite(self.delays).mean(axis=0))

    def delay(self, share: float) -> list[int | None]:
        """For each size, the readings within which this share of trials had their alarm."""
        delays = np.quantile(self.delays, share, axis=0, method="inverted_cdf")
        return [int(delay) if math.isfinite(delay) else None for delay in delays.tolist()]

    def threshold_for(self, false_calls: float) -> float:
        """The lowest score that no more than this share of healthy sections exceed."""
        return float(np.quantile(self.healthy_peaks, 1 - false_calls, method="inverted_cdf"))

    def detection(self, false_calls: float) -> Floats:
        """A point on the ROC curve of each size."""
        return np.asarray((self.peaks > self.threshold_for(false_calls)).mean(axis=0))

    def roc(self) -> tuple[Floats, Floats]:
        """Shares of false calls, from one section's to all, and a row of detections for each."""
        false_calls = np.geomspace(1 / self.healthy_peaks.size, 1, 60)
        return false_calls, np.array([self.detection(share) for share in false_calls])


@dataclass(frozen=True)
class Answer:
    """`noise` is one sigma, in the units of the samples."""

    subject: str
    question: Question
    noise: float
    methods: list[Trials]

    def smallest_sigmas(self, trials: Trials) -> float | None:
        """The least size that was found reliably, as was every larger one."""
        reliable = np.logical_and.accumulate(trials.found[::-1] >= RELIABLE).sum()
        return self.question.sigmas[-reliable] if reliable else None


def pooled(results: Iterable[list[Trials]]) -> list[Trials]:
    """Join the results of jobs, each of which lists the methods in the same order."""
    return [
        Trials(
            parts[0].method,
            float(np.median([part.threshold for part in parts])),
            sum(part.healthy_readings for part in parts),
            sum(part.scored_readings for part in parts),
            sum(part.false_alarms for part in parts),
            np.concatenate([part.healthy_peaks for part in parts]),
            np.concatenate([part.peaks for part in parts]),
            np.concatenate([part.delays for part in parts]),
        )
        for parts in zip(*results, strict=True)
    ]
