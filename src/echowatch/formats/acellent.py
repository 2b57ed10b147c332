"""Acellent ScanGenie .mat files: `s<i>` is the response of path i, which `setup` describes."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from pymatreader import read_mat

from echowatch.acquisition import Acquisition, Trace
from echowatch.errors import InputError
from echowatch.formats.options import ReadOptions
from echowatch.formats.traces import (
    as_samples,
    distinct,
    half_burst_s,
    make_setup,
    naming,
    parsing,
    path_channel,
)

_ABSOLUTE_ZERO_C = -273.15  # ScanGenie writes -1000 when no probe is fitted.


def read(path: Path, options: ReadOptions) -> list[Acquisition]:
    with naming(path), parsing("a ScanGenie .mat file"):
        variables = read_mat(path)
        setup = variables.get("setup")
        if not isinstance(setup, dict) or "signal_definition" not in setup:
            names = [name for name in variables if not name.startswith("__")]
            raise InputError(
                f"cut short or not a ScanGenie file: no setup.signal_definition in {names[:10]}"
            )
        traces = distinct(
            _trace(variables, number, definition, options)
            for number, definition in enumerate(_definitions(setup["signal_definition"]))
        )
        return [Acquisition(traces, temperature_c=_temperature_c(setup))]


def recorded_time(path: Path, options: ReadOptions) -> None:
    """The date in a MAT header is when the file was last saved, which may be years later."""


def _definitions(table: Any) -> list[dict[str, Any]]:
    """One record per path, from a cell array, a struct array or a single struct."""
    if not isinstance(table, dict):
        return list(table)
    paths = np.size(table["actuator"])
    columns = {
        name: values if paths > 1 and _has_length(values, paths) else [values] * paths
        for name, values in table.items()
    }
    return [{name: values[path] for name, values in columns.items()} for path in range(paths)]


def _has_length(values: Any, length: int) -> bool:
    return isinstance(values, list | np.ndarray) and len(values) == length


def _trace(
    variables: dict[str, Any], number: int, definition: dict[str, Any], options: ReadOptions
) -> Trace:
    setup, name = variables["setup"], f"s{number}"
    if name not in variables:
        raise InputError(f"cut short: setup describes a path whose response, {name}, is missing")
    samples = as_samples(variables[name], name)
    if samples.ndim != 1:
        raise InputError(f"{name} must be one waveform, not of shape {samples.shape}")
    rate_hz = options.sample_rate_hz or _number(setup, "sampling_rate")
    frequency_hz = _number(definition, "frequency1") or None
    burst = re.search(r"BURST\D?(\d+(?:\.\d+)?)", str(definition.get("signal_type")), re.IGNORECASE)
    cycles = float(burst[1]) if burst else None
    pretrigger_s = (_number(setup, "number_pretrigger") or 0) / rate_hz if rate_hz else 0
    lead_s = half_burst_s(options.frequency_hz or frequency_hz, options.cycles or cycles)
    actuator, receiver = (int(np.asarray(definition[end]).item()) for end in ("actuator", "sensor"))
    return Trace(
        path_channel(frequency_hz, actuator, receiver),
        samples,
        make_setup(
            options,
            sample_rate_hz=rate_hz,
            frequency_hz=frequency_hz,
            cycles=cycles,
            start_s=0.0 - lead_s - pretrigger_s,
        ),
    )


def _values(record: dict[str, Any], name: str) -> list[float]:
    # MATLAB stores whole doubles as the smallest integer that fits, which would overflow.
    value = record.get(name)
    return [] if value is None else np.asarray(value, dtype=np.float64).ravel().tolist()


def _number(record: dict[str, Any], name: str) -> float | None:
    return next(iter(_values(record, name)), None)


def _temperature_c(setup: dict[str, Any]) -> float | None:
    probes_c = [value for value in _values(setup, "temperature") if value > _ABSOLUTE_ZERO_C]
    return sum(probes_c) / len(probes_c) if probes_c else None
