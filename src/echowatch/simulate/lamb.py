"""The S0 and A0 modes of an aluminium plate, from the Rayleigh-Lamb equations."""

from enum import StrEnum

import numpy as np

from echowatch.errors import InputError
from echowatch.simulate.spectra import Floats

# Alloy 6061 at REFERENCE_C.
REFERENCE_C = 25.0
MODULUS_PA = 68.9e9
POISSON = 0.33
DENSITY_KG_M3 = 2700.0
SOFTENING_PER_C = 4.5e-4
EXPANSION_PER_C = 23.6e-6

# Above this frequency x thickness, higher modes enter the range that is searched for S0.
MOST_HZ_M = 2500.0


class Mode(StrEnum):
    S0 = "S0"
    A0 = "A0"


def wavenumbers(mode: Mode, hz: Floats, thickness_m: float, temperature_c: Floats) -> Floats:
    """Radians per metre of the plate as measured at REFERENCE_C. The arrays broadcast."""
    if np.max(hz) * thickness_m > MOST_HZ_M:
        raise InputError(f"frequency x thickness must stay under {MOST_HZ_M / 1000:g} MHz mm")
    warming_c = temperature_c - REFERENCE_C
    swelling = 1 + EXPANSION_PER_C * warming_c
    shear_pa = MODULUS_PA * (1 - SOFTENING_PER_C * warming_c) / (2 + 2 * POISSON)
    shear_m_s = np.sqrt(shear_pa * swelling**3 / DENSITY_KG_M3)
    half_thickness_rad = np.pi * hz * thickness_m * swelling / shear_m_s
    return np.asarray(2 * np.pi * hz * swelling / (shear_m_s * _speed(mode, half_thickness_rad)))


def group_speed_m_s(
    mode: Mode, frequency_hz: float, thickness_m: float, temperature_c: float = REFERENCE_C
) -> float:
    hz = frequency_hz * np.array([0.999, 1.001])
    low, high = wavenumbers(mode, hz, thickness_m, np.array(temperature_c))
    return float(2 * np.pi * (hz[1] - hz[0]) / (high - low))


def _speed(mode: Mode, half_thickness_rad: Floats) -> Floats:
    """Phase speed over shear speed, by bisection. The Rayleigh speed, 0.93, divides the modes."""
    bracket = (0.93, np.sqrt(2 / (1 - POISSON))) if mode is Mode.S0 else (0.02, 0.935)
    low, high = (np.full(half_thickness_rad.shape, end) for end in bracket)
    low_sign = np.sign(_mismatch(mode, low, half_thickness_rad))
    for _ in range(40):
        middle = (low + high) / 2
        below = np.sign(_mismatch(mode, middle, half_thickness_rad)) == low_sign
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return np.asarray((low + high) / 2)


def _mismatch(mode: Mode, speed: Floats, h: Floats) -> Floats:
    """The equation, cleared of fractions so that it is real and has no poles."""
    k2 = speed**-2
    p = np.sqrt((1 - 2 * POISSON) / (2 - 2 * POISSON) - k2 + 0j)
    q = np.sqrt(1 - k2 + 0j)
    one, other = (p, q) if mode is Mode.S0 else (q, p)
    left = (1 - 2 * k2) ** 2 * np.cos(one * h) * h * np.sinc(other * h / np.pi)
    return np.asarray((left + 4 * k2 * one * np.sin(one * h) * np.cos(other * h)).real)
