import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import hilbert

from echowatch.errors import InputError
from echowatch.simulate.climate import Fixed
from echowatch.simulate.conditions import LABORATORY
from echowatch.simulate.lamb import Mode, group_speed_m_s, wavenumbers
from echowatch.simulate.plate import Debond, Plate, Scatterer
from echowatch.simulate.simulation import Simulation

E, NU, RHO = 68.9e9, 0.33, 2700
SHEAR = math.sqrt(E / (2 * RHO * (1 + NU)))
LONGITUDINAL = SHEAR * math.sqrt((2 - 2 * NU) / (1 - 2 * NU))
THIN_PLATE = math.sqrt(E / (RHO * (1 - NU**2)))
S0, A0 = (group_speed_m_s(mode, 250e3, 0.002286) for mode in Mode)
TIMES_S = np.arange(8000) / 24e6 - 10e-6


def wavenumber(mode, hz, thickness_m):
    return wavenumbers(mode, np.array([hz]), thickness_m, np.array(25.0))[0]


def traces(defects=(), temperature_c=25):
    """Far from three of the edges, so that only the fourth echoes."""
    discs = [(2.0, 0.4), (2.25, 0.4), (2.0, 0.7)]
    plate = Plate(defects, discs, size_m=(4.0, 4.0), noise=0)
    record = Simulation(plate, Fixed(temperature_c), LABORATORY).record(1)
    return {name: hilbert(rows[0]) for name, rows in record.samples.items()}


def peak_near(trace, time_s):
    return TIMES_S[np.argmax(np.abs(trace) * (np.abs(TIMES_S - time_s) < 10e-6))]


@given(hz=st.floats(20e3, 800e3), mode=st.sampled_from(Mode))
def test_wavenumbers_solve_the_textbook_equation(hz, mode):
    omega, h, k = 2 * math.pi * hz, 0.0015, wavenumber(mode, hz, 0.003)
    p, q = (np.emath.sqrt((omega / speed) ** 2 - k**2) for speed in (LONGITUDINAL, SHEAR))
    ratio = 4 * k**2 * p * q / (q**2 - k**2) ** 2
    wanted = -ratio if mode is Mode.S0 else -1 / ratio
    assert np.tan(q * h) / np.tan(p * h) == pytest.approx(wanted, rel=1e-5)


def test_low_frequencies_follow_thin_plate_theory():
    omega = 2 * math.pi * 2e3
    assert omega / wavenumber(Mode.S0, 2e3, 0.002) == pytest.approx(THIN_PLATE, rel=1e-4)
    bending = math.sqrt(omega * THIN_PLATE * 0.002 / math.sqrt(12))
    assert omega / wavenumber(Mode.A0, 2e3, 0.002) == pytest.approx(bending, rel=0.01)


def test_a_plate_with_higher_modes_is_refused():
    with pytest.raises(InputError, match="MHz mm"):
        wavenumber(Mode.S0, 1e6, 0.003)


def test_crosstalk_both_modes_and_an_edge_echo_arrive_on_time():
    trace = traces()["250kHz-1-2"]
    for time_s in (0, 0.25 / S0, 0.25 / A0, math.hypot(0.25, 0.8) / S0):
        assert peak_near(trace, time_s) == pytest.approx(time_s, abs=0.7e-6)
    assert peak_near(trace, 0) == TIMES_S[np.abs(trace).argmax()]


def test_heat_delays_the_waves_but_not_the_crosstalk():
    cold, hot = (traces(temperature_c=t)["250kHz-1-2"] for t in (10, 50))
    time_s = math.hypot(0.25, 0.8) / S0
    delay_s = peak_near(hot, time_s) - peak_near(cold, time_s)
    assert delay_s / time_s / 40 == pytest.approx(2.2e-4, rel=0.15)
    assert np.abs(hot - cold).real[:400].max() < 0.05


def test_a_scatterer_first_shows_after_both_legs():
    added = traces([Scatterer(x_m=2.2, y_m=0.6, percent=3)])["250kHz-1-2"] - traces()["250kHz-1-2"]
    time_s = (math.hypot(0.2, 0.2) + math.hypot(0.05, 0.2)) / S0
    assert peak_near(added, time_s) == pytest.approx(time_s, abs=0.5e-6)
    assert np.abs(added[time_s - 12e-6 > TIMES_S]).max() < 0.02 * np.abs(added).max()


def test_a_debond_weakens_its_own_paths_only():
    healthy, loose = traces(), traces([Debond(disc=3, remaining=0.5)])
    assert np.array_equal(loose["250kHz-1-2"], healthy["250kHz-1-2"])
    cell = np.abs(TIMES_S - 0.3 / S0).argmin()
    assert abs(loose["250kHz-1-3"][cell] / healthy["250kHz-1-3"][cell]) == pytest.approx(0.5, 0.02)
