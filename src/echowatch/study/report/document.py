"""A replay's report."""

from collections.abc import Sequence
from pathlib import Path

from echowatch.errors import InputError
from echowatch.monitor.finding import Finding
from echowatch.monitor.layout import Layout
from echowatch.monitor.outcome import AlarmKind
from echowatch.study.report.growth import growth_factor, growth_plots
from echowatch.study.report.record import ChannelRecord
from echowatch.study.report.rendering import self_contained
from echowatch.study.report.structure import structure
from echowatch.study.report.trace_plots import trace_plots
from echowatch.study.report.trend_plots import trend_plots

MOST_PLOTTED_CHANNELS = 12


def write_report(
    path: Path,
    title: str,
    records: Sequence[ChannelRecord],
    findings: Sequence[Finding],
    layout: Layout | None = None,
) -> None:
    """`findings` holds the latest of each number."""
    layout = layout or Layout()
    by_name = {record.name: record for record in records}
    named = {finding.channel for finding in findings}
    records = sorted(records, key=lambda r: (r.name not in named, -(r.peak_score or 0)))
    scores = {
        record.name: (record.portrait.axis, record.scores[-1].score, record.scores[-1].threshold)
        for record in records
        if record.portrait and record.scores
    }
    page = self_contained(
        "replay_report.html",
        title=title,
        verdict=_verdict(findings, scored=len(scores), channels=len(records)),
        findings=[
            (f, growth_factor(by_name[f.channel], f), growth_plots(by_name[f.channel], f))
            for f in findings
        ],
        structure=structure(layout, scores, findings),
        records=records,
        named=named,
        channels=[
            (record.name, trace_plots(record, layout, findings) + trend_plots(record))
            for record in records[:MOST_PLOTTED_CHANNELS]
        ],
    )
    try:
        path.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot write the report {path}: {error.strerror}") from None


def _verdict(findings: Sequence[Finding], scored: int, channels: int) -> str:
    if places := sum(finding.kind is AlarmKind.DAMAGE for finding in findings):
        return f"Damage found in {places} places" if places > 1 else "Damage found"
    if not scored:
        return "No reading could be scored"
    if scored < channels:
        return f"No damage found on the {scored} of {channels} channels that were scored"
    return "No damage found, but the sensor had trouble" if findings else "No damage found"
