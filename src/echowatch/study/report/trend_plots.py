"""Plots through time. Each is left out when there is nothing to draw in it."""

from collections.abc import Sequence

from echowatch.study.report.plot import Mark, Plot, Scale, Series
from echowatch.study.report.record import ChannelRecord, ModePoint, Point
from echowatch.study.report.scales import floats, scored, timeline
from echowatch.study.report.words import figure, fixed

TEMPERATURE = Scale("Temperature", "\N{DEGREE SIGN}C")


def trend_plots(record: ChannelRecord) -> list[Plot]:
    plots = (_peak_score(record), *mode_plots(record), _temperature(record), _coverage(record))
    return [plot for plot in plots if plot]


def _peak_score(record: ChannelRecord) -> Plot | None:
    points = [point for point in record.history if point.peak_score is not None]
    if len(points) < 2:
        return None
    if record.history[-1].peak_score is None:
        points.append(record.history[-1])  # So that scores that have stopped end in a gap.
    when, xs = timeline(points)
    scale, series = scored("Peak", [p.peak_score for p in points], [p.threshold for p in points])
    return Plot("Peak score", "The highest score anywhere in a reading.", when, scale, xs, series)


def _temperature(record: ChannelRecord) -> Plot | None:
    # A vibration channel has modes in place of a history.
    every: Sequence[Point | ModePoint] = record.history or record.modes
    points = list({p.reading: p for p in every if p.temperature_c is not None}.values())
    if len(points) < 2:
        return None
    when, xs = timeline(points)
    series = [Series("Temperature", [point.temperature_c or 0.0 for point in points])]
    note = "As sent with each reading."
    return Plot("Temperature", note, when, TEMPERATURE, xs, series, shape="half")


def _coverage(record: ChannelRecord) -> Plot | None:
    if record.portrait is None or not record.portrait.coverage_readings.any():
        return None
    bins_c, counts = record.portrait.coverage_c, record.portrait.coverage_readings
    now_c = record.history[-1].temperature_c if record.history else None
    marks = [] if now_c is None else [Mark(f"latest, {fixed(now_c, 1, TEMPERATURE.unit)}", now_c)]
    shown_c = [*bins_c[counts > 0].tolist(), *(mark.x for mark in marks)]
    return Plot(
        "Temperature coverage",
        "Sensitivity is lower at temperatures seldom seen.",
        Scale(TEMPERATURE.label, TEMPERATURE.unit, low=min(shown_c) - 5, high=max(shown_c) + 5),
        Scale("Readings", "count", low=0),
        bins_c,
        [Series("Readings", counts, "bars")],
        marks,
        shape="half",
    )


def mode_plots(record: ChannelRecord) -> list[Plot]:
    plots = []
    for mode in sorted({point.mode for point in record.modes}):
        plots += _mode(mode, [point for point in record.modes if point.mode == mode])
    return plots


def _mode(mode: int, points: list[ModePoint]) -> list[Plot]:
    when, xs = timeline(points)
    unit, hertz = ("kHz", 1e3) if points[-1].frequency_hz >= 1e4 else ("Hz", 1)
    measured, expected = floats([(p.frequency_hz, p.expected_hz) for p in points]).T / hertz
    series = [Series("Expected", expected, "faint"), Series("Measured", measured)]
    note = f"Last measured at {figure(measured[-1], 4)} {unit}"
    if (damping := points[-1].damping) is not None:
        note += f", with {figure(100 * damping, 2)}% damping"
    frequency = Scale("Frequency", unit)
    plots = [Plot(f"Mode {mode} frequency", f"{note}.", when, frequency, xs, series, shape="half")]
    if any(point.score is not None for point in points):
        scale, series = scored("Score", [p.score for p in points], [p.threshold for p in points])
        note = "The evidence that it has left the expected value."
        plots.append(Plot(f"Mode {mode} score", note, when, scale, xs, series, shape="half"))
    return plots
