"""A separate CSV of times and temperatures, matched to files by name or by nearest time."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from statistics import median

from echowatch.acquisition import Acquisition
from echowatch.errors import InputError
from echowatch.formats.log_table import Entry, read_entries
from echowatch.formats.options import ReadOptions
from echowatch.formats.traces import naming

_SHORTEST_REACH_S = 3600.0


class TemperatureLog:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        with naming(path):
            entries = read_entries(path, options)
            self._by_name = _index_by_name(entries)
        self.has_temperatures = any(entry.temperature_c is not None for entry in entries)
        known = [e for e in entries if e.time is not None and e.temperature_c is not None]
        known.sort(key=lambda entry: entry.time or 0)
        self._times = [entry.time or 0 for entry in known]
        self._temperatures_c = [entry.temperature_c for entry in known]
        intervals_s = [after - before for before, after in pairwise(self._times)]
        self._reach_s = max(_SHORTEST_REACH_S, median(intervals_s or [0]))

    @property
    def names_files(self) -> bool:
        return bool(self._by_name)

    def entry(self, file: Path) -> Entry | None:
        return self._by_name.get(file.name.casefold()) or self._by_name.get(file.stem.casefold())

    def check_names_any(self, files: Sequence[Path]) -> None:
        if self.names_files and not any(map(self.entry, files)):
            raise InputError(f"{self.path} names none of the files, such as {files[0].name}")

    def nearest_c(self, time: float) -> float | None:
        """None outside the log or in a gap, where a stale temperature would be worse than none."""
        after = bisect_left(self._times, time)
        near = [index for index in (after - 1, after) if 0 <= index < len(self._times)]
        index = min(near, key=lambda index: abs(self._times[index] - time), default=None)
        if index is None or abs(self._times[index] - time) > self._reach_s:
            return None
        return self._temperatures_c[index]

    def apply(self, file: Path, acquisitions: Iterable[Acquisition]) -> Iterator[Acquisition]:
        """What the log gives replaces what the file gives. A file's readings keep their spacing."""
        entry, first_time = self.entry(file), None
        for acquisition in acquisitions:
            time = acquisition.time
            if entry and entry.time is not None:
                first_time = time if first_time is None else first_time
                time = entry.time + (time - first_time if time and first_time else 0)
            temperature_c = entry.temperature_c if entry else self._by_time_c(file, time)
            if temperature_c is None:
                temperature_c = acquisition.temperature_c
            yield replace(acquisition, time=time, temperature_c=temperature_c)

    def _by_time_c(self, file: Path, time: float | None) -> float | None:
        if self.names_files:
            return None
        if time is None:
            raise InputError(f"{file} records no time, so {self.path} needs a 'file' column")
        return self.nearest_c(time)


def _index_by_name(entries: list[Entry]) -> dict[str, Entry]:
    index: dict[str, Entry] = {}
    for entry in entries:
        if entry.file:
            name = PureWindowsPath(entry.file).name.casefold()
            earlier = index.setdefault(name, entry)
            if (earlier.time, earlier.temperature_c) != (entry.time, entry.temperature_c):
                raise InputError(f"lines {earlier.line} and {entry.line} disagree about {name}")
    return index
