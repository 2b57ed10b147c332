"""A whole sensor's view of its structure: a pipe with its landmarks, or a plate's damage map."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from echowatch.monitor.finding import Finding
from echowatch.monitor.layout import Layout
from echowatch.monitor.outcome import AlarmKind, Axis
from echowatch.monitor.plate_map import damage_map
from echowatch.study.report.plot import Mark, Plot, Scale
from echowatch.study.report.words import tone

Scores = Mapping[str, tuple[Axis, NDArray[np.float32], float]]  # With the threshold, by channel.

_LEAST_DARKEST_SHARE = 0.5
_MOST_TICKS = 9
_LABEL_WIDTH = 0.06  # About, as a part of the drawing's width.


@dataclass(frozen=True, slots=True)
class Pipe:
    """What templates/pipe.html draws."""

    low_m: float
    high_m: float
    landmarks: Sequence[tuple[str, float]]
    defects: Sequence[Finding]

    def percent(self, distance_m: float) -> str:
        return f"{(distance_m - self.low_m) / (self.high_m - self.low_m):.2%}"

    @property
    def ticks_m(self) -> list[int]:
        steps = (digit * 10**power for power in range(309) for digit in (1, 2, 5))
        step = next(s for s in steps if s * _MOST_TICKS >= self.high_m - self.low_m)
        return list(range(math.ceil(self.low_m / step) * step, math.floor(self.high_m) + 1, step))

    @property
    def crowded(self) -> bool:
        gaps_m = np.diff([distance_m for _, distance_m in self.landmarks])
        return bool(np.any(gaps_m < _LABEL_WIDTH * (self.high_m - self.low_m)))


@dataclass(frozen=True, slots=True)
class Structure:
    pipe: Pipe | None = None
    plots: list[Plot] = field(default_factory=list)


def structure(layout: Layout, scores: Scores, findings: Sequence[Finding]) -> Structure:
    if layout.discs:
        return Structure(plots=_plate(layout, scores, findings))
    return Structure(pipe=_pipe(layout, scores, findings))


def _pipe(layout: Layout, scores: Scores, findings: Sequence[Finding]) -> Pipe | None:
    landmarks = sorted(layout.landmarks, key=lambda mark: mark.distance_m)
    defects = [finding for finding in findings if finding.distance_m is not None]
    reach_m = [
        layout.direction(channel) * (axis.distance_m(float(axis.times_s[-1])) or 0)
        for channel, (axis, _, _) in scores.items()
        if layout.ring_channel(channel)
    ]
    if not landmarks and not any(reach_m):
        return None
    places_m = [0, *reach_m, *(mark.distance_m for mark in landmarks)]
    places_m += [defect.distance_m or 0 for defect in defects]
    margin_m = 0.02 * (max(places_m) - min(places_m)) or 1
    named = [(mark.name, mark.distance_m) for mark in landmarks]
    return Pipe(min(places_m) - margin_m, max(places_m) + margin_m, named, defects)


def _plate(layout: Layout, scores: Scores, findings: Sequence[Finding]) -> list[Plot]:
    # A loose disc changes all its paths, which would hide any real damage.
    shown = [f for f in findings if f.active or f.kind is AlarmKind.DAMAGE]
    faulty = {channel for f in shown if f.kind is not AlarmKind.DAMAGE for channel in f.channels}
    sound = {channel: score for channel, score in scores.items() if channel not in faulty}
    if (found := damage_map(layout, sound)) is None:
        return []
    marks = [Mark(str(n), 1e3 * x, y=1e3 * y) for n, (x, y) in enumerate(layout.discs, 1)]
    marks += [
        Mark(f.landmark or f.kind, 1e3 * f.x_m, tone(f.kind), 1e3 * f.y_m)
        for f in shown
        if f.x_m is not None and f.y_m is not None
    ]
    (left, right), (bottom, top) = (1e3 * found.x_m[[0, -1]], 1e3 * found.y_m[[0, -1]])
    # Noise votes a little everywhere. A floor to the scale keeps it pale on a sound plate.
    darkest = max(float(found.values.max()), _LEAST_DARKEST_SHARE)
    plot = Plot(
        "Damage map",
        "Each path between two discs votes for the places that would explain its change.",
        Scale("x", "mm", low=left, high=right),
        Scale("y", "mm", low=bottom, high=top),
        [left, right],
        marks=marks,
        heat=0.999 * (found.values / darkest) ** 2,
        heat_key=("0", f"{darkest:.0%} of paths"),
        shape="true",
    )
    return [plot]
