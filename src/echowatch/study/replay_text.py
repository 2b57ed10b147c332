"""A replay's results, for a program and for a person."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from echowatch.monitor.finding import Finding
from echowatch.monitor.outcome import AlarmKind, ChannelState, Portrait, Verdict
from echowatch.store.alarms_text import where
from echowatch.study.replay import ChannelReplay, SensorReplay

_INTERNAL = ("called_amplitude", "number")


def as_json(results: Sequence[SensorReplay]) -> dict[str, Any]:
    """An alarm that several channels saw is listed under each, with the same `id`."""
    channels, earlier = [], 0
    for result in results:
        for channel in result.channels:
            alarms = [
                {"id": earlier + finding.number + 1}
                | {name: value for name, value in asdict(finding).items() if name not in _INTERNAL}
                for finding in result.findings
                if channel.name in finding.channels
            ]
            channels.append(_channel_json(channel) | {"alarms": alarms})
        earlier += len(result.findings)
    return {"channels": channels}


def _channel_json(channel: ChannelReplay) -> dict[str, Any]:
    quality = {"baseline_quality": asdict(channel.quality)} if channel.quality else {}
    return {
        "channel": channel.name,
        "readings": len(channel.peak_scores),
        "state": channel.state,
        "reason": channel.reason,
        "verdicts": channel.verdicts,
        "threshold": channel.threshold,
        "peak_score": channel.peak_scores,
    } | quality


def summary(results: Sequence[SensorReplay]) -> Iterator[str]:
    for result in results:
        for channel in result.channels:
            yield from _channel_lines(channel)
        for finding in result.findings:
            yield from _alarm_lines(finding)
        if not result.findings and any(channel.threshold for channel in result.channels):
            yield "No alarm."
        yield ""


def _channel_lines(channel: ChannelReplay) -> Iterator[str]:
    counts = (f"{n:,} {verdict.replace('_', ' ')}" for verdict, n in channel.verdicts.items())
    yield f"{channel.name}: {len(channel.peak_scores):,} readings ({', '.join(counts)})"
    if channel.state is ChannelState.NOT_MONITORED:
        yield f"  Not monitored: {channel.reason}."
    elif channel.state is ChannelState.LEARNING:
        learnt = channel.verdicts[Verdict.BASELINE]
        yield f"  Nothing scored: {learnt} of {channel.baselines} baselines so far (--baselines)."
    if scores := [score for score in channel.peak_scores if score is not None]:
        yield f"  Highest score {max(scores):,.1f}, against a threshold of {channel.threshold:g}."
    if channel.portrait:
        yield from _sensitivity(channel.portrait)
    if quality := channel.quality:
        yield f"  order  residual deviation  cells not normal, of {quality.cells}"
        for fit in quality.fits:
            chosen = "  <- the classic method's" if fit.order == quality.chosen_order else ""
            yield f"  {fit.order:5}  {fit.residual_deviation:18.3g}  {fit.rejections:16}{chosen}"


def _sensitivity(portrait: Portrait) -> Iterator[str]:
    watched = np.isfinite(portrait.detectable)
    if watched.any():
        first_s, last_s = portrait.axis.times_s[watched][[0, -1]].tolist()
        near, far = portrait.axis.distance_m(first_s), portrait.axis.distance_m(last_s)
        span = (
            f"{near:.1f} to {far:.1f} m" if far else f"{1e3 * first_s:.3g} to {1e3 * last_s:.3g} ms"
        )
        smallest = np.median(portrait.detectable[watched])
        yield f"  From {span}, a new echo of about {smallest:.2g} would be found in 100 readings."


def _alarm_lines(finding: Finding) -> Iterator[str]:
    when = f"raised at reading {finding.reading}, since reading {finding.onset_reading}"
    gone = "" if finding.active else ", since cleared"
    place = f" at {where(finding)}" if where(finding) else ""
    yield f"ALARM {finding.kind}{place}: {when}{gone}"
    if finding.kind is AlarmKind.DAMAGE and finding.amplitude is not None:
        interval = f"{finding.amplitude_low:.3g} to {finding.amplitude_high:.3g}"
        percent = finding.cross_section_percent
        section = "" if percent is None else f", {percent:.2g}% of the cross-section"
        yield (
            f"  Latest size {finding.amplitude:.3g} ({interval}), "
            f"{finding.sigmas:,.1f} times the noise{section}, on {finding.channel}."
        )
    if finding.detail:
        yield f"  {finding.detail[0].upper()}{finding.detail[1:].rstrip('.')}."
