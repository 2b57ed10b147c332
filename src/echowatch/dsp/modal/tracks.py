"""Joining the poles of successive instants into modes, and leaving the spurious ones out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from echowatch.dsp.modal.candidates import Candidates
from echowatch.dsp.modal.series import Floats

# A mode must be seen for this share of the record, after paying for its jumps.
_LEAST_PRESENCE = 0.3
_USUAL_PRESENCE = 0.4
_SAME_POLE = 0.02
_FARTHEST = 0.15
_SETTLED = 15
_FREE_DRIFT = 0.02  # In log frequency, from one instant to the next.
_JUMP_COST = 0.15  # As a share of the record, for each unit of log frequency.


@dataclass(frozen=True)
class Mode:
    """One value per instant. Where `seen` is false, the values are interpolated."""

    frequency_hz: Floats
    damping: Floats
    seen: NDArray[np.bool_]


def link(poles: Candidates, instants: int) -> list[Mode]:
    """Take out the best path through the poles, again and again, while one is good enough."""
    paths: list[NDArray[np.intp]] = []
    free = np.argsort(poles.instant, kind="stable")
    while len(free):
        path, presence = _best_path(
            poles.instant[free], np.log(poles.frequency_hz[free]), poles.worth[free]
        )
        if presence < _LEAST_PRESENCE:
            break
        mode = _filled(poles, free[path], instants)
        own_blur_hz = np.interp(poles.instant, poles.instant[free[path]], poles.blur_hz[free[path]])
        apart_hz = np.abs(poles.frequency_hz - mode.frequency_hz[poles.instant])
        near = apart_hz <= np.maximum(poles.blur_hz, own_blur_hz)
        # An earlier path may have crossed over to this mode while its own had faded.
        borrowed = near & ~mode.seen[poles.instant]
        paths = [each[~borrowed[each]] if borrowed[each].mean() < 0.4 else each for each in paths]
        paths.append(free[path])
        free = free[~near[free]]
    return lowest_first([_filled(poles, path, instants) for path in paths])


def by_rank(poles: Candidates, instants: int) -> list[Mode]:
    """Number the poles from the lowest, as many as are usually there.

    This suits a short memory, whose poles swing too widely to be followed by nearness alone.
    """
    lowest = np.lexsort((poles.frequency_hz, poles.instant))
    same = (np.diff(poles.instant[lowest], prepend=-1) == 0) & (
        np.diff(poles.frequency_hz[lowest], prepend=0) < _SAME_POLE * poles.frequency_hz[lowest]
    )
    distinct = lowest[~same]
    _, firsts, counts = np.unique(poles.instant[distinct], return_index=True, return_counts=True)
    worth = poles.worth[distinct[firsts]]
    usual = [count for count in set(counts) if worth[counts >= count].sum() >= _USUAL_PRESENCE]
    if not usual:
        return []
    complete = firsts[counts == max(usual)]
    guides = [_filled(poles, distinct[complete + rank], instants) for rank in range(max(usual))]
    # Where there are more poles or fewer, each goes to the nearest mode.
    guide_hz = np.array([guide.frequency_hz[poles.instant[distinct]] for guide in guides])
    apart = np.abs(np.log(guide_hz / poles.frequency_hz[distinct]))
    paths = []
    for rank, away in enumerate(apart):
        mine = np.flatnonzero((apart.argmin(axis=0) == rank) & (away < _FARTHEST))
        mine = distinct[mine[np.argsort(away[mine])]]
        paths.append(mine[np.unique(poles.instant[mine], return_index=True)[1]])
    return lowest_first([_filled(poles, path, instants) for path in paths if len(path)])


def lowest_first(modes: list[Mode]) -> list[Mode]:
    """Sort at each instant. That also mends paths that swapped where several modes jumped."""
    if not modes:
        return []
    rank = np.argsort([mode.frequency_hz for mode in modes], axis=0)
    columns = (
        np.take_along_axis(np.array([getattr(mode, name) for mode in modes]), rank, axis=0)
        for name in ("frequency_hz", "damping", "seen")
    )
    return [Mode(*fields) for fields in zip(*columns, strict=True)]


def _best_path(
    instant: NDArray[np.intp], pitch: Floats, worth: Floats
) -> tuple[NDArray[np.intp], float]:
    """Dynamic programming. A path takes at most one pole per instant, and may skip instants."""
    total, parent = worth.copy(), np.full(len(worth), -1)
    starts = np.flatnonzero(np.diff(instant)) + 1
    for first, end in zip(starts, [*starts[1:], len(worth)], strict=False):
        jumps = np.maximum(np.abs(pitch[first:end, None] - pitch[:first]) - _FREE_DRIFT, 0)
        offers = total[:first] - _JUMP_COST * jumps
        best = offers.max(axis=1)
        total[first:end] += np.maximum(best, 0)
        parent[first:end] = np.where(best > 0, offers.argmax(axis=1), -1)
    path = [int(total.argmax())]
    while parent[path[-1]] >= 0:
        path.append(parent[path[-1]])
    return np.array(path[::-1]), float(total.max())


def _filled(poles: Candidates, taken: NDArray[np.intp], instants: int) -> Mode:
    every, seen_at = np.arange(instants), poles.instant[taken]

    def fill(values: Floats) -> Floats:
        # A mode is at its least sure as it comes or goes, so no single value is held from there.
        ends = np.median(values[:_SETTLED]), np.median(values[-_SETTLED:])
        return np.asarray(np.interp(every, seen_at, values, *ends))

    return Mode(
        fill(poles.frequency_hz[taken]), fill(poles.damping[taken]), np.isin(every, seen_at)
    )
