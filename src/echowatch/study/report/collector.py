"""Gathers a channel's record from a replay of any length, in bounded memory."""

from collections import Counter, deque

import numpy as np
from numpy.typing import NDArray

from echowatch.acquisition import Samples, Setup
from echowatch.monitor.options import ReferenceEcho
from echowatch.monitor.outcome import ChannelState, Outcome, Portrait, Verdict
from echowatch.study.report.record import (
    MOST_MAP_ROWS,
    MOST_POINTS,
    RECENT_READINGS,
    ChannelRecord,
    Point,
    ScoreRow,
    Size,
)


class Collector:
    def __init__(self, name: str, setup: Setup) -> None:
        self._name = name
        self._setup = setup
        self._verdicts = Counter[str]()
        self._state = ChannelState.LEARNING
        self._reason: str | None = None
        self._samples: Samples | None = None
        self._history = Thinned[Point](MOST_POINTS)
        self._scores = Thinned[ScoreRow](MOST_MAP_ROWS)
        self._residuals: deque[NDArray[np.complex64]] = deque(maxlen=RECENT_READINGS)
        self._sizes = Thinned[list[Size]](MOST_POINTS)
        self._echoes: dict[int, NDArray[np.complex64]] = {}

    def add(self, samples: Samples, outcome: Outcome, temperature_c: float | None = None) -> None:
        reading, time, peak = outcome.reading, outcome.time, outcome.peak_score or 0.0
        self._verdicts[outcome.verdict] += 1
        self._state, self._reason = outcome.state, outcome.reason
        if outcome.verdict in (Verdict.BASELINE, Verdict.SCORED):
            self._samples = samples
        point = Point(reading, time, outcome.peak_score, outcome.threshold, temperature_c)
        self._history.add(point, peak)
        if outcome.score is not None and outcome.threshold is not None:
            self._scores.add(ScoreRow(reading, time, outcome.threshold, outcome.score), peak)
        if outcome.residual is not None:
            self._residuals.append(outcome.residual)
            for new in (i for i in outcome.indications if i.number not in self._echoes):
                since_onset = list(self._residuals)[min(new.onset_reading - reading, 0) - 1 :]
                self._echoes[new.number] = np.mean(since_onset, axis=0)
        if outcome.indications:
            sizes = [
                Size(reading, time, i.arrival_s, i.amplitude, i.amplitude_low, i.amplitude_high)
                for i in outcome.indications
            ]
            self._sizes.add(sizes, peak)

    def finish(
        self, portrait: Portrait | None, reference_echo: ReferenceEcho | None = None
    ) -> ChannelRecord:
        return ChannelRecord(
            self._name,
            self._state,
            self._reason,
            self._verdicts.total(),
            self._setup,
            None if self._samples is None else self._samples.copy(),
            portrait,
            self._history.items(),
            self._scores.items(),
            list(self._residuals),
            [size for sizes in self._sizes.items() for size in sizes],
            reference_echo=reference_echo,
            echoes=list(self._echoes.values()),
            verdicts=self._verdicts,
        )


class Thinned[Item]:
    """Keeps the weightiest item of each of at most `most` equal runs, so that no peak is lost."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._run = 1
        self._seen = 0
        self._kept: list[tuple[float, Item]] = []
        self._latest: list[Item] = []

    def add(self, item: Item, weight: float) -> None:
        if self._seen == self._most * self._run:
            pairs = (self._kept[i : i + 2] for i in range(0, len(self._kept), 2))
            self._kept = [max(pair, key=lambda kept: kept[0]) for pair in pairs]
            self._run *= 2
        if self._seen // self._run == len(self._kept):
            self._kept.append((weight, item))
        elif weight > self._kept[-1][0]:
            self._kept[-1] = (weight, item)
        self._seen += 1
        self._latest = [item]

    def items(self) -> list[Item]:
        kept = [item for _, item in self._kept]
        return kept if not kept or kept[-1] is self._latest[0] else kept + self._latest
