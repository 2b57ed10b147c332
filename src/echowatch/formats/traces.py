"""The steps that every reader shares in making a trace."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from echowatch.acquisition import Samples, Setup
from echowatch.errors import InputError
from echowatch.formats.options import ReadOptions, check_setup_value

# Compressed formats can promise far more than their size on disk.
MAX_BYTES = 4 << 30


def make_setup(options: ReadOptions, **from_file: float | None) -> Setup:
    """Combine what the file says with what the user says."""
    values = {name: float(value) for name, value in from_file.items() if value is not None}
    values |= options.setup_overrides()
    if "sample_rate_hz" not in values:
        raise InputError("the file does not give its sample rate; pass --sample-rate-hz")
    for name, value in values.items():
        check_setup_value(name, value, name)
    return Setup(**values)


def as_samples(values: ArrayLike, called: str) -> Samples:
    array = np.asarray(values)
    if array.dtype.kind not in "fiu":
        raise InputError(f"{called} must hold real numbers, not {array.dtype.name}")
    if not array.size:
        raise InputError(f"{called} is empty")
    # Values past float32 become infinite, and the quality gate then rejects that reading alone.
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(array, dtype=np.float32)


def check_size(size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise InputError(f"it holds {size_bytes >> 20} MiB; the limit is {MAX_BYTES >> 20} MiB")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name on whatever goes wrong with it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Surround a library's parser, which meets a damaged file with any exception at all."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error) or type(error).__name__
        raise InputError(f"cut short, damaged or not {kind} ({cause})") from error
