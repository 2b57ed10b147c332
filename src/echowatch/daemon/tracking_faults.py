"""Keep a bug in one channel's model tracking from holding up the other channels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog
from sqlalchemy import Connection, Engine

from echowatch.daemon.faults import clear_fault, fault_reason, raise_fault
from echowatch.daemon.tracking_worker import WorkerGoneError
from echowatch.store.database import is_outage
from echowatch.store.tracking import Tracked, mark_not_monitored

_FAULT = "an internal error stopped model tracking: "
_SOURCE = "tracking"  # Of findings. Ingest must not clear these with its own.

log = structlog.get_logger()


class TakenOut:
    """The channels that wait for the next start, or for a new baseline."""

    def __init__(self, count_fault: Callable[[], None]) -> None:
        self._count_fault = count_fault
        self._baseline_ids: set[int] = set()

    def __contains__(self, tracked: Tracked) -> bool:
        return tracked.baseline_id in self._baseline_ids

    @contextmanager
    def on_a_bug(self, engine: Engine, tracked: Tracked) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if is_outage(error) or isinstance(error, WorkerGoneError):
                raise
            where = tracked.site, tracked.sensor, tracked.channel
            log.exception("channel taken out of model tracking", channel="/".join(where))
            self._count_fault()
            # A guided-wave channel loses only a second opinion, and is still monitored.
            if tracked.vibration:
                reason = fault_reason(_FAULT, error)
                with engine.begin() as connection:
                    mark_not_monitored(connection, tracked, reason)
                    raise_fault(connection, *where, reason, _SOURCE)
            self._baseline_ids.add(tracked.baseline_id)


def clear_tracking_fault(connection: Connection, tracked: Tracked) -> None:
    clear_fault(connection, tracked.site, tracked.sensor, tracked.channel, _SOURCE)
