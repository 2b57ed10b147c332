"""Identifying a vibration record."""

from typing import Any

import numpy as np

from echowatch.acquisition import Setup
from echowatch.dsp.modal.candidates import Band, resonances, slowest_band
from echowatch.dsp.modal.decrement import stationary_mode
from echowatch.dsp.modal.ladder import Rung, fit_ladder, ladder_modes
from echowatch.dsp.modal.series import Floats
from echowatch.dsp.modal.tracks import Mode, link
from echowatch.dsp.modal.tvar import Tvar
from echowatch.dsp.modal.tvar_selection import grey_degree, select_by_grey_degree
from echowatch.dsp.modal.waveform import decimated_band
from echowatch.errors import InputError
from echowatch.study.identify_result import Choices, Frozen, Identification

_INSTANTS = 400
_STATIONARY = 0.02  # The range of a mode's frequency, as a share of it.
_MOST_RECURSIVE_WORK = 5e10  # Unknowns squared, times samples.


def identify_tvar(samples: Floats, setup: Setup, choices: Choices) -> Identification:
    rate_hz = setup.sample_rate_hz
    times_s = np.linspace(0, (len(samples) - 1) / rate_hz, min(_INSTANTS, len(samples)))
    if choices.paper or (choices.order, choices.dimension, choices.forgetting) != (None,) * 3:
        band = decimated_band(samples, rate_hz, choices.decimate)
        ladder = [Rung(band, _one_model_fit(band, choices))]
        frozen = [_frozen(ladder[0], times_s, choices.forgetting)]
        poles = resonances(band, ladder[0].model, times_s, frozen[0].coefficients)
        modes = link(poles, len(times_s))
    else:
        ladder = fit_ladder(decimated_band(samples, rate_hz, choices.decimate or 1))
        modes = ladder_modes(ladder, times_s)
        ladder = _needed(ladder, modes)
        frozen = [_frozen(rung, times_s) for rung in ladder]
    details = {
        "dimension": ladder[0].model.dimension,
        "bands": [_describe(rung) for rung in ladder],
        "stationary_check": [_check(ladder, mode, len(modes)) for mode in modes],
    }
    return Identification("tvar", setup.start_s + times_s, modes, setup.start_s, frozen, details)


def _one_model_fit(band: Band, choices: Choices) -> Tvar:
    needed = (choices.order or 2) * (3 + 2 * (choices.dimension or 0))
    if len(band.samples) < needed:
        raise InputError(f"this model needs {needed} samples, and there are {len(band.samples)}")
    return select_by_grey_degree(band.samples, choices.order, choices.dimension)


def _needed(ladder: list[Rung], modes: list[Mode]) -> list[Rung]:
    """Without the rungs above the highest mode."""
    if not modes:
        return ladder
    top = slowest_band([rung.band for rung in ladder], modes[-1].frequency_hz.max())
    return [rung for rung in ladder if rung.band.rate_hz <= top.rate_hz]


def _frozen(rung: Rung, times_s: Floats, forgetting: float | None = None) -> Frozen:
    band, model = rung.band, rung.model
    at_sample = times_s * band.rate_hz
    coefficients = model.coefficients(at_sample)
    if forgetting is not None:
        if model.expansion.size**2 * len(band.samples) > _MOST_RECURSIVE_WORK:
            raise InputError("this model and record are too large for RLS; leave out forgetting")
        # Only RLS needs numba, which is slow to import.
        from echowatch.dsp.modal.tvar_rls import recursive_expansions

        known_at = at_sample if forgetting < 1 else np.full(len(at_sample), at_sample[-1])
        expansions = recursive_expansions(band.samples, model, forgetting, known_at)
        coefficients = np.einsum("tij,tj->ti", expansions, model.functions(at_sample))
    parts = np.array_split(model.residuals(band.samples) ** 2, max(1, min(64, model.last // 32)))
    centres = np.linspace(model.order, model.last, 2 * len(parts) + 1)[1::2]
    return Frozen(band, coefficients, np.interp(at_sample, centres, [p.mean() for p in parts]))


def _describe(rung: Rung) -> dict[str, Any]:
    return {
        "sample_rate_hz": rung.band.rate_hz,
        "order": rung.model.order,
        "dimension": rung.model.dimension,
        "grey_degree": grey_degree(rung.model, rung.band.samples),
    }


def _check(ladder: list[Rung], mode: Mode, count: int) -> dict[str, float] | None:
    """The mode by random decrement, which holds only if it stays still."""
    frequency_hz = float(np.median(mode.frequency_hz))
    if np.ptp(mode.frequency_hz) > _STATIONARY * frequency_hz:
        return None
    band = slowest_band([rung.band for rung in ladder], frequency_hz)
    found = stationary_mode(band.samples, frequency_hz / band.rate_hz, count)
    return None if found is None else {"frequency_hz": found[0] * band.rate_hz, "damping": found[1]}
