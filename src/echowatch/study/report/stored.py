"""A channel's record, from the database."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from echowatch.acquisition import Setup
from echowatch.monitor.finding import Finding
from echowatch.monitor.outcome import AlarmKind, Axis
from echowatch.store import views_history as past
from echowatch.store.portraits import load_portrait
from echowatch.store.views import ChannelStatus
from echowatch.study.report.record import (
    MOST_MAP_ROWS,
    MOST_POINTS,
    RECENT_READINGS,
    ChannelRecord,
    ModePoint,
    Point,
    ScoreRow,
    Size,
)
from echowatch.study.report.structure import Scores


def load_record(
    connection: Connection,
    channel: ChannelStatus,
    span: past.Span,
    findings: Sequence[Finding] = (),
) -> ChannelRecord:
    """`findings` are those of the span's baseline."""
    setup = samples = None
    if (r := past.latest_reading(connection, span)) is not None:
        sent = Setup(r.sample_rate_hz, r.frequency_hz, r.cycles, r.wave_speed_m_s, r.start_s)
        setup, samples = span.profile.setup_for(sent), r.samples
    recent = past.recent_residuals(connection, span, RECENT_READINGS)
    # The last reading may have been refused, and the plots must still end on the latest score.
    mapped = [*span.spread(MOST_MAP_ROWS), *(row.reading for row in recent[:1])]
    return ChannelRecord(
        channel.channel,
        channel.state,
        channel.reason,
        channel.readings,
        setup,
        samples,
        load_portrait(connection, span.baseline_id),
        [Point(*row) for row in past.summaries(connection, span, MOST_POINTS)],
        [ScoreRow(*row) for row in past.scores(connection, span, mapped)],
        [row.residual for row in reversed(recent)],
        [Size(*row) for row in past.sizes(connection, span, MOST_POINTS)],
        [ModePoint(*row) for row in past.modes(connection, span, MOST_POINTS)],
        span.profile.options.reference_echo,
        [echo for found in findings for echo in _echo(connection, span, found)],
    )


def _echo(connection: Connection, span: past.Span, found: Finding) -> list[NDArray[np.complex64]]:
    if found.kind is not AlarmKind.DAMAGE:
        return []
    last = span.first_reading + found.reading
    then = replace(span, start=min(span.first_reading + found.onset_reading, last), last=last)
    rows = past.recent_residuals(connection, then, RECENT_READINGS)
    return [np.mean([row.residual for row in rows], axis=0)] if rows else []


def load_scores(connection: Connection, sensor_id: int, time: float | None = None) -> Scores:
    rows = past.sensor_scores(connection, sensor_id, time)
    return {row.name: (Axis(*row[3:]), row.score, row.threshold) for row in rows}
