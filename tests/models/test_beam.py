import math

import numpy as np
import pytest
from scipy.signal import welch

from echowatch.errors import InputError
from echowatch.simulate.beam import Beam, modulus_pa
from echowatch.simulate.beam_records import Heating, beam_response


def test_the_cold_beam_has_the_papers_frequencies():
    assert Beam().frequencies_hz(0.0)[:3].round(1).tolist() == [23.1, 92.4, 207.8]


def test_it_buckles_where_the_paper_says():
    assert Beam(spring_n_m=math.inf).buckling_c() == pytest.approx(3.57, abs=0.005)
    assert Beam().buckling_c() == pytest.approx(455.7, abs=0.05)


@pytest.mark.parametrize("temperature_c", [-40, 150, 400])
def test_the_elements_agree_with_the_closed_form_under_load(temperature_c):
    beam, k = Beam(), np.pi * np.arange(1, 4)
    stiffness = (
        modulus_pa(temperature_c) * 1e-8 / 12 * k**4 + beam.axial_force_n(temperature_c) * k**2
    )
    exact_hz = np.sqrt(stiffness / 0.27) / (2 * np.pi)
    assert beam.frequencies_hz(temperature_c)[:3] == pytest.approx(exact_hz, rel=1e-4)


def test_heating_past_buckling_is_refused():
    with pytest.raises(InputError, match=r"buckles at 455\.7"):
        beam_response(Beam(), Heating.RAMP.temperatures_c(1, peak_c=500))


def test_integration_leaves_the_third_mode_in_place():
    hz, power = welch(beam_response(Beam(damping=0.002), np.zeros(40_000)), 1000, nperseg=4000)
    assert hz[hz > 150][power[hz > 150].argmax()] == pytest.approx(207.8, rel=0.003)


def test_noise_is_a_share_of_the_response():
    clean, noisy = (beam_response(Beam(), np.zeros(5000), ratio, 3) for ratio in (0, 0.05))
    assert (noisy - clean).std() / clean.std() == pytest.approx(0.05, rel=0.05)
