"""When evidence opens, refines, repeats or clears a finding, whatever the kind of sensor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from echowatch.monitor.channel import Monitor
from echowatch.monitor.finding import AlarmEvent, Change, Finding
from echowatch.monitor.outcome import AlarmKind, Indication, Trouble

# Damage calls again when it is surely this many times the size at which it last called.
GROWTH_TO_CALL = 1.5


@dataclass(frozen=True, slots=True)
class Sighting:
    """One channel's indication, `age` readings after it first showed."""

    channel: str
    indication: Indication
    age: int
    burst_s: float


@dataclass(frozen=True, slots=True)
class Place:
    distance_m: float | None = None
    clock_hour: float | None = None
    x_m: float | None = None
    y_m: float | None = None
    landmark: str | None = None


@dataclass(frozen=True, slots=True)
class SensorFault:
    """One cause of trouble, on all the channels that show it."""

    trouble: Trouble
    channels: tuple[str, ...]
    place: Place = Place()


def sightings_of(monitors: Mapping[str, Monitor]) -> list[Sighting]:
    return [
        Sighting(channel, indication, monitor.readings - 1 - indication.first_reading, axis.burst_s)
        for channel, monitor in monitors.items()
        if monitor.indications and (axis := monitor.axis)
        for indication in monitor.indications
    ]


def own_trouble(monitor: Monitor) -> Trouble | None:
    """A fault that spoils the channel's traces, as a bad thermometer does not."""
    return next((t for t in monitor.troubles if t.kind is not AlarmKind.THERMOMETER), None)


class Ledger:
    """Collects the events of one acquisition."""

    def __init__(
        self, monitors: Mapping[str, Monitor], known: Sequence[Finding], time: float
    ) -> None:
        self._monitors, self._time = monitors, time
        self._next = max((finding.number for finding in known), default=-1) + 1
        self.damage = [f for f in known if f.active and f.kind is AlarmKind.DAMAGE]
        self.faults = [f for f in known if f.active and f.kind is not AlarmKind.DAMAGE]
        self.events: list[AlarmEvent] = []

    def lead(self, old: Finding | None, sightings: Sequence[Sighting]) -> Sighting:
        """Whose size counts: the first in order, and that channel's for as long as it works."""
        working = [s for s in sightings if not own_trouble(self._monitors[s.channel])] or sightings
        return next((s for s in working if old and s.channel == old.channel), working[0])

    def report_damage(
        self, old: Finding | None, sightings: Sequence[Sighting], place: Place, detail: str = ""
    ) -> None:
        lead = self.lead(old, sightings)
        seen = lead.indication
        channels = tuple(sorted({s.channel for s in sightings} | set(old.channels if old else ())))
        new = replace(
            _placed(old or self._open(AlarmKind.DAMAGE, lead.channel, seen), place),
            channel=lead.channel,
            channels=channels,
            detail=detail,
            onset_reading=seen.onset_reading,
            onset_time=seen.onset_time,
            arrival_s=seen.arrival_s,
            score=seen.score,
            amplitude=seen.amplitude,
            amplitude_low=seen.amplitude_low,
            amplitude_high=seen.amplitude_high,
            called_amplitude=_called_amplitude(old, lead),
            sigmas=seen.sigmas,
            growth_per_year=seen.growth_per_year,
            cross_section_percent=seen.cross_section_percent,
        )
        if old is None:
            self.events.append(AlarmEvent(Change.RAISED, new))
        elif seen.amplitude_low > GROWTH_TO_CALL * (new.called_amplitude or 0):
            self.events.append(
                AlarmEvent(Change.GREW, replace(new, called_amplitude=seen.amplitude))
            )
        elif _worth_a_write(old, new, lead.burst_s):
            self.events.append(AlarmEvent(Change.REFINED, new))

    def report_faults(self, faults: Sequence[SensorFault]) -> None:
        """Give all that are present now: the findings that match none of them clear."""
        unmatched = list(self.faults)
        for fault in faults:
            old = next((finding for finding in unmatched if _same_fault(finding, fault)), None)
            trouble = fault.trouble
            new = replace(
                _placed(old or self._open(trouble.kind, fault.channels[0], trouble), fault.place),
                channels=fault.channels,
                detail=trouble.detail,
            )
            if old is None:
                self.events.append(AlarmEvent(Change.RAISED, new))
                continue
            unmatched.remove(old)
            if (old.channels, old.landmark) != (new.channels, new.landmark):
                self.events.append(AlarmEvent(Change.REFINED, new))
        self.events += [AlarmEvent(Change.CLEARED, replace(f, active=False)) for f in unmatched]

    def _open(self, kind: AlarmKind, channel: str, since: Indication | Trouble) -> Finding:
        number, self._next = self._next, self._next + 1
        reading = self._monitors[channel].readings - 1
        return Finding(
            number, kind, channel, (), reading, self._time, since.onset_reading, since.onset_time
        )


def _placed(finding: Finding, place: Place) -> Finding:
    return replace(
        finding,
        distance_m=place.distance_m,
        clock_hour=place.clock_hour,
        x_m=place.x_m,
        y_m=place.y_m,
        landmark=place.landmark,
    )


def _called_amplitude(old: Finding | None, lead: Sighting) -> float:
    if not (old and old.called_amplitude and old.amplitude):
        return lead.indication.amplitude
    if lead.channel == old.channel:
        return old.called_amplitude
    # Channels differ in gain, so only the growth so far carries over to another.
    return lead.indication.amplitude * old.called_amplitude / old.amplitude


def _same_fault(finding: Finding, fault: SensorFault) -> bool:
    if finding.landmark:
        return finding.landmark == fault.place.landmark
    return finding.kind is fault.trouble.kind and not set(finding.channels).isdisjoint(
        fault.channels
    )


def _worth_a_write(old: Finding, new: Finding, burst_s: float) -> bool:
    def moved(before: float | None, after: float | None, by: float) -> bool:
        return before != after if before is None or after is None else abs(after - before) > by

    def width(finding: Finding) -> float:
        return (finding.amplitude_high or 0) - (finding.amplitude_low or 0)

    def words(finding: Finding) -> tuple[object, ...]:
        return finding.channel, finding.channels, finding.landmark, finding.detail

    return (
        words(old) != words(new)
        or moved(old.amplitude, new.amplitude, max(0.1 * (old.amplitude or 0), width(new) / 4))
        or width(new) < width(old) / 2
        or moved(old.arrival_s, new.arrival_s, burst_s / 10)
        or (old.growth_per_year is None) != (new.growth_per_year is None)
        or (old.clock_hour, old.x_m, old.y_m) != (new.clock_hour, new.x_m, new.y_m)
    )
