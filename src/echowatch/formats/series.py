"""Files and folders in, one sensor's acquisitions out. Every command reads through here."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path

from echowatch.acquisition import Acquisition, Trace
from echowatch.errors import InputError
from echowatch.formats.folder import is_log, list_folder, undo_shell_order
from echowatch.formats.options import ReadOptions
from echowatch.formats.readers import FORMAT_BY_SUFFIX, format_of, read_file, recorded_time
from echowatch.formats.recording import recorded_channel
from echowatch.formats.temperature_log import TemperatureLog

Progress = Callable[[int, int], None]
"""Called with the number of files read and the number in all."""


def group_paths(paths: Sequence[Path]) -> list[list[Path]]:
    """Each folder is a series, and the files named one by one together make another."""
    files = [path for path in paths if not path.is_dir()]
    return [[path] for path in paths if path.is_dir()] + ([files] if files else [])


class Series:
    """The paths taken as one series. Iterating holds one file per channel in memory."""

    def __init__(
        self,
        paths: Sequence[Path],
        options: ReadOptions | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.options = options or ReadOptions()
        self.skipped: list[Path] = []
        self._progress = progress
        self._files_read = 0
        self._log = open_log(self.options)
        self.files = in_time_order(self._expand(paths), self.options, self._log)
        if self._log:
            self._check_log_fits(self._log)

    def __iter__(self) -> Iterator[Acquisition]:
        self._files_read = 0
        for kind, run in groupby(self.files, format_of):
            files = list(run)
            if kind == "recording" and len(files) > 1:
                yield from _side_by_side([self._stream(group) for group in _by_channel(files)])
            else:
                yield from self._stream(files)

    def _stream(self, files: Iterable[Path]) -> Iterator[Acquisition]:
        for path in files:
            acquisitions = read_file(path, self.options)
            yield from self._log.apply(path, acquisitions) if self._log else acquisitions
            self._files_read += 1
            if self._progress:
                self._progress(self._files_read, len(self.files))

    def _expand(self, paths: Sequence[Path]) -> list[Path]:
        files: list[Path] = []
        for are_folders, run in groupby(paths, Path.is_dir):
            if are_folders:
                files += chain.from_iterable(map(self._list, run))
            else:
                log = self.options.temperature_log
                files += undo_shell_order([path for path in run if not is_log(path, log)])
        if not files:
            raise InputError("no files to read")
        return files

    def _list(self, folder: Path) -> list[Path]:
        files, skipped = list_folder(folder, self.options.temperature_log)
        if not files:
            kinds = " ".join(FORMAT_BY_SUFFIX)
            raise InputError(f"{folder}: no files of a known kind ({kinds}) directly inside")
        self.skipped += skipped
        return files

    def _check_log_fits(self, log: TemperatureLog) -> None:
        """A log that fits nothing is a mistake, though one with gaps is not."""
        if log.names_files:
            if not any(map(log.entry, self.files)):
                raise InputError(
                    f"{log.path} names none of the files, such as {self.files[0].name}"
                )
            return
        readings = (
            a for path in self.files for a in log.apply(path, read_file(path, self.options))
        )
        if all(log.nearest_c(reading.time or 0) is None for reading in readings):
            raise InputError(f"{log.path} has no time near any reading's; check --timezone")


def open_log(options: ReadOptions) -> TemperatureLog | None:
    return TemperatureLog(options.temperature_log, options) if options.temperature_log else None


def in_time_order(
    files: list[Path], options: ReadOptions, log: TemperatureLog | None
) -> list[Path]:
    """Sorted by recorded time if every file has one, and otherwise left as they are."""
    if len(files) == 1:
        return files
    times: dict[Path, float] = {}
    for path in files:
        entry = log.entry(path) if log else None
        time = entry.time if entry and entry.time is not None else recorded_time(path, options)
        if time is None:
            return files
        times[path] = time
    return sorted(files, key=times.__getitem__)


def _by_channel(recordings: Iterable[Path]) -> list[list[Path]]:
    groups: dict[str, list[Path]] = {}
    for path in recordings:
        groups.setdefault(recorded_channel(path), []).append(path)
    return list(groups.values())


def _side_by_side(channels: Sequence[Iterable[Acquisition]]) -> Iterator[Acquisition]:
    """Join the channels' readings that share a time or, without times, a number."""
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
