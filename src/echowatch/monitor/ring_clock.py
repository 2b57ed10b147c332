"""Where round the pipe a defect lies, from a pair of flexural channels.

A defect at angle a from the top sends back its torsional echo times cos a in the vertical plane,
and times sin a in the horizontal one. The flexural traces must be corrected for dispersion.
"""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from echowatch.monitor.alarm_ledger import Sighting
from echowatch.monitor.layout import Layout

if TYPE_CHECKING:
    from echowatch.monitor.channel import Monitor

# Below this the angle's standard error is over half an hour, as for damage all round the pipe.
FEWEST_SIGMAS = 4.0
SETTLED_HOURS = 0.25


def clock_hour(
    layout: Layout, monitors: Mapping[str, "Monitor"], lead: Sighting, before: float | None
) -> float | None:
    """Above 0 and up to 12. It stays at `before` unless there is reason to move it."""
    tops, sides = [], []
    for names in _triples(layout, monitors, lead.channel):
        echoes = [_echo_sigmas(monitors[name], lead) for name in names]
        torsional, vertical, horizontal = echoes
        # The pair's common phase comes from the pair; the torsional echo only picks its sign.
        common = np.sqrt(vertical**2 + horizontal**2)
        if abs(torsional) > FEWEST_SIGMAS / 2 and abs(common):
            common *= math.copysign(1, (common * torsional.conjugate()).real)
            tops.append((vertical * common.conjugate()).real)
            sides.append((horizontal * common.conjugate()).real)
    if math.hypot(sum(tops), sum(sides)) < FEWEST_SIGMAS**2:
        return before
    hour = math.atan2(sum(sides), sum(tops)) / math.tau * 12
    if before is not None and abs(math.remainder(hour - before, 12)) < SETTLED_HOURS:
        return before
    return round(hour % 12, 1) or 12.0


def _triples(
    layout: Layout, monitors: Mapping[str, "Monitor"], channel: str
) -> list[tuple[str, str, str]]:
    """For each frequency that looks the same way: torsional, vertical and horizontal."""
    series: dict[frozenset[str], dict[str | None, str]] = {}
    for name, monitor in monitors.items():
        ring = layout.ring_channel(name)
        usable = ring and ring.direction == layout.direction(channel) and not monitor.troubles
        if ring and usable and ring.flexural == bool(ring.plane):
            series.setdefault(ring.series, {})[ring.plane] = name
    whole = [one for one in series.values() if len(one) == 3 and layout.ring_channel(channel)]
    return [(one[None], one["vertical"], one["horizontal"]) for one in whole]


def _echo_sigmas(monitor: "Monitor", lead: Sighting) -> complex:
    axis, step = monitor.axis, monitor.step(lead.indication.onset_time)
    if axis is None or step is None:
        return 0j
    change, error = step
    cell = np.abs(axis.times_s - lead.indication.arrival_s).argmin()
    return complex(change[cell]) / float(error[cell])
