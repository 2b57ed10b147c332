"""Metrics of alarms and notifications."""

from collections.abc import Iterator, Mapping, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector


class NotifyMetrics(Collector):
    def __init__(self, registry: CollectorRegistry) -> None:
        self.attempts = Counter(
            "echowatch_notifications",
            "Attempts to send a message, by whether it was sent or failed.",
            ["receiver", "result"],
            registry=registry,
        )
        self.pending = Gauge(
            "echowatch_outbox_pending",
            "Notices that are due and not yet sent.",
            ["receiver"],
            registry=registry,
        )
        self.oldest_s = Gauge(
            "echowatch_outbox_oldest_seconds",
            "How long the oldest unsent notice has been due.",
            ["receiver"],
            registry=registry,
        )
        # Replaced whole: a scrape of a gauge being refilled would resolve an alert by mistake.
        self.open_alarms: Mapping[Sequence[str], int] = {}
        registry.register(self)

    def forget(self) -> None:
        """A daemon that becomes the standby no longer knows these."""
        self.open_alarms = {}
        self.pending.clear()
        self.oldest_s.clear()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(
            "echowatch_alarms",
            "Alarms that are not closed.",
            labels=["site", "sensor", "kind", "state"],
        )
        for labels, count in self.open_alarms.items():
            family.add_metric(labels, count)
        yield family
