"""Where on a plate the paths put a defect, alone or beside those already known."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median_low

import numpy as np

from echowatch.monitor.alarm_ledger import Place, Sighting
from echowatch.monitor.channel import Monitor
from echowatch.monitor.finding import Finding
from echowatch.monitor.layout import Layout
from echowatch.monitor.plate_discs import ENOUGH_SHARE
from echowatch.monitor.plate_map import Scores, damage_map

# A further defect needs this many paths to agree. They must be this share of those that could see
# it ahead of the others, or else this share of the map of what has changed lately.
FEWEST_PATHS, AGREEING_SHARE, LATE_SHARE = 4, 0.6, 1 / 3
# Registration leaks a defect's score into the cells ahead of it, by less than this part.
GHOST_SHARE = 0.15


def scores_of(monitors: Mapping[str, Monitor]) -> dict[str, Scores]:
    return {
        channel: (axis, score, monitor.threshold)
        for channel, monitor in monitors.items()
        if (axis := monitor.axis) and (score := monitor.score) is not None and monitor.threshold
    }


def earliest_s(layout: Layout, channel: str, defect: Finding | Place, burst_s: float) -> float:
    """A defect can change a path at any time after its first scattered wave, but not before."""
    ends, speed_m_s = layout.ends(channel), layout.group_speed_m_s
    if defect.x_m is None or defect.y_m is None or not (ends and speed_m_s):
        return -math.inf
    return sum(math.dist(end, (defect.x_m, defect.y_m)) for end in ends) / speed_m_s - burst_s / 2


def locate(layout: Layout, scores: Mapping[str, Scores], share: float = 0.0) -> Place | None:
    """The map's peak, if that share of the paths points there."""
    found = damage_map(layout, scores)
    if found is None or found.values.max() < share:
        return None
    return Place(x_m=found.peak[0], y_m=found.peak[1])


def voters_for(
    layout: Layout, scores: Mapping[str, Scores], place: Place, share: float = 1.0
) -> set[str]:
    """The paths that pass this share of their threshold when a wave from there would arrive."""
    return {
        channel
        for channel, (axis, score, threshold) in scores.items()
        if (time_s := earliest_s(layout, channel, place, 0)) > -math.inf
        if score[np.abs(axis.times_s - time_s).argmin()] > share * threshold
    }


def locate_further(
    layout: Layout,
    monitors: Mapping[str, Monitor],
    findings: Sequence[Finding],
    fresh: Sequence[Sighting],
) -> Place | None:
    """`fresh` are the indications that none of the findings can have caused."""
    since = median_low(sighting.indication.onset_time for sighting in fresh)
    scores = scores_of(monitors)
    late = _scores_since(monitors, scores, since)
    place = locate(layout, late, LATE_SHARE)
    # If a known defect has changed too, that map may show it instead.
    if place and all(_apart(layout, place, known, fresh[0].burst_s) for known in findings):
        return place if _agreed(layout, voters_for(layout, late, place)) else None
    return _locate_ahead(layout, scores, findings)


def _scores_since(
    monitors: Mapping[str, Monitor], scores: Mapping[str, Scores], time: float
) -> dict[str, Scores]:
    """These leave out the defects that have been steady."""
    return {
        channel: (axis, np.abs(step[0] / step[1]) ** 2 / 2, threshold)
        for channel, (axis, _, threshold) in scores.items()
        if (step := monitors[channel].step(time))
    }


def _locate_ahead(
    layout: Layout, scores: Mapping[str, Scores], findings: Sequence[Finding]
) -> Place | None:
    """Map what arrives ahead of the known defects, on the paths that leave room for that."""
    ahead, limits_s = {}, {}
    for channel, (axis, score, threshold) in scores.items():
        limits_s[channel] = min(earliest_s(layout, channel, f, axis.burst_s) for f in findings)
        early = axis.times_s < limits_s[channel]
        theirs = score[~early].max(initial=0)
        ahead[channel] = axis, score * early, max(threshold, GHOST_SHARE * float(theirs))
    if (place := locate(layout, ahead, ENOUGH_SHARE)) is None:
        return None
    able = {c for c in ahead if -math.inf < earliest_s(layout, c, place, 0) < limits_s[c]}
    voters = voters_for(layout, ahead, place) & able
    return place if len(voters) >= AGREEING_SHARE * len(able) and _agreed(layout, voters) else None


def _agreed(layout: Layout, voters: set[str]) -> bool:
    """Whether these are enough, and more than one failing disc could change."""
    by_disc = Counter(disc for channel in voters for disc in layout.path(channel) or ())
    beyond_one_disc = len(voters) - max(by_disc.values(), default=0)
    return len(voters) >= FEWEST_PATHS and beyond_one_disc >= FEWEST_PATHS / 2


def _apart(layout: Layout, place: Place, known: Finding, burst_s: float) -> bool:
    if place.x_m is None or place.y_m is None or known.x_m is None or known.y_m is None:
        return False
    gap_m = math.dist((place.x_m, place.y_m), (known.x_m, known.y_m))
    return gap_m > (layout.group_speed_m_s or math.inf) * burst_s / 2
