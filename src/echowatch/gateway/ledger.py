"""Which files are new, and the time that stands in for one that a file does not record.

The daemon knows a repeat by its time and samples. So a stand-in time is chosen once, from the
file's modification time, and kept in the spool for as long as the file's content is the same.
"""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from echowatch.formats.order import Chains
from echowatch.formats.traces import naming
from echowatch.gateway.spool import FileRecord, Spool

HOUR_S = 3600.0
_APART_S = 0.001


def digest(path: Path) -> bytes:
    with naming(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def stamp(path: Path) -> tuple[int, int]:
    with naming(path):
        status = path.stat()
    return status.st_size, status.st_mtime_ns


def known_record(spool: Spool, path: Path) -> FileRecord | None:
    """The file's record, unless its content has changed. Copying it over itself changes nothing."""
    record, (size, modified_ns) = spool.record_of(path), stamp(path)
    if record is None or record.size != size:
        return None
    if record.modified_ns != modified_ns:
        if record.digest != digest(path):
            return None
        spool.save_record(path, record := replace(record, modified_ns=modified_ns))
    return record


def stand_in_times(
    stages: list[Chains], modified: Mapping[Path, float], untimed_readings: Callable[[Path], int]
) -> dict[Path, float]:
    """The time of each file's first reading, rising in the order that the files are sent."""
    times: dict[Path, float] = {}
    previous = float("-inf")
    for chains in stages:
        counts = [[untimed_readings(path) for path in files] for files in chains]
        if len(chains) == 1 and max(counts[0]) <= 1:
            for path in chains[0]:
                times[path] = previous = max(modified[path], previous + _APART_S)
            continue
        # Recordings are hourly, and the last reading was taken when they were saved.
        saved = max(modified[path] for files in chains for path in files)
        first = saved - (max(map(sum, counts)) - 1) * HOUR_S
        for files, readings in zip(chains, counts, strict=True):
            before = accumulate(readings, initial=0)
            times |= {path: first + n * HOUR_S for path, n in zip(files, before, strict=False)}
    return times
