"""Admit raw traces to a channel: check them, settle its band, and gather its baselines."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from echowatch.acquisition import Samples, Setup
from echowatch.dsp.envelope import Band, find_burst
from echowatch.errors import InputError
from echowatch.monitor.gate import (
    FEWEST_SAMPLES_PER_CYCLE,
    USUAL_CYCLES,
    Gate,
    check_setup,
    first_sample,
    same_setup,
    unusable,
)
from echowatch.monitor.options import FEWEST_BASELINES
from echowatch.monitor.outcome import Axis, Verdict
from echowatch.monitor.reading import Reading
from echowatch.monitor.thermometer import plausible_c


@dataclass(slots=True)
class Intake:
    setup: Setup
    gate_s: float | None
    length: int = 0
    band: Band | None = None
    problem: str | None = None
    baselines: list[Reading] = field(default_factory=list)
    settled: bool = False
    mismatches: int = 0
    gate: Gate = field(default_factory=Gate)

    @classmethod
    def start(cls, setup: Setup, gate_s: float | None) -> Intake:
        check_setup(setup)
        return cls(setup, gate_s)

    @property
    def axis(self) -> Axis:
        band, speed = self.band, self.setup.wave_speed_m_s
        assert band is not None
        return Axis(band.first_s, band.step_s, band.cells, band.frequency_hz, band.burst_s, speed)

    def admit(
        self,
        raw: ArrayLike,
        number: int,
        time: float,
        temperature_c: float | None,
        setup: Setup | None,
    ) -> Reading | Verdict:
        # A copy is aligned and writable, so the kernels are compiled for one kind of array.
        samples = np.array(raw, np.float32)
        refusal = self._mismatch(samples, setup or self.setup)
        if refusal is None:
            first = self.band.first if self.band else first_sample(self.setup, self.gate_s)
            refusal = self.gate.refuse(samples, min(first, samples.size - 1))
        if refusal is not None:
            return refusal
        values = self.band.envelope(samples) if self.band else samples
        return Reading(number, time, plausible_c(temperature_c), values)

    def collect(self, reading: Reading, wanted: int) -> list[Reading] | None:
        """Keep a baseline, and hand them all over once there are enough."""
        self.baselines.append(reading)
        if self.band is None and len(self.baselines) == FEWEST_BASELINES:
            self._settle_band()
        if len(self.baselines) < wanted:
            return None
        baselines, self.baselines, self.settled = self.baselines, [], True
        return baselines

    def _mismatch(self, samples: Samples, setup: Setup) -> Verdict | None:
        if samples.ndim != 1 or samples.size < 2:
            return Verdict.WRONG_LENGTH
        self.length = self.length or samples.size
        alike = setup is self.setup or same_setup(self.setup, setup)
        if alike and samples.size == self.length:
            self.mismatches = 0
            speed = setup.wave_speed_m_s
            if speed != self.setup.wave_speed_m_s and speed and 0 < speed < math.inf:
                self.setup = replace(self.setup, wave_speed_m_s=speed)
            return None
        self.mismatches += 1
        # While learning, it may be the first readings that were wrong.
        if not self.settled and self.mismatches > min(len(self.baselines), FEWEST_BASELINES):
            try:
                check_setup(setup)
            except InputError:
                return Verdict.WRONG_SETUP
            self.setup, self.length, self.mismatches = setup, samples.size, 0
            self.band, self.baselines = None, []
            return None
        return Verdict.WRONG_LENGTH if alike else Verdict.WRONG_SETUP

    def _settle_band(self) -> None:
        setup, rate_hz = self.setup, self.setup.sample_rate_hz
        frequency_hz, cycles = setup.frequency_hz, setup.cycles
        if frequency_hz is None or cycles is None:
            first = min(first_sample(setup, self.gate_s), self.length - 1)
            traces = np.array([reading.values[first:] for reading in self.baselines])
            found_hz, found_cycles = find_burst(traces, rate_hz)
            agrees = frequency_hz is None or abs(found_hz / frequency_hz - 1) < 0.2
            frequency_hz = frequency_hz or min(found_hz, rate_hz / FEWEST_SAMPLES_PER_CYCLE)
            cycles = cycles or (found_cycles if agrees else USUAL_CYCLES)
        first = first_sample(replace(setup, frequency_hz=frequency_hz, cycles=cycles), self.gate_s)
        band = Band(rate_hz, frequency_hz, cycles, setup.start_s, first, self.length)
        self.problem = unusable(band)
        if self.problem:
            self.baselines = []
            return
        self.band = band
        for reading in self.baselines:
            reading.values = band.envelope(reading.values)
