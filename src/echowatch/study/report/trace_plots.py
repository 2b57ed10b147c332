"""Plots along the structure. Each is left out when there is nothing to draw in it."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from echowatch.monitor.finding import Finding
from echowatch.monitor.layout import Layout
from echowatch.monitor.outcome import AlarmKind, Portrait
from echowatch.monitor.portrait import percent_per_amplitude
from echowatch.study.report.plot import Mark, Plot, Scale, Series
from echowatch.study.report.record import ChannelRecord
from echowatch.study.report.scales import AMPLITUDE_UNIT, Ruler, floats, row_scale, scored
from echowatch.study.report.words import date, fixed, is_date

MOST_WAVEFORM_POINTS = 4000
MOST_MAP_COLUMNS = 600


def trace_plots(record: ChannelRecord, layout: Layout, findings: Sequence[Finding]) -> list[Plot]:
    if (along := _ruler(record, layout)) is None:
        return []
    marks = list(_marks(record.name, along, layout, findings))
    drawings = (_score, _map, _waveform, _residual, _sensitivity)
    return [plot for draw in drawings if (plot := draw(record, along, marks))]


def waveform_plots(record: ChannelRecord, layout: Layout) -> list[Plot]:
    along = _ruler(record, layout)
    return [plot] if along and (plot := _waveform(record, along, [])) else []


def bears_on(found: Finding, channel: str, layout: Layout) -> bool:
    """Damage may show on any channel of a ring or a plate, if only later or as a mirror echo."""
    if found.kind is AlarmKind.DAMAGE and found.x_m is not None:
        return layout.path(channel) is not None
    if found.kind is AlarmKind.DAMAGE and layout.ring_channel(found.channel):
        return layout.ring_channel(channel) is not None
    return channel in found.channels


def _ruler(record: ChannelRecord, layout: Layout) -> Ruler | None:
    if (setup := record.setup) is None:
        return None
    if record.portrait is not None:
        end_s = float(record.portrait.axis.times_s[-1])
    elif record.samples is not None:
        end_s = setup.start_s + len(record.samples) / setup.sample_rate_hz
    else:
        return None
    # Between two discs, an arrival tells of an ellipse and not of a distance.
    speed_m_s = None if layout.path(record.name) else setup.wave_speed_m_s
    return Ruler.spanning(setup.start_s, end_s, speed_m_s, layout.direction(record.name))


def _marks(
    channel: str, along: Ruler, layout: Layout, findings: Sequence[Finding]
) -> Iterator[Mark]:
    direction = layout.direction(channel)
    if along.scale.unit == "m":
        yield from (Mark(mark.name, direction * mark.distance_m) for mark in layout.landmarks)
    for found in filter(lambda finding: finding.kind is AlarmKind.DAMAGE, findings):
        if along.scale.unit == "m" and found.distance_m is not None:
            label = fixed(found.distance_m, 2, "m")
            if not bears_on(found, channel, layout):
                continue
            if direction * found.distance_m < 0:
                yield Mark(f"mirror of {label}", abs(found.distance_m))
            else:
                yield Mark(label, abs(found.distance_m), "damage")
        elif found.channel == channel and found.arrival_s is not None:
            yield Mark("damage", found.arrival_s * along.per_second, "damage")


def _cells(portrait: Portrait, along: Ruler) -> NDArray[np.float64]:
    return portrait.axis.times_s * along.per_second


def _score(record: ChannelRecord, along: Ruler, marks: list[Mark]) -> Plot | None:
    if record.portrait is None or not record.scores:
        return None
    latest = record.scores[-1]
    # A gap, since a line at zero would say that an unwatched stretch is sound.
    unwatched = np.isnan(record.portrait.detectable) & (latest.score == 0)
    scale, series = scored("Score", np.where(unwatched, np.nan, latest.score), latest.threshold)
    when = f"{date(latest.time)} UTC" if is_date(latest.time) else f"reading {latest.reading:,}"
    note = f"The evidence that something has changed at each place, as of {when}."
    return Plot("Score", note, along.scale, scale, _cells(record.portrait, along), series, marks)


def _map(record: ChannelRecord, along: Ruler, marks: list[Mark]) -> Plot | None:
    if record.portrait is None or len(record.scores) < 2:
        return None
    heat = np.array([row.score / row.threshold for row in record.scores])
    cells = heat.shape[1]
    heat = np.maximum.reduceat(heat, np.arange(0, cells, -(-cells // MOST_MAP_COLUMNS)), axis=1)
    return Plot(
        "Score through time",
        "The newest reading is at the top. Damage is a stripe that stays; noise comes and goes.",
        along.scale,
        row_scale(record.scores),
        _cells(record.portrait, along)[[0, -1]],
        marks=marks,
        heat=heat,
        shape="tall",
    )


def _waveform(record: ChannelRecord, along: Ruler, marks: list[Mark]) -> Plot | None:
    if record.setup is None or record.samples is None or not len(record.samples):
        return None
    kept = _extremes(record.samples)
    times_s = record.setup.start_s + kept / record.setup.sample_rate_hz
    series = [Series("Reading", record.samples[kept])]
    title, note = "Waveform", "The reading as it was sent."
    if portrait := record.portrait:
        envelope = np.interp(times_s, portrait.axis.times_s, portrait.baseline, np.nan, np.nan)
        series.insert(0, Series("Baseline", envelope, "band", floor=-envelope))
        title = "Waveform and baseline"
        note = "The reading as it was sent, over the envelope that was learnt as normal."
    scale = Scale("Amplitude", AMPLITUDE_UNIT)
    return Plot(title, note, along.scale, scale, times_s * along.per_second, series, marks)


def _extremes(samples: NDArray[np.float32]) -> NDArray[np.int64]:
    """Where each short run of samples is lowest and highest: thinning that keeps the peaks."""
    run = -(-2 * len(samples) // MOST_WAVEFORM_POINTS)
    runs = np.pad(samples, (0, -len(samples) % run), mode="edge").reshape(-1, run)
    starts = run * np.arange(len(runs))
    return np.union1d(starts + runs.argmin(axis=1), starts + runs.argmax(axis=1))


def _residual(record: ChannelRecord, along: Ruler, marks: list[Mark]) -> Plot | None:
    if record.portrait is None or not record.residuals:
        return None
    series = [Series("Latest", np.abs(record.residuals[-1]), "faint")]
    if (count := len(record.residuals)) > 1:
        series.append(Series(f"Mean of {count}", np.abs(np.mean(record.residuals, axis=0))))
    note = "What is left when the baseline and the effect of temperature are taken away."
    if record.echoes:
        series.append(Series("When found", np.abs(record.echoes).max(axis=0), "damage"))
        note += " A defect fades from it as the baseline learns its echo."
    return Plot(
        "Residual",
        note,
        along.scale,
        Scale("Envelope", AMPLITUDE_UNIT, low=0),
        _cells(record.portrait, along),
        series,
        marks,
    )


def _sensitivity(record: ChannelRecord, along: Ruler, marks: list[Mark]) -> Plot | None:
    if (portrait := record.portrait) is None:
        return None
    scale = Scale("Amplitude", AMPLITUDE_UNIT, low=0)
    series = [
        Series("Smallest echo", portrait.detectable),
        Series("Noise", portrait.noise, "faint"),
    ]
    if echo := record.reference_echo:
        axis = portrait.axis
        percent = floats(
            [
                percent_per_amplitude(echo, axis, portrait.baseline, axis.distance_m(time_s))
                for time_s in axis.times_s
            ]
        )
        if np.isfinite(percent).any():
            scale = Scale("Loss", "% of cross-section", low=0)
            series = [Series("Smallest loss", portrait.detectable * percent)]
    note = (
        "The smallest change that would now be found, 95% of the time, within 100 readings. "
        "Where the line is missing, none would be."
    )
    return Plot("Sensitivity", note, along.scale, scale, _cells(portrait, along), series, marks)
