"""A network of discs: its paths give one finding per defect, or one per failed disc."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from echowatch.monitor.alarm_ledger import (
    Ledger,
    Place,
    SensorFault,
    Sighting,
    own_trouble,
    sightings_of,
)
from echowatch.monitor.channel import Monitor
from echowatch.monitor.finding import Finding
from echowatch.monitor.layout import Layout
from echowatch.monitor.plate_discs import Network
from echowatch.monitor.plate_map import damage_map

# A position is taken again each time that the finding's age doubles, up to this many readings.
SETTLING_READINGS = 256
# A further defect needs this many paths to agree. Any two ellipses cross somewhere.
FEWEST_PATHS = 4


def judge(layout: Layout, monitors: Mapping[str, Monitor], ledger: Ledger) -> list[SensorFault]:
    """Report damage to the ledger, and return the discs that have failed."""
    if not monitors:
        return []
    failed = Network(layout, monitors).failed_discs(ledger.faults)
    excluded = {channel for fault in failed for channel in fault.channels}
    sound = {c: m for c, m in monitors.items() if c not in excluded and not own_trouble(m)}
    sightings = sorted(sightings_of(sound), key=lambda sighting: -sighting.indication.score)
    findings = [finding for finding in ledger.damage if layout.path(finding.channel)]
    news = [s for s in sightings if not any(_could_be(layout, s, old) for old in findings)]
    for finding in findings:
        alone = len(findings) == 1 and all(s.indication.onset_time <= finding.time for s in news)
        own = [s for s in sightings if alone or _could_be(layout, s, finding)]
        _follow(layout, sound, ledger, finding, own, alone)
    if findings:
        if place := _locate_further(layout, sound, news, findings):
            ledger.report_damage(None, news, place)
    elif news and Network(layout, sound).shows_damage(news):
        ledger.report_damage(None, news, _locate(layout, sound) or Place())
    return failed


def _could_be(layout: Layout, sighting: Sighting, finding: Finding) -> bool:
    """A defect can change a path at any time after its first scattered wave, but not before."""
    ends, speed_m_s = layout.ends(sighting.channel), layout.group_speed_m_s
    if finding.x_m is None or finding.y_m is None or not (ends and speed_m_s):
        return True
    first_s = sum(math.dist(end, (finding.x_m, finding.y_m)) for end in ends) / speed_m_s
    return sighting.indication.arrival_s > first_s - sighting.burst_s / 2


def _follow(
    layout: Layout,
    monitors: Mapping[str, Monitor],
    ledger: Ledger,
    finding: Finding,
    sightings: Sequence[Sighting],
    alone: bool,
) -> None:
    if not sightings:
        return
    own = sorted(sightings, key=lambda s: abs(s.indication.arrival_s - (finding.arrival_s or 0)))
    age = monitors[ledger.lead(finding, own).channel].readings - 1 - finding.reading
    settling = alone and 0 < age <= SETTLING_READINGS and age.bit_count() == 1
    place = _locate(layout, monitors) if settling else None
    ledger.report_damage(finding, own, place or Place(x_m=finding.x_m, y_m=finding.y_m))


def _locate(layout: Layout, monitors: Mapping[str, Monitor]) -> Place | None:
    scores = {
        channel: (axis, score, monitor.threshold)
        for channel, monitor in monitors.items()
        if (axis := monitor.axis) and (score := monitor.score) is not None and monitor.threshold
    }
    found = damage_map(layout, scores)
    return Place(x_m=found.peak[0], y_m=found.peak[1]) if found else None


def _locate_further(
    layout: Layout,
    monitors: Mapping[str, Monitor],
    news: Sequence[Sighting],
    findings: Sequence[Finding],
) -> Place | None:
    """The scores also hold the known defects, so map these arrivals alone."""
    since = max(finding.time for finding in findings)
    fresh = [sighting for sighting in news if sighting.indication.onset_time > since]
    if len(fresh) < FEWEST_PATHS or all(sighting.age.bit_count() > 1 for sighting in fresh):
        return None
    if set.intersection(*(set(layout.path(sighting.channel) or ()) for sighting in fresh)):
        return None  # One disc could be the cause.
    pulses = {}
    for sighting in reversed(fresh):
        if axis := monitors[sighting.channel].axis:
            bursts = (axis.times_s - sighting.indication.arrival_s) / axis.burst_s
            pulses[sighting.channel] = (axis, np.exp(-((4 * bursts) ** 2)), 0.5)
    found = damage_map(layout, pulses)
    if not found or found.values.max() < max(0.5, (FEWEST_PATHS - 0.5) / len(pulses)):
        return None
    return Place(x_m=found.peak[0], y_m=found.peak[1])
