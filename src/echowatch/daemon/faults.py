"""The alarm for a channel that a bug has taken out."""

from dataclasses import replace
from datetime import UTC, datetime

from sqlalchemy import Connection

from echowatch.monitor.finding import AlarmEvent, Change, Finding
from echowatch.monitor.outcome import AlarmKind
from echowatch.store.alarms import apply_events, known_findings

FAULT = "an internal error stopped scoring: "
_SOURCE = "daemon"


def raise_fault(connection: Connection, site: str, sensor: str, channel: str, reason: str) -> None:
    known = known_findings(connection, site, sensor, _SOURCE)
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
    apply_events(connection, site, sensor, events, now, source=_SOURCE)


def clear_fault(connection: Connection, site: str, sensor: str, channel: str) -> None:
    events = [
        AlarmEvent(Change.CLEARED, replace(finding, active=False))
        for finding in known_findings(connection, site, sensor, _SOURCE)
        if finding.active and finding.channel == channel
    ]
    apply_events(connection, site, sensor, events, datetime.now(UTC), source=_SOURCE)
