"""What a series holds, channel by channel, for `inspect`."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from echowatch.acquisition import Acquisition, Setup, Trace


@dataclass
class Range:
    count: int = 0
    low: float | None = None
    high: float | None = None

    def include(self, value: float | None) -> None:
        if value is not None:
            self.count += 1
            self.low = value if self.low is None else min(self.low, value)
            self.high = value if self.high is None else max(self.high, value)


@dataclass
class ChannelSummary:
    """`samples` and `setup` are the first reading's."""

    channel: str
    samples: int
    setup: Setup
    readings: int = 0
    not_finite: int = 0
    other_setup: int = 0
    values: Range = field(default_factory=Range)
    time: Range = field(default_factory=Range)
    temperature_c: Range = field(default_factory=Range)

    def include(self, trace: Trace, acquisition: Acquisition) -> None:
        self.readings += 1
        self.other_setup += (trace.samples.size, trace.setup) != (self.samples, self.setup)
        finite = trace.samples[np.isfinite(trace.samples)]
        self.not_finite += finite.size < trace.samples.size
        if finite.size:
            # Through text, so that a float32 4.08 is not reported as 4.079999923706055.
            self.values.include(float(str(finite.min())))
            self.values.include(float(str(finite.max())))
        self.time.include(acquisition.time)
        self.temperature_c.include(acquisition.temperature_c)

    def as_json(self) -> dict[str, Any]:
        return {
            "channel": self.channel,
            "readings": self.readings,
            "samples": self.samples,
            **asdict(self.setup),
            "min": self.values.low,
            "max": self.values.high,
            "first_time": self.time.low,
            "last_time": self.time.high,
            "min_temperature_c": self.temperature_c.low,
            "max_temperature_c": self.temperature_c.high,
            "readings_with_temperature": self.temperature_c.count,
            "readings_not_finite": self.not_finite,
            "readings_with_other_setup": self.other_setup,
        }


def summarise(acquisitions: Iterable[Acquisition]) -> list[ChannelSummary]:
    channels: dict[str, ChannelSummary] = {}
    for acquisition in acquisitions:
        for trace in acquisition.traces:
            if (name := trace.channel) not in channels:
                channels[name] = ChannelSummary(name, trace.samples.size, trace.setup)
            channels[name].include(trace, acquisition)
    return list(channels.values())
