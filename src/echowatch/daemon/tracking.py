"""Model tracking: it follows the journal from behind, so ingest never waits for it.

Each step's tracks, alarms and state are committed together. A restart therefore carries on from
the last step, and repeats no alarm.
"""

import asyncio
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import structlog
from sqlalchemy import Connection, Engine

from echowatch.daemon.tracking_faults import TakenOut, clear_tracking_fault
from echowatch.daemon.tracking_worker import Worker
from echowatch.errors import InputError
from echowatch.monitor.vibration import ModalMonitor, ModalOutcome
from echowatch.monitor.vibration_alarms import judge_modes
from echowatch.monitor.vibration_modes import Measured, Record, measure_modes
from echowatch.settings import Settings
from echowatch.store import tracking
from echowatch.store.alarms import apply_events, known_findings
from echowatch.store.journal import Entry, read_journal
from echowatch.store.snapshots import pack_snapshot, unpack_snapshot
from echowatch.store.tracking import SOURCE, Tracked

log = structlog.get_logger()

Measure = Callable[[Record], Measured]

# A step is kept short, so that channels take turns and a stop loses little work.
_STEP_READINGS = 16
_STEP_BYTES = 2**20
_REST_S = 0.2


async def track(
    engine: Engine, settings: Settings, wake: asyncio.Event, taken_out: TakenOut
) -> None:
    """Run until cancelled. `wake` is set when a commit holds readings to track."""
    worker = Worker()
    try:
        while True:
            wake.clear()
            if not await asyncio.to_thread(
                take_turns, engine, taken_out, settings.sites, worker.measure
            ):
                await wake.wait()
                await asyncio.sleep(_REST_S)
    finally:
        worker.stop()


def take_turns(
    engine: Engine, taken_out: TakenOut, sites: Sequence[str] = (), measure: Measure = measure_modes
) -> bool:
    """One step for each channel that is behind. False if none was."""
    with engine.connect() as connection:
        behind = tracking.channels_behind(connection, sites)
    behind = [tracked for tracked in behind if tracked not in taken_out]
    for tracked in behind:
        with taken_out.on_a_bug(engine, tracked):
            _step(engine, tracked, measure)
    return bool(behind)


def _step(engine: Engine, tracked: Tracked, measure: Measure) -> None:
    monitor = _resumed(engine, tracked, measure)
    entries, reached = _read(engine, tracked, tracked.next_reading, tracked.readings)
    results = [(entry, _feed(monitor, tracked, entry)) for entry in entries]
    state = pack_snapshot(monitor.snapshot())
    with engine.begin() as connection:
        if not tracking.claim(connection, tracked, reached, state):
            return
        tracking.add_tracks(connection, tracked, results)
        # TAR on a guided wave is a second opinion: it is shown, and raises nothing.
        if tracked.vibration:
            clear_tracking_fault(connection, tracked)
            tracking.update_summary(connection, tracked, results)
            _raise_alarms(connection, tracked, [outcome for _, outcome in results])


def _resumed(engine: Engine, tracked: Tracked, measure: Measure) -> ModalMonitor:
    monitor = ModalMonitor(tracked.profile.options, not tracked.vibration, measure)
    with engine.connect() as connection:
        state = tracking.saved_state(connection, tracked)
    try:
        if state is not None:
            monitor.restore(unpack_snapshot(state))
    except InputError as error:
        log.warning("fitting the journal again", channel=tracked.channel, reason=str(error))
        reached = tracked.first_reading
        while reached < tracked.next_reading:
            entries, reached = _read(engine, tracked, reached, tracked.next_reading)
            for entry in entries:
                _feed(monitor, tracked, entry)
    return monitor


def _read(engine: Engine, tracked: Tracked, start: int, stop: int) -> tuple[list[Entry], int]:
    """One step's readings, and the position after them. Thinned readings are passed over."""
    entries, size = [], 0
    with engine.connect() as connection:
        for entry in read_journal(connection, tracked.channel_id, start, stop, _STEP_BYTES):
            entries.append(entry)
            size += entry.samples.nbytes
            if len(entries) == _STEP_READINGS or size >= _STEP_BYTES:
                return entries, entry.reading + 1
    return entries, stop


def _feed(monitor: ModalMonitor, tracked: Tracked, entry: Entry) -> ModalOutcome:
    setup = tracked.profile.setup_for(entry.setup)
    return monitor.feed(entry.samples, setup, entry.time, entry.temperature_c)


def _raise_alarms(connection: Connection, tracked: Tracked, outcomes: list[ModalOutcome]) -> None:
    where = tracked.site, tracked.sensor
    known = {finding.number: finding for finding in known_findings(connection, *where, SOURCE)}
    for outcome in outcomes:
        events = judge_modes(tracked.channel, outcome, list(known.values()))
        known |= {event.finding.number: event.finding for event in events}
        apply_events(connection, *where, events, datetime.now(UTC), source=SOURCE)
