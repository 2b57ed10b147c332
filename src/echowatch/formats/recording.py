"""Recordings: one channel's readings in a .npz file."""

import math
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echowatch.acquisition import Acquisition, Samples, Setup, Trace
from echowatch.errors import InputError
from echowatch.formats.options import SETUP_FIELDS, ReadOptions
from echowatch.formats.traces import as_samples, check_size, make_setup, naming, parsing

_Arrays = dict[str, NDArray[Any]]
_FIELDS = ("samples", "channel", "time", "temperature_c", *SETUP_FIELDS)


@dataclass(frozen=True, slots=True)
class Recording:
    """`samples` is readings x samples. NaN marks an unknown time or temperature."""

    channel: str
    samples: Samples
    setup: Setup
    time: NDArray[np.float64] | None = None
    temperature_c: NDArray[np.float64] | None = None

    def acquisitions(self) -> Iterator[Acquisition]:
        times, temperatures_c = self._known(self.time), self._known(self.temperature_c)
        for samples, time, temperature_c in zip(self.samples, times, temperatures_c, strict=True):
            yield Acquisition((Trace(self.channel, samples, self.setup),), time, temperature_c)

    def _known(self, values: NDArray[np.float64] | None) -> list[float | None]:
        if values is None:
            return [None] * len(self.samples)
        return [value if math.isfinite(value) else None for value in values.tolist()]


def write_recording(path: Path, recording: Recording) -> None:
    """Write to exactly `path`, which never holds half a file."""
    fields: dict[str, Any] = asdict(recording.setup) | {
        "channel": recording.channel,
        "samples": np.asarray(recording.samples, dtype=np.float32),
        "time": recording.time,
        "temperature_c": recording.temperature_c,
    }
    arrays: dict[str, Any] = {name: value for name, value in fields.items() if value is not None}
    partial = path.with_name(f".{path.name}.partial")
    with naming(path):
        try:
            with partial.open("wb") as file:
                np.savez(file, **arrays)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def read_recording(path: Path, options: ReadOptions | None = None) -> Recording:
    with naming(path):
        arrays = _load(path, _FIELDS)
        samples = np.atleast_2d(as_samples(arrays["samples"], "samples"))
        if samples.ndim != 2:
            raise InputError(f"samples must be readings x samples, not of shape {samples.shape}")
        setup = {name: _number(arrays, name) for name in SETUP_FIELDS}
        return Recording(
            _channel(arrays, path),
            samples,
            make_setup(options or ReadOptions(), **setup),
            _per_reading(arrays, "time", len(samples)),
            _per_reading(arrays, "temperature_c", len(samples)),
        )


def recorded_channel(path: Path) -> str:
    """The channel's name, without loading the samples."""
    with naming(path):
        return _channel(_load(path, ["channel"]), path)


def read(path: Path, options: ReadOptions) -> Iterator[Acquisition]:
    return read_recording(path, options).acquisitions()


def recorded_time(path: Path, options: ReadOptions) -> float | None:
    with naming(path):
        times = _numbers(_load(path, ["time"]), "time")
    return float(times[0]) if times is not None and np.isfinite(times[:1]).any() else None


def _load(path: Path, names: Collection[str]) -> _Arrays:
    with path.open("rb") as file, parsing("a .npz recording"), zipfile.ZipFile(file) as archive:
        members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
        if "samples" not in members:
            raise InputError(f"a recording needs 'samples'; this has {list(members)[:10]}")
        check_size(sum(info.file_size for info in members.values()))
        return {name: _array(archive, members[name]) for name in names if name in members}


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(member) as stream:
        try:
            return np.lib.format.read_array(stream, allow_pickle=False)
        except ValueError as error:
            raise InputError(f"{member.filename} is not a whole, plain array ({error})") from error


def _channel(arrays: _Arrays, path: Path) -> str:
    name = arrays.get("channel", np.array(""))
    if name.size != 1 or name.dtype.kind not in "USiu":
        raise InputError("channel must be one name")
    value = name.item()
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)) or path.stem


def _numbers(arrays: _Arrays, name: str) -> NDArray[np.float64] | None:
    if (values := arrays.get(name)) is None:
        return None
    if values.dtype.kind == "M" and name == "time":
        values = (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if values.dtype.kind not in "fiu":
        raise InputError(f"{name} must hold numbers, not {values.dtype.name}")
    return values.astype(np.float64).ravel()


def _number(arrays: _Arrays, name: str) -> float | None:
    if (values := _numbers(arrays, name)) is None:
        return None
    if values.size != 1:
        raise InputError(f"{name} must be one number, not {values.size}")
    return None if np.isnan(values[0]) else float(values[0])


def _per_reading(arrays: _Arrays, name: str, readings: int) -> NDArray[np.float64] | None:
    values = _numbers(arrays, name)
    if values is not None and values.size != readings:
        raise InputError(f"{name} has {values.size} values for {readings} readings")
    return values
