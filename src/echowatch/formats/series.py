"""Files and folders in, one sensor's acquisitions out. Every command reads through here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from echowatch.acquisition import Acquisition
from echowatch.errors import InputError
from echowatch.formats.folder import list_paths
from echowatch.formats.options import ReadOptions
from echowatch.formats.order import in_time_order, side_by_side, stages
from echowatch.formats.readers import read_file, recorded_time
from echowatch.formats.recording import recorded_channel
from echowatch.formats.temperature_log import TemperatureLog

Progress = Callable[[int, int], None]
"""Called with the number of files read and the number in all."""


def group_paths(paths: Sequence[Path]) -> list[list[Path]]:
    """Each folder is a series, and the files named one by one together make another."""
    files = [path for path in paths if not path.is_dir()]
    return [[path] for path in paths if path.is_dir()] + ([files] if files else [])


def time_of(path: Path, options: ReadOptions, log: TemperatureLog | None) -> float | None:
    entry = log.entry(path) if log else None
    return entry.time if entry and entry.time is not None else recorded_time(path, options)


class Series:
    """The paths taken as one series. Iterating holds one file per channel in memory."""

    def __init__(
        self,
        paths: Sequence[Path],
        options: ReadOptions | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.options = options = options or ReadOptions()
        self._progress = progress
        self._files_read = 0
        log_path = options.temperature_log
        self._log = log = TemperatureLog(log_path, options) if log_path else None
        files, self.skipped = list_paths(paths, log_path)
        self.files = in_time_order(files, partial(time_of, options=options, log=log))
        if log:
            self._check_log_fits(log)

    def __iter__(self) -> Iterator[Acquisition]:
        self._files_read = 0
        for chains in stages(self.files, recorded_channel):
            yield from side_by_side([self._stream(files) for files in chains])

    def _stream(self, files: Iterable[Path]) -> Iterator[Acquisition]:
        for path in files:
            yield from self._read(path)
            self._files_read += 1
            if self._progress:
                self._progress(self._files_read, len(self.files))

    def _read(self, path: Path) -> Iterable[Acquisition]:
        acquisitions = read_file(path, self.options)
        return self._log.apply(path, acquisitions) if self._log else acquisitions

    def _check_log_fits(self, log: TemperatureLog) -> None:
        """A log that fits nothing is a mistake, though one with gaps is not."""
        if log.names_files:
            log.check_names_any(self.files)
        elif all(
            log.nearest_c(reading.time or 0) is None
            for path in self.files
            for reading in self._read(path)
        ):
            raise InputError(f"{log.path} has no time near any reading's; check --timezone")
