"""Thinning old waveforms. A reading's row and its peak score stay, and only arrays go."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Engine, Row, and_, false, func, or_, select

from echowatch.settings import ChannelKind, Retention
from echowatch.store.alarms_model import State
from echowatch.store.fleet import fleet
from echowatch.store.tables import (
    LIVE,
    alarms,
    baselines,
    channels,
    checkpoints,
    readings,
    rejections,
    results,
    trackers,
)

EVIDENCE_MARGIN_READINGS = 100
_STEP_READINGS = 1000


def thin(
    engine: Engine, retention: Retention, sites: Sequence[str] = (), now: float | None = None
) -> Iterator[int]:
    """Work in short transactions, yielding after each the number of waveforms that it dropped."""
    if retention.after_days is None:
        return
    # By the daemon's clock: a gateway that believes it is 1970 must not lose its readings.
    cutoff = (now or time.time()) - 86400 * retention.after_days
    with engine.begin() as connection:
        connection.execute(rejections.delete().where(rejections.c.received_at < cutoff))
        found = connection.execute(fleet(sites)).all()
    for channel in found:
        start = channel.thinned_to
        while True:
            with engine.begin() as connection:
                stop = _first_needed(connection, channel, start, cutoff)
                if stop <= start:
                    break
                count = _thin_span(connection, channel, range(start, stop), retention.keep_every)
            yield count
            start = stop
        yield 0


def _first_needed(connection: Connection, channel: Row[Any], start: int, cutoff: float) -> int:
    """The end of the next span that is old, and that no restart has to fold again."""
    baseline = connection.execute(select(baselines).filter_by(id=channel.baseline_id)).one()
    stop = min(start + _STEP_READINGS, channel.readings)
    tables = [trackers] if baseline.profile.tracked else []
    if baseline.profile.kind is ChannelKind.GUIDED_WAVE:
        tables.append(checkpoints)
        if baseline.learnt_reading is None:  # Any of its readings may yet be one of the baseline.
            stop = min(stop, baseline.first_reading)
    for table in tables:
        reached = select(table.c.next_reading).filter_by(baseline_id=baseline.id)
        stop = min(stop, connection.scalar(reached) or baseline.first_reading)
    recent = select(func.min(readings.c.reading)).where(
        _within(channel.id, range(start, stop)), readings.c.received_at >= cutoff
    )
    first_recent = connection.scalar(recent)
    return int(stop if first_recent is None else first_recent)


def _thin_span(connection: Connection, channel: Row[Any], span: range, keep_every: int) -> int:
    kept = [*_baseline_spans(connection, channel), *_evidence_spans(connection, channel)]

    def unwanted(table: Any) -> ColumnElement[bool]:
        spared = or_(false(), *(table.c.reading.between(first, last) for first, last in kept))
        return and_(_within(channel.id, span, table), table.c.reading % keep_every != 0, ~spared)

    dropped = connection.execute(readings.update().where(unwanted(readings)).values(samples=None))
    scored = results.update().where(unwanted(results), results.c.run == LIVE)
    connection.execute(scored.values(residual=None, score=None))
    connection.execute(channels.update().filter_by(id=channel.id).values(thinned_to=span.stop))
    return dropped.rowcount


def _baseline_spans(connection: Connection, channel: Row[Any]) -> Iterator[tuple[int, int]]:
    begun = select(baselines).where(baselines.c.first_reading.is_not(None))
    for row in connection.execute(begun.filter_by(channel_id=channel.id)):
        nominal_end = row.first_reading + row.profile.options.baselines - 1
        yield row.first_reading, max(row.learnt_reading or 0, nominal_end)


def _evidence_spans(connection: Connection, channel: Row[Any]) -> Iterator[tuple[int, int]]:
    """From before each alarm's onset until it was closed, on every channel of its sensor."""
    query = select(alarms).filter_by(site=channel.site, sensor=channel.sensor)
    for alarm in connection.execute(query.where(alarms.c.finding.is_not(None))).all():
        until = alarm.updated_at.timestamp() if alarm.state == State.CLOSED else time.time()
        # Either clock may be wrong, so take what is within the span by either.
        during = readings.c.time.between(alarm.finding.onset_time, alarm.finding.time)
        while_open = readings.c.received_at.between(alarm.raised_at.timestamp() - 60, until)
        ends = select(func.min(readings.c.reading), func.max(readings.c.reading))
        ends = ends.where(readings.c.channel_id == channel.id, during | while_open)
        first, last = connection.execute(ends).one()
        if first is not None:
            yield first - EVIDENCE_MARGIN_READINGS, last + EVIDENCE_MARGIN_READINGS


def _within(channel_id: int, span: range, table: Any = readings) -> ColumnElement[bool]:
    return and_(
        table.c.channel_id == channel_id, table.c.reading.between(span.start, span.stop - 1)
    )
