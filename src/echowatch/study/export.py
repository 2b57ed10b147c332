"""A channel's history as files: recordings that `replay` reads, and a CSV of its scores."""

import csv
import hashlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import groupby, islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from sqlalchemy import Connection, Row, and_, select

from echowatch.acquisition import Setup
from echowatch.errors import InputError
from echowatch.formats.recording import Recording, write_recording
from echowatch.store.journal import Entry, read_journal
from echowatch.store.tables import LIVE, baselines, readings, results, runs

_RECORDING_BYTES = 2**27
_LONGEST_NAME_BYTES = 120  # Two must fit in a file's name of 255.
_EPOCH = datetime.fromtimestamp(0, UTC)


def check_run(connection: Connection, run: int) -> None:
    finished = connection.scalars(select(runs.c.id).where(runs.c.finished_at.is_not(None))).all()
    if run != LIVE and run not in finished:
        raise InputError(f"there is no finished run {run}; `echowatch reprocess` makes one")


def export_channel(connection: Connection, channel: Row[Any], root: Path, run: int) -> list[Path]:
    """`channel` is a row of `fleet`. A sensor's recordings share a folder, as `replay` expects."""
    names = [_file_name(name) for name in (channel.site, channel.sensor, channel.name)]
    folder, table = root / names[0] / names[1], root / names[0] / f"{names[1]}+{names[2]}.csv"
    written = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for first, recording in _recordings(connection, channel):
            written.append(folder / f"{names[2]}+{first:08d}.npz")
            write_recording(written[-1], recording)
        _write_scores(connection, channel, run, table)
    except OSError as error:
        raise InputError(f"cannot write {error.filename or root}: {error.strerror}") from None
    return [*written, table]


def _file_name(name: str) -> str:
    """Distinct names stay distinct, and none can leave the folder, hide or be too long."""
    escaped = "".join(c if c.isalnum() else quote(c, safe=" ") for c in name)
    if len(raw := escaped.encode()) > _LONGEST_NAME_BYTES:
        start = raw[: _LONGEST_NAME_BYTES - 16].decode(errors="ignore")
        escaped = f"{start}={hashlib.sha256(raw).hexdigest()[:15]}"
    return f"%2E{escaped[1:]}" if escaped.startswith(".") else escaped


def _recordings(connection: Connection, channel: Row[Any]) -> Iterator[tuple[int, Recording]]:
    """A new one starts wherever the set-up or the length changes."""
    current = select(baselines.c.profile).filter_by(id=channel.baseline_id)
    profile = connection.execute(current).scalar_one()
    entries = read_journal(connection, channel.id, 0, channel.readings)
    for (setup, size), alike in groupby(entries, key=lambda e: (e.setup, e.samples.nbytes)):
        while part := list(islice(alike, _RECORDING_BYTES // size)):
            yield part[0].reading, _recording(channel.name, profile.setup_for(setup), part)


def _recording(name: str, setup: Setup, entries: list[Entry]) -> Recording:
    times = np.array([entry.time for entry in entries])
    temperatures_c = np.array([entry.temperature_c for entry in entries], float)
    samples = np.stack([entry.samples for entry in entries])
    measured = None if np.isnan(temperatures_c).all() else temperatures_c
    return Recording(name, samples, setup, times, measured)


def _write_scores(connection: Connection, channel: Row[Any], run: int, path: Path) -> None:
    same = [results.c[name] == readings.c[name] for name in ("channel_id", "reading")]
    query = (
        select(
            *readings.c["time", "reading", "flag", "sequence", "temperature_c"],
            baselines.c.version.label("baseline"),
            *results.c["verdict", "peak_score", "threshold", "stretch", "gain"],
        )
        .outerjoin_from(readings, results, and_(*same, results.c.run == run))
        .outerjoin(baselines, baselines.c.id == results.c.baseline_id)
        .where(readings.c.channel_id == channel.id, readings.c.reading < channel.readings)
        .order_by(readings.c.reading)
    )
    rows = connection.execute(query.execution_options(yield_per=1000))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(rows.keys())
        writer.writerows((_timestamp(time), *rest) for time, *rest in rows)


def _timestamp(time: float) -> str:
    return (_EPOCH + timedelta(seconds=time)).isoformat()
