"""Notices that wait to be sent. Each is written in the same transaction as its alarm.

A notice starts with no receiver, since the command line and the page do not know the daemon's.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from echowatch.monitor.outcome import AlarmKind
from echowatch.store.alarms import at_sites
from echowatch.store.alarms_model import Alarm, AuditEntry
from echowatch.store.alarms_rows import to_alarm, to_entry
from echowatch.store.tables import alarm_audit, alarms, outbox

MQTT = "mqtt"  # The receiver that gets every notice, even those that are no news to people.
MAX_NOTICES_PER_MESSAGE = 1000


@dataclass(frozen=True, slots=True)
class Notice:
    id: int
    due: bool
    entry: AuditEntry
    alarm: Alarm  # As it is now, which may be later than the entry.


def _due(now: datetime) -> ColumnElement[bool]:
    """A notice that was never held is due even if the clock has been set back since."""
    return (outbox.c.due_at <= now) | (outbox.c.due_at == outbox.c.created_at)


def address_notices(connection: Connection, people: Collection[str], sites: Sequence[str]) -> None:
    """Give each receiver its own copy of the new notices, to retry alone."""
    new = outbox.c.sent_at.is_(None) & outbox.c.receiver.is_(None) & at_sites(outbox, sites)
    if connection.scalar(select(outbox.c.id).where(new).limit(1)) is None:
        return  # Without taking SQLite's write lock.
    copied = outbox.c["audit_id", "site", "for_people", "created_at", "due_at"]
    rows = connection.execute(update(outbox).where(new).values(receiver=MQTT).returning(*copied))
    copies = [
        row._asdict() | {"receiver": name} for row in rows for name in people if row.for_people
    ]
    if copies:
        connection.execute(insert(outbox), copies)


def next_message(
    connection: Connection,
    receiver: str,
    now: datetime,
    sites: Sequence[str] = (),
    passed_over: Iterable[Alarm] = (),
) -> list[Notice]:
    """The notices of the receiver's next message; none when nothing is due.

    Damage goes first, one alarm to a message. Other notices go together when they say the same
    thing about the same site, and one that is due takes along those that are being held.
    News of the alarms in `passed_over` is left for later.
    """
    unsent = (
        select(outbox.c.id, _due(now), alarm_audit, alarms)
        .select_from(outbox.join(alarm_audit).join(alarms))
        .where(outbox.c.sent_at.is_(None), outbox.c.receiver == receiver, at_sites(outbox, sites))
        .order_by(alarms.c.kind != AlarmKind.DAMAGE, outbox.c.audit_id)
    )
    others = [~_same_story(alarm) for alarm in passed_over]
    first = connection.execute(unsent.where(_due(now), *others).limit(1)).first()
    if first is None:
        return []
    alarm = to_alarm(first)
    alike = unsent.where(_same_story(alarm)).limit(MAX_NOTICES_PER_MESSAGE)
    rows = [first] if alarm.latches else connection.execute(alike)
    notices = [Notice(row[0], row[1], to_entry(row), to_alarm(row)) for row in rows]
    # Only neighbours merge, so a fault that comes and goes is told in its true order.
    runs = [list(run) for _, run in groupby(notices, lambda notice: notice.entry.action)]
    return next((run for run in runs if any(notice.due for notice in run)), runs[0])


def _same_story(alarm: Alarm) -> ColumnElement[bool]:
    """The alarms whose news must be told in order with this one's."""
    if alarm.latches:
        return alarms.c.id == alarm.id
    return (alarms.c.site == alarm.site) & (alarms.c.kind == alarm.kind)


def record_attempt(
    connection: Connection, notices: Sequence[Notice], sent_at: datetime | None
) -> None:
    these = outbox.c.id.in_([notice.id for notice in notices])
    connection.execute(
        update(outbox).where(these).values(attempts=outbox.c.attempts + 1, sent_at=sent_at)
    )


def waiting(
    connection: Connection, now: datetime, sites: Sequence[str] = ()
) -> dict[str, tuple[int, datetime]]:
    """By receiver: how many notices are due and unsent, and since when."""
    query = (
        select(outbox.c.receiver, func.count(), func.min(outbox.c.due_at))
        .where(outbox.c.sent_at.is_(None), _due(now), at_sites(outbox, sites))
        .group_by(outbox.c.receiver)
    )
    return {name: (count, since) for name, count, since in connection.execute(query)}
