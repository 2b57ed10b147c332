"""From a sensor's channels to its findings: one for each defect and each fault."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from echowatch.monitor import plate, ring
from echowatch.monitor.alarm_ledger import Ledger, SensorFault, own_trouble
from echowatch.monitor.channel import Monitor
from echowatch.monitor.finding import AlarmEvent, Finding
from echowatch.monitor.indications import REVIEW_READINGS, YOUNG_READINGS
from echowatch.monitor.layout import Layout
from echowatch.monitor.outcome import AlarmKind, ChannelState, Outcome, Trouble
from echowatch.monitor.plate_discs import LOOSE_GAIN


def judge(
    layout: Layout,
    monitors: Mapping[str, Monitor],
    outcomes: Mapping[str, Outcome],
    known: Sequence[Finding],
) -> list[AlarmEvent]:
    """What changed with this acquisition. `known` is every finding that the sensor has had."""
    quiet = not any(monitor.indications or monitor.troubles for monitor in monitors.values())
    quiet &= all((outcome.gain or 1) >= LOOSE_GAIN for outcome in outcomes.values())
    if not outcomes or (quiet and not any(finding.active for finding in known)):
        return []
    if _steady(layout, monitors, outcomes, known):
        return []
    # A restart may load the channels in another order, and must not change the result.
    paths = {name: monitors[name] for name in sorted(monitors) if layout.path(name)}
    others = {name: monitors[name] for name in sorted(monitors) if name not in paths}
    ledger = Ledger(monitors, known, max(outcome.time for outcome in outcomes.values()))
    failed_discs = plate.judge(layout, paths, outcomes, ledger)
    ring.judge(layout, others, outcomes, ledger)
    faults = _other_faults(layout, paths | others, failed_discs)
    faults = [fault for fault in faults if not _outvoted(layout, monitors, fault, ledger.faults)]
    ledger.report_faults([*failed_discs, *faults])
    return ledger.events


def _steady(
    layout: Layout,
    monitors: Mapping[str, Monitor],
    outcomes: Mapping[str, Outcome],
    known: Sequence[Finding],
) -> bool:
    """Whether there is only old damage on a pipe, at the size last reported."""
    if max(outcome.reading for outcome in outcomes.values()) % REVIEW_READINGS == 0:
        return False
    for name, monitor in monitors.items():
        since = monitor.readings - YOUNG_READINGS
        if monitor.troubles or any(seen.first_reading > since for seen in monitor.indications):
            return False
        if layout.path(name):
            return False
    return all(
        finding.amplitude
        and finding.channel in monitors
        and any(
            abs(seen.amplitude / finding.amplitude - 1) < 0.1
            for seen in monitors[finding.channel].indications
        )
        for finding in known
        if finding.active
    )


def _other_faults(
    layout: Layout, monitors: Mapping[str, Monitor], failed_discs: Sequence[SensorFault]
) -> list[SensorFault]:
    """Channels share a fault if they share its hardware: a ring, a network or a thermometer."""
    explained = {channel for fault in failed_discs for channel in fault.channels}
    groups: dict[tuple[AlarmKind, str | None], dict[str, Trouble]] = defaultdict(dict)
    for channel, monitor in monitors.items():
        for trouble in () if channel in explained else monitor.troubles:
            shared = layout.ring_channel(channel) or layout.path(channel)
            owner = None if shared or trouble.kind is AlarmKind.THERMOMETER else channel
            groups[trouble.kind, owner][channel] = trouble
    return [SensorFault(next(iter(group.values())), tuple(group)) for group in groups.values()]


def _outvoted(
    layout: Layout, monitors: Mapping[str, Monitor], fault: SensorFault, known: Sequence[Finding]
) -> bool:
    """All channels read one thermometer, so it is not wrong while most of them agree with it."""
    kind = AlarmKind.THERMOMETER
    if fault.trouble.kind is not kind or any(finding.kind is kind for finding in known):
        return False
    # A flexural channel's echoes may be too weak to show the temperature.
    voters = [
        channel
        for channel, monitor in monitors.items()
        if monitor.state is ChannelState.MONITORING and not own_trouble(monitor)
        if layout.path(channel) or ((part := layout.ring_channel(channel)) and not part.flexural)
    ]
    return 2 * len(set(voters).intersection(fault.channels)) < len(voters)
