"""How `inspect` prints a series."""

import io
import sys
from collections.abc import Iterator
from datetime import UTC, datetime

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from echowatch.formats.series import Series
from echowatch.formats.summary import ChannelSummary

_HEADINGS = ("readings", "samples", "rate Hz", "start s", "burst Hz", "cycles", "m/s", "min", "max")


def show(series: Series, channels: list[ChannelSummary]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names may be in any script.
    columns = [Column(heading, justify="right") for heading in _HEADINGS]
    table = Table("channel", *columns, box=None, pad_edge=False)
    for channel in channels:
        table.add_row(*map(Text, _cells(channel)))
    # A narrow terminal should wrap lines, not cut numbers.
    Console(width=1000).print(table)
    for line in _remarks(series, channels):
        print(line)


def _cells(channel: ChannelSummary) -> list[str]:
    setup, values = channel.setup, channel.values
    exact = (channel.readings, channel.samples, setup.sample_rate_hz)
    rounded = (setup.start_s, setup.frequency_hz, setup.cycles, setup.wave_speed_m_s)
    return [
        "".join(letter if letter.isprintable() else "?" for letter in channel.channel),
        *(f"{value:,.11g}" for value in exact),
        *("-" if value is None else f"{value:,.7g}" for value in rounded),
        *("-" if value is None else f"{value:.5g}" for value in (values.low, values.high)),
    ]


def _remarks(series: Series, channels: list[ChannelSummary]) -> Iterator[str]:
    first, last = series.files[0].name, series.files[-1].name
    yield f"\nfiles: {len(series.files):,}" + (f", from {first} to {last}" if first != last else "")
    if series.skipped:
        yield f"left out: {', '.join(path.name for path in series.skipped)}"
    times = [time for c in channels for time in (c.time.low, c.time.high) if time is not None]
    yield f"time: {_date(min(times))} to {_date(max(times))}" if times else "time: not recorded"
    yield f"temperature: {_temperatures(channels)}"
    for channel in channels:
        if channel.not_finite:
            yield f"{channel.channel!r}: {channel.not_finite} with empty, NaN or infinite samples"
        if channel.other_setup:
            yield f"{channel.channel!r}: {channel.other_setup} with another length or set-up"


def _temperatures(channels: list[ChannelSummary]) -> str:
    ranges = [channel.temperature_c for channel in channels]
    if not (ends := [end for r in ranges for end in (r.low, r.high) if end is not None]):
        return "not recorded"
    missing = max(channel.readings - channel.temperature_c.count for channel in channels)
    return f"{min(ends):.1f} to {max(ends):.1f} C" + (f", missing for {missing}" if missing else "")


def _date(time: float) -> str:
    try:
        return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"
    except OverflowError, ValueError, OSError:
        return f"{time:g} s"
