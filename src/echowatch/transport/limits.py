"""How large a message may be, checked before a parser builds anything large."""

from collections.abc import Sized
from typing import Any

import msgpack

from echowatch.errors import InputError

MOST_BYTES = 32 * 2**20
MOST_TRACES = 1024
MOST_SAMPLES = 2**20  # In one trace.
# A listed value takes two bytes to send and dozens to hold, so size alone is no bound.
MOST_VALUES = 2**21
_MOST_CONTAINERS = 8 * MOST_TRACES
_TOO_MANY = f"the message lists over {MOST_VALUES:,} values or {MOST_TRACES:,} traces"


def check_size(payload: bytes) -> None:
    if len(payload) > MOST_BYTES:
        raise InputError(f"the message has {len(payload):,} bytes; the limit is {MOST_BYTES:,}")


def check_json(payload: bytes) -> None:
    if len(payload) < 2**18:
        return
    containers = payload.count(b"[") + payload.count(b"{")
    if containers > _MOST_CONTAINERS or payload.count(b",") > MOST_VALUES:
        raise InputError(_TOO_MANY)


def unpack_within_limits(payload: bytes) -> Any:
    containers = values = 0

    def count[Container: Sized](container: Container) -> Container:
        nonlocal containers, values
        containers += 1
        values += len(container)
        if containers > _MOST_CONTAINERS or values > MOST_VALUES:
            raise InputError(_TOO_MANY)
        return container

    try:
        # Skipping allocates nothing, and proves that each array is as long as it claims.
        skipper = msgpack.Unpacker(max_buffer_size=len(payload) + 1)
        skipper.feed(payload)
        skipper.skip()
        return msgpack.unpackb(
            payload,
            timestamp=1,
            list_hook=count,
            object_hook=count,
            max_array_len=MOST_SAMPLES,
            max_map_len=256,
        )
    except InputError:
        raise
    except (ValueError, msgpack.UnpackException) as error:
        raise InputError(f"invalid MessagePack: {str(error) or type(error).__name__}") from None
