"""Empties the outbox. A notice is marked as sent after it is sent, so it arrives at least once."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import structlog
from prometheus_client import CollectorRegistry
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import SQLAlchemyError

from echowatch.daemon.notify_message import compose
from echowatch.daemon.notify_metrics import NotifyMetrics
from echowatch.daemon.notify_receivers import (
    AppriseReceiver,
    MqttReceiver,
    Publish,
    Receiver,
    Undelivered,
)
from echowatch.errors import InputError
from echowatch.store import alarms, outbox
from echowatch.store.alarms_model import Alarm

POLL_S = 1.0
LONGEST_RETRY_S = 120.0
MOST_PASSED_OVER = 20

log = structlog.get_logger()


class Notifier:
    def __init__(
        self,
        engine: Engine,
        registry: CollectorRegistry,
        receivers: Mapping[str, str],
        page_url: str,
        publish: Publish,
        sites: Sequence[str] = (),
    ) -> None:
        if outbox.MQTT in receivers:
            raise InputError(f"notify.receivers.{outbox.MQTT} is built in; choose another name")
        self._engine, self._page_url, self._sites = engine, page_url, sites
        self._people = tuple(receivers)
        self._receivers: dict[str, Receiver] = {outbox.MQTT: MqttReceiver(publish)}
        self._receivers |= {name: AppriseReceiver(name, url) for name, url in receivers.items()}
        self._metrics = NotifyMetrics(registry)
        self._has_mail = {name: asyncio.Event() for name in self._receivers}

    async def run(self) -> None:
        """Work until cancelled, through any outage of the database or of a receiver."""
        try:
            async with asyncio.TaskGroup() as tasks:
                for name in self._receivers:
                    tasks.create_task(self._serve(name))
                await self._poll()
        finally:
            self._metrics.forget()

    async def _poll(self) -> None:
        while True:
            # Polling also finds what the command line did, from another process.
            try:
                for name in await self._store(self._sort_mail):
                    self._has_mail[name].set()
            except SQLAlchemyError as error:
                log.debug("outbox unavailable", cause=type(error).__name__)
            await asyncio.sleep(POLL_S)

    def _sort_mail(self, connection: Connection) -> list[str]:
        """Returns the receivers that have something due."""
        now = datetime.now(UTC)
        alarms.expire_shelvings(connection, now, self._sites)
        outbox.address_notices(connection, self._people, self._sites)
        waiting = outbox.waiting(connection, now, self._sites)
        self._metrics.open_alarms = alarms.count_open(connection, self._sites)
        for name in self._receivers:
            count, since = waiting.get(name, (0, now))
            self._metrics.pending.labels(name).set(count)
            self._metrics.oldest_s.labels(name).set((now - since).total_seconds())
        return [name for name in self._receivers if name in waiting]

    async def _serve(self, name: str) -> None:
        retry_s, refused = POLL_S, deque[Alarm](maxlen=MOST_PASSED_OVER)
        for result in ("sent", "failed"):
            self._metrics.attempts.labels(name, result)  # A rate needs a zero to start from.
        while await self._has_mail[name].wait():
            try:
                if await self._send_next(name, refused):
                    retry_s = POLL_S
            except Exception as error:
                # Other libraries' messages may quote a URL, so only their type is logged.
                cause = str(error) if isinstance(error, Undelivered) else type(error).__name__
                log.warning("notification failed", receiver=name, cause=cause, retry_s=retry_s)
                self._metrics.attempts.labels(name, "failed").inc()
                await asyncio.sleep(retry_s)
                retry_s = min(2 * retry_s, LONGEST_RETRY_S)

    async def _send_next(self, name: str, refused: deque[Alarm]) -> bool:
        """Whether one was sent. One that fails lets the others by, in case it is the cause."""
        now = datetime.now(UTC)
        notices = await self._store(outbox.next_message, name, now, self._sites, refused)
        if not notices:
            if not refused:
                self._has_mail[name].clear()
            refused.clear()
            return False
        try:
            await self._receivers[name].send(compose(notices, self._page_url))
        except Exception:
            refused.append(notices[0].alarm)
            await self._store(outbox.record_attempt, notices, None)
            raise
        refused.clear()
        await self._record_sent(notices)
        self._metrics.attempts.labels(name, "sent").inc()
        log.info(
            "notification sent", receiver=name, alarm=notices[0].alarm.id, notices=len(notices)
        )
        return True

    async def _record_sent(self, notices: Sequence[outbox.Notice]) -> None:
        """A full disk still allows reads, and would have the same message sent without end."""
        while True:
            try:
                return await self._store(outbox.record_attempt, notices, datetime.now(UTC))
            except SQLAlchemyError:
                await asyncio.sleep(POLL_S)

    async def _store[T](self, work: Callable[..., T], *arguments: Any) -> T:
        def transact() -> T:
            with self._engine.begin() as connection:
                return work(connection, *arguments)

        return await asyncio.to_thread(transact)
