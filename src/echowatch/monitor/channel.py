"""The monitor of one channel: feed it a reading, get the outcome."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echowatch.acquisition import Setup
from echowatch.dsp.arrays import Singles, power, to_complex
from echowatch.dsp.threads import one_thread
from echowatch.errors import InputError
from echowatch.monitor import published
from echowatch.monitor.commissioning import commission
from echowatch.monitor.detector import Detector
from echowatch.monitor.forgetting import make_room
from echowatch.monitor.indications import Tracker
from echowatch.monitor.intake import Intake
from echowatch.monitor.options import Method, Options
from echowatch.monitor.outcome import (
    Axis,
    ChannelState,
    Indication,
    Outcome,
    Portrait,
    Trouble,
    Verdict,
)
from echowatch.monitor.portrait import percent_per_amplitude, portray
from echowatch.monitor.published import PublishedDetector
from echowatch.monitor.reading import Evidence, Reading, Scored
from echowatch.monitor.snapshot import Snapshot, flatten, rebuild
from echowatch.monitor.threshold import HOUR_S, YEAR_S, Cadence, derive_threshold
from echowatch.monitor.troubles import Watch, symptoms_of

STATE_VERSION = 6


@dataclass(slots=True)
class Watching:
    """What exists once the baseline is learnt."""

    detector: Detector | PublishedDetector
    tracker: Tracker


@dataclass(slots=True)
class State:
    intake: Intake
    version: int = STATE_VERSION
    readings: int = 0
    cadence: Cadence = field(default_factory=Cadence)
    watch: Watch = field(default_factory=Watch)
    watching: Watching | None = None


class Monitor:
    """Learns a channel's baseline from its first readings, then scores every later one.

    The outcomes depend on the readings and their order alone.
    """

    def __init__(self, setup: Setup, options: Options | None = None) -> None:
        self.options = options or Options()
        self._state = State(Intake.start(setup, self.options.gate_s))
        # Each is worked out once for a reading.
        self._indications: tuple[Indication, ...] | None = None
        self._threshold: float | None = None

    def feed(
        self,
        samples: ArrayLike,
        time: float | None = None,
        temperature_c: float | None = None,
        setup: Setup | None = None,
    ) -> Outcome:
        """Take the next reading. `time` is in Unix seconds; without it, readings are hourly."""
        state = self._state
        number, state.readings = state.readings, state.readings + 1
        time = float(time) if time is not None and math.isfinite(time) else number * HOUR_S
        state.cadence.note(time)
        self._indications = self._threshold = None

        result: Reading | Scored | Verdict
        result = state.intake.admit(samples, number, time, temperature_c, setup)
        if isinstance(result, Reading):
            watching = state.watching
            result = self._watch(watching, result) if watching else self._learn(result)
        self._note_troubles(result, number, time)
        return self._outcome(result, number, time)

    def _learn(self, reading: Reading) -> Verdict:
        intake = self._state.intake
        baselines = intake.collect(reading, self.options.baselines)
        if baselines and intake.band:
            band, method = intake.band, self.options.method
            with one_thread():
                detector = (
                    commission(band, baselines)
                    if method == Method.DEFAULT
                    else PublishedDetector.from_baselines(band, baselines, method == Method.OBS)
                )
            self._state.watching = Watching(detector, Tracker.empty(band.cells, band.burst_cells))
        return Verdict.BASELINE

    def _watch(self, watching: Watching, reading: Reading) -> Scored | Verdict:
        detector, tracker = watching.detector, watching.tracker
        if isinstance(detector, Detector):
            make_room(detector, tracker)
        scored = detector.observe(reading, tracker)
        if isinstance(scored, Verdict):
            return scored
        threshold = self._threshold_of(detector)
        if not tracker.tracks and detector.peak_score < threshold:
            return scored
        evidence = detector.evidence()
        due = tracker.measure(reading, scored, evidence)
        if not due and tracker.strongest_new(evidence, threshold) < 0:
            return scored
        if isinstance(detector, Detector):
            _review(detector, tracker, reading, evidence, threshold)
        else:
            tracker.review(reading, evidence, threshold)
        return scored

    def _note_troubles(self, result: Scored | Verdict, number: int, time: float) -> None:
        watching = self._state.watching
        detector = watching and watching.detector
        agrees = not isinstance(detector, Detector) or detector.assessor.thermometer_agrees
        used = isinstance(result, Scored) or result is Verdict.BASELINE
        self._state.watch.note(symptoms_of(result, agrees), used, number, time)

    def _outcome(self, result: Scored | Verdict, number: int, time: float) -> Outcome:
        verdict = result if isinstance(result, Verdict) else Verdict.SCORED
        outcome = Outcome(number, time, verdict, self.state, self.reason, self.threshold)
        outcome.indications, outcome.troubles = self.indications, self.troubles
        if isinstance(result, Scored) and (watching := self._state.watching):
            outcome.score, outcome.peak_score = (
                watching.detector.score,
                watching.detector.peak_score,
            )
            outcome.residual = to_complex(result.residual)
            outcome.stretch, outcome.gain = result.stretch, result.gain
        return outcome

    def _threshold_of(self, detector: Detector | PublishedDetector) -> float:
        if self.options.threshold is not None:
            return self.options.threshold
        if isinstance(detector, PublishedDetector):
            return published.THRESHOLD
        if self._threshold is None:
            budget, interval_s = self.options.false_alarms_per_year, self._state.cadence.interval_s
            looks = detector.assessor.looks
            self._threshold = derive_threshold(budget, interval_s, looks, discounted=True)
        return self._threshold

    @property
    def readings(self) -> int:
        return self._state.readings

    @property
    def state(self) -> ChannelState:
        if self.reason:
            return ChannelState.NOT_MONITORED
        return ChannelState.MONITORING if self._state.watching else ChannelState.LEARNING

    @property
    def reason(self) -> str | None:
        """Why the channel is not monitored."""
        return self._state.intake.problem or self._state.watch.blinded_by

    @property
    def threshold(self) -> float | None:
        watching = self._state.watching
        return self._threshold_of(watching.detector) if watching else None

    @property
    def troubles(self) -> tuple[Trouble, ...]:
        return self._state.watch.troubles

    @property
    def axis(self) -> Axis | None:
        return self._state.intake.axis if self._state.watching else None

    @property
    def indications(self) -> tuple[Indication, ...]:
        if self._indications is None:
            self._indications = self._describe()
        return self._indications

    def _describe(self) -> tuple[Indication, ...]:
        watching = self._state.watching
        if not watching or not watching.tracker.tracks:
            return ()
        axis, echo = self._state.intake.axis, self.options.reference_echo
        per_year = YEAR_S / self._state.cadence.interval_s
        found = [track.describe(axis, per_year) for track in watching.tracker.tracks]
        if echo is None:
            return tuple(found)
        baseline = np.sqrt(power(watching.detector.baseline()))
        scales = [percent_per_amplitude(echo, axis, baseline, one.distance_m) for one in found]
        return tuple(
            replace(one, cross_section_percent=scale and scale * one.amplitude)
            for one, scale in zip(found, scales, strict=True)
        )

    @property
    def score(self) -> Singles | None:
        """The latest score at each cell."""
        watching = self._state.watching
        return watching.detector.score if watching else None

    def change(self) -> NDArray[np.complex64] | None:
        """The step that best explains each cell's score, as a complex envelope."""
        evidence = self._evidence()
        return to_complex(evidence.steps()) if evidence else None

    def step(self, onset_time: float) -> tuple[NDArray[np.complex64], Singles] | None:
        """Every cell's step from the onset nearest a time, and its standard error per component."""
        evidence = self._evidence()
        if not evidence or not evidence.bank.count:
            return None
        step, error = evidence.step_from(onset_time)
        return to_complex(step), error

    def portrait(self) -> Portrait | None:
        watching = self._state.watching
        if not watching:
            return None
        axis, detector = self._state.intake.axis, watching.detector
        return portray(axis, detector, self._threshold_of(detector), watching.tracker.allowance)

    def _evidence(self) -> Evidence | None:
        watching = self._state.watching
        return watching.detector.evidence() if watching else None

    def snapshot(self) -> Snapshot:
        """Named arrays and plain fields, from which `restore` continues exactly."""
        return flatten(self._state)

    @classmethod
    def restore(cls, setup: Setup, options: Options, snapshot: Snapshot) -> Monitor:
        """The threshold, the budget and the reference echo may differ from the snapshot's."""
        monitor = cls(setup, options)
        if (version := snapshot.get("/version")) != STATE_VERSION:
            raise InputError(f"the snapshot has format {version!r}, not {STATE_VERSION}")
        try:
            monitor._state = rebuild(State, snapshot)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the snapshot is damaged: {error!r}") from error
        return monitor


def _review(
    detector: Detector, tracker: Tracker, reading: Reading, evidence: Evidence, threshold: float
) -> None:
    """With a baseline that learns, indications and the baseline must allow for each other."""
    tracker.shade(evidence, detector.baseline())
    changed = None
    if (cell := tracker.strongest_new(evidence, threshold)) >= 0:
        changed = detector.regauge(cell, tracker.masked, threshold)
        tracker.rebase(evidence := detector.evidence())
    row = tracker.review(reading, evidence, threshold, changed)
    if cell >= 0 or row >= 0:
        detector.note_damage(tracker)
    if row >= 0:
        detector.accept_step(row, tracker.masked)
        tracker.rebase(detector.evidence())
