"""What the daemon counts. Label values come from fixed lists or from the settings."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from echowatch.daemon.batch import Report

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.messages = self._counter("messages", "Messages committed, by outcome.", "status")
        self.readings = self._counter("readings", "Readings stored, by verdict.", "verdict")
        self.flagged = self._counter("flagged_readings", "Readings with odd times.", "flag")
        self.missing = self._counter("missing_acquisitions", "Sequence numbers skipped.")
        self.database_errors = self._counter("database_errors", "Failed uses of the database.")
        self.broker_errors = self._counter("broker_errors", "Lost or refused MQTT connections.")
        self.faults = self._counter("faults", "Internal errors that were contained.", "part")
        self.ready = self._gauge("ready", "1 while subscribed and able to store.")
        self.standby = self._gauge("standby", "1 while another daemon has these sites.")
        self.broker_connected = self._gauge("broker_connected", "1 while subscribed.")
        self.database_up = self._gauge("database_up", "1 while the database takes writes.")
        self.backlog = self._gauge("backlog_messages", "Messages received and not yet committed.")
        self.backlog_age = self._gauge("backlog_age_seconds", "How long the oldest has waited.")
        self.latency = Histogram(
            "echowatch_commit_latency_seconds",
            "From the arrival of a batch's oldest message to its commit.",
            buckets=_SECONDS,
            registry=self.registry,
        )
        # A series that begins at 1 shows no increase, so its first event would go unnoticed.
        for status in ("stored", "duplicate", "rejected"):
            self.messages.labels(status)
        for flag in ("late", "clock"):
            self.flagged.labels(flag)
        for part in ("channel", "checkpoint", "message", "task"):
            self.faults.labels(part)

    def count(self, report: Report) -> None:
        self.messages.labels("stored").inc(len(report.heard))
        self.messages.labels("duplicate").inc(report.duplicates)
        self.messages.labels("rejected").inc(len(report.rejections))
        self.missing.inc(report.missing)
        for counter, counts in (
            (self.readings, report.verdicts),
            (self.flagged, report.flags),
            (self.faults, report.faults),
        ):
            for label, count in counts.items():
                counter.labels(label).inc(count)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"echowatch_{name}_total", meaning, labels, registry=self.registry)

    def _gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(f"echowatch_{name}", meaning, registry=self.registry)
