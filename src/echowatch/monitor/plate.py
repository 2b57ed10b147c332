"""A network of discs: its paths give one finding per defect, or one per failed disc."""

import math
from collections import Counter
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
from echowatch.monitor.outcome import Outcome
from echowatch.monitor.plate_discs import ENOUGH_PATHS, Network
from echowatch.monitor.plate_map import Scores, damage_map

# A position is taken again each time that the finding's age doubles, up to this many readings.
SETTLING_READINGS = 256
# Scores can fade as a baseline learns, so it moves only where this share of the paths points.
SURE_SHARE = 0.5
# Noise passes this share of the threshold at one given cell about once in a thousand readings.
FAINT_SHARE = 0.4
# A further defect needs this many paths to agree, and this share of those that could see it.
FEWEST_PATHS, AGREEING_SHARE = 4, 0.6
# Registration leaks a defect's score into the cells ahead of it, by less than this part.
GHOST_SHARE = 0.05


def judge(
    layout: Layout, monitors: Mapping[str, Monitor], outcomes: Mapping[str, Outcome], ledger: Ledger
) -> list[SensorFault]:
    """Report damage to the ledger, and return the discs that have failed."""
    if not monitors:
        return []
    failed = Network(layout, monitors, outcomes).failed_discs(ledger.faults)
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
        since = max(finding.time for finding in findings)
        fresh = [sighting for sighting in news if sighting.indication.onset_time > since]
        due = any(sighting.age.bit_count() <= 1 for sighting in fresh)
        if due and (place := _locate_further(layout, sound, findings)):
            own = [sighting for sighting in fresh if _could_be(layout, sighting, place)]
            ledger.report_damage(None, own or fresh, place)
    elif news and (
        Network(layout, sound, {}).shows_damage(news) or _borne_out(layout, sound, news)
    ):
        ledger.report_damage(None, news, _locate(layout, sound) or Place())
    return failed


def _borne_out(layout: Layout, monitors: Mapping[str, Monitor], news: Sequence[Sighting]) -> bool:
    """Whether paths too faint to call alone point to the same place as one that has called."""
    called = {s.channel for s in news if s.indication.score >= (monitors[s.channel].threshold or 0)}
    if not called or (place := _locate(layout, monitors)) is None:
        return False
    voters = {
        channel
        for channel, (axis, score, threshold) in _scores(monitors).items()
        if layout.ends(channel)
        if _is_high((axis, score, FAINT_SHARE * threshold), _earliest_s(layout, channel, place, 0))
    }
    if len(voters) < ENOUGH_PATHS or voters.isdisjoint(called):
        return False
    return len(Network(layout, monitors, {}).beyond_suspects(voters)) >= FEWEST_PATHS / 2


def _earliest_s(layout: Layout, channel: str, defect: Finding | Place, burst_s: float) -> float:
    """A defect can change a path at any time after its first scattered wave, but not before."""
    ends, speed_m_s = layout.ends(channel), layout.group_speed_m_s
    if defect.x_m is None or defect.y_m is None or not (ends and speed_m_s):
        return -math.inf
    return sum(math.dist(end, (defect.x_m, defect.y_m)) for end in ends) / speed_m_s - burst_s / 2


def _could_be(layout: Layout, sighting: Sighting, defect: Finding | Place) -> bool:
    earliest_s = _earliest_s(layout, sighting.channel, defect, sighting.burst_s)
    return sighting.indication.arrival_s > earliest_s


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
    place = _locate(layout, monitors, SURE_SHARE) if settling else None
    ledger.report_damage(finding, own, place or Place(x_m=finding.x_m, y_m=finding.y_m))


def _scores(monitors: Mapping[str, Monitor]) -> dict[str, Scores]:
    return {
        channel: (axis, score, monitor.threshold)
        for channel, monitor in monitors.items()
        if (axis := monitor.axis) and (score := monitor.score) is not None and monitor.threshold
    }


def _locate(layout: Layout, monitors: Mapping[str, Monitor], share: float = 0.0) -> Place | None:
    found = damage_map(layout, _scores(monitors))
    if found is None or found.values.max() < share:
        return None
    return Place(x_m=found.peak[0], y_m=found.peak[1])


def _locate_further(
    layout: Layout, monitors: Mapping[str, Monitor], findings: Sequence[Finding]
) -> Place | None:
    """Map what arrives ahead of the known defects, on the paths that leave room for that."""
    ahead, limits_s = {}, {}
    for channel, (axis, score, threshold) in _scores(monitors).items():
        limits_s[channel] = min(_earliest_s(layout, channel, f, axis.burst_s) for f in findings)
        early = axis.times_s < limits_s[channel]
        theirs = score[~early & (axis.times_s < limits_s[channel] + axis.burst_s)].max(initial=0)
        ahead[channel] = axis, score * early, max(threshold, GHOST_SHARE * float(theirs))
    if (found := damage_map(layout, ahead)) is None:
        return None
    place = Place(x_m=found.peak[0], y_m=found.peak[1])
    arrivals_s = {channel: _earliest_s(layout, channel, place, 0) for channel in ahead}
    able = [channel for channel in ahead if -math.inf < arrivals_s[channel] < limits_s[channel]]
    voters = [channel for channel in able if _is_high(ahead[channel], arrivals_s[channel])]
    by_disc = Counter(disc for channel in voters for disc in layout.path(channel) or ())
    beyond_one_disc = len(voters) - max(by_disc.values(), default=0)
    agreed = len(voters) >= max(FEWEST_PATHS, AGREEING_SHARE * len(able))
    return place if agreed and beyond_one_disc >= FEWEST_PATHS / 2 else None


def _is_high(scores: Scores, time_s: float) -> bool:
    axis, score, threshold = scores
    return bool(score[np.abs(axis.times_s - time_s).argmin()] > threshold)
