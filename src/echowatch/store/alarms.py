"""What the daemon and operators do to alarms, each within the caller's transaction."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, Table, bindparam, case, func, select, true, update

from echowatch.errors import InputError
from echowatch.monitor.finding import AlarmEvent, Change, Finding
from echowatch.monitor.outcome import AlarmKind
from echowatch.store.alarms_model import (
    OPERATOR_ACTIONS,
    SILENCE,
    Action,
    Alarm,
    AuditEntry,
    State,
    UnknownAlarm,
)
from echowatch.store.alarms_rows import (
    deactivate,
    finding_columns,
    locked,
    open_alarm,
    record,
    to_alarm,
    to_entry,
)
from echowatch.store.alarms_text import moment, size
from echowatch.store.tables import alarm_audit, alarms

WAVEFORM = "waveform"  # Each source of findings numbers its own.
LONGEST_SHELVING = timedelta(days=90)
MAX_WHO_CHARACTERS = 200
MAX_WHY_CHARACTERS = 4000
_MAX_ID = 2**31 - 1
# Unlike "not closed", this can use the index.
_OPEN = alarms.c.state.in_([state for state in State if state is not State.CLOSED])


def at_sites(table: Table, sites: Sequence[str]) -> ColumnElement[bool]:
    """No sites means all of them."""
    return table.c.site.in_(sites) if sites else true()


def _of_sensor(site: str, sensor: str) -> ColumnElement[bool]:
    return (alarms.c.site == site) & (alarms.c.sensor == sensor)


def apply_events(
    connection: Connection,
    site: str,
    sensor: str,
    events: Sequence[AlarmEvent],
    now: datetime,
    *,
    source: str = WAVEFORM,
) -> None:
    """Store what the alarm rules concluded from one acquisition."""
    for event in events:
        key = {"site": site, "sensor": sensor, "source": source, "number": event.finding.number}
        columns = finding_columns(event.finding)
        refresh = update(alarms).filter_by(**key).values(updated_at=now, **columns)
        if stored := connection.execute(refresh.returning(alarms)).first():
            _follow(connection, to_alarm(stored), event.change, now)
        else:
            open_alarm(connection, now, **key, **columns)


def _follow(connection: Connection, alarm: Alarm, change: Change, now: datetime) -> None:
    if change is Change.GREW:
        record(connection, alarm, Action.GROW, now, why=f"Now {size(alarm)}.")
    elif change is Change.CLEARED:
        record(connection, alarm, Action.RETIRE if alarm.latches else Action.CLEAR, now)


# Built once, since a restart asks it of every sensor.
_FINDINGS = (
    select(alarms.c.finding)
    .where(*(alarms.c[name] == bindparam(name) for name in ("site", "sensor", "source")))
    .order_by(alarms.c.number)
)


def known_findings(
    connection: Connection, site: str, sensor: str, source: str = WAVEFORM
) -> list[Finding]:
    """Every finding that the sensor has had. Closed ones count: they are still followed."""
    return list(connection.scalars(_FINDINGS, {"site": site, "sensor": sensor, "source": source}))


def retire_findings(
    connection: Connection,
    site: str,
    sensor: str,
    who: str,
    why: str,
    now: datetime,
    channel: str | None = None,
) -> None:
    """Stop following what an old baseline found. A new baseline is no proof of a repair."""
    reason = f"New baseline: {why}"
    for alarm in locked(connection, _of_sensor(site, sensor), alarms.c.active):
        if alarm.finding and channel in (None, alarm.channel):
            action = Action.RETIRE if alarm.latches else Action.CLEAR
            retired = deactivate(connection, alarm, now)
            record(connection, retired, action, now, who=who, why=reason, quiet=True)


def expire_shelvings(connection: Connection, now: datetime, sites: Sequence[str] = ()) -> None:
    over = (alarms.c.state == State.SHELVED) & (alarms.c.shelved_until <= now)
    for alarm in locked(connection, over, at_sites(alarms, sites)):
        record(connection, alarm, Action.EXPIRE, now)


def list_alarms(
    connection: Connection,
    *,
    site: str | None = None,
    sensor: str | None = None,
    closed: bool = False,
    limit: int | None = None,
) -> list[Alarm]:
    """Worst first: open before closed, then damage, then by state, then the newest."""
    wanted = {"site": site, "sensor": sensor}
    query = select(alarms).filter_by(**{name: value for name, value in wanted.items() if value})
    if not closed:
        query = query.where(_OPEN)
    query = query.order_by(
        alarms.c.state == State.CLOSED,
        alarms.c.kind != AlarmKind.DAMAGE,
        case({state.value: rank for rank, state in enumerate(State)}, value=alarms.c.state),
        alarms.c.kind == SILENCE,  # A failed gateway's hundreds must not bury one fault.
        alarms.c.id.desc(),
    )
    return [to_alarm(row) for row in connection.execute(query.limit(limit))]


def count_open(connection: Connection, sites: Sequence[str] = ()) -> dict[Sequence[str], int]:
    """The number of open alarms by site, sensor, kind and state."""
    labels = alarms.c["site", "sensor", "kind", "state"]
    query = select(*labels, func.count()).where(_OPEN, at_sites(alarms, sites)).group_by(*labels)
    return {row[:-1]: row[-1] for row in connection.execute(query)}


def raised_kinds(connection: Connection) -> Sequence[str]:
    """The kind of each alarm that nobody has acted on."""
    return connection.scalars(select(alarms.c.kind).where(alarms.c.state == State.RAISED)).all()


def get_alarm(connection: Connection, alarm_id: int) -> Alarm:
    query = select(alarms).where(alarms.c.id == alarm_id)
    if not 0 < alarm_id <= _MAX_ID or (row := connection.execute(query).first()) is None:
        raise UnknownAlarm(f"there is no alarm {alarm_id}")
    return to_alarm(row)


def history(connection: Connection, alarm_id: int) -> list[AuditEntry]:
    query = select(alarm_audit).where(alarm_audit.c.alarm_id == alarm_id)
    return [to_entry(row) for row in connection.execute(query.order_by(alarm_audit.c.id))]


def act(
    connection: Connection,
    alarm_id: int,
    action: Action,
    who: str,
    why: str,
    now: datetime,
    until: datetime | None = None,
) -> Alarm:
    """Take an operator's action."""
    if action not in OPERATOR_ACTIONS:
        raise InputError(f"an operator can {', '.join(OPERATOR_ACTIONS)}, but not {action}")
    who = _checked("the name", who, MAX_WHO_CHARACTERS)
    why = _checked("the reason", why, MAX_WHY_CHARACTERS)
    if not who:
        raise InputError("the audit trail needs the name of whoever acts")
    if not why and action not in (Action.ACKNOWLEDGE, Action.UNSHELVE):
        raise InputError(f"give a reason to {action} an alarm")
    if action is Action.SHELVE:
        why = f"{why} (until {moment(_shelving_end(until, now))})"
    else:
        until = None
    [alarm] = locked(connection, alarms.c.id == get_alarm(connection, alarm_id).id)
    return record(connection, alarm, action, now, who=who, why=why, until=until)


def _checked(name: str, text: str, max_characters: int) -> str:
    if len(text) > max_characters:
        raise InputError(f"{name} is longer than {max_characters} characters")
    if any(c == "\0" or "\ud800" <= c <= "\udfff" for c in text):
        raise InputError(f"{name} holds a NUL or bytes that are not text")
    return text.strip()


def _shelving_end(until: datetime | None, now: datetime) -> datetime:
    if until is None or until.tzinfo is None:
        raise InputError("shelving needs the time at which it ends, with a time zone")
    if not now < until <= now + LONGEST_SHELVING:
        raise InputError(f"shelving must end in the future, within {LONGEST_SHELVING.days} days")
    return until
