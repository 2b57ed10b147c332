"""The order in which a series' files, and the readings in them, are taken."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from echowatch.acquisition import Acquisition, Trace
from echowatch.formats.readers import format_of

Chains = list[list[Path]]
"""Files that are read together: one list for each channel, or just one file."""


def in_time_order(files: list[Path], time_of: Callable[[Path], float | None]) -> list[Path]:
    """Sorted by recorded time if every file has one, and otherwise left as they are."""
    if len(files) == 1:
        return files
    times: dict[Path, float] = {}
    for path in files:
        if (time := time_of(path)) is None:
            return files
        times[path] = time
    return sorted(files, key=times.__getitem__)


def stages(files: Iterable[Path], channel_of: Callable[[Path], str]) -> Iterator[Chains]:
    """An instrument's file holds whole acquisitions, but a recording holds one channel of them."""
    for kind, run in groupby(files, format_of):
        paths = list(run)
        if kind != "recording" or len(paths) == 1:
            yield from ([[path]] for path in paths)
            continue
        chains: dict[str, list[Path]] = {}
        for path in paths:
            chains.setdefault(channel_of(path), []).append(path)
        yield list(chains.values())


def side_by_side(channels: Sequence[Iterable[Acquisition]]) -> Iterator[Acquisition]:
    """Join the channels' readings that share a time or, without times, a number."""
    if len(channels) == 1:
        yield from channels[0]
        return
    merged = heapq.merge(*map(_placed, channels), key=lambda item: item[0])
    for _, items in groupby(merged, key=lambda item: item[0]):
        traces: dict[tuple[float | None, float | None], list[Trace]] = {}
        for _, reading in items:
            traces.setdefault((reading.time, reading.temperature_c), []).extend(reading.traces)
        for (time, temperature_c), together in traces.items():
            yield Acquisition(tuple(together), time, temperature_c)


def _placed(readings: Iterable[Acquisition]) -> Iterator[tuple[tuple[float, int], Acquisition]]:
    """Give each reading a place that rises, even where its clock stalls or runs back."""
    latest, since = float("-inf"), 0
    for reading in readings:
        since += 1
        if reading.time is not None and reading.time > latest:
            latest, since = reading.time, 0
        yield (latest, since), reading
