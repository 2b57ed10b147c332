"""Finds the files that an instrument has finished writing.

It polls, because change notifications do not cross the network shares that instruments write to.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from echowatch.errors import InputError
from echowatch.formats.folder import list_folder
from echowatch.formats.options import ReadOptions
from echowatch.formats.readers import format_of
from echowatch.formats.temperature_log import TemperatureLog
from echowatch.gateway.ledger import stamp

# In multiples of the settling time.
_WAIT_FOR_OTHERS, _WAIT_IF_SHORT, _FIRST_RETRY = 5, 30, 5
_WAIT_FOR_LOG_S = 600.0


@dataclass(slots=True)
class _Sighting:
    stamp: tuple[int, int]
    since: float
    handed_over: bool = False
    failure: str | None = None
    retry_at: float = float("inf")


class Watcher:
    """Times are the caller's monotonic clock: a share's own clock may be hours out."""

    def __init__(
        self,
        folders: Sequence[Path],
        options: ReadOptions,
        settle_s: float,
        report: Callable[[str], None],
    ) -> None:
        self.log: TemperatureLog | None = None
        self._folders, self._options, self._settle_s = folders, options, settle_s
        self._report = report
        self._sightings: dict[Path, _Sighting] = {}
        self._complaints: set[str] = set()
        self._log_stamp: tuple[int, int] | None = None
        self._last_text_bytes = 0
        self._now = 0.0
        self._reload_log()

    def finished_files(self, now: float) -> list[Path]:
        self._now = now
        self._look()
        waiting = {p: now - s.since for p, s in self._sightings.items() if not s.handed_over}
        ready = [path for path, quiet_s in waiting.items() if quiet_s >= self._patience_s(path)]
        # Files that are copied in together are sent together, and so in their proper order.
        others_changing = any(quiet_s < self._settle_s for quiet_s in waiting.values())
        if others_changing and all(waiting[p] < _WAIT_FOR_OTHERS * self._settle_s for p in ready):
            return []
        for path in ready:
            self._sightings[path].handed_over = True
            if format_of(path) == "text":
                self._last_text_bytes = self._sightings[path].stamp[0]
        return ready

    def failed(self, path: Path, reason: str) -> None:
        """Try it again when it changes, and now and then in case it was only locked."""
        if sighting := self._sightings.get(path):
            if reason != sighting.failure:
                self._report(f"{reason}; it will be tried again")
            waited_s = max(self._now - sighting.since, _FIRST_RETRY * self._settle_s)
            sighting.failure, sighting.retry_at = reason, self._now + waited_s

    def _look(self) -> None:
        complaints: list[str] = []
        sightings = {}
        for folder in self._folders:
            try:
                files, left_out = list_folder(folder, self._options.temperature_log)
            except InputError as error:
                complaints.append(str(error))
                continue
            complaints += [f"{path}: left out, as it is not a waveform" for path in left_out]
            for path in files:
                with suppress(InputError):
                    sightings[path] = self._sight(path)
        self._sightings = sightings
        try:
            self._reload_log()
        except InputError as error:
            complaints.append(str(error))
        for complaint in set(complaints) - self._complaints:
            self._report(complaint)
        self._complaints = set(complaints)

    def _sight(self, path: Path) -> _Sighting:
        sighting, current = self._sightings.get(path), stamp(path)
        if sighting is None or sighting.stamp != current:
            return _Sighting(current, self._now)
        if self._now >= sighting.retry_at:
            sighting.handed_over, sighting.retry_at = False, float("inf")
        return sighting

    def _reload_log(self) -> None:
        path = self._options.temperature_log
        if path and (current := stamp(path)) != self._log_stamp:
            self._log_stamp = current
            self.log = TemperatureLog(path, self._options)

    def _patience_s(self, path: Path) -> float:
        if self.log and self.log.names_files and not self.log.entry(path):
            return max(_WAIT_FOR_LOG_S, self._settle_s)
        # Text that stops at the end of a line looks whole, but it is shorter than usual.
        size_bytes = self._sightings[path].stamp[0]
        is_short = format_of(path) == "text" and size_bytes < 0.9 * self._last_text_bytes
        return self._settle_s * (_WAIT_IF_SHORT if is_short else 1)
