"""Reads files into the spool, one acquisition at a time, so that sending goes on meanwhile."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from echowatch.acquisition import Acquisition, Trace
from echowatch.errors import InputError
from echowatch.formats.options import ReadOptions
from echowatch.formats.order import Chains, in_time_order, side_by_side, stages
from echowatch.formats.readers import format_of, read_file, recorded_time
from echowatch.formats.recording import read_recording, recorded_channel
from echowatch.formats.series import time_of
from echowatch.formats.temperature_log import TemperatureLog
from echowatch.gateway import ledger
from echowatch.gateway.spool import FileRecord, Spool, file_key
from echowatch.transport import limits
from echowatch.transport.wire import encode

_TRACE_OVERHEAD_BYTES = 1024


class Intake:
    """One batch of files. A file that cannot be read is reported, and the rest go on."""

    def __init__(
        self,
        spool: Spool,
        options: ReadOptions,
        log: TemperatureLog | None,
        on_failure: Callable[[Path, str], None],
        report: Callable[[str], None],
    ) -> None:
        self.files_done = 0
        self._spool, self._options, self._log = spool, options, log
        self._on_failure, self._report = on_failure, report
        self._log_gap_reported = False
        self._failed: set[Path] = set()
        self._records: dict[Path, FileRecord] = {}

    def steps(self, files: list[Path]) -> Iterator[None]:
        """The spool is consistent, and may be committed, whenever this yields."""
        for chains in self._plan(files):
            if len(chains) > 1:
                yield from self._spool_stage(chains)
            else:
                for path in chains[0]:
                    yield from self._spool_stage([[path]])

    def _tried[T](self, action: Callable[[Path], T], otherwise: T, path: Path) -> T:
        try:
            return otherwise if path in self._failed else action(path)
        except InputError as error:
            self._fail(path, str(error))
            return otherwise

    def _fail(self, path: Path, reason: str) -> None:
        if path not in self._failed:
            self._failed.add(path)
            self._on_failure(path, reason)

    def _plan(self, files: list[Path]) -> list[Chains]:
        stamps = {path: self._tried(ledger.stamp, (0, 0), path) for path in files}
        known_record = partial(self._tried, partial(ledger.known_record, self._spool), None)
        self._records = {path: record for path in stamps if (record := known_record(path))}
        files = [p for p in stamps if p not in self._records or not self._records[p].done]
        self.files_done = len(stamps) - len(files)
        files = in_time_order(files, self._time_of)
        planned = list(stages(files, partial(self._tried, recorded_channel, "")))
        if any(path not in self._records for path in files):
            modified = {path: stamps[path][1] / 1e9 for path in files}
            counted = partial(self._tried, self._untimed_readings, 0)
            for path, first_time in ledger.stand_in_times(planned, modified, counted).items():
                if path not in self._records and path not in self._failed:
                    self._save(path, FileRecord(*stamps[path], first_time))
        return planned

    def _time_of(self, path: Path) -> float | None:
        """An unreadable file must not cost the others their order."""
        time = self._tried(partial(time_of, options=self._options, log=self._log), None, path)
        return 0.0 if path in self._failed else time

    def _untimed_readings(self, path: Path) -> int:
        if format_of(path) != "recording":
            return 1
        timed = recorded_time(path, self._options) is not None
        return 0 if timed else len(read_recording(path, self._options).samples)

    def _save(self, path: Path, record: FileRecord) -> None:
        self._records[path] = record
        self._spool.save_record(path, record)

    def _spool_stage(self, chains: Chains) -> Iterator[None]:
        files = [path for path in chain.from_iterable(chains) if path not in self._failed]
        if not files:
            return
        source, stage = file_key(files[0]), self._name_of(files)
        resumed, failures = self._spool.progress(stage), len(self._failed)
        channels = [chain.from_iterable(map(self._read, paths)) for paths in chains]
        for count, acquisition in enumerate(islice(side_by_side(channels), resumed, None), 1):
            self._add(files, source, acquisition)
            if len(self._failed) == failures:
                self._spool.save_progress(stage, resumed + count)
            yield
        self._spool.clear_progress()
        for path in files:
            if resumed and len(self._failed) > failures:
                # Without one of its files, a stage's acquisitions are not those that were counted.
                self._fail(path, f"{path}: not finished, as another channel's file failed")
            if path not in self._failed:
                self._save(path, replace(self._records[path], source=source, done=True))
        self.files_done += len(files)

    def _name_of(self, files: list[Path]) -> bytes:
        records = [(file_key(path), self._records[path]) for path in files]
        facts = [
            (key, record.size, record.modified_ns, record.first_time) for key, record in records
        ]
        return hashlib.sha256(repr(facts).encode()).digest()

    def _read(self, path: Path) -> Iterable[Acquisition]:
        nothing: Iterable[Acquisition] = ()
        return self._tried(self._read_whole, nothing, path)

    def _read_whole(self, path: Path) -> Iterable[Acquisition]:
        record = self._records[path]
        acquisitions = read_file(path, self._options)
        digest = record.digest or ledger.digest(path)
        if ledger.stamp(path) != (record.size, record.modified_ns):
            raise InputError(f"{path}: it changed while it was being read")
        self._save(path, replace(record, digest=digest))
        timed = (
            replace(a, time=record.first_time + number * ledger.HOUR_S) if a.time is None else a
            for number, a in enumerate(acquisitions)
        )
        return self._log.apply(path, timed) if self._log else timed

    def _add(self, files: list[Path], source: bytes, acquisition: Acquisition) -> None:
        log = self._log
        if log and log.has_temperatures and acquisition.temperature_c is None:
            if not self._log_gap_reported:
                self._report(f"{files[0]}: sent with no temperature, as {log.path} has none for it")
            self._log_gap_reported = True
        try:
            payloads = [encode(part) for part in _parts(acquisition)]
        except InputError as error:
            for path in files:
                self._fail(path, f"{path}: cannot be sent: {error}")
            return
        for payload in payloads:
            self._spool.add(source, payload)


def _parts(acquisition: Acquisition) -> Iterator[Acquisition]:
    """A message has one sample rate and a limited size."""
    by_rate: dict[float, list[Trace]] = {}
    for trace in acquisition.traces:
        by_rate.setdefault(trace.setup.sample_rate_hz, []).append(trace)
    for traces in by_rate.values():
        largest_bytes = max(trace.samples.nbytes for trace in traces) + _TRACE_OVERHEAD_BYTES
        count = max(1, min(limits.MOST_TRACES, limits.MOST_BYTES // largest_bytes))
        for first in range(0, len(traces), count):
            yield replace(acquisition, traces=tuple(traces[first : first + count]))
