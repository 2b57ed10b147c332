"""The alarm for a channel that a bug has taken out."""

from dataclasses import replace
from datetime import UTC, datetime

from sqlalchemy import Connection

from echowatch.monitor.finding import AlarmEvent, Change, Finding
from echowatch.monitor.outcome import AlarmKind
from echowatch.store.alarms import apply_events, known_findings

FAULT = "an internal error stopped scoring: "
_SCORING = "daemon"  # A source of findings.


def fault_reason(prefix: str, error: Exception) -> str:
    return f"{prefix}{error!a}"[:300]


def raise_fault(
    connection: Connection,
    site: str,
    sensor: str,
    channel: str,
    reason: str,
    source: str = _SCORING,
) -> None:
    known = known_findings(connection, site, sensor, source)
    if any(finding.active and finding.channel == channel for finding in known):
        return
    now = datetime.now(UTC)
    finding = Finding(
        number=len(known),
        kind=AlarmKind.UNUSABLE,
        channel=channel,
        channels=(channel,),
        reading=0,
        time=now.timestamp(),
        onset_reading=0,
        onset_time=now.timestamp(),
        detail=reason,
    )
    events = [AlarmEvent(Change.RAISED, finding)]
    apply_events(connection, site, sensor, events, now, source=source)


def clear_fault(
    connection: Connection, site: str, sensor: str, channel: str, source: str = _SCORING
) -> None:
    events = [
        AlarmEvent(Change.CLEARED, replace(finding, active=False))
        for finding in known_findings(connection, site, sensor, source)
        if finding.active and finding.channel == channel
    ]
    apply_events(connection, site, sensor, events, datetime.now(UTC), source=source)
