"""A monitor's snapshot as bytes: a checksum, then MessagePack of arrays and plain fields."""

import zlib
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

from echowatch.errors import InputError

FORMAT_VERSION = 1


def pack_snapshot(snapshot: Mapping[str, Any]) -> bytes:
    body: bytes = msgpack.packb([FORMAT_VERSION, snapshot], default=_pack_array)
    return zlib.crc32(body).to_bytes(4) + body


def unpack_snapshot(packed: bytes) -> dict[str, Any]:
    body = memoryview(packed)[4:]
    if not body or zlib.crc32(body) != int.from_bytes(packed[:4]):
        raise InputError("the checkpoint is damaged")
    version, snapshot = msgpack.unpackb(body, object_hook=_unpack_array)
    if version != FORMAT_VERSION:
        raise InputError(f"the checkpoint has format {version}, not {FORMAT_VERSION}")
    return dict(snapshot)


def _pack_array(value: np.ndarray[Any, Any] | np.generic) -> object:
    if isinstance(value, np.generic):
        return value.item()
    return {"__array__": value.tobytes(), "dtype": value.dtype.str, "shape": value.shape}


def _unpack_array(fields: dict[str, Any]) -> object:
    if "__array__" not in fields:
        return fields
    return np.frombuffer(fields["__array__"], fields["dtype"]).reshape(fields["shape"]).copy()
