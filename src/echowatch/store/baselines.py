"""The versions of a channel's baseline. A new one never alters what an older one produced."""

import time
from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from echowatch.settings import Profile
from echowatch.store.tables import LIVE, baselines


@dataclass(frozen=True, slots=True)
class Request:
    """An operator's wish for a new baseline, which the daemon has yet to begin."""

    baseline_id: int
    who: str
    why: str


_REQUESTS = (
    select(*baselines.c["channel_id", "id", "who", "why"])
    .where(baselines.c.first_reading.is_(None))
    .order_by(baselines.c.id)
)


def add_baseline(
    connection: Connection,
    channel_id: int,
    who: str,
    why: str,
    profile: Profile | None = None,
    first_reading: int | None = None,
    run: int = LIVE,
) -> int:
    """Add the next version and return its id. With no `first_reading` it is a request."""
    latest = select(func.max(baselines.c.version)).filter_by(channel_id=channel_id, run=run)
    row = {
        "channel_id": channel_id,
        "run": run,
        "version": (connection.scalar(latest) or 0) + 1,
        "first_reading": first_reading,
        "profile": profile,
        "created_at": time.time(),
        "who": who,
        "why": why,
    }
    return int(connection.execute(baselines.insert().returning(baselines.c.id), row).scalar_one())


def amend_baseline(connection: Connection, baseline_id: int, **columns: object) -> None:
    connection.execute(baselines.update().where(baselines.c.id == baseline_id), columns)


def requested_baselines(connection: Connection) -> dict[int, list[Request]]:
    """By channel id, oldest first."""
    requests = defaultdict(list)
    for channel_id, *request in connection.execute(_REQUESTS):
        requests[channel_id].append(Request(*request))
    return dict(requests)
