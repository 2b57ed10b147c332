"""Open Guided Waves HDF5 files: one frequency, with a row for each pitch-catch path."""

import math
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from echowatch.acquisition import Acquisition, Trace
from echowatch.errors import InputError
from echowatch.formats.options import ReadOptions
from echowatch.formats.traces import (
    as_samples,
    check_size,
    distinct,
    half_burst_s,
    make_setup,
    naming,
    parsing,
    path_channel,
)

_KIND = "an Open Guided Waves HDF5 file"
_CATCH, _COMMAND = "pitchcatch/catch", "command/pitchcatch"
_DATENUM_OF_1970 = 719_529


def read(path: Path, options: ReadOptions) -> list[Acquisition]:
    with naming(path), parsing(_KIND), _open(path) as file:
        if not (catch := _load(file, _CATCH)).size:
            raise InputError(f"not {_KIND}: no {_CATCH} among {list(file)[:10]}")
        catch = np.atleast_2d(as_samples(catch, _CATCH))
        pairs = _load(file, f"{_COMMAND}/channels")
        if pairs.shape != (len(catch), 2) or catch.ndim != 2:
            raise InputError(
                f"{_COMMAND}/channels {pairs.shape} needs a pair per row of {_CATCH} {catch.shape}"
            )
        frequency_hz = _mean(file, f"{_COMMAND}/signal_frequency")
        cycles = _mean(file, f"{_COMMAND}/signal_cycles")
        lead_s = half_burst_s(options.frequency_hz or frequency_hz, options.cycles or cycles)
        setup = make_setup(
            options,
            sample_rate_hz=_mean(file, f"{_COMMAND}/sampling_frequency"),
            frequency_hz=frequency_hz,
            cycles=cycles,
            start_s=0.0 - lead_s,
        )
        traces = distinct(
            Trace(path_channel(frequency_hz, actuator + 1, receiver + 1), samples, setup)
            for (actuator, receiver), samples in zip(pairs.astype(int).tolist(), catch, strict=True)
        )
        return [Acquisition(traces, _time(file, options), _mean(file, "Temperature/values"))]


def recorded_time(path: Path, options: ReadOptions) -> float | None:
    with naming(path), parsing(_KIND), _open(path) as file:
        return _time(file, options)


def _open(path: Path) -> h5py.File:
    # A lock would fail on some network shares, and could stop the instrument from writing.
    return h5py.File(path, "r", locking=False)


def _load(file: h5py.File, name: str) -> NDArray[Any]:
    """Empty if there is no such dataset. h5py's low-level calls are much the quicker."""
    try:
        dataset = h5py.h5d.open(file.id, name.encode())
    except KeyError:
        return np.empty(0)
    shape, dtype = dataset.shape, dataset.dtype
    check_size(math.prod(shape) * dtype.itemsize)
    dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, values := np.empty(shape, dtype))
    return values


def _mean(file: h5py.File, name: str) -> float | None:
    known = list(filter(math.isfinite, _load(file, name).ravel().tolist()))
    return sum(known) / len(known) if known else None


def _time(file: h5py.File, options: ReadOptions) -> float | None:
    if not (datenum := _mean(file, "timestamp")):
        return None
    since_1970 = timedelta(seconds=round((datenum - _DATENUM_OF_1970) * 86_400, 3))
    return (datetime(1970, 1, 1, tzinfo=options.zone()) + since_1970).timestamp()
