"""Open Guided Waves HDF5 files: one frequency, with a row for each pitch-catch path."""

from datetime import datetime, timedelta
from pathlib import Path

import h5py
import numpy as np

from echowatch.acquisition import Acquisition, Trace
from echowatch.errors import InputError
from echowatch.formats.options import ReadOptions
from echowatch.formats.sampling import Values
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
        if (dataset := file.get(_CATCH)) is None:
            raise InputError(f"not {_KIND}: no {_CATCH} among {list(file)[:10]}")
        check_size(dataset.nbytes)
        catch = np.atleast_2d(as_samples(dataset[()], _CATCH))
        pairs = _values(file, f"{_COMMAND}/channels")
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


def _values(file: h5py.File, name: str) -> Values:
    if (dataset := file.get(name)) is None:
        return np.empty(0)
    check_size(dataset.nbytes)
    return np.asarray(dataset[()], dtype=np.float64)


def _mean(file: h5py.File, name: str) -> float | None:
    values = _values(file, name)
    known = values[np.isfinite(values)]
    return float(known.mean()) if known.size else None


def _time(file: h5py.File, options: ReadOptions) -> float | None:
    if not (datenum := _mean(file, "timestamp")):
        return None
    since_1970 = timedelta(seconds=round((datenum - _DATENUM_OF_1970) * 86_400, 3))
    return (datetime(1970, 1, 1, tzinfo=options.zone()) + since_1970).timestamp()
