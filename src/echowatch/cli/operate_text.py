"""The words and tables that `status` and `reprocess` print."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from echowatch.store.alarms_text import duration, moment

_MOST_CHANNELS = 40


def status_lines(status: dict[str, Any], every_channel: bool) -> Iterator[str]:
    for daemon in status["daemons"]:
        sites = ", ".join(daemon["sites"]) or "all sites"
        seen = _ago(daemon["seen_at"])
        yield f"Daemon on {daemon['host']} ({sites}): {daemon['state']}, seen {seen}"
    yield ""
    yield from _channel_lines(status["channels"], every_channel)
    yield ""
    yield f"Open alarms: {len(status['alarms']) or 'none'}"
    yield from _aligned([_alarm_cells(alarm) for alarm in status["alarms"][:10]], indent="  ")
    if len(status["alarms"]) > 10:
        yield "  `echowatch alarms` lists the rest."
    for gap in status["gaps"]:
        yield f"Acquisitions missing from {gap['site']}/{gap['sensor']}: {gap['missing']:,}"
    for group in status["rejections_last_day"]:
        yield "Rejected in the last day ({messages:,}): {topic}: {reason}".format(**group)


def reprocessed_lines(sensors: Iterable[Any]) -> Iterator[str]:
    for done in sensors:
        thinned = f" ({done.thinned:,} more were thinned)" if done.thinned else ""
        alarms = f"alarms: {len(done.findings) or 'none'}"
        yield f"{done.site}/{done.sensor}: {done.readings:,} readings{thinned}; {alarms}"
        yield from (f"  {problem}" for problem in done.problems)
        rows = [
            (f.kind, f.channel, _metres(f.distance_m), moment(datetime.fromtimestamp(f.time, UTC)))
            for f in done.findings
        ]
        yield from _aligned(rows, indent="  ")


def _channel_lines(channels: list[dict[str, Any]], every_channel: bool) -> Iterator[str]:
    if not channels:
        yield "No sensor has sent anything yet."
        return
    counts = Counter(channel["state"].replace("_", " ") for channel in channels)
    yield "Channels: " + ", ".join(f"{count:,} {state}" for state, count in sorted(counts.items()))
    shown = channels
    if not every_channel and len(channels) > _MOST_CHANNELS:
        shown = sorted(channels, key=_concern, reverse=True)[:_MOST_CHANNELS]
    header = ("channel", "state", "readings", "last heard", "score", "threshold", "")
    yield from _aligned([header, *map(_channel_cells, shown)], indent="  ")
    if len(shown) < len(channels):
        yield f"  These are the {len(shown)} of most concern; --all lists every one."


def _concern(channel: dict[str, Any]) -> tuple[bool, float]:
    ratio = (channel["peak_score"] or 0) / (channel["threshold"] or 1)
    return channel["state"] == "not_monitored", ratio


def _channel_cells(channel: dict[str, Any]) -> Sequence[str]:
    return (
        f"{channel['site']}/{channel['sensor']}/{channel['channel']}",
        channel["state"].replace("_", " "),
        f"{channel['readings']:,}",
        _ago(channel["last_received_at"]),
        *("-" if channel[n] is None else f"{channel[n]:,.1f}" for n in ("peak_score", "threshold")),
        channel["reason"] or "",
    )


def _alarm_cells(alarm: dict[str, Any]) -> Sequence[str]:
    name = "/".join(filter(None, (alarm["site"], alarm["sensor"], alarm["channel"])))
    return str(alarm["id"]), alarm["kind"], alarm["state"], name, _metres(alarm["distance_m"])


def _metres(distance_m: float | None) -> str:
    return "" if distance_m is None else f"{distance_m:.2f} m"


def _ago(at: float | None) -> str:
    return "never" if at is None else f"{duration(max(time.time() - at, 0))} ago"


def _aligned(rows: Sequence[Sequence[str]], indent: str) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield (indent + "  ".join(map(str.ljust, row, widths, strict=True))).rstrip()
