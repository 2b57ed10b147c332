"""Notices in words, for people and for programs."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from echowatch.store.alarms_model import SILENCE, Action, Alarm
from echowatch.store.alarms_text import facts, headline, kind_name, moment, one_line, source
from echowatch.store.outbox import Notice

LISTING_CHARACTERS = 600  # With the rest, within the 1,000 that apprise allows Teams.
_PREFIXES = {Action.RAISE: "", Action.GROW: "Growing: ", Action.EXPIRE: "No longer shelved: "}


@dataclass(frozen=True, slots=True)
class Message:
    title: str
    body: str
    url: str
    notices: Sequence[Notice] = ()

    def as_json(self) -> dict[str, Any]:
        events = [n.entry.as_json() | {"alarm": n.alarm.as_json()} for n in self.notices]
        return {"title": self.title, "body": self.body, "url": self.url, "events": events}


def compose(notices: Sequence[Notice], page_url: str) -> Message:
    """The notices share their site, kind and action."""
    first, action = notices[0].alarm, notices[0].entry.action
    url = f"{page_url.rstrip('/')}/alarms"
    if len(notices) == 1:
        url, title = f"{url}/{first.id}", headline(first)
        # Some services drop the title, so the body stands alone.
        lines = [f"{kind_name(first)} alarm {first.id}: {action.past}.", *facts(first)]
    else:
        alarms = [notice.alarm for notice in notices]
        title, lines = _summary(alarms), _listing(alarms)
    prefix = _PREFIXES.get(action, f"{action.past.capitalize()}: ")
    body = "\n".join([*map(one_line, lines), f"Evidence: {url}"])
    return Message(one_line(prefix + title), body, url, notices)


def _summary(alarms: Sequence[Alarm]) -> str:
    sensors = len({alarm.sensor for alarm in alarms})
    place = f"{sensors} sensors of {alarms[0].site}"
    if sensors == 1:
        place = f"{alarms[0].site}/{alarms[0].sensor}, {len(alarms)} alarms"
    return f"{kind_name(alarms[0])} at {place}"


def _listing(alarms: Sequence[Alarm]) -> list[str]:
    lines = [f"{source(alarm)}, since {moment(alarm.onset_at)}" for alarm in alarms]
    listed = bisect(list(accumulate(map(len, lines))), LISTING_CHARACTERS) or 1
    if len(lines) > listed:
        lines[listed:] = [f"and {len(lines) - listed} more"]
    if alarms[0].kind == SILENCE and any(alarm.active for alarm in alarms):
        lines.append("Sensors that fall silent together often share a gateway, a link or a supply.")
    return lines
