"""The steps that every reader shares in making a trace."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from echowatch.acquisition import Samples, Setup, Trace
from echowatch.errors import InputError
from echowatch.formats.options import ReadOptions, check_setup_value

# Compressed formats can promise far more than their size on disk.
MAX_BYTES = 4 << 30


def make_setup(options: ReadOptions, **from_file: float | None) -> Setup:
    """Combine what the file says with what the user says."""
    values = {name: float(value) for name, value in from_file.items() if value is not None}
    values |= options.setup_overrides()
    if "sample_rate_hz" not in values:
        raise InputError(
            "it has no numeric time column and states no sample rate; pass --sample-rate-hz"
        )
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


def distinct(traces: Iterable[Trace]) -> tuple[Trace, ...]:
    """Number the channels that share a name, so that none is taken for another's reading."""
    named: dict[str, Trace] = {}
    copies: Counter[str] = Counter()
    for trace in traces:
        name = trace.channel
        while name in named:
            copies[trace.channel] += 1
            name = f"{trace.channel}_{copies[trace.channel] + 1}"
        named[name] = trace if name == trace.channel else replace(trace, channel=name)
    return tuple(named.values())


def path_channel(frequency_hz: float | None, actuator: int, receiver: int) -> str:
    """The name of a pitch-catch path, such as 250kHz-1-2."""
    prefix = f"{frequency_hz / 1e3:g}kHz-" if frequency_hz else ""
    return f"{prefix}{actuator}-{receiver}"


def half_burst_s(frequency_hz: float | None, cycles: float | None) -> float:
    return cycles / frequency_hz / 2 if frequency_hz and cycles else 0.0


def check_size(size_bytes: int, limit_bytes: int = MAX_BYTES) -> None:
    if size_bytes > limit_bytes:
        raise InputError(f"it holds {size_bytes >> 20} MiB; the limit is {limit_bytes >> 20} MiB")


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
