"""Folding stored readings again under other settings. Live results and alarms are not touched."""

import heapq
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic import SecretStr
from sqlalchemy import Connection, Engine, Row, select

from echowatch.errors import InputError
from echowatch.monitor.alarm_rules import judge
from echowatch.monitor.finding import Finding
from echowatch.monitor.outcome import Outcome
from echowatch.settings import ChannelKind, Settings
from echowatch.settings.database import parse_database_url
from echowatch.store.baselines import add_baseline, amend_baseline
from echowatch.store.database import existing_database
from echowatch.store.fleet import channels_of, matching_channels
from echowatch.store.fold import Fold
from echowatch.store.journal import Entry, read_journal
from echowatch.store.portraits import save_portrait
from echowatch.store.results import Results
from echowatch.store.tables import LIVE, baselines, run_findings, runs
from echowatch.study.executor import spread

_ROWS_PER_COMMIT = 1000
_READ_AHEAD_BYTES = 2**24


@dataclass(frozen=True)
class Job:
    """One sensor's share of a run. Its channels stay together, because alarms merge them."""

    settings: Settings
    run: int
    sensor_id: int
    site: str
    sensor: str


@dataclass(frozen=True)
class Reprocessed:
    site: str
    sensor: str
    readings: int
    thinned: int  # Readings whose waveforms retention has dropped.
    problems: list[str]
    findings: list[Finding]


def plan_run(
    settings: Settings, site: str | None, sensor: str | None, who: str, why: str
) -> tuple[int, list[Job]]:
    with _database(settings) as engine, engine.begin() as connection:
        found = matching_channels(connection, site, sensor, None)
        record = {"started_at": time.time(), "who": who, "why": why}
        run = connection.execute(runs.insert().returning(runs.c.id), record).scalar_one()
    sensors = dict.fromkeys((row.sensor_id, row.site, row.sensor) for row in found)
    return run, [Job(_for_a_worker(settings, *names[1:]), run, *names) for names in sensors]


def _for_a_worker(settings: Settings, site: str, sensor: str) -> Settings:
    """No other secret leaves this machine, and a worker may start in another folder."""
    url = parse_database_url(settings.database.get_secret_value())
    if url.get_backend_name() == "sqlite":
        url = url.set(database=str(Path(url.database or "").absolute()))
    return Settings(
        database=SecretStr(url.render_as_string(hide_password=False)),
        detector=settings.detector,
        sensors={f"{site}/{sensor}": settings.sensor(site, sensor)},
    )


def work_through(jobs: Sequence[Job], scheduler: str | None = None) -> Iterator[Reprocessed]:
    yield from spread(reprocess_sensor, jobs, scheduler)
    with _database(jobs[0].settings) as engine, engine.begin() as connection:
        connection.execute(runs.update().filter_by(id=jobs[0].run).values(finished_at=time.time()))


def _database(settings: Settings) -> AbstractContextManager[Engine]:
    return existing_database(settings.database.get_secret_value())


def reprocess_sensor(job: Job) -> Reprocessed:
    """It opens the database itself, so that it can run in another process or on another machine."""
    with _database(job.settings) as engine, engine.connect() as connection:
        return _SensorRun(connection, job).run()


