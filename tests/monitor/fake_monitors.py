"""Stand-ins for monitors, so that a test can state exactly what each channel has seen."""

from dataclasses import dataclass, replace

import numpy as np

from echowatch.monitor.alarm_rules import judge
from echowatch.monitor.outcome import Axis, ChannelState, Indication, Outcome, Trouble, Verdict

PIPE_AXIS = Axis(0.0, 40e-6, 375, 24e3, 8 / 24e3, 3200.0)


def seen(distance_m, sigmas=10.0, first=200, **fields):
    indication = Indication(
        0, distance_m / 1600, distance_m, 50 * sigmas, first, first - 2, 3600.0 * (first - 2),
        sigmas, sigmas - 0.5, sigmas + 0.5, sigmas, 0.0, None, None, False,
    )  # fmt: skip
    return replace(indication, **fields)


def trouble(kind):
    return Trouble(kind, 195, 3600.0 * 195, "the cause")


@dataclass
class FakeMonitor:
    axis: Axis
    indications: tuple = ()
    troubles: tuple = ()
    score: np.ndarray | None = None
    echo: complex = 0j
    verdict: Verdict = Verdict.SCORED
    readings: int = 200
    gain: float = 1.0
    threshold: float = 22.0
    state: ChannelState = ChannelState.MONITORING

    def step(self, _onset_time):
        return np.full(self.axis.cells, self.echo), np.ones(self.axis.cells)


class FakeSensor(dict):
    """Its first acquisition is reading 200."""

    def __init__(self, layout, channels, axis=PIPE_AXIS):
        super().__init__({channel: FakeMonitor(axis) for channel in channels})
        self.layout, self.known = layout, {}

    def acquire(self):
        """The changes that one more acquisition brings."""
        outcomes = {}
        for channel, monitor in self.items():
            reading, monitor.readings = monitor.readings, monitor.readings + 1
            outcomes[channel] = Outcome(
                reading,
                3600.0 * reading,
                monitor.verdict,
                monitor.state,
                stretch=0.0,
                gain=monitor.gain,
            )
        events = judge(self.layout, self, outcomes, list(self.known.values()))
        self.known |= {event.finding.number: event.finding for event in events}
        return [event.change.value for event in events]
