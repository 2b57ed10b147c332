"""A steel pipe seen by a T(0,1) ring. Amplitudes are parts of the transmitted wave."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from echowatch.acquisition import Setup
from echowatch.errors import InputError
from echowatch.simulate.conditions import Onset
from echowatch.simulate.spectra import Band, Channel, Floats, Response, turn

# Steel's shear modulus falls and the pipe grows, so echoes come later by this part per degree.
SLOWING_PER_C = 1.4e-4
# Stray modes differ from that by up to this much, which needs about order 12 over 60 C.
STRAY_SPREAD_PER_C = 1.4e-4
RING_DOWN = 0.3


@dataclass(frozen=True, kw_only=True)
class Defect(Onset):
    """Give `sigmas` (its echo's peak at the sensor) or `percent` (of the wave that reaches it)."""

    distance_m: float
    sigmas: float | None = None
    percent: float | None = None
    shadows: bool = False  # What it reflects is lost to the echoes behind it.
    clock_hour: float = 12.0

    def __post_init__(self) -> None:
        if (self.sigmas is None) == (self.percent is None):
            raise InputError("a defect needs a size in sigmas or in percent, and not both")


@dataclass(frozen=True)
class Echo:
    amplitude: complex
    arrival_s: float
    slowing_per_c: float = SLOWING_PER_C
    dispersion_s2: float = 0.0  # The group delay's slope against angular frequency.

    def times(self, factor: complex) -> Echo:
        return replace(self, amplitude=self.amplitude * factor)


@dataclass(frozen=True)
class Pipe:
    """One channel, looking one way. Its speed and sizes hold at `reference_c`."""

    defects: Sequence[Defect] = ()
    welds_m: Sequence[float] = (5.0, 11.0, 17.0, 22.5)
    weld_percent: float = 20.0
    attenuation_db_m: float = 0.1  # Per metre travelled; an echo travels twice its distance.
    stray_echoes: int = 60
    stray_percent: float = 0.7  # Their root mean square, before attenuation.
    noise: float = 0.0004
    samples: int = 3000
    sample_rate_hz: float = 200_000.0
    frequency_hz: float = 23_500.0
    cycles: float = 8.0
    wave_speed_m_s: float = 3240.0
    reference_c: float = 55.0

    @property
    def duration_s(self) -> float:
        return self.samples / self.sample_rate_hz

    def channels(self, rng: Generator) -> list[Channel]:
        if any(place < 0 for place in (*self.welds_m, *(d.distance_m for d in self.defects))):
            raise InputError("a Pipe looks forward only; negative distances need a Ring")
        band = self.band(self.frequency_hz)
        echoes = [Echo(RING_DOWN, 0.0), *self.strays(rng)]
        echoes += [self.echo(weld_m, self.weld_percent / 100) for weld_m in self.welds_m]
        changes: list[tuple[Onset, Response]] = []
        for defect in self.defects:
            own = self.echo(defect.distance_m, self.reflection(defect) * random_phase(rng))
            changes.append((defect, self.response(band, [own, *self.shadow(defect, echoes)])))
        return [Channel("forward", band, self.noise, self.response(band, echoes), changes)]

    def band(self, frequency_hz: float) -> Band:
        setup = Setup(self.sample_rate_hz, frequency_hz, self.cycles, self.wave_speed_m_s)
        return Band(setup, self.samples, span_s=1.04 * self.duration_s)

    def reach(self, distance_m: float) -> float:
        """What comes back from a perfect reflector, after attenuation and the welds between."""
        welds = sum(0 < weld_m / distance_m < 1 for weld_m in self.welds_m) if distance_m else 0
        passed = (1 - (self.weld_percent / 100) ** 2) ** welds
        return passed * math.pow(10, -2 * abs(distance_m) * self.attenuation_db_m / 20)

    def reflection(self, defect: Defect) -> float:
        if defect.percent is not None:
            return defect.percent / 100
        return (defect.sigmas or 0.0) * self.noise / self.reach(defect.distance_m)

    def echo(self, distance_m: float, reflection: complex) -> Echo:
        return Echo(reflection * self.reach(distance_m), 2 * abs(distance_m) / self.wave_speed_m_s)

    def strays(self, rng: Generator) -> list[Echo]:
        """Coherent noise: weak echoes of other modes, each dispersive and slowed in its own way."""
        echoes = []
        for arrival_s in rng.uniform(0, self.duration_s, self.stray_echoes):
            size = self.stray_percent / 100 * complex(*rng.normal(0, math.sqrt(0.5), 2))
            slowing = SLOWING_PER_C + STRAY_SPREAD_PER_C * rng.uniform(-1, 1)
            dispersion = -rng.uniform(0, 0.1) * arrival_s / (math.tau * self.frequency_hz)
            reach = self.reach(arrival_s * self.wave_speed_m_s / 2)
            echoes.append(Echo(size * reach, arrival_s, slowing, dispersion))
        return echoes

    def shadow(self, defect: Defect, echoes: Sequence[Echo]) -> list[Echo]:
        if not defect.shadows:
            return []
        lost, from_s = self.reflection(defect), self.echo(defect.distance_m, 1).arrival_s
        return [echo.times(-lost) for echo in echoes if echo.arrival_s > from_s]

    def response(self, band: Band, echoes: Sequence[Echo]) -> Response:
        heard = [echo for echo in echoes if echo.arrival_s < self.duration_s + band.burst_s / 2]
        amplitudes = np.array([echo.amplitude for echo in heard], np.complex64)
        delay = np.outer([echo.arrival_s for echo in heard], band.omega)
        slowing = delay * np.array([echo.slowing_per_c for echo in heard])[:, None]
        offset = band.omega - math.tau * band.frequency_hz
        phase = delay + np.outer([echo.dispersion_s2 for echo in heard], offset**2 / 2)

        def exact(temperatures_c: Floats) -> NDArray[np.complex128]:
            warming_c = temperatures_c - self.reference_c
            sums = [amplitudes @ turn(-phase - degrees * slowing) for degrees in warming_c]
            return np.asarray(sums * band.transducer(warming_c))

        return Response(exact)


def random_phase(rng: Generator) -> complex:
    return complex(np.exp(1j * rng.uniform(0, math.tau)))
