"""An aluminium plate with a pitch-catch network of discs. S0 has amplitude 1 after 0.1 m."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from echowatch.acquisition import Setup
from echowatch.simulate.conditions import Onset
from echowatch.simulate.lamb import Mode, group_speed_m_s, wavenumbers
from echowatch.simulate.spectra import Band, Channel, Floats, Response, turn

Point = tuple[float, float]
Waves = NDArray[np.complex128]

UNIT_M = 0.1
STRENGTH = {Mode.S0: 1.0, Mode.A0: 0.7}
EDGE_REFLECTION = {Mode.S0: 0.7, Mode.A0: 0.9}  # S0 loses some to shear waves.
ATTENUATION_DB_M = {Mode.S0: 1.0, Mode.A0: 4.0}
CONVERSION = 0.5  # Damage to one face also turns each mode into the other.
CROSSTALK = 3.0

TWELVE_DISCS = (
    *((x_m, 0.08) for x_m in (0.09, 0.23, 0.37, 0.51)),
    *((0.51, y_m) for y_m in (0.19, 0.31)),
    *((x_m, 0.42) for x_m in (0.51, 0.37, 0.23, 0.09)),
    *((0.09, y_m) for y_m in (0.31, 0.19)),
)


@dataclass(frozen=True, kw_only=True)
class Scatterer(Onset):
    """`percent` of an S0 wave that reaches it is heard 0.1 m straight on, and half that behind."""

    x_m: float
    y_m: float
    percent: float


@dataclass(frozen=True, kw_only=True)
class Debond(Onset):
    """A disc, counted from 1, comes loose. It keeps `remaining` of S0, and less of A0."""

    disc: int
    remaining: float = 0.5


@dataclass(frozen=True)
class Plate:
    defects: Sequence[Scatterer | Debond] = ()
    discs: Sequence[Point] = TWELVE_DISCS
    size_m: Point = (0.6, 0.5)
    thickness_m: float = 0.002286
    noise: float = 0.002
    samples: int = 8000
    sample_rate_hz: float = 24e6
    frequency_hz: float = 250e3
    cycles: float = 5.0

    @property
    def group_speed_m_s(self) -> float:
        return group_speed_m_s(Mode.S0, self.frequency_hz, self.thickness_m)

    def channels(self, rng: Generator) -> list[Channel]:
        waves = _Waves(self, rng)
        channels = []
        for path in combinations(range(1, len(self.discs) + 1), 2):
            changes: list[tuple[Onset, Response]] = []
            for defect in self.defects:
                if isinstance(defect, Scatterer):
                    changes.append((defect, Response(partial(waves.scattered, path, defect))))
                elif defect.disc in path:
                    changes.append((defect, Response(partial(waves.lost, path, defect))))
            name = f"{self.frequency_hz / 1000:g}kHz-{path[0]}-{path[1]}"
            healthy = Response(partial(waves.healthy, path))
            channels.append(Channel(name, waves.band, self.noise, healthy, changes))
        return channels


class _Waves:
    """Spectra of a path, with a row for each temperature."""

    def __init__(self, plate: Plate, rng: Generator) -> None:
        self._plate, self._duration_s = plate, plate.samples / plate.sample_rate_hz
        start_s = -plate.cycles / plate.frequency_hz / 2
        setup = Setup(plate.sample_rate_hz, plate.frequency_hz, plate.cycles, None, start_s)
        # Each of a scattered wave's two legs may take the whole trace.
        self.band = Band(setup, plate.samples, span_s=2.3 * self._duration_s)
        # No two bonds are alike, and none ages with temperature quite like another.
        self._bonds = rng.normal(0, 0.1, (len(plate.discs) + 1, 2, 2)) @ np.array([1, 1j])
        self._speeds = {m: group_speed_m_s(m, plate.frequency_hz, plate.thickness_m) for m in Mode}
        self._wavenumbers: dict[tuple[Mode, bytes], Floats] = {}
        self._legs: dict[tuple[Point, Point, bytes], list[Waves]] = {}

    def healthy(self, path: tuple[int, int], temperatures_c: Floats) -> Waves:
        waves = sum(self._direct(path, mode, temperatures_c) for mode in Mode)
        return np.asarray(waves + CROSSTALK * 1j * (1 + self.band.detuning) * self.band.burst)

    def lost(self, path: tuple[int, int], debond: Debond, temperatures_c: Floats) -> Waves:
        loss = math.log(debond.remaining) * (1 + 0.3j) * (1 + 0.5 * self.band.detuning)
        s0, a0 = (self._direct(path, mode, temperatures_c) for mode in Mode)
        return np.asarray(s0 * np.expm1(loss) + a0 * np.expm1(1.5 * loss))

    def scattered(self, path: tuple[int, int], defect: Scatterer, temperatures_c: Floats) -> Waves:
        at, ends = (defect.x_m, defect.y_m), [self._plate.discs[disc - 1] for disc in path]
        (s0_in, a0_in), (s0_out, a0_out) = (self._leg(end, at, temperatures_c) for end in ends)
        waves = s0_in * s0_out + a0_in * a0_out + CONVERSION * (s0_in * a0_out + a0_in * s0_out)
        to_start, to_finish = (math.atan2(y_m - at[1], x_m - at[0]) for x_m, y_m in ends)
        pattern = 0.75 - 0.25 * math.cos(to_start - to_finish)
        return np.asarray(
            -defect.percent / 100 * pattern * waves * self._discs(path, temperatures_c)
        )

    def _leg(self, disc: Point, scatterer: Point, temperatures_c: Floats) -> list[Waves]:
        """S0 and A0 between the two, which all the disc's paths share."""
        key = disc, scatterer, temperatures_c.tobytes()
        if key not in self._legs:
            self._legs[key] = [
                math.sqrt(STRENGTH[mode]) * self._rays(mode, disc, scatterer, temperatures_c)
                for mode in Mode
            ]
        return self._legs[key]

    def _direct(self, path: tuple[int, int], mode: Mode, temperatures_c: Floats) -> Waves:
        start, finish = (self._plate.discs[disc - 1] for disc in path)
        rays = self._rays(mode, start, finish, temperatures_c)
        return STRENGTH[mode] * rays * self._discs(path, temperatures_c)

    def _discs(self, path: tuple[int, int], temperatures_c: Floats) -> Waves:
        warming_c = temperatures_c - 25
        level, slope = self._bonds[list(path)].sum(axis=0)
        bonds = np.exp(level + slope * warming_c / 100)
        return np.asarray(self.band.transducer(warming_c) * bonds[:, None])

    def _rays(self, mode: Mode, source: Point, target: Point, temperatures_c: Floats) -> Waves:
        """The direct wave and its echoes off up to three edges, by the method of images."""
        key = mode, temperatures_c.tobytes()
        if key not in self._wavenumbers:
            thickness_m, column_c = self._plate.thickness_m, temperatures_c[:, None]
            self._wavenumbers[key] = wavenumbers(mode, self.band.hz, thickness_m, column_c)
        total = np.zeros(self._wavenumbers[key].shape, np.complex128)
        for bounces in product(range(-3, 4), repeat=2):
            edges = sum(map(abs, bounces))
            image = [
                n * side + (side - at if n % 2 else at)
                for n, side, at in zip(bounces, self._plate.size_m, source, strict=True)
            ]
            length_m = max(math.dist(image, target), 0.005)  # No nearer than a disc's own size.
            if edges <= 3 and length_m < self._speeds[mode] * self._duration_s:
                size = EDGE_REFLECTION[mode] ** edges * math.sqrt(UNIT_M / length_m)
                size *= 10 ** (-ATTENUATION_DB_M[mode] * length_m / 20)
                total += size * turn(-self._wavenumbers[key] * length_m)
        return total
