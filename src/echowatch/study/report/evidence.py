"""What stands behind an alarm, for its page and its report."""

from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from echowatch.monitor.finding import Finding
from echowatch.monitor.layout import Layout
from echowatch.store import alarms, views
from echowatch.store.alarms_model import SILENCE, Alarm, AuditEntry
from echowatch.store.views_history import Span, baseline_span
from echowatch.study.report.growth import growth_factor, growth_plots, with_milestones
from echowatch.study.report.plot import Plot
from echowatch.study.report.rendering import self_contained
from echowatch.study.report.stored import load_record, load_scores
from echowatch.study.report.structure import Pipe, Structure, structure
from echowatch.study.report.trace_plots import trace_plots, waveform_plots
from echowatch.study.report.trend_plots import mode_plots, trend_plots

LEAD_IN_READINGS = 100


@dataclass(frozen=True, slots=True)
class Evidence:
    alarm: Alarm
    history: list[AuditEntry]
    finding: Finding | None  # Its readings count from the channel's first, as in the plots.
    sensor_id: int | None
    also_silent: list[Alarm]
    channel_id: int | None = None
    source: str = ""
    growth: float | None = None
    pipe: Pipe | None = None
    plots: list[Plot] = field(default_factory=list)


def load_evidence(connection: Connection, alarm_id: int) -> Evidence:
    alarm = alarms.get_alarm(connection, alarm_id)
    channels = views.list_channels(connection, site=alarm.site, sensor=alarm.sensor)
    sensor_id = channels[0].sensor_id if channels else None
    history = alarms.history(connection, alarm_id)
    bare = Evidence(alarm, history, alarm.finding, sensor_id, _also_silent(connection, alarm))
    channel = next((channel for channel in channels if channel.channel == alarm.channel), None)
    span = baseline_span(connection, channel.id, alarm.raised_at) if channel else None
    if channel is None or span is None or alarm.finding is None:
        return bare
    finding = _counted_from(span.first_reading, alarm.finding)
    span = _around(span, alarm, finding)
    record = load_record(connection, channel, span, [alarm.finding])
    layout = views.sensor_layout(connection, channel.sensor_id)
    whole = _structure(connection, alarm, finding, channel.sensor_id, layout)
    if alarm.latches:
        plots = [*growth_plots(record, finding), *with_milestones(mode_plots(record), finding)]
        plots += trace_plots(record, layout, [finding])
    else:
        plots = [*waveform_plots(record, layout), *with_milestones(trend_plots(record), finding)]
    return replace(
        bare,
        finding=finding,
        channel_id=channel.id,
        source=f"Channel {channel.channel}, readings {span.start:,} to {span.last:,}",
        growth=growth_factor(record, finding),
        pipe=whole.pipe,
        plots=whole.plots + plots,
    )


def _also_silent(connection: Connection, alarm: Alarm) -> list[Alarm]:
    if alarm.kind != SILENCE or not alarm.active:
        return []
    of_site = alarms.list_alarms(connection, site=alarm.site)
    others = [other for other in of_site if other.kind == SILENCE and other.id != alarm.id]
    return sorted(others, key=lambda other: other.id)


def _counted_from(first: int, found: Finding) -> Finding:
    return replace(found, reading=first + found.reading, onset_reading=first + found.onset_reading)


def _around(span: Span, alarm: Alarm, finding: Finding) -> Span:
    """From well before the onset. A fault that has since gone is shown as it was."""
    onset = finding.onset_reading
    last = span.last if alarm.active or alarm.latches else finding.reading
    return span.narrowed(onset - max(LEAD_IN_READINGS, (last - onset) // 2), last)


def _structure(
    connection: Connection, alarm: Alarm, finding: Finding, sensor_id: int, layout: Layout
) -> Structure:
    if not alarm.latches and finding.x_m is None:
        return Structure()
    scores = load_scores(connection, sensor_id, None if alarm.active else finding.time)
    others = alarms.list_alarms(connection, site=alarm.site, sensor=alarm.sensor)
    faults = [o.finding for o in others if o.finding and not o.latches and o.id != alarm.id]
    return structure(layout, scores, [replace(finding, active=True), *faults])


def alarm_report(connection: Connection, alarm_id: int) -> str:
    return self_contained("alarm_report.html", evidence=load_evidence(connection, alarm_id))
