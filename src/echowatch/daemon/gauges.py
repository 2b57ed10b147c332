"""Each channel's latest state as metrics, from the same rows that the pages show."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import Engine, Row

from echowatch.monitor.outcome import ChannelState
from echowatch.store.fleet import fleet

_REFRESH_S = 2.0
_GAUGES = {
    "peak_score": ("The highest score in the latest scored reading.", "peak_score"),
    "threshold": ("The score at which an alarm is raised.", "threshold"),
    "last_reading_timestamp_seconds": ("When the latest reading arrived.", "last_received_at"),
}


class ChannelGauges(Collector):
    """A scrape never waits for the database, so the metrics survive its outages."""

    def __init__(self, engine: Engine, sites: Sequence[str]) -> None:
        self._engine = engine
        self._query = fleet(sites)
        self._rows: Sequence[Row[Any]] = ()

    async def run(self) -> None:
        try:
            while True:
                self._rows = await asyncio.to_thread(self._read)
                await asyncio.sleep(_REFRESH_S + len(self._rows) / 500)
        finally:
            self._rows = ()  # A standby must not repeat the leader's series.

    def collect(self) -> Iterator[GaugeMetricFamily]:
        rows = self._rows
        counts = Counter((row.site, row.state) for row in rows)
        family = GaugeMetricFamily("echowatch_channels", "Enrolled.", labels=("site", "state"))
        for site in {site for site, _ in counts}:
            for state in ChannelState:
                family.add_metric((site, state), counts[site, state])
        yield family
        monitoring = [row.state == ChannelState.MONITORING for row in rows]
        yield _family("monitoring", "1 while damage would be noticed.", rows, monitoring)
        for name, (meaning, column) in _GAUGES.items():
            yield _family(name, meaning, rows, [getattr(row, column) for row in rows])

    def _read(self) -> Sequence[Row[Any]]:
        with self._engine.connect() as connection:
            return connection.execute(self._query).all()


def _family(
    name: str, meaning: str, rows: Sequence[Row[Any]], values: Sequence[float | None]
) -> GaugeMetricFamily:
    labels = ("site", "sensor", "channel")
    family = GaugeMetricFamily(f"echowatch_channel_{name}", meaning, labels=labels)
    for row, value in zip(rows, values, strict=True):
        if value is not None:
            family.add_metric((row.site, row.sensor, row.name), float(value))
    return family