class _ChannelRun:
    def __init__(self, connection: Connection, job: Job, row: Row[Any]) -> None:
        self._connection, self._run = connection, job.run
        self._layout = job.settings.sensor(job.site, job.sensor).layout
        self._profile = job.settings.profile(job.site, job.sensor, row.name)
        self.id, self.name, self.stored = row.id, row.name, row.readings
        self.fold: Fold | None = None
        self.problem: str | None = None
        self._baseline_id = 0
        # A repair is as real under the new settings, so learning restarts where it did before.
        live = select(baselines).filter_by(channel_id=row.id, run=LIVE).order_by(baselines.c.id)
        begun = connection.execute(live.where(baselines.c.first_reading.is_not(None)))
        self._starts = sorted({old.first_reading for old in begun}, reverse=True)

    def entries(self, page_bytes: int) -> Iterator[tuple[_ChannelRun, Entry]]:
        for entry in read_journal(self._connection, self.id, 0, self.stored, page_bytes):
            yield self, entry

    def restarts_at(self, entry: Entry) -> bool:
        due = self.fold is None
        while self._starts and self._starts[-1] <= entry.reading:
            self._starts.pop()
            due = True
        return due

    def begin(self, entry: Entry) -> None:
        self.finish()
        self.fold = Fold(self.name, self._layout, self._profile, entry.reading)
        made = "echowatch", "Reprocessed.", self._profile, entry.reading, self._run
        self._baseline_id = add_baseline(self._connection, self.id, *made)
        self._connection.commit()

    def feed(self, entry: Entry, results: Results) -> Outcome | None:
        assert self.fold
        try:
            outcome = self.fold.feed(entry)
        except InputError as error:
            self.problem = f"{self.name}: {error}"
            return None
        results.add(self.id, self._baseline_id, entry.reading, entry.temperature_c, outcome)
        return outcome

    def finish(self) -> None:
        if self.fold is None:
            return
        amend_baseline(self._connection, self._baseline_id, first_reading=self.fold.first_reading)
        if self.fold.monitor and (portrait := self.fold.monitor.portrait()):
            save_portrait(self._connection, self._baseline_id, portrait)


class _SensorRun:
    def __init__(self, connection: Connection, job: Job) -> None:
        self._connection, self._job = connection, job
        self._layout = job.settings.sensor(job.site, job.sensor).layout
        self._results = Results(job.run)
        self._findings: dict[int, Finding] = {}
        self._channels = [
            _ChannelRun(connection, job, row)
            for row in channels_of(connection, job.sensor_id)
            if job.settings.profile(job.site, job.sensor, row.name).kind is ChannelKind.GUIDED_WAVE
        ]

    def run(self) -> Reprocessed:
        page_bytes = _READ_AHEAD_BYTES // max(len(self._channels), 4)
        journals = (channel.entries(page_bytes) for channel in self._channels)
        merged = heapq.merge(*journals, key=lambda pair: pair[1].acquisition)
        count = 0
        for _, group in groupby(merged, key=lambda pair: pair[1].acquisition):
            traces = list(group)
            count += len(traces)
            self._take(traces)
            if len(self._results) >= _ROWS_PER_COMMIT:
                self._results.write(self._connection)
                self._connection.commit()
        self._finish()
        thinned = sum(channel.stored for channel in self._channels) - count
        problems = [channel.problem for channel in self._channels if channel.problem]
        findings = list(self._findings.values())
        return Reprocessed(self._job.site, self._job.sensor, count, thinned, problems, findings)

    def _take(self, traces: Sequence[tuple[_ChannelRun, Entry]]) -> None:
        outcomes = {}
        for channel, entry in traces:
            if channel.restarts_at(entry):
                channel.begin(entry)
                self._retire(channel.name)
            if outcome := channel.feed(entry, self._results):
                outcomes[channel.name] = outcome
        if outcomes:
            monitors = {c.name: c.fold.monitor for c in self._channels if c.fold and c.fold.monitor}
            for event in judge(self._layout, monitors, outcomes, list(self._findings.values())):
                self._findings[event.finding.number] = event.finding

    def _retire(self, channel: str) -> None:
        for number, finding in self._findings.items():
            if finding.channel == channel:
                self._findings[number] = replace(finding, active=False)

    def _finish(self) -> None:
        self._results.write(self._connection)
        for channel in self._channels:
            channel.finish()
        key = {"run": self._job.run, "sensor_id": self._job.sensor_id}
        for number, finding in self._findings.items():
            row = key | {"number": number, "finding": finding}
            self._connection.execute(run_findings.insert(), row)
        self._connection.commit()
