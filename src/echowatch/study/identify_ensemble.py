"""How repeated readings of one path vary, and whether one reading's model foresees it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from echowatch.acquisition import Setup
from echowatch.dsp.modal.series import Floats, decimate
from echowatch.dsp.modal.tar import fit_tar
from echowatch.errors import InputError
from echowatch.study.identify import Reading, gated, identify
from echowatch.study.identify_result import Arrival, Choices, Ensemble

_FEWEST_READINGS = 3
_LEAST_PEAK = 0.1  # Of the envelope's highest.


def identify_ensemble(
    readings: Sequence[ArrayLike] | Floats,
    setup: Setup | float,
    temperatures_c: ArrayLike | None = None,
    choices: Choices | None = None,
    arrivals_s: Sequence[float] = (),
    reading: int = 0,
) -> Ensemble:
    """With no `arrivals_s`, the peaks are those of the first two wave packets."""
    choices = choices or Choices()
    if len(readings) < _FEWEST_READINGS or len({np.shape(row) for row in readings}) > 1:
        raise InputError(f"an ensemble needs at least {_FEWEST_READINGS} readings of one length")
    single = identify(readings[reading], setup, "tar", choices)
    records, setups = zip(*(gated(row, setup, choices, True) for row in readings), strict=True)
    rows, setup = np.array(records), setups[0]
    assert isinstance(setup, Setup)
    sample_s = setup.start_s + np.arange(rows.shape[1]) / setup.sample_rate_hz
    celsius = None if temperatures_c is None else np.asarray(temperatures_c, dtype=np.float64)

    frozen = single.bands[0]
    factor = round(setup.sample_rate_hz / frozen.band.rate_hz)
    first = round((single.start_s - setup.start_s) * frozen.band.rate_hz)
    modelled = (decimate(row, factor)[first:][: len(frozen.band.samples)] for row in rows)
    forgetting = single.details["forgetting"]
    fits = np.array([fit_tar(row, single.order, forgetting).coefficients for row in modelled])
    spread, own = fits.std(axis=0, ddof=1), np.asarray(frozen.deviations)
    inside = np.abs(np.delete(fits, reading, axis=0) - frozen.coefficients) <= 1.96 * own
    return Ensemble(
        single,
        sample_s,
        rows.mean(axis=0),
        rows.std(axis=0, ddof=1),
        celsius,
        _arrivals(rows, sample_s, celsius, arrivals_s),
        fits.mean(axis=0),
        spread,
        band_wider=float(np.mean(own >= spread)),
        band_covers=float(inside.mean()),
    )


def ensemble_of(
    readings: Sequence[Reading], choices: Choices, arrivals_s: Sequence[float], reading: int
) -> Ensemble:
    if len({each.trace.setup for each in readings}) > 1:
        raise InputError("the readings of an ensemble must share one set-up")
    known_c = [each.temperature_c for each in readings if each.temperature_c is not None]
    celsius = known_c if len(known_c) == len(readings) else None
    rows = [each.trace.samples for each in readings]
    return identify_ensemble(rows, readings[0].trace.setup, celsius, choices, arrivals_s, reading)


def _arrivals(
    rows: Floats, sample_s: Floats, celsius: Floats | None, arrivals_s: Sequence[float]
) -> list[Arrival]:
    spectra = np.fft.rfft(rows, 2 * rows.shape[1])
    envelopes = 2 * np.abs(np.fft.ifft(spectra, 2 * rows.shape[1]))[:, : rows.shape[1]]
    cycle = 2 * rows.shape[1] // max(int(np.abs(spectra).mean(axis=0).argmax()), 1)
    for time_s in arrivals_s:
        if not sample_s[0] <= time_s <= sample_s[-1]:
            span = f"{sample_s[0]:.3g} s to {sample_s[-1]:.3g} s"
            raise InputError(f"an arrival at {time_s:g} s is outside the record, {span}")
    centres = np.searchsorted(sample_s, arrivals_s).tolist() or _packets(envelopes.mean(0), cycle)
    found = []
    for centre in centres:
        peaks = envelopes[:, max(0, centre - cycle) : centre + cycle + 1].max(axis=1)
        varies = celsius is not None and np.ptp(celsius) > 0
        slope = float(np.polyfit(np.asarray(celsius), peaks, 1)[0]) if varies else None
        found.append(Arrival(float(sample_s[centre]), peaks, slope))
    return found


def _packets(envelope: Floats, cycle: int) -> list[int]:
    """The first two places where the envelope is at its highest for a cycle either way."""
    rising = np.diff(envelope) > 0
    tops = np.flatnonzero(rising[:-1] & ~rising[1:]) + 1
    tops = tops[(tops >= cycle) & (envelope[tops] > _LEAST_PEAK * envelope.max())]
    return [int(top) for top in tops if envelope[top - cycle : top + cycle].argmax() == cycle][:2]
