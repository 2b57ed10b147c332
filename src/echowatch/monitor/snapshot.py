"""Turn nested dataclasses into named arrays and plain fields, and back, with no pickling."""

import dataclasses
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

Snapshot = dict[str, NDArray[Any] | int | float | str | bool | None]
T = TypeVar("T")


def flatten(state: object) -> Snapshot:
    snapshot: Snapshot = {}
    _store(snapshot, "", state)
    return snapshot


def rebuild(kind: type[T], snapshot: Snapshot) -> T:
    """The inverse of `flatten`. Raises KeyError, TypeError or ValueError for anything else."""
    return cast(T, _load(snapshot, "", kind))


def _store(snapshot: Snapshot, path: str, value: Any) -> None:
    kind: Any = type(value)
    if _is_record(kind):
        snapshot[path] = kind.__name__
        for name, _ in _field_hints(kind):
            _store(snapshot, f"{path}/{name}", getattr(value, name))
    elif isinstance(value, list):
        snapshot[path] = len(value)
        for index, item in enumerate(value):
            _store(snapshot, f"{path}/{index}", item)
    elif isinstance(value, np.ndarray):
        snapshot[path] = value.copy()
    elif isinstance(value, complex):
        snapshot[path] = np.array([value.real, value.imag])
    elif isinstance(value, np.float32):
        raise TypeError(f"{path} is in single precision, and would be restored in double")
    elif isinstance(value, np.generic):
        snapshot[path] = value.item()
    else:
        snapshot[path] = value.value if isinstance(value, Enum) else value


def _load(snapshot: Snapshot, path: str, hint: Any) -> Any:
    value: Any = snapshot[path]
    choices = get_args(hint) if isinstance(hint, UnionType) else (hint,)
    if value is None and NoneType in choices:
        return None
    if isinstance(value, np.ndarray):
        return complex(*value.tolist()) if hint is complex else np.array(value)
    for choice in choices:
        if get_origin(choice) is list:
            return [_load(snapshot, f"{path}/{i}", get_args(choice)[0]) for i in range(value)]
        if not _is_record(choice):
            return choice(value)
        if choice.__name__ == value:
            hints = _field_hints(choice)
            return choice(**{name: _load(snapshot, f"{path}/{name}", h) for name, h in hints})
    raise ValueError(f"{path} holds {value!r}")


def _is_record(kind: Any) -> bool:
    return dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")


@cache
def _field_hints(kind: Any) -> list[tuple[str, Any]]:
    return list(get_type_hints(kind).items())
