"""What stands behind an alarm, for its page and its report."""

from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from echowatch.monitor.finding import Finding
from echowatch.store import alarms, views
from echowatch.store.alarms_model import Alarm, AuditEntry
from echowatch.store.views_history import Span, baseline_span
from echowatch.study.report.plot import Plot
from echowatch.study.report.rendering import self_contained
from echowatch.study.report.stored import load_record, load_scores
from echowatch.study.report.structure import Pipe, Structure, structure
from echowatch.study.report.trace_plots import trace_plots, waveform_plots
from echowatch.study.report.trend_plots import growth_plots, mode_plots, trend_plots

LEAD_IN_READINGS = 100


@dataclass(frozen=True, slots=True)
class Evidence:
    alarm: Alarm
    history: list[AuditEntry]
    sensor_id: int | None = None
    channel_id: int | None = None
    first_reading: int = 0
    source: str = ""
    pipe: Pipe | None = None
    plots: list[Plot] = field(default_factory=list)


def load_evidence(connection: Connection, alarm_id: int) -> Evidence:
    alarm = alarms.get_alarm(connection, alarm_id)
    channels = views.list_channels(connection, site=alarm.site, sensor=alarm.sensor)
    sensor_id = channels[0].sensor_id if channels else None
    bare = Evidence(alarm, alarms.history(connection, alarm_id), sensor_id)
    channel = next((channel for channel in channels if channel.channel == alarm.channel), None)
    span = baseline_span(connection, channel.id, alarm.raised_at) if channel else None
    if channel is None or span is None or (finding := alarm.finding) is None:
        return bare
    span = _around(span, alarm, finding)
    record = load_record(connection, channel, span)
    layout = views.sensor_layout(connection, channel.sensor_id)
    if not alarm.latches:
        whole, plots = Structure(), [*waveform_plots(record, layout), *trend_plots(record)]
    else:
        scores = load_scores(connection, channel.sensor_id, None if alarm.active else finding.time)
        others = alarms.list_alarms(connection, site=alarm.site, sensor=alarm.sensor)
        faults = [other.finding for other in others if other.finding and not other.latches]
        whole = structure(layout, scores, [finding, *faults])
        plots = [*whole.plots, *growth_plots(record, finding), *mode_plots(record)]
        plots += trace_plots(record, layout, [finding])
    return replace(
        bare,
        channel_id=channel.id,
        first_reading=span.first_reading,
        source=f"Channel {channel.channel}, readings {span.start:,} to {span.last:,}",
        pipe=whole.pipe,
        plots=plots,
    )


def _around(span: Span, alarm: Alarm, finding: Finding) -> Span:
    """From well before the onset. A fault that has since gone is shown as it was."""
    onset = span.first_reading + finding.onset_reading
    last = span.last if alarm.active or alarm.latches else span.first_reading + finding.reading
    return span.narrowed(onset - max(LEAD_IN_READINGS, (last - onset) // 2), last)


def alarm_report(connection: Connection, alarm_id: int) -> str:
    return self_contained("alarm_report.html", evidence=load_evidence(connection, alarm_id))
