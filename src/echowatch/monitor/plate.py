"""A network of discs: its paths give one finding per defect, or one per failed disc."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from echowatch.monitor.alarm_ledger import Ledger, Place, SensorFault, Sighting, sightings_of
from echowatch.monitor.finding import Finding
from echowatch.monitor.layout import Layout
from echowatch.monitor.plate_discs import Network
from echowatch.monitor.plate_map import damage_map

if TYPE_CHECKING:
    from echowatch.monitor.channel import Monitor

# A position has settled by this many readings. Later maps may show a second defect instead.
SETTLING_READINGS = 256


def judge(layout: Layout, monitors: Mapping[str, "Monitor"], ledger: Ledger) -> list[SensorFault]:
    """Report damage to the ledger, and return the discs that have failed."""
    if not monitors:
        return []
    failed = Network(layout, monitors).failed_discs(ledger.faults)
    excluded = {channel for fault in failed for channel in fault.channels}
    sound = {c: m for c, m in monitors.items() if c not in excluded and not m.troubles}
    sightings = sorted(sightings_of(sound), key=lambda sighting: -sighting.indication.score)
    findings = [finding for finding in ledger.damage if layout.path(finding.channel)]
    for finding in findings:
        _follow(layout, sound, finding, sightings, ledger)
    if not findings and Network(layout, sound).shows_damage(sightings):
        ledger.report_damage(None, sightings, _locate(layout, sound, sightings))
    return failed


def _follow(
    layout: Layout,
    monitors: Mapping[str, "Monitor"],
    finding: Finding,
    sightings: Sequence[Sighting],
    ledger: Ledger,
) -> None:
    if not sightings:
        return
    place = Place(x_m=finding.x_m, y_m=finding.y_m)
    own = sorted(sightings, key=lambda s: abs(s.indication.arrival_s - (finding.arrival_s or 0)))
    age = monitors[ledger.lead(finding, own).channel].readings - 1 - finding.reading
    if 0 < age <= SETTLING_READINGS and math.log2(age).is_integer():
        place = _locate(layout, monitors, sightings)
    ledger.report_damage(finding, own, place)


def _locate(
    layout: Layout, monitors: Mapping[str, "Monitor"], sightings: Sequence[Sighting]
) -> Place:
    scores = {
        channel: (monitor.axis, monitor.score, monitor.threshold)
        for channel, monitor in monitors.items()
        if monitor.axis and monitor.score is not None and monitor.threshold
    }
    found = damage_map(layout, scores)
    return Place(x_m=found.peak[0], y_m=found.peak[1]) if found else Place()
