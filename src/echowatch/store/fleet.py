"""Which sensors and channels are enrolled."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, Select, bindparam, func, select

from echowatch.errors import InputError
from echowatch.store.tables import baselines, channels, readings, sensors

_SENSOR = select(sensors).filter_by(site=bindparam("site"), name=bindparam("name"))
_CHANNELS_OF_SENSOR = (
    select(
        channels,
        *baselines.c["first_reading", "learnt_reading", "profile"],
        select(func.max(readings.c.time))
        .where(readings.c.channel_id == channels.c.id)
        .scalar_subquery()
        .label("highest_time"),
    )
    .join_from(channels, baselines, baselines.c.id == channels.c.baseline_id)
    .where(channels.c.sensor_id == bindparam("sensor_id"))
    .order_by(channels.c.id)
)


def find_sensor(connection: Connection, site: str, name: str) -> Row[Any] | None:
    return connection.execute(_SENSOR, {"site": site, "name": name}).first()


def channels_of(connection: Connection, sensor_id: int) -> Sequence[Row[Any]]:
    """In order of enrolment, each with its current baseline's columns."""
    return connection.execute(_CHANNELS_OF_SENSOR, {"sensor_id": sensor_id}).all()


def fleet(sites: Sequence[str] = ()) -> Select[Any]:
    """The channels' summaries, with `site` and `sensor`. No sites means all."""
    query = select(channels, sensors.c.site, sensors.c.name.label("sensor")).join(sensors)
    return query.where(sensors.c.site.in_(sites)) if sites else query


def fleet_size(connection: Connection, sites: Sequence[str]) -> tuple[int, int]:
    """The number of channels, and the samples in the longest reading of each, added up."""
    query = fleet(sites).with_only_columns(func.count(), func.sum(channels.c.most_samples))
    count, samples = connection.execute(query).one()
    return count, samples or 0


def matching_channels(
    connection: Connection, site: str | None, sensor: str | None, channel: str | None
) -> Sequence[Row[Any]]:
    """The channels that a user named. A name left out matches all."""
    wanted = {sensors.c.site: site, sensors.c.name: sensor, channels.c.name: channel}
    query = fleet().where(*(column == name for column, name in wanted.items() if name is not None))
    if found := connection.execute(query.order_by(*wanted)).all():
        return found
    name = "/".join(part or "*" for part in wanted.values())
    raise InputError(f"no channel matches {name}; `echowatch status` lists them")
