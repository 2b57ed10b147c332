"""What a sensor on the heated beam records under a white-noise force."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import StrEnum

import numba
import numpy as np
from scipy.signal import resample_poly

from echowatch.acquisition import Acquisition, Setup, Trace
from echowatch.simulate.beam import Beam, Floats

SAMPLE_RATE_HZ = 1000.0
CHANNEL = "accelerometer"
# Newmark's period error is (omega dt)^2 / 12: 11% on the third mode at 1 ms, 0.02% at 1/25 ms.
STEPS_PER_SAMPLE = 25
SETTLING_SAMPLES = 2000
# A quarter of the way along is a node of the fourth mode, the only other one below 500 Hz.
SENSOR_AT = 0.25
FORCE_AT = 0.15


class Heating(StrEnum):
    RAMP = "ramp"
    RAMP_AND_HOLD = "ramp-and-hold"
    UP_AND_DOWN = "up-and-down"

    def temperatures_c(self, duration_s: float = 30.0, peak_c: float = 300.0) -> Floats:
        """One temperature per sample."""
        middle, end = {"ramp": (0.5, 1), "ramp-and-hold": (1, 1), "up-and-down": (1, 0)}[self]
        share = np.linspace(0, 1, round(duration_s * SAMPLE_RATE_HZ))
        return np.asarray(peak_c * np.interp(share, [0, 0.5, 1], [0, middle, end]))


def beam_response(
    beam: Beam,
    temperatures_c: Floats,
    noise_ratio: float = 0.0,
    seed: int | np.random.Generator = 0,
    displacement: bool = False,
) -> Floats:
    """Acceleration in m/s^2, or displacement in m, with one sample per temperature.

    `noise_ratio` is the deviation of the added noise over that of the response.
    """
    rng = np.random.default_rng(seed)
    settled_c = np.pad(temperatures_c, (SETTLING_SAMPLES, 20), mode="edge")
    fine = _newmark(
        (2 * math.pi * beam.frequencies_hz(settled_c)) ** 2,
        beam.damping_per_s(),
        beam.shapes(FORCE_AT),
        beam.shapes(SENSOR_AT),
        rng.standard_normal((len(settled_c), STEPS_PER_SAMPLE)),
        displacement,
    )
    sampled = resample_poly(fine, 1, STEPS_PER_SAMPLE, window=_anti_alias_taps())
    clean = sampled[SETTLING_SAMPLES:-20]
    return np.asarray(clean + noise_ratio * clean.std() * rng.standard_normal(len(clean)))


def heated_beam(
    heating: Heating = Heating.RAMP, noise_ratio: float = 0.01, seed: int = 0
) -> Acquisition:
    """One 30 s record, taken while the beam is heated from 0 C to 300 C."""
    return Acquisition(_traces(beam_response(Beam(), heating.temperatures_c(), noise_ratio, seed)))


def beam_acquisitions(
    times: Iterable[float],
    damage_from: int | None = None,
    stiffness_loss: float = 0.03,
    duration_s: float = 4.0,
    seed: int = 0,
) -> Iterator[Acquisition]:
    """A short record at each time, with 5% noise, as the beam swings between 20 C and 120 C."""
    rng = np.random.default_rng(seed)
    healthy = Beam()
    damaged = replace(healthy, stiffness_loss=stiffness_loss)
    phase = rng.uniform(0, 2 * math.pi)
    for reading, time in enumerate(times):
        true_c = 70 + 30 * math.sin(reading / 4 + phase) + 20 * math.sin(reading / 60 + 2 * phase)
        beam = healthy if damage_from is None or reading < damage_from else damaged
        held_c = np.full(round(duration_s * SAMPLE_RATE_HZ), true_c)
        traces = _traces(beam_response(beam, held_c, 0.05, rng))
        yield Acquisition(traces, time, true_c + rng.normal(0, 0.3), reading)


def _traces(samples: Floats) -> tuple[Trace]:
    return (Trace(CHANNEL, samples.astype(np.float32), Setup(SAMPLE_RATE_HZ)),)


def _anti_alias_taps() -> Floats:
    """Flat to 370 Hz, and 100 dB down before the fifth mode."""
    samples = np.arange(-20 * STEPS_PER_SAMPLE, 20 * STEPS_PER_SAMPLE + 1) / STEPS_PER_SAMPLE
    taps = np.sinc(0.88 * samples) * np.kaiser(len(samples), 10)
    return np.asarray(taps / taps.sum())


@numba.njit(nogil=True)  # type: ignore[untyped-decorator]
def _newmark(
    stiffness: Floats, damping: Floats, push: Floats, sense: Floats, force: Floats, moved: bool
) -> Floats:
    """The average-acceleration rule (gamma 1/2, beta 1/4) on each mode of unit mass."""
    dt = 1 / (SAMPLE_RATE_HZ * STEPS_PER_SAMPLE)
    response = np.zeros(force.size)
    for mode in range(len(damping)):
        x = v = a = 0.0
        for sample in range(len(force)):
            k, c = stiffness[sample, mode], damping[mode]
            compliance = 1 / (1 + c * dt / 2 + k * dt * dt / 4)
            for step in range(STEPS_PER_SAMPLE):
                x += dt * v + dt * dt / 4 * a
                v += dt / 2 * a
                a = (push[mode] * force[sample, step] - c * v - k * x) * compliance
                x += dt * dt / 4 * a
                v += dt / 2 * a
                response[sample * STEPS_PER_SAMPLE + step] += sense[mode] * (x if moved else a)
    return response
