"""A whole ring: two directions, several frequencies, and torsional and flexural modes."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

from numpy.random import Generator

from echowatch.simulate.conditions import Onset
from echowatch.simulate.pipe import RING_DOWN, Echo, Pipe, random_phase
from echowatch.simulate.spectra import Channel, Response

DIRECTIONS = {"forward": 1, "backward": -1}
MODES = ("torsional", "flexural-vertical", "flexural-horizontal")
WELDS_M = (-19.0, -13.0, -7.0, 5.0, 11.0, 17.0, 22.5)

# The flexural echo as a part of the torsional: a patch converts well, and a weld's cap is uneven.
DEFECT_CONVERSION = 0.8
WELD_CONVERSION = 0.2


@dataclass(frozen=True)
class _Reflector:
    distance_m: float
    reflection: complex
    conversion: float
    angle_rad: float


@dataclass(frozen=True)
class Ring:
    """Distances in `pipe` are signed, and its defects' sizes hold at its own frequency.

    Flexural traces are corrected for dispersion onto the torsional axis, as instruments do, but
    for a diameter that is wrong by `diameter_error`.
    """

    pipe: Pipe
    frequencies_hz: Sequence[float] = (18_000.0, 24_000.0)
    modes: Sequence[str] = MODES
    mirror: float = 0.1  # How much of the other direction leaks in.
    diameter_m: float = 0.21
    diameter_error: float = 0.01

    def channels(self, rng: Generator) -> list[Channel]:
        pipe, (weld_rng, defect_rng, stray_rng) = self.pipe, rng.spawn(3)
        welds = [
            _Reflector(
                at_m, pipe.weld_percent / 100, WELD_CONVERSION, weld_rng.uniform(0, math.tau)
            )
            for at_m in pipe.welds_m
        ]
        defects = [
            _Reflector(
                defect.distance_m,
                pipe.reflection(defect) * random_phase(defect_rng),
                DEFECT_CONVERSION,
                defect.clock_hour / 12 * math.tau,
            )
            for defect in pipe.defects
        ]
        return [
            channel
            for frequency_hz, mode in product(self.frequencies_hz, self.modes)
            for channel in self._both_ways(frequency_hz, mode, welds, defects, stray_rng)
        ]

    def _both_ways(
        self,
        frequency_hz: float,
        mode: str,
        welds: Sequence[_Reflector],
        defects: Sequence[_Reflector],
        rng: Generator,
    ) -> list[Channel]:
        pipe, band = self.pipe, self.pipe.band(frequency_hz)
        healthy = {way: pipe.strays(rng) for way in DIRECTIONS.values()}
        for weld in welds:
            healthy[_way(weld.distance_m)].append(self._echo(weld, frequency_hz, mode))
        channels = []
        for name, way in DIRECTIONS.items():
            leak = self.mirror * random_phase(rng)
            changes: list[tuple[Onset, Response]] = []
            for defect, reflector in zip(pipe.defects, defects, strict=True):
                # A patch much shorter than the wave reflects in proportion to frequency.
                own = self._echo(reflector, frequency_hz, mode)
                echoes = [own.times(frequency_hz / pipe.frequency_hz)]
                echoes += pipe.shadow(defect, healthy[_way(defect.distance_m)])
                heard = 1 if _way(defect.distance_m) == way else leak
                changes.append((defect, pipe.response(band, [e.times(heard) for e in echoes])))
            echoes = [Echo(RING_DOWN, 0.0), *healthy[way], *(e.times(leak) for e in healthy[-way])]
            title = f"{frequency_hz / 1000:g}kHz-{mode}-{name}"
            channels.append(Channel(title, band, pipe.noise, pipe.response(band, echoes), changes))
        return channels

    def _echo(self, reflector: _Reflector, frequency_hz: float, mode: str) -> Echo:
        echo = self.pipe.echo(reflector.distance_m, reflector.reflection)
        if mode == "torsional":
            return echo
        # F(1,2) on the way back: its wavenumber squared is the torsional one's less 1/radius^2.
        torsional = math.tau * frequency_hz / self.pipe.wave_speed_m_s
        true, assumed = (
            math.sqrt(torsional**2 - (2 / diameter_m) ** 2)
            for diameter_m in (self.diameter_m, self.diameter_m * (1 + self.diameter_error))
        )
        uncorrected = cmath.exp(1j * (assumed - true) * abs(reflector.distance_m))
        pattern = math.cos if mode.endswith("vertical") else math.sin
        echo = echo.times(reflector.conversion * pattern(reflector.angle_rad) * uncorrected)
        return replace(echo, slowing_per_c=echo.slowing_per_c * (1 + torsional / true) / 2)


def _way(distance_m: float) -> int:
    return -1 if distance_m < 0 else 1
