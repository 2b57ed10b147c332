"""How every kernel is compiled."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")

# Enough to vectorise sums, but without nnan and ninf: a NaN must stay a NaN.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, cache on disk, and run without the GIL."""
    options = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:
        # A read-only install with no home has nowhere to cache, and compiles at each start.
        compiled = numba.njit(**options)(function)
    return cast(Callable[P, R], compiled)
