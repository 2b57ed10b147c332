"""The limits on enrolment, which bound the daemon's memory and its metrics' labels."""

from collections.abc import Mapping, Sequence

from echowatch.acquisition import Trace
from echowatch.daemon.batch import Batch
from echowatch.daemon.channel import LiveChannel
from echowatch.errors import InputError
from echowatch.settings import Settings
from echowatch.store.fleet import fleet_size
from echowatch.transport.limits import MOST_TRACES


class Quota:
    """It counts ahead of the commit, so make a new one after a failed transaction."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._used: tuple[int, int] | None = None  # Channels, and samples.

    def reserve(
        self, batch: Batch, enrolled: Mapping[str, LiveChannel], traces: Sequence[Trace]
    ) -> None:
        """Make room for one sensor's new channels and longer traces, or raise InputError."""
        new = longer = 0
        for trace in traces:
            channel = enrolled.get(trace.channel)
            new += channel is None
            longer += max(len(trace.samples) - (channel.tally.most_samples if channel else 0), 0)
        if not longer:
            return
        settings = self._settings
        self._used = self._used or fleet_size(batch.connection, settings.sites)
        channels, samples = self._used[0] + new, self._used[1] + longer
        if new and channels > settings.max_channels:
            raise InputError(f"it would pass max_channels, which is {settings.max_channels:,}")
        if samples > settings.max_samples:
            raise InputError(f"it would pass max_samples, which is {settings.max_samples:,}")
        if len(enrolled) + new > MOST_TRACES:
            raise InputError(f"a sensor may have at most {MOST_TRACES:,} channels")
        self._used = channels, samples
