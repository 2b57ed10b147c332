"""The words for an alarm, shared by messages, pages and the command line."""

from datetime import UTC, datetime

from echowatch.monitor.finding import Finding
from echowatch.monitor.outcome import AlarmKind
from echowatch.store.alarms_model import SILENCE, Alarm, State

KIND_NAMES: dict[str, str] = {
    AlarmKind.DAMAGE: "Damage",
    AlarmKind.DEAD: "Dead sensor",
    AlarmKind.FROZEN: "Frozen instrument",
    AlarmKind.CLIPPED: "Clipped signal",
    AlarmKind.COUPLING: "Lost coupling",
    AlarmKind.THERMOMETER: "Thermometer fault",
    AlarmKind.UNUSABLE: "Unusable readings",
    SILENCE: "Silence",
}


def kind_name(alarm: Alarm) -> str:
    return KIND_NAMES.get(alarm.kind, alarm.kind.capitalize())


def headline(alarm: Alarm) -> str:
    place = where(alarm.finding)
    return f"{kind_name(alarm)} at {alarm.site}/{alarm.sensor}" + (f", {place}" if place else "")


def facts(alarm: Alarm) -> list[str]:
    known = {
        "Sensor": source(alarm),
        "Where": where(alarm.finding),
        "Size": size(alarm),
        "Since": moment(alarm.onset_at),
        "Detail": alarm.detail,
        "State": status(alarm),
    }
    return [f"{name}: {text}" for name, text in known.items() if text]


def source(alarm: Alarm) -> str:
    return f"{alarm.site}/{alarm.sensor}" + (f", channel {alarm.channel}" if alarm.channel else "")


def status(alarm: Alarm) -> str:
    if alarm.state is State.SHELVED and alarm.shelved_until:
        return f"shelved until {moment(alarm.shelved_until)}"
    return alarm.state


def where(found: Finding | None) -> str:
    """The place within the sensor's reach, as far as it is known."""
    if found is None:
        return ""
    if found.landmark and found.kind is not AlarmKind.DAMAGE:
        return found.landmark  # The disc that is at fault.
    parts = []
    if found.x_m is not None and found.y_m is not None:
        parts.append(f"x {found.x_m * 1e3:.0f} mm, y {found.y_m * 1e3:.0f} mm")
    elif found.distance_m is not None:
        parts.append(f"{found.distance_m:.2f} m")
    elif found.arrival_s is not None:
        parts.append(f"{found.arrival_s * 1e6:.0f} µs into the trace")
    if found.clock_hour is not None:
        parts.append(clock_position(found.clock_hour))
    if found.landmark:
        parts.append(f"near {found.landmark}")
    return ", ".join(parts)


def clock_position(hour: float) -> str:
    return f"{round(hour) % 12 or 12} o'clock"


def is_modal(found: Finding) -> bool:
    """A change in a mode has no place, and its amplitude is a share of the frequency."""
    return found.amplitude is not None and not where(found)


def size(alarm: Alarm) -> str:
    if (found := alarm.finding) is None:
        return ""
    parts = []
    if found.cross_section_percent is not None:
        parts.append(f"{found.cross_section_percent:.1f}% of the cross-section")
    if found.sigmas is not None:
        parts.append(f"{found.sigmas:.1f} times the noise")
    if found.amplitude is not None:
        name, style = ("frequency change", ".1%") if is_modal(found) else ("amplitude", ".3g")
        parts.append(f"{name} {found.amplitude:{style}}")
        if found.amplitude_low is not None and found.amplitude_high is not None:
            parts[-1] += f" ({found.amplitude_low:{style}} to {found.amplitude_high:{style}})"
    return ", ".join(parts)


def first_impression(alarm: Alarm) -> str:
    """For the audit trail, since later readings overwrite the alarm's own figures."""
    place = where(alarm.finding)
    return " ".join(
        map(sentence, filter(None, [place and f"at {place}", size(alarm), alarm.detail]))
    )


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].rstrip(".") + "." if text else ""


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def duration(seconds: float) -> str:
    for unit, unit_s in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:.0f} {unit}"
    return f"{seconds:.0f} s"


def one_line(text: str) -> str:
    """Control characters in a name could forge a line or a mail header, or drive a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
