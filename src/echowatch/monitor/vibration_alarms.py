"""From a vibration channel's outcomes to its findings: one for damage, and one for each fault."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from echowatch.monitor.alarm_ledger import GROWTH_TO_CALL
from echowatch.monitor.finding import AlarmEvent, Change, Finding
from echowatch.monitor.outcome import AlarmKind, Trouble
from echowatch.monitor.vibration import ModalOutcome
from echowatch.monitor.vibration_cause import Cause
from echowatch.monitor.vibration_trend import Step

_NINETY_FIVE = 1.96
_DOUBT = "; the thermometer may be the cause, so check it first"
_UNSIZED = "the modes have moved as no temperature explains; to size that, mend the thermometer"


def judge_modes(channel: str, outcome: ModalOutcome, known: Sequence[Finding]) -> list[AlarmEvent]:
    """`known` is every finding from modes that the sensor has had, on any of its channels."""
    numbers = count(max((finding.number for finding in known), default=-1) + 1)
    active = {each.kind: each for each in known if each.active and each.channel == channel}

    def opened(kind: AlarmKind, since: Step | Trouble | None = None) -> Finding:
        now = outcome.reading, outcome.time
        onset = (since.onset_reading, since.onset_time) if since else now
        return Finding(next(numbers), kind, channel, (channel,), *now, *onset)

    events = []
    steps = [(mode.step, mode.mode) for mode in outcome.modes if mode.step]
    over = [pair for pair in steps if pair[0].score > (outcome.threshold or 0)]
    damage = active.pop(AlarmKind.DAMAGE, None)
    if over:
        # A crack at a node of one mode moves only the others, so the surest large change leads.
        step, mode = max(over, key=lambda pair: abs(pair[0].size) - _NINETY_FIVE * pair[0].error)
        sized = _sized(damage or opened(AlarmKind.DAMAGE, step), step, mode)
        events += _damage(damage, sized, outcome.cause)
    elif outcome.cause is Cause.BOTH and damage is None:
        events.append(AlarmEvent(Change.RAISED, replace(opened(AlarmKind.DAMAGE), detail=_UNSIZED)))
    for trouble in outcome.troubles:
        if active.pop(trouble.kind, None) is None:
            fault = replace(opened(trouble.kind, trouble), detail=trouble.detail)
            events.append(AlarmEvent(Change.RAISED, fault))
    return events + [AlarmEvent(Change.CLEARED, replace(f, active=False)) for f in active.values()]


def _sized(finding: Finding, step: Step, mode: int) -> Finding:
    """The amplitude is the change of frequency, as a share of it."""
    size, stiffness = abs(step.size), abs((1 + step.size) ** 2 - 1)
    moved, way = ("fell", "less") if step.size < 0 else ("rose", "more")
    return replace(
        finding,
        detail=f"mode {mode} {moved} by {size:.1%} beyond the effect of temperature, "
        f"as with {stiffness:.1%} {way} stiffness",
        onset_reading=step.onset_reading,
        onset_time=step.onset_time,
        score=step.score,
        amplitude=size,
        amplitude_low=max(size - _NINETY_FIVE * step.error, 0.0),
        amplitude_high=size + _NINETY_FIVE * step.error,
        called_amplitude=finding.called_amplitude or size,
    )


def _damage(old: Finding | None, new: Finding, cause: Cause) -> list[AlarmEvent]:
    grew = (new.amplitude_low or 0) > GROWTH_TO_CALL * (new.called_amplitude or 0)
    # The doubt is about the change that last called, and stays until that is settled.
    if old is None or grew:
        doubted = cause is Cause.EITHER
    else:
        doubted = old.detail.endswith(_DOUBT) and cause is not Cause.STRUCTURE
    new = replace(new, detail=new.detail + _DOUBT) if doubted else new
    if old is None:
        return [AlarmEvent(Change.RAISED, new)]
    if grew:
        return [AlarmEvent(Change.GREW, replace(new, called_amplitude=new.amplitude))]
    return [AlarmEvent(Change.REFINED, new)] if new.detail != old.detail else []
