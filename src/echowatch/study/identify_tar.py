"""Identifying a waveform."""

from dataclasses import asdict, replace

from echowatch.acquisition import Setup
from echowatch.dsp.modal.candidates import Band, wave_poles
from echowatch.dsp.modal.series import SPOILT_SAMPLES, Floats
from echowatch.dsp.modal.tar import WHITE_P, fit_tar
from echowatch.dsp.modal.tar_selection import best_trial, try_orders
from echowatch.dsp.modal.tracks import by_rank, link
from echowatch.dsp.modal.waveform import decimated_band, decimation_factor, first_arrival
from echowatch.errors import InputError
from echowatch.study.identify_result import Choices, Frozen, Identification

MOST_SAMPLES = 500_000
_SHORT_MEMORY = 25


def identify_tar(samples: Floats, setup: Setup, choices: Choices) -> Identification:
    band, start_s = _after_flight(samples, setup, choices)
    trials = try_orders(band.samples, choices.order, choices.forgetting)
    lowest_error = min(trials, key=lambda trial: trial.rss_sss)
    chosen = lowest_error if choices.paper else best_trial(trials, len(band.samples))
    model = fit_tar(band.samples, chosen.order, chosen.forgetting)
    memory = 2 / max(1 - model.forgetting, 2 / len(band.samples))
    poles = wave_poles(band, model.coefficients, model.at_sample, memory)
    details = {
        "forgetting": model.forgetting,
        "rss_sss": model.rss_sss,
        "bic": model.bic,
        "whiteness_p": model.whiteness_p,
        "white": model.whiteness_p >= WHITE_P,
        "trials": [asdict(trial) for trial in trials],
        "innovation_variance": model.innovation_variance.tolist(),
        "parameters": [
            {"value": value.tolist(), "deviation": deviation.tolist()}
            for value, deviation in zip(model.coefficients.T, model.deviations.T, strict=True)
        ],
    }
    frozen = Frozen(band, model.coefficients, model.innovation_variance, model.deviations)
    times_s = start_s + model.at_sample / band.rate_hz
    modes = (by_rank if memory < _SHORT_MEMORY else link)(poles, len(times_s))
    return Identification("tar", times_s, modes, start_s, [frozen], details)


def _after_flight(samples: Floats, setup: Setup, choices: Choices) -> tuple[Band, float]:
    """The decimated record from its first arrival on, and the time of that."""
    if choices.dimension is not None:
        raise InputError("dimension belongs to the tvar model")
    arrival = first_arrival(samples)
    factor = choices.decimate or decimation_factor(samples[arrival:])
    whole = decimated_band(samples, setup.sample_rate_hz, factor)
    spoilt = SPOILT_SAMPLES if factor > 1 else 0
    first = max(arrival // factor, spoilt)
    band = replace(whole, samples=whole.samples[first : len(whole.samples) - spoilt])
    needed = max(24, 4 * (choices.order or 0))
    if not needed <= len(band.samples) <= MOST_SAMPLES:
        raise InputError(
            f"this tar model takes from {needed} to {MOST_SAMPLES} samples after the first "
            f"arrival and decimation, and there are {len(band.samples)}"
        )
    return band, setup.start_s + first / band.rate_hz
