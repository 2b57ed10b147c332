"""Turn nested dataclasses into named arrays and plain fields, and back, with no pickling."""

import dataclasses
import inspect
from collections.abc import Callable
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, cast, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

Snapshot = dict[str, NDArray[Any] | int | float | str | bool | None]
_Loader = Callable[[Snapshot, str], Any]


def flatten(state: object) -> Snapshot:
    snapshot: Snapshot = {}
    _store(snapshot, "", state)
    return snapshot


def rebuild[T](kind: type[T], snapshot: Snapshot) -> T:
    """The inverse of `flatten`. Raises KeyError, TypeError or ValueError for anything else."""
    return cast(T, _loader(cast(Any, kind))(snapshot, ""))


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


@cache
def _loader(hint: Any) -> _Loader:
    """The hint is looked into once, since a restart loads thousands of snapshots alike."""
    choices = get_args(hint) if isinstance(hint, UnionType) else (hint,)
    records = {
        choice.__name__: (choice, [(name, _loader(h)) for name, h in _field_hints(choice)])
        for choice in choices
        if _is_record(choice)
    }
    load_item = _loader(get_args(choices[0])[0]) if get_origin(choices[0]) is list else None

    def load(snapshot: Snapshot, path: str) -> Any:
        value: Any = snapshot[path]
        if value is None and NoneType in choices:
            return None
        if isinstance(value, np.ndarray):
            return complex(*value.tolist()) if hint is complex else np.array(value)
        if records:
            kind, fields = records[value]
            return kind(**{name: one(snapshot, f"{path}/{name}") for name, one in fields})
        if load_item:
            return [load_item(snapshot, f"{path}/{index}") for index in range(value)]
        return choices[0](value)

    return load


@cache
def _is_record(kind: Any) -> bool:
    return dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")


@cache
def _field_hints(kind: Any) -> list[tuple[str, Any]]:
    """A field that is no argument is derived from the others, and is not stored."""
    arguments = inspect.signature(kind).parameters
    return [(name, hint) for name, hint in get_type_hints(kind).items() if name in arguments]
