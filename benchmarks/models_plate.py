"""RML-TAR on the paper's plate, and its speed beside padasip."""

import time

import numpy as np
from padasip.filters import FilterRLS

from benchmarks.figures import Figure, main
from echowatch.dsp.modal import tar
from echowatch.dsp.modal.rls import FIRST_INFORMATION
from echowatch.dsp.modal.series import lagged
from echowatch.simulate.climate import Random
from echowatch.simulate.conditions import LABORATORY
from echowatch.simulate.lamb import Mode, group_speed_m_s
from echowatch.simulate.plate import Plate
from echowatch.simulate.simulation import Simulation
from echowatch.study.identify import Choices, identify
from echowatch.study.identify_ensemble import identify_ensemble

PATH = "250kHz-1-2"
PAPER_FORGETTING = 0.532
_PLATE = Plate(discs=[(0.0762, 0.0762), (0.2286, 0.0762)], size_m=(0.3048, 0.1524))
ARRIVALS_S = [0.1524 / group_speed_m_s(mode, 250e3, _PLATE.thickness_m) for mode in Mode]


def plate_readings(count, seed=0):
    """Samples, set-up and temperatures, over the range of the paper's laboratory."""
    simulation = Simulation(_PLATE, Random(21.1, 25.1), LABORATORY, seed=seed)
    block = simulation.record(count)
    return block.samples[PATH], simulation.setups[PATH], block.temperature_c


def at_order(samples, setup, order):
    return identify(samples, setup, "tar", Choices(order=order, forgetting=PAPER_FORGETTING))


def median_khz(found):
    return [float(np.median(mode.frequency_hz[mode.seen])) / 1e3 for mode in found.modes]


def padasip_errors(samples, order, forgetting):
    rows = lagged(samples, order)
    peer = FilterRLS(order, mu=forgetting, eps=FIRST_INFORMATION, w="zeros")
    with np.errstate(all="ignore"):
        return peer.run(rows[:, 0], -rows[:, 1:])[1]


def _paper_claims(count):
    rows, setup, temperatures_c = plate_readings(count)
    errors = [at_order(rows[0], setup, order).details["rss_sss"] for order in (2, 4, 6)]
    value = " / ".join(f"{error:.1e}" for error in errors)
    yield Figure("RSS/SSS at orders 2, 4, 6", value, "falls", errors[0] > errors[1] > errors[2])
    khz = median_khz(at_order(rows[0], setup, 6))
    near = len(khz) == 3 and np.allclose(khz, [200, 250, 300], rtol=0.1)
    value = " / ".join(f"{each:.0f}" for each in khz)
    yield Figure("order 6 frequencies, kHz", value, "within 10% of 200 / 250 / 300", near)
    chosen = identify(rows[0], setup, "tar")
    yield Figure("automatic choice", f"order {chosen.order}, factor {chosen.details['forgetting']}")
    for order in (2, 4, 6):
        choices = Choices(order=order, forgetting=PAPER_FORGETTING)
        ensemble = identify_ensemble(rows, setup, temperatures_c, choices, ARRIVALS_S)
        ratio = np.median(ensemble.single.bands[0].deviations / ensemble.parameter_deviation)
        value = f"holds {ensemble.band_covers:.1%} of {count - 1} others, {ratio:.0f}x as wide"
        yield Figure(f"order {order}: one reading's 95% band", value)
    for mode, arrival in zip(Mode, ensemble.arrivals, strict=True):
        mean = arrival.peaks.mean()
        value = (
            f"deviation {arrival.peaks.std() / mean:.2%}, {arrival.slope_per_c / mean:+.2%} per C"
        )
        yield Figure(f"{mode.name} envelope peak", value)


def _speed(quick):
    rows, setup, _ = plate_readings(1)
    record = at_order(rows[0], setup, 6).bands[0].band.samples[:601]
    record = record / np.sqrt(np.mean(record**2))
    grid = tar.error_grid(record, 22, tar.PAPER_FORGETTING)[1:]
    finite = int(np.isfinite(grid).sum())
    yield Figure("finite models in the paper's grid", str(finite), "10500", finite == 10_500)
    started = time.process_time()
    for _ in range(10):
        tar.error_grid(record, 22, tar.PAPER_FORGETTING, passes=1)
    own_s = (time.process_time() - started) / 10
    factors = tar.PAPER_FORGETTING[:: 100 if quick else 1]
    started = time.process_time()
    for order in tar.PAPER_ORDERS:
        for factor in factors:
            padasip_errors(record, order, factor)
    peer_s = (time.process_time() - started) * len(tar.PAPER_FORGETTING) / len(factors)
    value = f"{peer_s / own_s:.0f}x ({own_s * 1e3:.0f} ms against {peer_s:.0f} s)"
    yield Figure("one pass of the grid, against padasip", value, ">= 100x", peer_s >= 100 * own_s)


def measure(quick: bool = False) -> list[Figure]:
    return [*_paper_claims(30 if quick else 440), *_speed(quick)]


if __name__ == "__main__":
    main(measure)
