"""The message that carries an acquisition, as JSON or MessagePack."""

import base64
import json
import math
from codecs import BOM_UTF8
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any, Literal

import msgpack
import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, FailFast, Field, ValidationError

from echowatch.acquisition import Acquisition, Samples, Setup, Trace
from echowatch.errors import InputError
from echowatch.settings.fields import Name, problems
from echowatch.transport import limits
from echowatch.transport.topics import Encoding

_YEAR_1, _YEAR_9999 = -62_135_596_800, 253_370_764_800
_DTYPES: dict[str, np.dtype[Any]] = {"float32": np.dtype("<f4"), "int16": np.dtype("<i2")}


def _unix_seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        moment = datetime.fromisoformat(value.upper())
    except ValueError:
        raise ValueError("expected RFC 3339, as in 2027-01-02T10:00:00Z, or a number") from None
    if moment.tzinfo is None:
        raise ValueError("the time zone is missing; end with Z or an offset such as +01:00")
    return moment.timestamp()


Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class _Trace(BaseModel):
    model_config = ConfigDict(strict=True)

    channel: Name
    samples: Any  # NumPy checks these, many times faster than a validator per number.
    dtype: Literal["float32", "int16"] | None = None
    scale: Finite | None = None
    frequency_hz: Positive | None = None
    cycles: Positive | None = None
    wave_speed_m_s: Positive | None = None
    start_s: Finite | None = None


class _Message(BaseModel):
    model_config = ConfigDict(strict=True)

    time: Annotated[Finite, BeforeValidator(_unix_seconds)]
    sample_rate_hz: Positive
    traces: Annotated[list[_Trace], Field(min_length=1, max_length=limits.MOST_TRACES), FailFast()]
    temperature_c: float | None = None
    frequency_hz: Positive | None = None
    cycles: Positive | None = None
    wave_speed_m_s: Positive | None = None
    start_s: Finite | None = None
    sequence: Annotated[int, Field(ge=0, lt=2**63)] | None = None


def decode(payload: bytes, encoding: Encoding) -> Acquisition:
    """Samples that are not finite pass: the quality gate judges each trace by itself."""
    message = _parse(payload, encoding)
    if not _YEAR_1 <= message.time < _YEAR_9999:
        raise InputError("time: out of range; give seconds, not milliseconds")
    if len({trace.channel for trace in message.traces}) < len(message.traces):
        raise InputError("traces: a channel appears twice")
    traces = tuple(
        Trace(trace.channel, _samples(trace), _setup(message, trace)) for trace in message.traces
    )
    # A broken thermometer must not cost the waveforms.
    temperature_c = message.temperature_c
    if temperature_c is not None and not math.isfinite(temperature_c):
        temperature_c = None
    return Acquisition(traces, message.time, temperature_c, message.sequence)


def encode(acquisition: Acquisition, encoding: Encoding = "msgpack") -> bytes:
    """The message for an acquisition. Raises InputError for one that a daemon would reject."""
    rates_hz = {float(trace.setup.sample_rate_hz) for trace in acquisition.traces}
    if len(rates_hz) != 1:
        raise InputError("a message needs one or more traces, all at one sample rate")
    message = {
        **_numbers(time=acquisition.time, temperature_c=acquisition.temperature_c),
        "sample_rate_hz": rates_hz.pop(),
        "traces": [_encode_trace(trace) for trace in acquisition.traces],
    }
    if acquisition.sequence is not None:
        message["sequence"] = int(acquisition.sequence)
    payload: bytes
    if encoding == "json":
        payload = json.dumps(message, default=lambda raw: base64.b64encode(raw).decode()).encode()
    else:
        payload = msgpack.packb(message)
    decode(payload, encoding)
    return payload


def _encode_trace(trace: Trace) -> dict[str, object]:
    setup = _numbers(**asdict(trace.setup) | {"sample_rate_hz": None})
    samples = np.asarray(trace.samples, "<f4").tobytes()
    return {"channel": trace.channel, "dtype": "float32", **setup, "samples": samples}


def _numbers(**values: float | None) -> dict[str, Any]:
    return {name: float(value) for name, value in values.items() if value is not None}


def _parse(payload: bytes, encoding: Encoding) -> _Message:
    limits.check_size(payload)
    try:
        if encoding == "msgpack":
            return _Message.model_validate(limits.unpack_within_limits(payload))
        limits.check_json(payload)
        return _Message.model_validate_json(payload.removeprefix(BOM_UTF8))
    except ValidationError as error:
        raise InputError("; ".join(problems(error))) from None


def _setup(message: _Message, trace: _Trace) -> Setup:
    return Setup(
        message.sample_rate_hz,
        trace.frequency_hz or message.frequency_hz,
        trace.cycles or message.cycles,
        trace.wave_speed_m_s or message.wave_speed_m_s,
        (message.start_s or 0.0) if trace.start_s is None else trace.start_s,
    )


def _samples(trace: _Trace) -> Samples:
    try:
        values = _listed(trace.samples) if isinstance(trace.samples, list) else _packed(trace)
        if not 0 < len(values) <= limits.MOST_SAMPLES:
            raise ValueError(f"a trace must have 1 to {limits.MOST_SAMPLES:,} samples")
    except ValueError as error:
        raise InputError(f"samples of {trace.channel}: {error}") from None
    if trace.scale is None and values.dtype == np.float32:
        return values.copy()
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = values if trace.scale is None else values * np.float64(trace.scale)
        return scaled.astype(np.float32)


def _listed(samples: list[Any]) -> np.ndarray[Any, Any]:
    """JSON has no NaN, so senders write null for one, which NumPy reads as NaN."""
    try:
        return np.fromiter(samples, np.float64, len(samples))
    except TypeError, ValueError, OverflowError:
        raise ValueError("the list must hold only numbers") from None


def _packed(trace: _Trace) -> np.ndarray[Any, Any]:
    raw = trace.samples
    if not isinstance(raw, str | bytes):
        raise ValueError("expected a list of numbers, or packed bytes")
    if trace.dtype is None:
        raise ValueError('packed samples need a dtype, "float32" or "int16"')
    if isinstance(raw, str):
        try:
            raw = base64.b64decode(raw.replace("\n", "").replace("\r", ""), validate=True)
        except ValueError:
            raise ValueError("the text is not base64") from None
    if len(raw) % _DTYPES[trace.dtype].itemsize:
        raise ValueError(f"{len(raw)} bytes are not a whole number of {trace.dtype} values")
    return np.frombuffer(raw, _DTYPES[trace.dtype])
