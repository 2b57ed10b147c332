"""All that the plots need to know of one channel, whether it was replayed or stored."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echowatch.acquisition import Samples, Setup
from echowatch.monitor.options import ReferenceEcho
from echowatch.monitor.outcome import Portrait

MOST_MAP_ROWS = 200
MOST_POINTS = 600
RECENT_READINGS = 24


class Point(NamedTuple):
    reading: int
    time: float
    peak_score: float | None
    threshold: float | None
    temperature_c: float | None


class ScoreRow(NamedTuple):
    reading: int
    time: float
    threshold: float
    score: NDArray[np.float32]


class Size(NamedTuple):
    """An indication's amplitude at one reading, with its 95% interval."""

    reading: int
    time: float
    arrival_s: float
    amplitude: float
    low: float
    high: float


class ModePoint(NamedTuple):
    reading: int
    time: float
    mode: int
    frequency_hz: float
    expected_hz: float | None
    score: float | None
    threshold: float | None
    temperature_c: float | None
    damping: float | None


@dataclass(frozen=True, slots=True)
class ChannelRecord:
    """Each sequence is oldest first, thinned to what a plot can show, and ends with the latest."""

    name: str
    state: str
    reason: str | None
    readings: int
    setup: Setup | None = None
    samples: Samples | None = None
    portrait: Portrait | None = None
    history: Sequence[Point] = ()
    scores: Sequence[ScoreRow] = ()
    residuals: Sequence[NDArray[np.complex64]] = ()  # The most recent, none left out.
    sizes: Sequence[Size] = ()
    modes: Sequence[ModePoint] = ()
    reference_echo: ReferenceEcho | None = None
    # For each defect, the mean residual from its onset until it was found. The baseline learns a
    # defect's echo, so later residuals do not show it.
    echoes: Sequence[NDArray[np.complex64]] = ()
    verdicts: Counter[str] = field(default_factory=Counter)  # Known only for a replay.

    @property
    def peak_score(self) -> float | None:
        return float(self.scores[-1].score.max()) if self.scores else None

    @property
    def threshold(self) -> float | None:
        return self.scores[-1].threshold if self.scores else None
