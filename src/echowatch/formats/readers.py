"""Which reader takes which file. Each is imported, with its library, on first use."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from echowatch.acquisition import Acquisition
from echowatch.errors import InputError
from echowatch.formats.options import ReadOptions
from echowatch.formats.traces import check_size, naming

FORMAT_BY_SUFFIX = {
    ".npz": "recording",
    ".mat": "acellent",
    ".xls": "wavemaker",
    ".h5": "open_guided_waves",
    ".hdf5": "open_guided_waves",
    ".tdms": "tdms",
    **dict.fromkeys((".csv", ".tsv", ".txt", ".lvm", ".dat", ".asc"), "text"),
}


class Reader(Protocol):
    def read(self, path: Path, options: ReadOptions) -> Iterable[Acquisition]: ...

    def recorded_time(self, path: Path, options: ReadOptions) -> float | None:
        """The time of the file's first acquisition, found without reading its samples."""


def format_of(path: Path) -> str | None:
    return FORMAT_BY_SUFFIX.get(path.suffix.lower())


def read_file(path: Path, options: ReadOptions) -> Iterable[Acquisition]:
    return _reader(path).read(path, options)


def recorded_time(path: Path, options: ReadOptions) -> float | None:
    return _reader(path).recorded_time(path, options)


def _reader(path: Path) -> Reader:
    with naming(path):
        size_bytes = path.stat().st_size
        if (name := format_of(path)) is None:
            raise InputError(f"unknown kind of file; echowatch reads {' '.join(FORMAT_BY_SUFFIX)}")
        if not size_bytes:
            raise InputError("the file is empty")
        check_size(size_bytes)
    return cast(Reader, import_module(f"echowatch.formats.{name}"))
