"""The fleet as it is now. These queries read only summaries, so history does not slow them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, func, select, type_coerce

from echowatch.monitor.layout import Layout
from echowatch.store.columns import Json
from echowatch.store.tables import baselines, channels, gaps, rejections, sensors

EXCERPT_BYTES = 400
TALLIED_REJECTIONS = 10_000

Rows = Sequence[Row[*tuple[Any, ...]]]


@dataclass(frozen=True, slots=True)
class ChannelStatus:
    id: int
    sensor_id: int
    site: str
    sensor: str
    channel: str
    kind: str
    state: str
    reason: str | None
    readings: int
    baseline_id: int | None
    baseline_readings: int | None  # Since its present baseline was begun.
    baselines_needed: int | None
    last_time: float | None
    last_received_at: float | None
    last_verdict: str | None
    temperature_c: float | None
    peak_score: float | None
    threshold: float | None


def list_channels(connection: Connection, **equal: object) -> list[ChannelStatus]:
    """By name. Each keyword is a field of ChannelStatus and the value it must have."""
    profile = type_coerce(baselines.c.profile, Json)
    named: dict[str, ColumnElement[Any]] = {
        "site": sensors.c.site,
        "sensor": sensors.c.name,
        "channel": channels.c.name,
        "baseline_readings": channels.c.readings - baselines.c.first_reading,
        "baselines_needed": profile["options", "baselines"].as_integer(),
    }
    columns = {
        field.name: named[field.name] if field.name in named else channels.c[field.name]
        for field in fields(ChannelStatus)
    }
    query: Select[*tuple[Any, ...]] = (
        select(*columns.values())
        .join_from(channels, sensors)
        .outerjoin(baselines, baselines.c.id == channels.c.baseline_id)
        .where(*(columns[name] == value for name, value in equal.items()))
        .order_by(sensors.c.site, sensors.c.name, channels.c.name)
    )
    return [ChannelStatus(*row) for row in connection.execute(query)]


def sensor_layout(connection: Connection, sensor_id: int) -> Layout:
    return connection.scalar(select(sensors.c.layout).where(sensors.c.id == sensor_id)) or Layout()


def missing_acquisitions(connection: Connection, sensor_id: int) -> int:
    total = select(func.sum(gaps.c.missing)).where(gaps.c.sensor_id == sensor_id)
    return int(connection.scalar(total) or 0)


def list_rejections(connection: Connection, limit: int) -> Rows:
    return connection.execute(_rejections().limit(limit)).all()


def tally_rejections(connection: Connection, limit: int, offset: int) -> Rows:
    """The newest of each topic and reason, so that one gateway's flood hides no other's trouble."""
    recent = select(*rejections.c["id", "topic", "reason"]).order_by(rejections.c.id.desc())
    rows = recent.limit(TALLIED_REJECTIONS).subquery()
    tally = select(func.max(rows.c.id).label("id"), func.count().label("times"))
    alike = tally.group_by(rows.c.topic, rows.c.reason).subquery()
    query = _rejections().add_columns(alike.c.times).join(alike, alike.c.id == rejections.c.id)
    return connection.execute(query.limit(limit).offset(offset)).all()


def _rejections() -> Select[*tuple[Any, ...]]:
    """Newest first, each with an `excerpt` of its payload."""
    excerpt = func.substr(rejections.c.payload, 1, EXCERPT_BYTES).label("excerpt")
    columns = rejections.c["id", "received_at", "topic", "reason", "size_bytes"]
    return select(*columns, excerpt).order_by(rejections.c.id.desc())
