"""The raw readings, in the order they were processed. All channel state is a fold over them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select

from echowatch.acquisition import Samples, Setup
from echowatch.store.bulk import Row
from echowatch.store.tables import readings

_PAGE_BYTES = 2**22

_PAGE = (
    select(readings)
    .where(
        readings.c.channel_id == bindparam("channel_id"),
        readings.c.reading >= bindparam("start"),
        readings.c.reading < bindparam("stop"),
        readings.c.samples.is_not(None),
    )
    .order_by(readings.c.reading)
    .limit(bindparam("rows"))
    .execution_options(binary_results=True)
)
_SAME = select(readings.c.reading).where(
    *(readings.c[name] == bindparam(name) for name in ("channel_id", "time", "digest"))
)


@dataclass(frozen=True, slots=True)
class Entry:
    reading: int
    acquisition: int
    time: float
    temperature_c: float | None
    setup: Setup  # As it was sent.
    samples: Samples


def digest(samples: Samples) -> int:
    return int.from_bytes(hashlib.sha256(samples.data).digest()[:8], signed=True)


def is_stored(connection: Connection, channel_id: int, time: float, digest: int) -> bool:
    key = {"channel_id": channel_id, "time": time, "digest": digest}
    return connection.scalar(_SAME, key) is not None


def to_row(
    channel_id: int,
    entry: Entry,
    digest: int,
    received_at: float,
    sequence: int | None,
    flag: str | None,
) -> Row:
    return {
        "channel_id": channel_id,
        "reading": entry.reading,
        "acquisition": entry.acquisition,
        "time": entry.time,
        "received_at": received_at,
        "digest": digest,
        "flag": flag,
        "sequence": sequence,
        "temperature_c": entry.temperature_c,
        "sample_rate_hz": entry.setup.sample_rate_hz,
        "frequency_hz": entry.setup.frequency_hz,
        "cycles": entry.setup.cycles,
        "wave_speed_m_s": entry.setup.wave_speed_m_s,
        "start_s": entry.setup.start_s,
        "samples": entry.samples,
    }


def read_journal(
    connection: Connection,
    channel_id: int,
    start: int = 0,
    stop: int | None = None,
    page_bytes: int = _PAGE_BYTES,
) -> Iterator[Entry]:
    """The readings from `start` to just before `stop`, a page at a time, less the thinned ones."""
    page = {"channel_id": channel_id, "start": start, "stop": 2**62 if stop is None else stop}
    rows = 16
    while page["start"] < page["stop"]:
        found = connection.execute(_PAGE, page | {"rows": rows}).all()
        for r in found:
            setup = Setup(r.sample_rate_hz, r.frequency_hz, r.cycles, r.wave_speed_m_s, r.start_s)
            # A copy, since a kernel compiles afresh for a read-only array.
            yield Entry(r.reading, r.acquisition, r.time, r.temperature_c, setup, r.samples.copy())
        if len(found) < rows:
            return
        page["start"] = found[-1].reading + 1
        rows = max(page_bytes // max(r.samples.nbytes + 1024 for r in found), 1)
