"""A network of discs: its paths give one finding per defect, or one per failed disc."""

from collections.abc import Mapping, Sequence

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
from echowatch.monitor.plate_places import (
    FEWEST_PATHS,
    earliest_s,
    locate,
    locate_further,
    scores_of,
    voters_for,
)

# A position is taken again each time that the finding's age doubles, up to this many readings.
SETTLING_READINGS = 256
# A disc that fails takes this long to be named, and may look like a further defect until then.
WAIT_READINGS = 4
# Scores can fade as a baseline learns, so it moves only where this share of the paths points.
SURE_SHARE = 0.5
# Noise passes this share of the threshold at one given cell about once in a thousand readings.
FAINT_SHARE = 0.4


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
        due = any(s.age >= WAIT_READINGS and s.age.bit_count() == 1 for s in fresh)
        if due and (place := locate_further(layout, sound, findings, fresh)):
            own = [sighting for sighting in fresh if _could_be(layout, sighting, place)]
            ledger.report_damage(None, own or fresh, place)
    elif news and (
        Network(layout, sound, {}).shows_damage(news) or _borne_out(layout, sound, news)
    ):
        ledger.report_damage(None, news, locate(layout, scores_of(sound)) or Place())
    return failed


def _borne_out(layout: Layout, monitors: Mapping[str, Monitor], news: Sequence[Sighting]) -> bool:
    """Whether paths too faint to call alone point to the same place as one that has called."""
    called = {s.channel for s in news if s.indication.score >= (monitors[s.channel].threshold or 0)}
    if not called or (place := locate(layout, scores := scores_of(monitors))) is None:
        return False
    voters = voters_for(layout, scores, place, FAINT_SHARE)
    if len(voters) < ENOUGH_PATHS or voters.isdisjoint(called):
        return False
    return len(Network(layout, monitors, {}).beyond_suspects(voters)) >= FEWEST_PATHS / 2


def _could_be(layout: Layout, sighting: Sighting, defect: Finding | Place) -> bool:
    first_s = earliest_s(layout, sighting.channel, defect, sighting.burst_s)
    return sighting.indication.arrival_s > first_s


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
    place = locate(layout, scores_of(monitors), SURE_SHARE) if settling else None
    ledger.report_damage(finding, own, place or Place(x_m=finding.x_m, y_m=finding.y_m))
