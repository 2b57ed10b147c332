"""A channel's past, thinned for plotting. Rows are fetched by key, so a long past costs no more."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Row, Select, func, select

from echowatch.monitor.outcome import Axis
from echowatch.settings import Profile
from echowatch.store.tables import (
    LIVE,
    baselines,
    channels,
    indications,
    portraits,
    readings,
    results,
    tracks,
)
from echowatch.store.views import Rows


@dataclass(frozen=True, slots=True)
class Span:
    """Readings `start` to `last`, all of one baseline, which began at `first_reading`."""

    channel_id: int
    baseline_id: int
    version: int
    profile: Profile
    first_reading: int
    start: int
    last: int

    def narrowed(self, start: int, last: int) -> Span:
        return replace(self, start=max(self.start, start), last=min(self.last, last))

    def spread(self, most: int) -> list[int]:
        """Multiples of a power of two, so that a live plot holds still as readings arrive."""
        step = 1 << (max(self.last - self.start, 0) // most).bit_length()
        return [*range(self.start + -self.start % step, self.last, step), self.last]


def baseline_span(
    connection: Connection, channel_id: int, at: datetime | None = None
) -> Span | None:
    """All the readings of the baseline that was in use at a time, or is now."""
    its_first = (readings.c.channel_id == channel_id) & (
        readings.c.reading == baselines.c.first_reading
    )
    query = (
        select(*baselines.c["id", "version", "profile", "first_reading"], readings.c.received_at)
        .join_from(baselines, readings, its_first)
        .where(baselines.c.channel_id == channel_id, baselines.c.run == LIVE)
        .order_by(baselines.c.version.desc())
    )
    end = connection.scalar(select(channels.c.readings).where(channels.c.id == channel_id))
    for row in connection.execute(query).all():
        first, profile = row.first_reading, row.profile or Profile()
        if at is None or row.received_at <= at.timestamp():
            return Span(channel_id, row.id, row.version, profile, first, first, end - 1)
        end = first
    return None


def latest_reading(connection: Connection, span: Span) -> Row[*tuple[Any, ...]] | None:
    key = {"channel_id": span.channel_id, "reading": span.last}
    return connection.execute(select(readings).filter_by(**key)).first()


def summaries(connection: Connection, span: Span, most: int) -> Rows:
    query = _results(span, *results.c["peak_score", "threshold", "temperature_c"])
    return connection.execute(query.where(results.c.reading.in_(span.spread(most)))).all()


def recent_residuals(connection: Connection, span: Span, most: int) -> Rows:
    """Newest first. The search is bounded, as a dead sensor can leave years with none."""
    query = _results(span, results.c.residual).where(
        results.c.reading.between(max(span.start, span.last - 50 * most), span.last),
        results.c.residual.is_not(None),
    )
    newest_first = query.order_by(None).order_by(results.c.reading.desc())
    return connection.execute(newest_first.limit(most)).all()


def scores(connection: Connection, span: Span, wanted: Sequence[int]) -> Rows:
    query = _results(span, *results.c["threshold", "score"]).where(results.c.score.is_not(None))
    return connection.execute(query.where(results.c.reading.in_(wanted))).all()


def _results(span: Span, *columns: Column[Any]) -> Select[*tuple[Any, ...]]:
    query = select(results.c.reading, results.c.time, *columns).order_by(results.c.reading)
    return query.where(results.c.channel_id == span.channel_id, results.c.run == LIVE)


def sizes(connection: Connection, span: Span, most: int) -> Rows:
    names = ("reading", "time", "arrival_s", "amplitude", "amplitude_low", "amplitude_high")
    query = select(*indications.c[names]).where(
        indications.c.baseline_id == span.baseline_id, indications.c.reading.in_(span.spread(most))
    )
    return connection.execute(query.order_by(indications.c.reading)).all()


def modes(connection: Connection, span: Span, most: int) -> Rows:
    names = ("reading", "time", "mode", "frequency_hz", "expected_hz", "score", "threshold")
    query = select(*tracks.c[names], *tracks.c["temperature_c", "damping"]).where(
        tracks.c.channel_id == span.channel_id,
        tracks.c.reading.in_(span.spread(most)),
        tracks.c.frequency_hz.is_not(None),
    )
    return connection.execute(query.order_by(tracks.c.reading)).all()


def sensor_scores(connection: Connection, sensor_id: int, time: float | None = None) -> Rows:
    """Each channel's score with its axis: from the acquisition at `time`, or else the latest."""
    wanted: ColumnElement[bool]
    if time is None:
        wanted = (results.c.reading == channels.c.last_scored) & (
            results.c.baseline_id == channels.c.baseline_id
        )
    else:
        then = select(func.max(readings.c.reading)).where(
            readings.c.channel_id == channels.c.id, readings.c.time == time
        )
        wanted = results.c.reading == then.correlate(channels).scalar_subquery()
    axis = portraits.c[tuple(field.name for field in fields(Axis))]
    query = (
        select(channels.c.name, results.c.score, results.c.threshold, *axis)
        .join_from(channels, results, (results.c.channel_id == channels.c.id) & wanted)
        .join(portraits, portraits.c.baseline_id == results.c.baseline_id)
        .where(channels.c.sensor_id == sensor_id, results.c.run == LIVE)
    )
    return connection.execute(query.where(results.c.score.is_not(None))).all()
