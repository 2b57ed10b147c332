"""Alarms as rows. Every change of state goes through `record`, so none escapes the audit trail."""

from dataclasses import asdict, fields, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, insert, select, update

from echowatch.monitor.finding import Finding
from echowatch.store.alarms_model import SYSTEM, Action, Alarm, AuditEntry, State, json_safe
from echowatch.store.alarms_text import first_impression
from echowatch.store.tables import alarm_audit, alarms, outbox

_LAST_TIME_S = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


def to_alarm(row: Row[Any]) -> Alarm:
    stored = {field.name: row._mapping[alarms.c[field.name]] for field in fields(Alarm)}
    return Alarm(state=State(stored.pop("state")), **stored)


def to_entry(row: Row[Any]) -> AuditEntry:
    stored = {field.name: row._mapping[alarm_audit.c[field.name]] for field in fields(AuditEntry)}
    return AuditEntry(
        action=Action(stored.pop("action")), state=State(stored.pop("state")), **stored
    )


def finding_columns(finding: Finding) -> dict[str, Any]:
    stored = json_safe(asdict(finding))
    copied = ("kind", "channel", "active", "detail", "distance_m", "amplitude")
    # The onset is by the gateway's clock, which may say anything.
    onset_at = datetime.fromtimestamp(min(max(finding.onset_time, 0), _LAST_TIME_S), UTC)
    columns = {name: stored[name] for name in copied}
    return columns | {"finding": Finding(**stored), "onset_at": onset_at}


def locked(connection: Connection, *conditions: ColumnElement[bool]) -> list[Alarm]:
    """The matching alarms, which nobody else can change until this transaction ends."""
    if connection.scalar(select(alarms.c.id).where(*conditions).limit(1)) is None:
        return []  # Idle polling must not compete for SQLite's one write lock.
    # SQLite has no FOR UPDATE, but a write that changes nothing locks on both databases.
    touch = update(alarms).where(*conditions).values(state=alarms.c.state).returning(alarms)
    return sorted(map(to_alarm, connection.execute(touch)), key=lambda alarm: alarm.id)


def amend(connection: Connection, alarm: Alarm, now: datetime, **columns: Any) -> Alarm:
    statement = update(alarms).where(alarms.c.id == alarm.id).values(updated_at=now, **columns)
    return to_alarm(connection.execute(statement.returning(alarms)).one())


def open_alarm(connection: Connection, now: datetime, **columns: Any) -> Alarm:
    statement = insert(alarms).values(state=State.RAISED, raised_at=now, updated_at=now, **columns)
    alarm = to_alarm(connection.execute(statement.returning(alarms)).one())
    # A fault that comes and goes is the very thing that people shelve.
    until = None if alarm.latches else _earlier_shelving(connection, alarm)
    shelved = until is not None and until > now
    alarm = record(connection, alarm, Action.RAISE, now, why=first_impression(alarm), quiet=shelved)
    if not shelved:
        return alarm
    why = "The same fault was shelved when it last cleared."
    return record(connection, alarm, Action.SHELVE, now, why=why, until=until)


def _earlier_shelving(connection: Connection, alarm: Alarm) -> datetime | None:
    same = {name: getattr(alarm, name) for name in ("site", "sensor", "channel", "kind")}
    query = select(alarms.c.shelved_until).filter_by(**same).where(alarms.c.id < alarm.id)
    until: datetime | None = connection.scalar(query.order_by(alarms.c.id.desc()).limit(1))
    return until


def record(
    connection: Connection,
    alarm: Alarm,
    action: Action,
    now: datetime,
    *,
    who: str = SYSTEM,
    why: str = "",
    until: datetime | None = None,
    quiet: bool = False,
    hold_s: float = 0,
) -> Alarm:
    """Take one step of the transition table, with its audit entry and its place in the outbox."""
    state = alarm.state_after(action)
    if action in (Action.NOTE, Action.RETIRE, Action.CLEAR):
        until = alarm.shelved_until
    entry = insert(alarm_audit).values(
        alarm_id=alarm.id,
        at=now,
        action=action,
        state=state,
        who=who,
        why=why,
        amplitude=alarm.amplitude,
    )
    notice = insert(outbox).values(
        audit_id=connection.scalar(entry.returning(alarm_audit.c.id)),
        site=alarm.site,
        for_people=alarm.calls_people(action) and not quiet,
        created_at=now,
        due_at=now + timedelta(seconds=hold_s),
    )
    connection.execute(notice)
    return amend(connection, alarm, now, state=state, shelved_until=until)


def deactivate(connection: Connection, alarm: Alarm, now: datetime) -> Alarm:
    if alarm.finding is None:
        return amend(connection, alarm, now, active=False)
    return amend(connection, alarm, now, **finding_columns(replace(alarm.finding, active=False)))
