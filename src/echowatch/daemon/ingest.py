"""Messages in, one transaction out. It blocks, so the daemon runs it on a thread of its own.

Memory runs ahead of the database while a transaction is open. So after a failure the sensors that
it touched are dropped, and loaded again from whatever turns out to be committed.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import structlog
from sqlalchemy import Connection

from echowatch.acquisition import Acquisition
from echowatch.daemon.batch import Batch, Report
from echowatch.daemon.channel import columns
from echowatch.daemon.quota import Quota
from echowatch.daemon.sensor import LiveSensor
from echowatch.errors import InputError
from echowatch.settings import ChannelKind, Settings
from echowatch.store.baselines import Request, requested_baselines
from echowatch.store.bulk import RowStream, update_rows
from echowatch.store.database import cause, is_outage
from echowatch.store.fleet import find_sensor
from echowatch.store.tables import channels, readings, rejections, sensors
from echowatch.transport.inbox import Delivery
from echowatch.transport.receipts import Receipt, message_id
from echowatch.transport.topics import parse_topic
from echowatch.transport.wire import decode

LONGEST_BATCH_S = 0.5
_EXCERPT_BYTES = 1024

log = structlog.get_logger()


class Ingest:
    """The caller must hold the lease on `connection`."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        self._connection = connection
        self._settings = settings
        self._sensors: dict[tuple[str, str], LiveSensor] = {}
        self._touched: dict[LiveSensor, set[str]] = {}  # With the names of the channels.
        self._requests: dict[int, list[Request]] = {}
        self._quota = Quota(settings)
        self._suspects = 0  # How many messages are yet to be tried one by one.

    def commit(self, deliveries: Sequence[Delivery]) -> Report:
        """Store one or more messages from the front. Raises only if the database is at fault."""
        offered = deliveries[:1] if self._suspects else deliveries
        try:
            report = self._store(offered)
        except Exception as error:
            if is_outage(error):
                raise
            if len(offered) > 1:
                self._suspects = len(offered)
                return self.commit(deliveries)
            report = self._set_aside(offered[0], error)
        self._suspects = max(self._suspects - 1, 0)
        return report

    def checkpoint_a_few(self, needed_elsewhere: Callable[[], bool]) -> bool:
        """For idle moments: it keeps short what a start after a crash must fold again."""
        end_s = time.monotonic() + 0.01
        return self._checkpoint(16, 20, lambda: needed_elsewhere() or time.monotonic() > end_s)

    def checkpoint_before_a_stop(self) -> None:
        end_s = time.monotonic() + 5
        self._checkpoint(4, 0, lambda: time.monotonic() > end_s)

    def _checkpoint(
        self, fewest_readings: int, older_than_s: float, enough: Callable[[], bool]
    ) -> bool:
        """Save channels that have moved on, until `enough`. Returns whether more may be due."""
        now_s = time.monotonic()
        due = (
            (sensor, name)
            for sensor in self._sensors.values()
            for name, channel in sensor.channels.items()
            if channel.unsaved_readings >= fewest_readings
            and now_s - channel.saved_at_s >= older_than_s
        )
        with self._transaction() as batch:
            for sensor, name in due:
                self._touched.setdefault(sensor, set()).add(name)
                with sensor.contained(batch, name):
                    sensor.channels[name].save(batch)
                if enough():
                    return True
        return False

    def _store(self, deliveries: Sequence[Delivery]) -> Report:
        deadline_s = time.monotonic() + LONGEST_BATCH_S
        with self._transaction() as batch:
            self._requests = requested_baselines(batch.connection)
            for delivery in deliveries:
                self._take(batch, delivery)
                batch.report.messages += 1
                if time.monotonic() > deadline_s:
                    break
        return batch.report

    def _take(self, batch: Batch, delivery: Delivery) -> None:
        try:
            site, name, encoding = parse_topic(delivery.topic)
        except InputError as error:
            return _reject(batch, delivery, str(error))
        if self._settings.sites and site not in self._settings.sites:
            # No receipt, so that the gateway sends it again, to the daemon that has the site now.
            return _reject(batch, delivery, f"site {site} is no longer this daemon's", whole=True)
        try:
            acquisition = decode(delivery.payload, encoding)
            sensor = self._admit(batch, site, name, acquisition)
        except InputError as error:
            _reject(batch, delivery, str(error))
            receipt = Receipt(message_id(delivery.payload), "rejected", str(error))
        else:
            if new := sensor.take(batch, acquisition, delivery.received_at):
                batch.report.heard.append((site, name, acquisition.time or 0.0))
            batch.report.duplicates += not new
            receipt = Receipt(message_id(delivery.payload), "stored" if new else "duplicate")
        batch.report.receipts.append((site, name, receipt))
        return None

    def _admit(self, batch: Batch, site: str, name: str, acquisition: Acquisition) -> LiveSensor:
        """The sensor, with every channel of the acquisition enrolled and ready to be fed."""
        sensor = self._sensors.get((site, name)) or self._load(batch, site, name)
        self._quota.reserve(batch, sensor.channels if sensor else {}, acquisition.traces)
        if sensor is None:
            row = {"site": site, "name": name, "enrolled_at": time.time()}
            batch.connection.execute(sensors.insert(), row)
            sensor = self._load(batch, site, name)
            assert sensor
        touched = self._touched.setdefault(sensor, set())
        if self._requests:
            sensor.rebaseline(batch, self._requests)
        for trace in acquisition.traces:
            if trace.channel not in sensor.channels:
                sensor.enrol(batch, trace.channel)
            touched.add(trace.channel)
        return sensor

    def _load(self, batch: Batch, site: str, name: str) -> LiveSensor | None:
        if (row := find_sensor(batch.connection, site, name)) is None:
            return None
        sensor = self._sensors[site, name] = LiveSensor(row, self._settings)
        names = self._touched[sensor] = set()
        sensor.resume(batch, self._requests)
        sensor.rebaseline(batch, self._requests)
        names.update(sensor.channels)
        return sensor

    def _set_aside(self, delivery: Delivery, error: Exception) -> Report:
        """Keep the whole of a message that our own code fails on, so that it blocks no other."""
        log.error("a message could not be stored", topic=delivery.topic, exc_info=error)
        with self._transaction() as batch:
            _reject(batch, delivery, f"internal error: {cause(error)}", whole=True)
            batch.report.messages = batch.report.faults["message"] = 1
        return batch.report

    @contextmanager
    def _transaction(self) -> Iterator[Batch]:
        try:
            with self._connection.begin():
                with RowStream(self._connection, readings) as journal:
                    yield (batch := Batch(self._connection, journal))
                self._write(batch)
        except BaseException:
            for sensor in self._touched:
                del self._sensors[sensor.site, sensor.name]
            self._quota = Quota(self._settings)
            raise
        finally:
            self._touched = {}

    def _write(self, batch: Batch) -> None:
        touched = [(sensor, name) for sensor, names in self._touched.items() for name in names]
        for sensor, name in touched:
            if sensor.channels[name].overdue:
                with sensor.contained(batch, name):
                    sensor.channels[name].save(batch)
        batch.results.write(self._connection)
        if batch.rejections:
            self._connection.execute(rejections.insert(), batch.rejections)
        update_rows(self._connection, sensors, [sensor.columns() for sensor in self._touched])
        self._write_summaries(touched)
        for sensor in self._touched:
            sensor.write_alarms(batch)

    def _write_summaries(self, touched: Iterable[tuple[LiveSensor, str]]) -> None:
        scored, tracked = [], []
        for sensor, name in touched:
            channel = sensor.channels[name]
            if channel.profile.kind is ChannelKind.VIBRATION:
                tracked.append(columns(channel.tally))
            else:
                scored.append(columns(channel.tally) | columns(channel.standing))
        update_rows(self._connection, channels, scored)
        update_rows(self._connection, channels, tracked)


def _reject(batch: Batch, delivery: Delivery, reason: str, whole: bool = False) -> None:
    topic, reason = _printable(delivery.topic), _printable(reason)
    batch.report.rejections.append((topic, reason))
    batch.rejections.append(
        {
            "received_at": delivery.received_at,
            "topic": topic,
            "reason": reason,
            "size_bytes": len(delivery.payload),
            "payload": delivery.payload if whole else delivery.payload[:_EXCERPT_BYTES],
        }
    )


def _printable(text: str) -> str:
    """PostgreSQL refuses text with a NUL in it."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:500])
