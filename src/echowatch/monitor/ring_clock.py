"""Where round the pipe a defect lies, from a pair of flexural channels.

A defect at angle a from the top sends back its torsional echo times cos a in the vertical plane,
and times sin a in the horizontal one. The flexural traces must be corrected for dispersion.
"""

import cmath
import math
from collections.abc import Mapping

import numpy as np

from echowatch.monitor.alarm_ledger import Sighting, own_trouble
from echowatch.monitor.channel import Monitor
from echowatch.monitor.finding import Finding
from echowatch.monitor.layout import Layout
from echowatch.monitor.outcome import Outcome

# Below this the angle's standard error is over half an hour, as for damage all round the pipe.
FEWEST_SIGMAS = 4.0
SETTLED_HOURS = 0.25
_CLEAR = 0.45  # Of the whole echo: about an hour from where that plane sees nothing.


def clock_hour(
    layout: Layout,
    monitors: Mapping[str, Monitor],
    outcomes: Mapping[str, Outcome],
    lead: Sighting,
    old: Finding | None,
) -> float | None:
    """Above 0 and up to 12. It stays as it was unless there is reason to move it."""
    before, since = old.clock_hour if old else None, lead.indication.onset_time
    if leapt := _leapt(old, lead):
        since = max(outcome.time for outcome in outcomes.values())
    elif before is not None and lead.age.bit_count() > 1:
        return before  # It changes slowly, so look again each time that the age doubles.
    power, agreement = np.zeros(2), np.zeros(2)
    for names in _triples(layout, monitors, lead.channel):
        changes = [_echo(monitors[name], outcomes.get(name), lead, since) for name in names]
        echoes, errors = np.array(changes).T
        weight = 1 / np.max(errors.real) ** 2
        # A flexural change far above the torsional one has some other cause.
        if weight > 0 and np.abs(echoes).max() < 2 * abs(echoes[0]):
            power += weight * (np.abs(echoes[1:]) ** 2 - 2 * errors.real[1:] ** 2)
            agreement += weight * (echoes[1:] * echoes[0].conjugate()).real
    if power.sum() < FEWEST_SIGMAS**2:
        return before
    # Each channel is registered on its own, so phases are good for a sign and no more.
    if before is not None and not leapt:
        # They drift apart as the temperature leaves the onset's, so a clear sign stays.
        known = np.array([math.cos(before / 12 * math.tau), math.sin(before / 12 * math.tau)])
        agreement = np.where(np.abs(known) > _CLEAR, known, agreement)
    top, side = np.sqrt(power.clip(0)) * np.sign(agreement)
    hour = math.atan2(side, top) / math.tau * 12
    if before is not None and abs(math.remainder(hour - before, 12)) < SETTLED_HOURS:
        return before
    return round(hour % 12, 1) or 12.0


def _leapt(old: Finding | None, lead: Sighting) -> bool:
    """What has more than doubled the echo at once may lie on another side."""
    if old is None or old.channel != lead.channel:
        return False
    return lead.indication.amplitude_low > 2 * (old.amplitude_high or math.inf)


def _triples(
    layout: Layout, monitors: Mapping[str, Monitor], channel: str
) -> list[tuple[str, str, str]]:
    """For each frequency that looks the same way: torsional, vertical and horizontal."""
    series: dict[frozenset[str], dict[str | None, str]] = {}
    for name, monitor in monitors.items():
        ring = layout.ring_channel(name)
        usable = ring and ring.direction == layout.direction(channel) and not own_trouble(monitor)
        if ring and usable and ring.flexural == bool(ring.plane):
            series.setdefault(ring.series, {})[ring.plane] = name
    whole = [one for one in series.values() if len(one) == 3 and layout.ring_channel(channel)]
    return [(one[None], one["vertical"], one["horizontal"]) for one in whole]


def _echo(
    monitor: Monitor, outcome: Outcome | None, lead: Sighting, since: float
) -> tuple[complex, float]:
    """The change at the defect since a time, and its standard error."""
    axis, step = monitor.axis, monitor.step(since)
    if axis is None or step is None or outcome is None or outcome.stretch is None:
        return 0j, math.inf
    change, error = step
    cell = np.abs(axis.times_s - lead.indication.arrival_s).argmin()
    # Each channel has its own reference temperature; what they share is this acquisition's.
    cycles = axis.frequency_hz * lead.indication.arrival_s * outcome.stretch
    return complex(change[cell]) * cmath.rect(1, -math.tau * cycles), float(error[cell])
