"""Tell faults of the sensor from changes in the structure."""

from dataclasses import dataclass, field

from echowatch.monitor.outcome import AlarmKind, Trouble, Verdict
from echowatch.monitor.reading import Scored

_CLEARS_AFTER = 5
_WEAK_GAIN = 0.5
# How many readings in a row must show each fault. Instruments do repeat a trace now and then.
_LASTS = dict.fromkeys(AlarmKind, 5) | {AlarmKind.FROZEN: 8, AlarmKind.THERMOMETER: 12}

Symptom = tuple[AlarmKind, str]
_AT_ODDS = (AlarmKind.THERMOMETER, "the thermometer is at odds with the waveform")
_OF_VERDICT: dict[Verdict, Symptom] = {
    Verdict.FLAT: (AlarmKind.DEAD, "the trace is flat"),
    Verdict.NO_ECHO: (AlarmKind.DEAD, "the trace has lost its echoes"),
    Verdict.NOISY: (AlarmKind.UNUSABLE, "the noise is over ten times the baseline's"),
    Verdict.REPEAT: (AlarmKind.FROZEN, "the instrument repeats the same trace"),
    Verdict.CLIPPED: (AlarmKind.CLIPPED, "the trace is clipped; lower the gain, or set gate_s"),
    Verdict.NOT_FINITE: (
        AlarmKind.UNUSABLE,
        "the trace holds values that are not finite, or absurdly large",
    ),
    Verdict.WRONG_LENGTH: (AlarmKind.UNUSABLE, "the trace's length has changed; rebaseline"),
    Verdict.WRONG_SETUP: (
        AlarmKind.UNUSABLE,
        "the sample rate, burst or trigger has changed; rebaseline",
    ),
    Verdict.OUT_OF_RANGE: (AlarmKind.UNUSABLE, "the temperature is outside the baseline's range"),
}


def symptoms_of(result: Scored | Verdict, thermometer_agrees: bool) -> list[Symptom]:
    if isinstance(result, Verdict):
        return [_OF_VERDICT[result]] if result in _OF_VERDICT else []
    symptoms = []
    if result.gain < _WEAK_GAIN:
        symptoms.append((AlarmKind.COUPLING, "the echoes have fallen to under half their size"))
    if not thermometer_agrees:
        symptoms.append(_AT_ODDS)
    return symptoms


@dataclass(slots=True)
class Suspicion:
    kind: AlarmKind
    detail: str
    onset_reading: int
    onset_time: float
    shown: int = 0
    absent: int = 0


@dataclass(slots=True)
class Watch:
    """A fault must persist to be raised, and stay away to be cleared."""

    suspicions: list[Suspicion] = field(default_factory=list)
    unused_run: int = 0

    def note(self, symptoms: list[Symptom], used: bool, reading: int, time: float) -> None:
        """`used` says that the reading was fit for the baseline or for scoring."""
        self.unused_run = 0 if used else self.unused_run + 1
        if not symptoms and not self.suspicions:
            return
        details = dict(symptoms)
        known = {suspicion.kind for suspicion in self.suspicions}
        self.suspicions += [Suspicion(k, d, reading, time) for k, d in symptoms if k not in known]
        for suspicion in self.suspicions:
            if suspicion.kind in details:
                suspicion.shown, suspicion.absent = suspicion.shown + 1, 0
                suspicion.detail = details[suspicion.kind]
            else:
                suspicion.absent += used
        self.suspicions = [
            s for s in self.suspicions if s.absent < (_CLEARS_AFTER if _raised(s) else 1)
        ]

    @property
    def troubles(self) -> tuple[Trouble, ...]:
        if not self.suspicions:
            return ()
        return tuple(
            [
                Trouble(s.kind, s.onset_reading, s.onset_time, s.detail)
                for s in self.suspicions
                if _raised(s)
            ]
        )

    @property
    def blinded_by(self) -> str | None:
        """Why nothing has been scored lately, if so."""
        if self.unused_run < _CLEARS_AFTER:
            return None
        return next((s.detail for s in self.suspicions if _raised(s) and not s.absent), None)


def _raised(suspicion: Suspicion) -> bool:
    return suspicion.shown >= _LASTS[suspicion.kind]
