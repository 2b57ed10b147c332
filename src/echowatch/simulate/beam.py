"""The heated beam of Sun, Hu and Zhao: simply supported, with an axial spring at one end."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echowatch.errors import InputError

Floats = NDArray[np.float64]

ELEMENTS = 20
MODES = 6


def modulus_pa(temperature_c: ArrayLike) -> Floats:
    """Aluminium: 70 GPa at 0 C, falling by 4.8% of that every 100 C."""
    return 70e9 * (1 - 4.8e-4 * np.asarray(temperature_c, dtype=np.float64))


def expansion_per_c(temperature_c: ArrayLike) -> Floats:
    """Aluminium: 23 ppm/C at 0 C. The rise is chosen so that the beam buckles as in the paper."""
    celsius = np.asarray(temperature_c, dtype=np.float64)
    return 2.3e-5 + 1e-8 * celsius + 2.66e-11 * celsius**2


@dataclass(frozen=True)
class Beam:
    """Euler-Bernoulli elements. A `spring_n_m` of infinity fixes both ends axially."""

    length_m: float = 1.0
    side_m: float = 0.01
    density_kg_m3: float = 2700.0
    spring_n_m: float = 30e3
    damping: float = 0.01  # Of the first and third modes at 0 C; Rayleigh's law gives the rest.
    stiffness_loss: float = 0.0  # The share of bending stiffness lost, all along the beam.

    def axial_force_n(self, temperature_c: ArrayLike) -> Floats:
        """Negative in compression. The spring and the bar take up the expansion in series."""
        free_m = expansion_per_c(temperature_c) * np.asarray(temperature_c) * self.length_m
        bar_m_n = self.length_m / (modulus_pa(temperature_c) * self.side_m**2)
        return np.asarray(-free_m / (1 / self.spring_n_m + bar_m_n))

    def frequencies_hz(self, temperature_c: ArrayLike) -> Floats:
        """The natural frequencies, along a new last axis."""
        squared = self._eigenvalues(temperature_c)
        if squared.min() <= 0:
            raise InputError(f"the beam buckles at {self.buckling_c():.4g} C")
        return np.sqrt(squared) / (2 * math.pi)

    def damping_ratios(self, temperature_c: ArrayLike) -> Floats:
        return self.damping_per_s() / (4 * math.pi * self.frequencies_hz(temperature_c))

    def damping_per_s(self) -> Floats:
        """The diagonal of C = aM + bK, with K taken at 0 C."""
        omega = 2 * math.pi * self.frequencies_hz(0.0)
        return np.asarray(2 * self.damping * (omega[0] * omega[2] + omega**2) / omega[[0, 2]].sum())

    def buckling_c(self) -> float:
        grid_c = np.geomspace(0.01, 2000, 20000)
        return float(np.interp(0.0, -self._eigenvalues(grid_c)[:, 0], grid_c))

    def shapes(self, share_of_length: float) -> Floats:
        """Each mass-normalised mode's deflection at the inner node nearest this place."""
        node = min(max(round(share_of_length * ELEMENTS), 1), ELEMENTS - 1)
        return np.asarray(self._modal[0][2 * node - 1])

    def _eigenvalues(self, temperature_c: ArrayLike) -> Floats:
        _, bending, geometric = self._modal
        rigidity = modulus_pa(temperature_c) * self.side_m**4 / 12 * (1 - self.stiffness_loss)
        force_n = self.axial_force_n(temperature_c)
        return rigidity[..., None] * bending + force_n[..., None] * geometric

    @cached_property
    def _modal(self) -> tuple[Floats, Floats, Floats]:
        # An even axial force leaves a pinned beam's mode shapes alone, so the shapes at 0 C
        # uncouple the equations at every temperature.
        mass, bending, geometric = map(_assemble, _element(self.length_m / ELEMENTS))
        whiten = np.linalg.inv(np.linalg.cholesky(mass * self.density_kg_m3 * self.side_m**2))
        values, vectors = np.linalg.eigh(whiten @ bending @ whiten.T)
        shapes = whiten.T @ vectors[:, :MODES]
        shapes *= np.sign(shapes[0])
        return shapes, values[:MODES], np.diag(shapes.T @ geometric @ shapes)


def _element(length_m: float) -> list[Floats]:
    """Hermite matrices for unit mass per length, unit rigidity and unit axial force."""
    mass = [[156, 22, 54, -13], [22, 4, 13, -3], [54, 13, 156, -22], [-13, -3, -22, 4]]
    bending = [[12, 6, -12, 6], [6, 4, -6, 2], [-12, -6, 12, -6], [6, 2, -6, 4]]
    geometric = [[36, 3, -36, 3], [3, 4, -3, -1], [-36, -3, 36, -3], [3, -1, -3, 4]]
    lever = np.outer([1, length_m] * 2, [1, length_m] * 2)
    scales = (length_m / 420, length_m**-3, 1 / (30 * length_m))
    return [lever * m * scale for m, scale in zip((mass, bending, geometric), scales, strict=True)]


def _assemble(element: Floats) -> Floats:
    whole = np.zeros((2 * ELEMENTS + 2,) * 2)
    for first in range(0, 2 * ELEMENTS, 2):
        whole[first : first + 4, first : first + 4] += element
    free = np.delete(np.arange(len(whole)), [0, 2 * ELEMENTS])
    return whole[np.ix_(free, free)]
