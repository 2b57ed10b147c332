"""How every kernel is compiled."""

from collections.abc import Callable
from typing import cast

import numba

# Enough to vectorise sums, but without nnan and ninf: a NaN must stay a NaN.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS = {
    "nogil": True,
    "fastmath": _FAST_MATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Otherwise a call links to whichever copy loaded first, and fresh and cached code round apart.
    "forceinline": True,
}


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, cache on disk, and run without the GIL."""
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        # A read-only install with no home has nowhere to cache, and compiles at each start.
        compiled = numba.njit(**_OPTIONS)(function)
    return cast(Callable[P, R], compiled)
