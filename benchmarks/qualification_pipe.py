"""The real pipe of M. El Mountassir and S. Yaacoubi (doi:10.17632/ttb63krg6d.1), by channel."""

import os
from pathlib import Path

from benchmarks.figures import Figure
from echowatch.monitor import Method
from echowatch.monitor.outcome import AlarmKind
from echowatch.study.replay import Request, replay

BASELINES = 120
FIRST_DAMAGED, LATEST_ALARM = 207, 211
SHARED = Path(os.environ.get("ECHOWATCH_SHARED", Path(__file__).parent.parent.parent / "shared"))


def channel_result(path, method):
    """Whether the first damage alarm came in time and not before, and what happened."""
    [sensor] = replay([path], Request(overrides={"baselines": BASELINES, "method": method}))
    alarms = [finding for finding in sensor.findings if finding.kind is AlarmKind.DAMAGE]
    early = [alarm.reading for alarm in alarms if alarm.reading < FIRST_DAMAGED]
    later = alarms[len(early) :]
    text = f"reading {later[0].reading}, {abs(later[0].distance_m):.2f} m" if later else "no alarm"
    text += f" and {len(later) - 1} more" if len(later) > 1 else ""
    text += f"; {len(early)} false from {early[0]}" if early else ""
    healthy = [score for score in sensor.channels[0].peak_scores[:FIRST_DAMAGED] if score]
    text += f"; healthy peak {max(healthy, default=0):,.0f}"
    return bool(not early and later and later[0].reading <= LATEST_ALARM), text


def every_channel():
    paths = sorted((SHARED / "data/pipe").glob("*.npz"))
    if not paths:
        return [Figure("the real pipe", "its recordings are not here; set ECHOWATCH_SHARED")]
    figures = []
    for path in paths:
        met, text = channel_result(path, Method.DEFAULT)
        figures += [
            Figure(f"real pipe, {path.stem}", text, f"{FIRST_DAMAGED}-{LATEST_ALARM}", met),
            Figure("  classic", channel_result(path, Method.CLASSIC)[1]),
        ]
    return figures
