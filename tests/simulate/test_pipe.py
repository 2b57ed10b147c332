from dataclasses import replace

import numpy as np
import pytest
from numpy.polynomial import chebyshev
from scipy import signal
from scipy.interpolate import CubicSpline

from echowatch.errors import InputError
from echowatch.simulate.climate import Fixed, Random
from echowatch.simulate.conditions import LABORATORY
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.ring import Ring
from echowatch.simulate.simulation import Simulation

SIGMA = 0.0004
TIMES_S = np.arange(3000) / 200e3
DISTANCES_M = TIMES_S * 3240 / 2


def traces(structure, count=1, climate=None):
    return Simulation(structure, climate or Fixed(55), LABORATORY).record(count).samples


def added_by(defect, count=1, **pipe):
    damaged, healthy = (traces(Pipe(d, **pipe), count)["forward"] for d in ([defect], []))
    return np.abs(signal.hilbert(damaged - healthy))


@pytest.mark.parametrize("temperature_c", [-12.3, 55.0, 87.9])
def test_a_weld_echo_is_the_toneburst_written_out_in_time(temperature_c):
    pipe = Pipe(welds_m=[20.0], stray_echoes=0, noise=0)
    [trace] = traces(pipe, climate=Fixed(temperature_c))["forward"]
    warming_c = temperature_c - 55
    late_s = TIMES_S - 2 * 20 / 3240 * (1 + 1.4e-4 * warming_c)
    cycles = 23_500 * late_s
    window = np.cos(np.pi * cycles / 8) ** 2 * (np.abs(cycles) < 4)
    size = 0.2 * 10 ** (-4 / 20) * np.exp(-0.002 * warming_c)
    plain = size * window * np.cos(2 * np.pi * cycles - 0.005 * warming_c)
    # The shifting resonance, which the plain form leaves out, is worth 2% at the coldest.
    assert np.abs(trace - plain)[200:].max() < size * (0.004 + 0.0003 * abs(warming_c))


def test_noise_has_the_published_size_and_band():
    noise = np.diff(traces(Pipe(), 300)["forward"], axis=0) / np.sqrt(2)
    assert noise.std() == pytest.approx(SIGMA, rel=0.02)
    hz, power = signal.welch(noise, 200e3, nperseg=1000)
    butterworth = signal.butter(4, [20e3, 27e3], "bandpass", output="sos", fs=200e3)
    wanted = np.abs(signal.sosfreqz(butterworth, hz, fs=200e3)[1]) ** 2
    power = power.mean(axis=0)
    assert np.abs(power / power[wanted > 0.99].mean() - wanted).max() < 0.06


def test_stray_modes_need_about_order_twelve_over_sixty_degrees():
    record = Simulation(Pipe(noise=0), Random(30, 90), LABORATORY).record(100)
    registered = [
        CubicSpline(TIMES_S, trace)(TIMES_S[100:2950] * (1 + 1.4e-4 * (temperature_c - 55)))
        for trace, temperature_c in zip(
            record.samples["forward"], record.temperature_c, strict=True
        )
    ]

    def worst_sigmas(order):
        basis = chebyshev.chebvander((record.temperature_c - 60) / 30, order)
        return (registered - basis @ np.linalg.lstsq(basis, registered)[0]).std(0).max() / SIGMA

    assert worst_sigmas(8) > 1
    assert worst_sigmas(12) < 0.3


@pytest.mark.parametrize("distance_m", [2.0, 11.0, 21.3])
def test_a_defect_in_sigmas_has_that_size_at_the_sensor(distance_m):
    [added] = added_by(Defect(distance_m=distance_m, sigmas=1.5))
    assert added.max() == pytest.approx(1.5 * SIGMA, rel=0.01)
    assert DISTANCES_M[added.argmax()] == pytest.approx(distance_m, abs=0.01)


def test_a_defect_in_percent_is_dimmed_by_the_way_there_and_shadows_what_lies_behind():
    [added] = added_by(Defect(distance_m=8, percent=10, shadows=True), stray_echoes=0)
    at = {d: added[np.abs(DISTANCES_M - d).argmin()] for d in (5, 8, 11)}
    assert at[5] < 1e-5
    assert at[8] == pytest.approx(0.1 * 0.96 * 10 ** (-1.6 / 20), rel=0.01)
    assert at[11] == pytest.approx(0.1 * 0.2 * 0.96 * 10 ** (-2.2 / 20), rel=0.01)


def test_a_defect_grows_from_its_onset_and_then_stays():
    sizes = added_by(Defect(30, 4, distance_m=8, sigmas=4), count=36).max(axis=1) / SIGMA
    assert sizes[29:] == pytest.approx([0, 1, 2, 3, 4, 4, 4], abs=0.01)


def test_a_ring_hears_direction_mirror_and_clock_position():
    ring = Ring(Pipe([Defect(1, distance_m=-9, percent=5, clock_hour=4)], noise=0), [23_500.0])
    echo = {
        name.removeprefix("23.5kHz-"): signal.hilbert(after - before)[round(9 / 1620 * 200e3)]
        for name, (before, after) in traces(ring, 2).items()
    }
    main = echo["torsional-backward"]
    assert abs(main) == pytest.approx(0.05 * 10 ** (-1.8 / 20), rel=0.01)
    assert abs(echo["torsional-forward"] / main) == pytest.approx(0.1, rel=0.01)
    top, side = (echo[f"flexural-{plane}-backward"] / main for plane in ("vertical", "horizontal"))
    assert np.degrees(np.arctan2(side.real, top.real)) == pytest.approx(120, abs=1)


def test_impossible_requests_are_refused():
    with pytest.raises(InputError, match="sigmas or in percent"):
        Defect(distance_m=3)
    with pytest.raises(InputError, match="need a Ring"):
        traces(Pipe([Defect(distance_m=-3, sigmas=1)]))
    with pytest.raises(InputError, match=r"3\.5 samples"):
        traces(replace(Pipe(), sample_rate_hz=50e3))
