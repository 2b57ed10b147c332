"""The fleet as an operator reads it: by sensor, and worst first."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from echowatch.monitor.outcome import ChannelState
from echowatch.store.alarms_model import Alarm, State
from echowatch.store.views import ChannelStatus
from echowatch.study.report.words import count


@dataclass(frozen=True, slots=True)
class Sensor:
    id: int
    site: str
    name: str
    channels: Sequence[ChannelStatus]
    alarms: Sequence[Alarm]  # The open ones, worst first.

    @property
    def loudest(self) -> ChannelStatus:
        return max(self.channels, key=_level)

    @property
    def latest(self) -> ChannelStatus:
        return max(self.channels, key=lambda channel: channel.last_received_at or 0)

    @property
    def weakest(self) -> ChannelStatus:
        return min(self.channels, key=_state_rank)

    @property
    def worst_first(self) -> list[ChannelStatus]:
        """Those that are equally well stay in the order that the instrument sends them."""
        return sorted(self.channels, key=lambda c: (_state_rank(c) > 0, _level(c) < 1, c.id))

    def tone(self, channel: ChannelStatus) -> str:
        """A high score is no sign of damage on a channel that is at fault."""
        faults = [alarm.finding for alarm in self.alarms if alarm.finding and not alarm.latches]
        return "fault" if any(channel.channel in fault.channels for fault in faults) else "damage"

    @property
    def alarms_by_kind(self) -> list[list[Alarm]]:
        kinds = dict.fromkeys(alarm.kind for alarm in self.alarms)
        return [[alarm for alarm in self.alarms if alarm.kind == kind] for kind in kinds]

    @property
    def rank(self) -> tuple[int, int]:
        return min(map(_alarm_rank, self.alarms), default=_NO_ALARM), _state_rank(self.weakest)


_NO_ALARM = 2 * len(State)


def _alarm_rank(alarm: Alarm) -> int:
    return list(State).index(alarm.state) + (0 if alarm.latches else len(State))


def _level(channel: ChannelStatus) -> float:
    if channel.state != ChannelState.MONITORING or not channel.threshold:
        return -1
    return (channel.peak_score or 0) / channel.threshold


def _state_rank(channel: ChannelStatus) -> int:
    ranks: dict[str, int] = {ChannelState.LEARNING: 1, ChannelState.MONITORING: 2}
    return ranks.get(channel.state, 0)


def by_sensor(channels: Sequence[ChannelStatus], alarms: Sequence[Alarm]) -> list[Sensor]:
    """Sensors that are equally well stay in name order, so rows do not jump with the noise."""
    theirs = defaultdict(list)
    for alarm in alarms:
        theirs[alarm.site, alarm.sensor].append(alarm)
    sensors = [
        Sensor(id_, site, name, list(own), theirs[site, name])
        for (id_, site, name), own in groupby(channels, lambda c: (c.sensor_id, c.site, c.sensor))
    ]
    return sorted(sensors, key=lambda sensor: sensor.rank)


def headline(channels: Sequence[ChannelStatus], alarms: Sequence[Alarm]) -> str:
    """It never says that all is well unless every channel is being watched."""
    raised = [alarm for alarm in alarms if alarm.state is State.RAISED]
    states = Counter(channel.state for channel in channels)
    if raised:
        noun = "damage alarm" if all(alarm.latches for alarm in raised) else "alarm"
        return f"{count(len(raised), noun)} {'needs' if len(raised) == 1 else 'need'} attention"
    if alarms:
        return f"{count(len(alarms), 'open alarm')}, none new"
    if unwatched := states[ChannelState.NOT_MONITORED]:
        return f"No alarms, but {count(unwatched, 'channel')} not monitored"
    if learning := states[ChannelState.LEARNING]:
        return f"No alarms, and {count(learning, 'channel')} still learning"
    return "No alarms" if channels else "Waiting for the first sensor"
