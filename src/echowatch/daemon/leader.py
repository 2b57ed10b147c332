"""The ingest loop: take the lease, then commit, acknowledge and send receipts until it is lost."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import structlog
from sqlalchemy import Engine, event
from sqlalchemy.exc import SQLAlchemyError

from echowatch.daemon.batch import Report
from echowatch.daemon.ingest import Ingest
from echowatch.daemon.metrics import Metrics
from echowatch.settings import Settings
from echowatch.store.database import cause, migrate
from echowatch.store.lease import HEARTBEAT_S, Lease, Taken
from echowatch.transport.inbox import Inbox
from echowatch.transport.session import Session

Job = Callable[[], Coroutine[Any, Any, None]]
STANDBY = "standby: another daemon has these sites"

_MOST_MESSAGES = 2048  # Behind a backlog, a sensor's summary is then written once for several.
_STALLED_S = 10.0
_FIRST_RETRY_S, _LAST_RETRY_S = 0.1, 2.0

log = structlog.get_logger()


class Leader:
    def __init__(self, settings: Settings, engine: Engine, metrics: Metrics) -> None:
        self.inbox = Inbox()
        self.session = Session(settings.broker, self.inbox, self._subscribed, self._broker_failed)
        self.database_problem: str | None = "starting"
        self._broker_problem = "connecting"
        self._settings, self._engine, self._metrics = settings, engine, metrics
        self._writer = ThreadPoolExecutor(1, "writer")
        self._busy_since_s: float | None = None
        self._queried_at_s = time.monotonic()
        self._migrated = False
        self._stopping = asyncio.Event()

    @property
    def busy_s(self) -> float:
        """How long the writer has been on its present task."""
        since_s = self._busy_since_s
        return 0.0 if since_s is None else time.monotonic() - since_s

    @property
    def stuck_s(self) -> float:
        """The part of that since its last query. Folding years of readings again is not stuck."""
        return min(self.busy_s, time.monotonic() - self._queried_at_s)

    def problem(self) -> str | None:
        """Why the daemon is not ready, if it is not."""
        if self._stopping.is_set():
            return "stopping"
        if self.database_problem:
            return self.database_problem
        if self.busy_s > _STALLED_S:
            return f"a transaction has been open for {self.busy_s:.0f} s"
        if not self.session.subscribed:
            return f"broker {self._settings.broker.address}: {self._broker_problem}"
        return None

    def stop(self) -> None:
        """Commit what has arrived, and then let `run` return."""
        self._stopping.set()
        self.session.finish()
        self.inbox.occupied.set()

    async def run(self, jobs: Sequence[Job], committed: Callable[[Report], None]) -> None:
        """`jobs` run only while the lease is held."""
        delay_s = _FIRST_RETRY_S
        with self._writer:
            while not self._stopping.is_set():
                try:
                    await self._lead(jobs, committed)
                except Taken:
                    self.inbox.remove(len(self.inbox))  # The broker gives them to the other.
                    self._set_database_problem(STANDBY)
                    delay_s = 0.5
                except SQLAlchemyError as error:
                    again = self.database_problem is not None
                    delay_s = min(2 * delay_s, _LAST_RETRY_S) if again else _FIRST_RETRY_S
                    self._metrics.database_errors.inc()
                    self._set_database_problem(f"database: {cause(error)}")
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stopping.wait(), delay_s)

    async def _lead(self, jobs: Sequence[Job], committed: Callable[[Report], None]) -> None:
        lease = await self._write(self._take_lease)
        tasks: list[asyncio.Task[None]] = []
        try:
            ingest = Ingest(lease.connection, self._settings)
            # The database counts as working only once it has taken the batch that it failed on.
            while self.inbox:
                await self._commit(ingest, committed)
            self._set_database_problem(None)
            log.info("leading", client_id=lease.client_id, topics=lease.topics)
            session = self.session.run(lease.client_id, lease.topics, lease.stale_topics)
            tasks = [asyncio.create_task(work) for work in (session, *(job() for job in jobs))]
            await self._ingest(lease, ingest, committed, tasks[0])
        finally:
            # Without the lease, leave the broker too: a standby may need the client id.
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self._write(lease.close)

    async def _ingest(
        self,
        lease: Lease,
        ingest: Ingest,
        committed: Callable[[Report], None],
        session: asyncio.Task[None],
    ) -> None:
        heartbeat_due_s = time.monotonic() + 0.2
        saving = False
        while self.inbox or not self._stopping.is_set():
            if session.done():
                session.result()
            if time.monotonic() >= heartbeat_due_s:
                await self._write(lambda: lease.heartbeat(self.problem()))
                heartbeat_due_s, saving = time.monotonic() + HEARTBEAT_S, True
            if self.inbox:
                await self._commit(ingest, committed)
            elif saving:
                saving = await self._write(
                    lambda: ingest.checkpoint_a_few(self.inbox.occupied.is_set)
                )
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(heartbeat_due_s - time.monotonic()):
                        await self.inbox.occupied.wait()
        await self._write(ingest.checkpoint_before_a_stop)
        await self._write(lambda: lease.heartbeat("stopped"))

    async def _commit(self, ingest: Ingest, committed: Callable[[Report], None]) -> None:
        offered = self.inbox.oldest(_MOST_MESSAGES)
        report = await self._write(lambda: ingest.commit(offered))
        self._metrics.latency.observe(self.inbox.age_s)
        self._metrics.count(report)
        self.inbox.remove(report.messages)
        self.session.answer(offered[: report.messages], report.receipt_messages())
        committed(report)
        if report.rejections:
            topic, reason = report.rejections[0]
            log.warning("rejected", messages=len(report.rejections), topic=topic, reason=reason)

    def _take_lease(self) -> Lease:
        if not self._migrated:
            migrate(self._engine)
            self._migrated = True
        lease = Lease(self._engine, self._settings.sites, self._settings.broker.client_id)
        event.listen(lease.connection, "after_cursor_execute", self._note_query)
        return lease

    def _note_query(self, *_: object) -> None:
        self._queried_at_s = time.monotonic()

    async def _write[Result](self, work: Callable[[], Result]) -> Result:
        self._busy_since_s = time.monotonic()
        try:
            return await asyncio.get_running_loop().run_in_executor(self._writer, work)
        finally:
            self._busy_since_s = None

    def _set_database_problem(self, problem: str | None) -> None:
        if problem and problem != self.database_problem:
            log.warning("not ready", reason=problem)
        self.database_problem = problem

    def _broker_failed(self, problem: str) -> None:
        self._metrics.broker_errors.inc()
        if problem != self._broker_problem:
            log.warning("no broker", broker=self._settings.broker.address, reason=problem)
        self._broker_problem = problem

    def _subscribed(self) -> None:
        log.info("subscribed", broker=self._settings.broker.address)
        self._broker_problem = "connecting"
