"""One channel's electronics: drift, jitter, noise, interference and faults."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from echowatch.acquisition import Samples
from echowatch.simulate.conditions import DRIFT_READINGS, Conditions, Fault, FaultKind
from echowatch.simulate.spectra import Channel, Floats, Spectra, turn

Readings = NDArray[np.int64]
Flags = NDArray[np.bool_]

GROUP_READINGS = 5
WANDER_READINGS = 500


class Instrument:
    """Records consecutive blocks of readings. Faults and defects leave its random draws alone."""

    def __init__(
        self, channel: Channel, conditions: Conditions, faults: Sequence[Fault], rng: Generator
    ) -> None:
        self._channel, self._band, self._conditions = channel, channel.band, conditions
        self._faults = [f for f in faults if f.channels is None or channel.name in f.channels]
        self._rng, gain_rng, phase_rng, self._slow_rng, self._burst_rng = rng.spawn(5)
        self._gain = _drift(conditions.gain_drift, gain_rng)
        self._phase = _drift(math.radians(conditions.phase_drift_deg), phase_rng)
        self._noise_shape = channel.noise * self._band.noise_shape()
        self._grouped, self._wander = self._normals(self._slow_rng, 2)
        self._last = np.zeros(self._band.samples, np.float32)

    def record(
        self, readings: Readings, temperatures_c: Floats, interfered: Flags, repeated: Flags
    ) -> Samples:
        spectra = self._channel.spectra(readings, temperatures_c)
        spectra *= self._drift_and_jitter(len(readings))
        for fault in self._of_kind(FaultKind.COUPLING):
            spectra *= self._loosened(fault, readings)
        spectra[self._during(FaultKind.DISCONNECTED, readings)] = 0
        traces = self._band.traces(spectra + self._noise(len(readings)))
        for row in np.flatnonzero(interfered):
            traces[row] += self._interference()
        self._saturate(traces, readings)
        traces[self._during(FaultKind.DEAD, readings)] = 0
        for row in np.flatnonzero(repeated | self._during(FaultKind.FROZEN, readings)):
            traces[row] = traces[row - 1] if row else self._last
        self._last = traces[-1].copy()
        return traces

    def _drift_and_jitter(self, count: int) -> Spectra:
        gain = np.exp(np.fromiter(self._gain, np.float32, count))
        phase = np.fromiter(self._phase, np.float32, count)
        delay_s = self._rng.normal(0, self._conditions.jitter_samples, count)
        lag = np.outer(delay_s / self._band.sample_rate_hz, self._band.omega).astype(np.float32)
        return turn(phase[:, None] - lag) * gain[:, None]

    def _loosened(self, fault: Fault, readings: Readings) -> Spectra:
        """A failing bond passes less, later, and less still at high frequencies."""
        loss = math.log(fault.remaining) * (1 + 0.3j) * (1 + 0.5 * self._band.detuning)
        return np.asarray(np.exp(np.outer(fault.progress(readings), loss)), np.complex64)

    def _noise(self, count: int) -> Spectra:
        noise = self._normals(self._rng, count)
        grouped, wander = self._conditions.grouped_sigmas, self._conditions.wander_sigmas
        if grouped or wander:
            kept = math.exp(-1 / WANDER_READINGS)
            for row in noise:
                step, fresh = self._normals(self._slow_rng, 2)
                if self._slow_rng.random() < 1 / GROUP_READINGS:
                    self._grouped = fresh
                self._wander = kept * self._wander + math.sqrt(1 - kept**2) * step
                row += grouped * self._grouped + wander * self._wander
        return np.asarray(noise * self._noise_shape, np.complex64)

    def _normals(self, rng: Generator, count: int) -> Spectra:
        return rng.standard_normal((count, 2 * len(self._band.hz)), np.float32).view(np.complex64)

    def _interference(self) -> Floats:
        """A burst in or near the band, of 3 to 300 sigmas and half to ten tonebursts long."""
        band, uniform = self._band, self._burst_rng.uniform
        times_s = (np.arange(band.samples) - uniform(0, band.samples)) / band.sample_rate_hz
        envelope = np.exp(-((4 * times_s / (band.burst_s * 0.5 * 20 ** uniform())) ** 2))
        carrier = np.cos(math.tau * (band.frequency_hz * uniform(0.8, 1.2) * times_s + uniform()))
        return np.asarray(self._channel.noise * 3 * 100 ** uniform() * envelope * carrier)

    def _saturate(self, traces: Samples, readings: Readings) -> None:
        for fault in self._of_kind(FaultKind.CLIPPED):
            for row in np.flatnonzero(fault.progress(readings)):
                rail = fault.remaining * np.abs(traces[row]).max()
                traces[row] = traces[row].clip(-rail, rail)

    def _of_kind(self, kind: FaultKind) -> list[Fault]:
        return [fault for fault in self._faults if fault.kind is kind]

    def _during(self, kind: FaultKind, readings: Readings) -> Flags:
        during = np.zeros(len(readings), np.bool_)
        for fault in self._of_kind(kind):
            during |= fault.progress(readings) > 0
        return during


def _drift(size: float, rng: Generator) -> Iterator[float]:
    """Move by `size` per DRIFT_READINGS, towards one random goal after another."""
    position = 0.0
    while True:
        goal = rng.uniform(-5, 5)
        steps = math.ceil(abs(goal - position) * DRIFT_READINGS)
        yield from (size * np.linspace(position, goal, steps, endpoint=False)).tolist()
        position = goal
