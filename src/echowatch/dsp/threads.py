"""Linear algebra on one thread, since how a sum is shared out changes its last digit."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

# The limit belongs to the process, so one caller must not lift it under another.
_TURN = threading.Lock()
_controller = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    with _TURN, _controller().limit(limits=1, user_api="blas"):
        yield
