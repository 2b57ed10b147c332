"""Watch a channel's modal frequencies: lost stiffness moves them, beyond what heating explains."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from echowatch.acquisition import Samples, Setup
from echowatch.dsp.envelope import find_burst
from echowatch.errors import InputError
from echowatch.monitor.gate import Gate, first_sample
from echowatch.monitor.options import Options
from echowatch.monitor.outcome import AlarmKind, ChannelState, Trouble, Verdict
from echowatch.monitor.snapshot import Snapshot, flatten, rebuild
from echowatch.monitor.thermometer import plausible_c
from echowatch.monitor.threshold import Cadence, derive_threshold
from echowatch.monitor.troubles import Symptom, Watch, symptoms_of
from echowatch.monitor.vibration_baseline import Baseline, learn, match
from echowatch.monitor.vibration_cause import Cause, Inquiry
from echowatch.monitor.vibration_evidence import Seen
from echowatch.monitor.vibration_modes import Measured, Record, measure_modes
from echowatch.monitor.vibration_trend import Step, Trend

STATE_VERSION = 2
_UNMATCHED_FOR = 15

_NO_MODES = (AlarmKind.DEAD, "the record shows none of the structure's modes")
_UNMATCHED = (AlarmKind.UNUSABLE, "the record shows only steady tones, or modes that are not known")
_NO_TEMPERATURE = (AlarmKind.THERMOMETER, "with no temperature, heating would pass for damage")
_STUCK = (AlarmKind.THERMOMETER, "the temperature stays the same while the modes move")
_AT_ODDS = (AlarmKind.THERMOMETER, "the thermometer is at odds with the modes")


@dataclass(frozen=True)
class ModeReading:
    """One mode of one reading. `mode` counts from 1."""

    mode: int
    frequency_hz: float
    damping: float
    expected_hz: float | None = None
    step: Step | None = None


@dataclass(frozen=True)
class ModalOutcome:
    reading: int
    time: float
    verdict: Verdict
    state: ChannelState
    reason: str | None
    threshold: float | None
    order: int
    modes: tuple[ModeReading, ...]
    troubles: tuple[Trouble, ...]
    cause: Cause

    @property
    def peak_score(self) -> float | None:
        return max((mode.step.score for mode in self.modes if mode.step), default=None)


@dataclass
class _State:
    version: int = STATE_VERSION
    readings: int = 0
    burst_hz: float | None = None
    baselines: list[Baseline] = field(default_factory=list)
    trends: list[Trend] = field(default_factory=list)
    gate: Gate = field(default_factory=Gate)
    watch: Watch = field(default_factory=Watch)
    cadence: Cadence = field(default_factory=Cadence)
    inquiry: Inquiry | None = None


class ModalMonitor:
    """TVAR modes of a vibration channel or, with `waves`, TAR frequencies of a guided wave.

    Nearly all the work is in `measure`, which keeps no state and so may run in another process.
    """

    def __init__(
        self,
        options: Options,
        waves: bool = False,
        measure: Callable[[Record], Measured] = measure_modes,
    ) -> None:
        self._options, self._waves, self._measure = options, waves, measure
        self._state = _State()

    def snapshot(self) -> Snapshot:
        return flatten(self._state)

    def restore(self, snapshot: Snapshot) -> None:
        if snapshot.get("/version") != STATE_VERSION:
            raise InputError(f"the state of the modes is not of version {STATE_VERSION}")
        try:
            self._state = rebuild(_State, snapshot)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the state of the modes is damaged: {error}") from error

    def feed(
        self, samples: Samples, setup: Setup, time: float, temperature_c: float | None
    ) -> ModalOutcome:
        state = self._state
        reading, state.readings = state.readings, state.readings + 1
        state.cadence.note(time)
        temperature_c = plausible_c(temperature_c)
        samples = samples[first_sample(setup, self._options.gate_s) :] if self._waves else samples
        verdict = state.gate.refuse(samples, 0) if samples.size else Verdict.FLAT
        order, modes, symptoms = 0, list[ModeReading](), list[Symptom]()
        if verdict is None:
            measured = self._measure(
                Record(samples, setup.sample_rate_hz, self._burst(samples, setup))
            )
            order = measured.order
            verdict, modes, symptoms = self._take(measured, temperature_c, reading, time)
        symptoms = symptoms or symptoms_of(verdict, thermometer_agrees=True)
        state.watch.note(symptoms, verdict in (Verdict.BASELINE, Verdict.SCORED), reading, time)
        reason = state.watch.blinded_by
        working = ChannelState.MONITORING if state.trends else ChannelState.LEARNING
        condition = ChannelState.NOT_MONITORED if reason else working
        threshold, troubles = self._threshold(), state.watch.troubles
        cause = state.inquiry.cause if state.inquiry else Cause.NONE
        return ModalOutcome(
            reading,
            time,
            verdict,
            condition,
            reason,
            threshold,
            order,
            tuple(modes),
            troubles,
            cause,
        )

    def _burst(self, samples: Samples, setup: Setup) -> float | None:
        if self._waves and self._state.burst_hz is None:
            found_hz = setup.frequency_hz or find_burst(samples[None], setup.sample_rate_hz)[0]
            self._state.burst_hz = found_hz
        return self._state.burst_hz

    def _take(
        self, measured: Measured, temperature_c: float | None, reading: int, time: float
    ) -> tuple[Verdict, list[ModeReading], list[Symptom]]:
        if not len(measured.frequency_hz):
            return Verdict.NO_ECHO, [], [_NO_MODES]
        frequency_hz, damping = (
            each[~measured.tone] for each in (measured.frequency_hz, measured.damping)
        )
        pairs = zip(frequency_hz.tolist(), damping.tolist(), strict=True)
        found = [ModeReading(number, *pair) for number, pair in enumerate(pairs, start=1)]
        if not found:
            return self._unmatched()
        if temperature_c is None:
            return Verdict.HELD, found, [_NO_TEMPERATURE]
        if inquiry := self._state.inquiry:
            return self._score(inquiry, found, temperature_c, reading, time)
        self._learn(Baseline(temperature_c, frequency_hz))
        return Verdict.BASELINE, found, []

    def _unmatched(self) -> tuple[Verdict, list[ModeReading], list[Symptom]]:
        """A sound sensor gives a few such readings in a row by chance."""
        lasting = self._state.watch.unused_run >= _UNMATCHED_FOR
        return Verdict.HELD, [], [_UNMATCHED] if lasting else []

    def _learn(self, baseline: Baseline) -> None:
        state, wanted = self._state, self._options.baselines
        state.baselines = [*state.baselines[-2 * wanted :], baseline]
        if len(state.baselines) >= wanted and (trends := learn(state.baselines)):
            baselines_c = np.array([each.temperature_c for each in state.baselines])
            state.trends, state.baselines = trends, []
            state.inquiry = Inquiry.of(trends, baselines_c)

    def _score(
        self,
        inquiry: Inquiry,
        found: list[ModeReading],
        temperature_c: float,
        reading: int,
        time: float,
    ) -> tuple[Verdict, list[ModeReading], list[Symptom]]:
        state = self._state
        if not all(trend.reaches(temperature_c) for trend in state.trends):
            return Verdict.OUT_OF_RANGE, [], []
        expected_hz = [trend.expected_hz(temperature_c) for trend in state.trends]
        places = match(expected_hz, [mode.frequency_hz for mode in found])
        if not places:
            return self._unmatched()
        modes, threshold = [], self._threshold() or math.inf
        log_hz = np.full(len(state.trends), np.nan)
        for index, place in places.items():
            trend, mode, step = state.trends[index], found[place], None
            healthy_hz, log_hz[index] = trend.healthy_hz(temperature_c), math.log(mode.frequency_hz)
            if not inquiry.cause.blames_thermometer:
                trend.update(temperature_c, mode.frequency_hz, reading, time)
                step = trend.step(temperature_c, threshold)
            modes.append(ModeReading(index + 1, mode.frequency_hz, mode.damping, healthy_hz, step))
        trends = inquiry.note(Seen(temperature_c, log_hz), state.trends, threshold)
        undone, state.trends = trends is not state.trends, trends
        blamed = inquiry.cause.blames_thermometer
        symptoms = [_AT_ODDS] if blamed else []
        if inquiry.stuck and inquiry.cause not in (Cause.NONE, Cause.STRUCTURE):
            symptoms = [_STUCK]
        if undone or blamed or inquiry.cause is Cause.AWAITED:
            return Verdict.HELD, [replace(mode, step=None) for mode in modes], symptoms
        return Verdict.SCORED, modes, symptoms

    def _threshold(self) -> float | None:
        state, options = self._state, self._options
        if not state.trends:
            return None
        # A guided-wave channel's own threshold is set for its trace, not for these frequencies.
        chosen = None if self._waves else options.threshold
        budget = options.false_alarms_per_year
        return chosen or derive_threshold(budget, state.cadence.interval_s, len(state.trends))
