"""How one finding came about, and how it has grown since."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from echowatch.monitor.finding import Finding
from echowatch.study.report.plot import Mark, Plot, Scale, Series
from echowatch.study.report.record import ChannelRecord, Size
from echowatch.study.report.scales import AMPLITUDE_UNIT, BY_READING, floats, scored, timeline
from echowatch.study.report.words import tone


def growth_plots(record: ChannelRecord, finding: Finding) -> list[Plot]:
    plots = [_score_there(record, finding), _size_there(record, finding)]
    return [plot for plot in plots if plot]


def growth_factor(record: ChannelRecord, finding: Finding) -> float | None:
    """The latest size over the first: 1 while their intervals overlap, None with no sizes."""
    if not (sizes := _sizes(record, finding)):
        return None
    first, last = sizes[0], sizes[-1]
    return last.amplitude / first.amplitude if last.low > first.high and first.amplitude else 1.0


def with_milestones(plots: Sequence[Plot], finding: Finding) -> list[Plot]:
    """Marks the onset and the alarm on those that run through time."""

    def marked(plot: Plot) -> Plot:
        if plot.x.kind == "time":
            began, raised = finding.onset_time, finding.time
        elif plot.x == BY_READING:
            began, raised = finding.onset_reading, finding.reading
        else:
            return plot
        return replace(
            plot, marks=[Mark("onset", began), Mark("alarm", raised, tone(finding.kind))]
        )

    return list(map(marked, plots))


def _score_there(record: ChannelRecord, finding: Finding) -> Plot | None:
    if record.portrait is None or finding.arrival_s is None:
        return None
    axis, rows = record.portrait.axis, record.scores
    near = np.abs(axis.times_s - finding.arrival_s) <= max(axis.burst_s / 2, axis.step_s)
    if len(rows) < 2 or not near.any():
        return None
    when, xs = timeline(rows)
    peaks = [row.score[near].max() for row in rows]
    scale, series = scored("Score", peaks, [row.threshold for row in rows])
    note = "How the evidence built up."
    plot = Plot("Score at this place", note, when, scale, xs, series, shape="half")
    return with_milestones([plot], finding)[0]


def _size_there(record: ChannelRecord, finding: Finding) -> Plot | None:
    if len(sizes := _sizes(record, finding)) < 2:
        return None
    when, xs = timeline(sizes)
    amplitude, low, high = floats([(s.amplitude, s.low, s.high) for s in sizes]).T
    series = [Series("95% interval", high, "band", floor=low), Series("Size", amplitude)]
    scale = Scale("Amplitude", AMPLITUDE_UNIT, low=0)
    note = "The size of the new echo, since it was found."
    return Plot("Growth", note, when, scale, xs, series, shape="half")


def _sizes(record: ChannelRecord, finding: Finding) -> list[Size]:
    """At each reading, that of the nearest indication within a burst of the finding."""
    if record.portrait is None or (arrival_s := finding.arrival_s) is None:
        return []
    reach_s = record.portrait.axis.burst_s
    near = [size for size in record.sizes if abs(size.arrival_s - arrival_s) <= reach_s]
    nearest_last = sorted(near, key=lambda size: -abs(size.arrival_s - arrival_s))
    return sorted({size.reading: size for size in nearest_last}.values())
