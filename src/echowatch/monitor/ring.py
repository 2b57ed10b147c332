"""Pulse-echo channels: a ring's directions, frequencies and modes give one finding per defect.

A channel that is no part of a ring is treated as a ring of its own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from echowatch.monitor.alarm_ledger import Ledger, Place, Sighting, own_trouble, sightings_of
from echowatch.monitor.channel import Monitor
from echowatch.monitor.finding import Finding
from echowatch.monitor.layout import Layout
from echowatch.monitor.outcome import ChannelState, Outcome, Verdict
from echowatch.monitor.ring_clock import clock_hour

# Echoes closer than this part of a burst cannot be told apart.
SAME_PLACE_BURSTS = 0.75
# A ring that rejects the other direction by less than 10 dB is out of order.
MIRROR_RATIO = 0.3
# A mirror may show while its large original is still held back as odd.
WAIT_READINGS = 5
SAME_ONSET_READINGS = 5
# One frequency may miss a defect that another sees, so a high enough score needs no second.
ALONE_THRESHOLDS = 5.0

MIRRORED = "Its mirror echo shows in the other direction."
WIDESPREAD = "The trace has also changed beyond it."


@dataclass
class _Defect:
    old: Finding | None
    sightings: list[Sighting] = field(default_factory=list)


def judge(
    layout: Layout,
    monitors: Mapping[str, Monitor],
    outcomes: Mapping[str, Outcome],
    ledger: Ledger,
) -> None:
    sightings = sightings_of(monitors)
    mirrors = [s for s in sightings if any(_mirrors(layout, s, other) for other in sightings)]
    originals = [sighting for sighting in sightings if sighting not in mirrors]
    undecided = any(
        outcome.verdict is Verdict.HELD and layout.ring_channel(channel)
        for channel, outcome in outcomes.items()
    )
    for defect in _group(layout, originals, ledger.damage):
        lead = ledger.lead(defect.old, defect.sightings)
        early = undecided and lead.age < WAIT_READINGS and len(monitors) > 1
        if not defect.old and (early or not _confirmed(layout, monitors, defect.sightings)):
            continue
        mirrored = any(_mirrors(layout, m, s) for m in mirrors for s in defect.sightings)
        detail = MIRRORED if mirrored else ""
        if lead.indication.widespread:
            detail = WIDESPREAD
        hour = clock_hour(layout, monitors, outcomes, lead, defect.old)
        ledger.report_damage(defect.old, defect.sightings, _place(layout, lead, hour), detail)


def _confirmed(
    layout: Layout, monitors: Mapping[str, Monitor], sightings: Sequence[Sighting]
) -> bool:
    """Whether the torsional channels that could have seen it too bear it out."""
    best = sightings[0]
    if (ring := layout.ring_channel(best.channel)) is None:
        return True
    witnesses = [
        monitor
        for channel, monitor in monitors.items()
        if (other := layout.ring_channel(channel)) and channel != best.channel
        if (other.direction, other.flexural) == (ring.direction, False)
    ]
    clear = best.indication.score > ALONE_THRESHOLDS * (monitors[best.channel].threshold or 0)
    if any(_was_watching(monitor, _since_onset(best)) for monitor in witnesses):
        # Whatever converts the wave to a flexural one also reflects it, at least as strongly.
        return not ring.flexural and (len(sightings) > 1 or clear)
    # What has silenced the witnesses may be disturbing this channel too.
    return clear or not any(map(own_trouble, witnesses))


def _was_watching(monitor: Monitor, readings_ago: int) -> bool:
    """A witness that fails later must not turn what it did not see into an alarm."""
    if trouble := own_trouble(monitor):
        return monitor.readings - 1 - trouble.onset_reading <= readings_ago + SAME_ONSET_READINGS
    return monitor.state is ChannelState.MONITORING


def _group(
    layout: Layout, sightings: Sequence[Sighting], findings: Sequence[Finding]
) -> list[_Defect]:
    """Each defect's best sighting comes first: torsional, which is sharper, and then by score."""

    def rank(sighting: Sighting) -> tuple[bool, float]:
        ring = layout.ring_channel(sighting.channel)
        return bool(ring and ring.flexural), -sighting.indication.score

    left = sorted(sightings, key=rank)
    defects = [_Defect(finding) for finding in findings]
    for defect, finding in zip(defects, findings, strict=True):
        if own := _own_sighting(layout, finding, left):
            defect.sightings.append(own)
            left.remove(own)
    for sighting in left:
        home = next((d for d in defects if _belongs(layout, sighting, d.sightings)), None)
        if home is None:
            defects.append(home := _Defect(None))
        home.sightings.append(sighting)
    return [defect for defect in defects if defect.sightings]


def _own_sighting(layout: Layout, finding: Finding, left: Sequence[Sighting]) -> Sighting | None:
    """The indication behind a finding. It may have moved, but none since can be it."""

    def offset_s(sighting: Sighting) -> float:
        return abs(sighting.indication.arrival_s - (finding.arrival_s or 0))

    candidates = [
        s
        for s in left
        if s.channel in finding.channels
        and (
            offset_s(s) < SAME_PLACE_BURSTS * s.burst_s
            or (s.channel == finding.channel and s.indication.first_reading <= finding.reading)
        )
    ]
    return min(candidates, key=lambda s: (s.channel != finding.channel, offset_s(s)), default=None)


def _belongs(layout: Layout, sighting: Sighting, group: Sequence[Sighting]) -> bool:
    if not (group and layout.ring_channel(sighting.channel)):
        return False
    if not layout.ring_channel(group[0].channel):
        return False
    if any(member.channel == sighting.channel for member in group):
        return False  # A channel's monitor has already told its own indications apart.
    same_way = layout.direction(sighting.channel) == layout.direction(group[0].channel)
    together = [
        m for m in group if abs(_since_onset(m) - _since_onset(sighting)) <= SAME_ONSET_READINGS
    ]
    if _same_range(sighting, group[0]) and (same_way or together):
        return True
    # Each channel puts the start of a widespread change somewhere else, so only time can link it.
    return any(m.indication.widespread or sighting.indication.widespread for m in together)


def _since_onset(sighting: Sighting) -> int:
    return sighting.age + sighting.indication.first_reading - sighting.indication.onset_reading


def _same_range(one: Sighting, other: Sighting) -> bool:
    first, second = one.indication, other.indication
    arrival_s = second.arrival_s
    if first.distance_m and second.distance_m is not None:  # The two speeds may differ.
        arrival_s = first.arrival_s * second.distance_m / first.distance_m
    return abs(arrival_s - first.arrival_s) < SAME_PLACE_BURSTS * max(one.burst_s, other.burst_s)


def _mirrors(layout: Layout, weak: Sighting, strong: Sighting) -> bool:
    ring, other = layout.ring_channel(weak.channel), layout.ring_channel(strong.channel)
    return (
        ring is not None
        and other is not None
        and ring.direction != other.direction
        and (ring.flexural or not other.flexural)
        and weak.indication.sigmas < MIRROR_RATIO * strong.indication.sigmas
        and _same_range(weak, strong)
    )


def _place(layout: Layout, lead: Sighting, hour: float | None) -> Place:
    if lead.indication.distance_m is None:
        return Place(clock_hour=hour)
    distance_m = layout.direction(lead.channel) * lead.indication.distance_m
    return Place(distance_m, hour, landmark=layout.landmark_near(distance_m))
