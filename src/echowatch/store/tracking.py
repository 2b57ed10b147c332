"""How far model tracking has read each journal, and what it found."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import starmap

from sqlalchemy import JSON, Connection, func, select, type_coerce

from echowatch.monitor.outcome import ChannelState, Verdict
from echowatch.monitor.vibration import ModalOutcome
from echowatch.settings import ChannelKind, Profile
from echowatch.store.alarms import at_sites
from echowatch.store.journal import Entry
from echowatch.store.tables import baselines, channels, sensors, trackers, tracks

SOURCE = "modes"  # Of findings.


@dataclass(frozen=True)
class Tracked:
    """A channel with readings that model tracking has yet to see."""

    channel_id: int
    site: str
    sensor: str
    channel: str
    baseline_id: int
    profile: Profile
    first_reading: int
    next_reading: int
    readings: int

    @property
    def vibration(self) -> bool:
        return self.profile.kind is ChannelKind.VIBRATION


_CURRENT = (trackers.c.channel_id == channels.c.id) & (trackers.c.baseline_id == baselines.c.id)
_NEXT = func.coalesce(trackers.c.next_reading, baselines.c.first_reading)
_BEHIND = (
    select(
        channels.c.id,
        sensors.c.site,
        sensors.c.name,
        channels.c.name,
        *baselines.c["id", "profile", "first_reading"],
        _NEXT,
        channels.c.readings,
    )
    .select_from(channels.join(sensors).join(baselines, baselines.c.id == channels.c.baseline_id))
    .outerjoin(trackers, _CURRENT)
    .where(
        (channels.c.kind == ChannelKind.VIBRATION.value)
        | type_coerce(baselines.c.profile, JSON)["tar"].as_boolean(),
        channels.c.readings > _NEXT,
    )
)


def channels_behind(connection: Connection, sites: Sequence[str] = ()) -> list[Tracked]:
    rows = connection.execute(_BEHIND.where(at_sites(sensors, sites)))
    return list(starmap(Tracked, rows))


def saved_state(connection: Connection, tracked: Tracked) -> bytes | None:
    key = {"channel_id": tracked.channel_id, "baseline_id": tracked.baseline_id}
    state: bytes | None = connection.scalar(select(trackers.c.state).filter_by(**key))
    return state


def claim(connection: Connection, tracked: Tracked, next_reading: int, state: bytes) -> bool:
    """Move the tracker on, unless a new baseline or another writer has come first."""
    same = channels.update().filter_by(id=tracked.channel_id, baseline_id=tracked.baseline_id)
    # The write changes nothing. It holds off a new baseline until this transaction ends.
    if not connection.execute(same.values(baseline_id=tracked.baseline_id)).rowcount:
        return False
    key = {"channel_id": tracked.channel_id}
    stored = select(trackers.c.next_reading).filter_by(**key, baseline_id=tracked.baseline_id)
    if connection.scalar(stored) not in (None, tracked.next_reading):
        return False
    connection.execute(trackers.delete().filter_by(**key))
    position = {"baseline_id": tracked.baseline_id, "next_reading": next_reading, "state": state}
    connection.execute(trackers.insert(), key | position)
    return True


def add_tracks(
    connection: Connection, tracked: Tracked, results: Sequence[tuple[Entry, ModalOutcome]]
) -> None:
    rows = [
        {
            "channel_id": tracked.channel_id,
            "reading": entry.reading,
            "mode": mode.mode,
            "baseline_id": tracked.baseline_id,
            "model": "tvar" if tracked.vibration else "tar",
            "model_order": outcome.order,
            "time": entry.time,
            "temperature_c": entry.temperature_c,
            "frequency_hz": mode.frequency_hz,
            "damping": mode.damping,
            "expected_hz": mode.expected_hz,
            "score": mode.step.score if mode.step else None,
            "threshold": outcome.threshold if mode.step else None,
        }
        for entry, outcome in results
        for mode in outcome.modes
    ]
    if rows:
        connection.execute(tracks.insert(), rows)


def mark_not_monitored(connection: Connection, tracked: Tracked, reason: str) -> None:
    same = channels.update().filter_by(id=tracked.channel_id, baseline_id=tracked.baseline_id)
    connection.execute(same.values(state=ChannelState.NOT_MONITORED, reason=reason))


def update_summary(
    connection: Connection, tracked: Tracked, results: Sequence[tuple[Entry, ModalOutcome]]
) -> None:
    """A vibration channel has no other monitor, so its row in `channels` is kept from here."""
    summary: dict[str, object] = {}
    for entry, outcome in results:
        summary |= {"state": outcome.state, "reason": outcome.reason}
        summary |= {"last_verdict": outcome.verdict, "threshold": outcome.threshold}
        if outcome.verdict is Verdict.SCORED:
            summary |= {"last_scored": entry.reading, "peak_score": outcome.peak_score}
        elif outcome.verdict is Verdict.BASELINE and outcome.state is ChannelState.MONITORING:
            learnt = baselines.update().filter_by(id=tracked.baseline_id)
            connection.execute(learnt.values(learnt_reading=entry.reading))
    if summary:
        connection.execute(channels.update().filter_by(id=tracked.channel_id), summary)
