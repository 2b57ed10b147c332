"""Receipts: the daemon's word, after the commit, on what became of a message."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from echowatch.errors import InputError

Status = Literal["stored", "duplicate", "rejected"]


@dataclass(frozen=True, slots=True)
class Receipt:
    id: str
    status: Status
    reason: str | None = None


_RECEIPTS = TypeAdapter(list[Receipt])


def message_id(payload: bytes) -> str:
    """A hash names a message, so that even one that cannot be parsed gets its receipt."""
    return hashlib.sha256(payload).hexdigest()


def encode_receipts(receipts: Sequence[Receipt]) -> bytes:
    return _RECEIPTS.dump_json(list(receipts), exclude_none=True)


def decode_receipts(payload: bytes) -> list[Receipt]:
    try:
        return _RECEIPTS.validate_json(payload)
    except ValidationError:
        raise InputError("the message is not a list of receipts") from None
