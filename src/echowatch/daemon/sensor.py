"""One sensor in the daemon's memory, and the path of one acquisition through it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import structlog
from sqlalchemy import Row
from sqlalchemy.exc import SQLAlchemyError

from echowatch.acquisition import Acquisition, Trace
from echowatch.daemon.batch import Batch
from echowatch.daemon.channel import SYSTEM, LiveChannel, Tally
from echowatch.daemon.faults import FAULT, clear_fault, fault_reason, raise_fault
from echowatch.monitor.alarm_rules import judge
from echowatch.monitor.finding import AlarmEvent, Change, Finding
from echowatch.monitor.outcome import Outcome
from echowatch.settings import Settings
from echowatch.store import journal
from echowatch.store.alarms import apply_events, known_findings, retire_findings
from echowatch.store.baselines import Request, add_baseline
from echowatch.store.fleet import channels_of
from echowatch.store.gaps import add_gap, fill_gap
from echowatch.store.tables import channels, sensors

_YEAR_2000 = 946_684_800
_CLOCK_TOLERANCE_S = 3600

log = structlog.get_logger()


class LiveSensor:
    def __init__(self, row: Row[Any], settings: Settings) -> None:
        self.id: int = row.id
        self.site: str = row.site
        self.name: str = row.name
        self.channels: dict[str, LiveChannel] = {}
        self._settings = settings
        self._layout = settings.sensor(self.site, self.name).layout
        self._acquisitions: int = row.acquisitions
        self._last_received_at: float | None = row.last_received_at
        self._last_sequence: int | None = row.last_sequence
        self._stored_layout = row.layout
        self._findings: dict[int, Finding] = {}
        self._events: list[AlarmEvent] = []

    def resume(self, batch: Batch, requests: Mapping[int, Sequence[Request]]) -> None:
        if self._layout != self._stored_layout:
            update = sensors.update().filter_by(id=self.id).values(layout=self._layout)
            batch.connection.execute(update)
        for row in channels_of(batch.connection, self.id):
            channel = self._add_channel(row.name, row.id)
            channel.adopt(row)
            if row.id not in requests:
                with self.contained(batch, row.name):
                    channel.resume(batch, row.profile)
                    if (row.reason or "").startswith(FAULT):
                        clear_fault(batch.connection, self.site, self.name, row.name)
        self._load_findings(batch)

    def rebaseline(self, batch: Batch, requests: dict[int, list[Request]]) -> None:
        """Begin those of the requested baselines that are this sensor's."""
        for name, channel in self.channels.items():
            for request in requests.pop(channel.tally.id, ()):
                log.info("new baseline", channel=channel.label, who=request.who, why=request.why)
                channel.begin(batch, request.baseline_id)
                self.write_alarms(batch)
                asked = request.who, request.why, datetime.now(UTC)
                retire_findings(batch.connection, self.site, self.name, *asked, channel=name)
                self._load_findings(batch)

    def enrol(self, batch: Batch, name: str) -> None:
        insert = channels.insert().returning(channels.c.id)
        row_id = batch.connection.execute(insert, {"sensor_id": self.id, "name": name}).scalar_one()
        channel = self._add_channel(name, row_id)
        channel.begin(batch, add_baseline(batch.connection, row_id, SYSTEM, "Enrolled."))
        log.info("enrolled", channel=channel.label)

    def take(self, batch: Batch, acquisition: Acquisition, received_at: float) -> bool:
        """Journal, score and judge the traces that are new. Returns whether any was."""
        assert acquisition.time is not None
        entries, late = {}, False
        for trace in acquisition.traces:
            flag = _flag(acquisition.time, received_at, self.channels[trace.channel].tally)
            if entry := self._journal(batch, acquisition, trace, received_at, flag):
                entries[trace.channel], late = entry, flag == "late"
        if not entries:
            return False
        self._acquisitions += 1
        self._last_received_at = received_at
        self._follow_sequence(batch, acquisition, late, received_at)
        self._judge(batch, self._score(batch, entries))
        return True

    def columns(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "acquisitions": self._acquisitions,
            "last_received_at": self._last_received_at,
            "last_sequence": self._last_sequence,
        }

    def write_alarms(self, batch: Batch) -> None:
        if not self._events:
            return
        # Of a run of refinements within one transaction, only the last could ever be seen.
        last = {event.finding.number: event for event in self._events}
        events = [
            event
            for event in self._events
            if event.change is not Change.REFINED or event is last[event.finding.number]
        ]
        apply_events(batch.connection, self.site, self.name, events, datetime.now(UTC))
        self._events = []

    @contextmanager
    def contained(self, batch: Batch, *names: str) -> Iterator[None]:
        """A bug takes out the named channels, with an alarm. Their readings are still stored."""
        try:
            yield
        except SQLAlchemyError:
            raise
        except Exception as error:
            log.exception("channels taken out", channels=[self._label(name) for name in names])
            reason = fault_reason(FAULT, error)
            for name in names:
                batch.report.faults["channel"] += 1
                self.channels[name].take_out(reason)
                raise_fault(batch.connection, self.site, self.name, name, reason)

    def _journal(
        self,
        batch: Batch,
        acquisition: Acquisition,
        trace: Trace,
        received_at: float,
        flag: str | None,
    ) -> journal.Entry | None:
        channel, time = self.channels[trace.channel], acquisition.time
        assert time is not None
        tally, digest = channel.tally, journal.digest(trace.samples)
        key = tally.id, time, digest
        if channel.highest_time is None or time > channel.highest_time:
            channel.highest_time = time
        elif key in batch.seen or journal.is_stored(batch.connection, *key):
            return None
        batch.seen.add(key)
        if flag:
            batch.report.flags[flag] += 1
        else:
            tally.latest_time = time
        place = tally.readings, self._acquisitions
        entry = journal.Entry(*place, time, acquisition.temperature_c, trace.setup, trace.samples)
        row = journal.to_row(tally.id, entry, digest, received_at, acquisition.sequence, flag)
        batch.readings.add(row)
        tally.readings += 1
        tally.most_samples = max(tally.most_samples, len(trace.samples))
        tally.last_time, tally.last_received_at = time, received_at
        tally.temperature_c = acquisition.temperature_c
        return entry

    def _follow_sequence(
        self, batch: Batch, acquisition: Acquisition, late: bool, received_at: float
    ) -> None:
        sequence, last, time = acquisition.sequence, self._last_sequence, acquisition.time
        if sequence is None or time is None:
            return
        last = sequence if last is None else last
        if sequence > last + 1:
            add_gap(batch.connection, self.id, range(last + 1, sequence), time, received_at)
            batch.report.missing += sequence - last - 1
            log.warning("gap in sequence", sensor=self._label(), first=last + 1, last=sequence - 1)
        # A lower number is either a straggler, or a counter that has restarted.
        if sequence >= last or not (fill_gap(batch.connection, self.id, sequence, time) or late):
            self._last_sequence = sequence

    def _score(self, batch: Batch, entries: Mapping[str, journal.Entry]) -> dict[str, Outcome]:
        outcomes = {}
        for name, entry in entries.items():
            channel = self.channels[name]
            with self.contained(batch, name):
                if outcome := channel.feed(batch, entry):
                    outcomes[name] = outcome
            batch.report.verdicts[outcomes[name].verdict if name in outcomes else "none"] += 1
            batch.report.tracked |= channel.profile.tracked
        return outcomes

    def _judge(self, batch: Batch, outcomes: Mapping[str, Outcome]) -> None:
        if not outcomes:
            return
        monitors = {name: m for name, channel in self.channels.items() if (m := channel.monitor)}
        with self.contained(batch, *outcomes):
            for event in judge(self._layout, monitors, outcomes, list(self._findings.values())):
                self._findings[event.finding.number] = event.finding
                self._events.append(event)

    def _add_channel(self, name: str, row_id: int) -> LiveChannel:
        self.channels[name] = LiveChannel(self._settings, self.site, self.name, name, row_id)
        return self.channels[name]

    def _load_findings(self, batch: Batch) -> None:
        findings = known_findings(batch.connection, self.site, self.name)
        self._findings = {finding.number: finding for finding in findings}

    def _label(self, *channel: str) -> str:
        return "/".join((self.site, self.name, *channel))


def _flag(time: float, received_at: float, tally: Tally) -> str | None:
    if not _YEAR_2000 <= time <= received_at + _CLOCK_TOLERANCE_S:
        return "clock"
    return "late" if tally.latest_time is not None and time <= tally.latest_time else None
