"""The daemon's persistent MQTT session, across as many connections as it takes."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import aiomqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from echowatch.settings import Broker
from echowatch.transport import limits
from echowatch.transport.connection import client_options
from echowatch.transport.consumer import Consumer
from echowatch.transport.inbox import MOST_MESSAGES, Delivery, Inbox
from echowatch.transport.topics import status_topic

_ONLINE, _OFFLINE = b'{"status":"online"}', b'{"status":"offline"}'
_NEVER_EXPIRES = 0xFFFFFFFF
_FIRST_RETRY_S, _LAST_RETRY_S = 0.1, 2.0


class Session:
    def __init__(
        self,
        broker: Broker,
        inbox: Inbox,
        on_subscribed: Callable[[], None],
        on_error: Callable[[str], None],
    ) -> None:
        self._broker = broker
        self._inbox = inbox
        self._on_subscribed, self._on_error = on_subscribed, on_error
        self._consumer: Consumer | None = None
        self._finished = False
        self.subscribed = False

    async def run(self, client_id: str, topics: Sequence[str], stale: Sequence[str]) -> None:
        """Stay subscribed to `topics`, and not to `stale`, until cancelled."""
        delay_s = _FIRST_RETRY_S
        while not self._finished:
            try:
                if await self._connect(client_id, topics, stale):
                    continue
            except aiomqtt.MqttError as error:
                self._on_error(_explain(error, self._broker))
            else:
                delay_s = _FIRST_RETRY_S
                self._on_error("the connection was lost")
            await asyncio.sleep(delay_s)
            delay_s = min(2 * delay_s, _LAST_RETRY_S)

    async def publish(self, topic: str, payload: bytes) -> None:
        """Publish at QoS 1, and return once the broker has it."""
        if self._consumer is None:
            raise ConnectionError("not connected to the broker")
        try:
            await self._consumer.publish(topic, payload, qos=1)
        except aiomqtt.MqttError as error:
            raise ConnectionError(str(error)) from None

    def answer(
        self, committed: Iterable[Delivery], notes: Iterable[tuple[str, bytes]] = ()
    ) -> None:
        """With no connection there is nobody to tell: the messages come again, as duplicates."""
        if self._consumer:
            self._consumer.answer(committed, notes)

    def finish(self) -> None:
        self._finished = True
        if self._consumer:
            self._consumer.finish()

    async def _connect(self, client_id: str, topics: Sequence[str], stale: Sequence[str]) -> bool:
        """Returns whether we ended the connection ourselves, to renew it after a flood.

        Past max_queued_messages, Mosquitto discards packets that it counts as sent. It sends those
        messages again only on a new connection, and until then each one narrows the window.
        """
        consumer, renewing = Consumer(self._inbox, **self._options(client_id)), False
        try:
            # The broker will send again what is unacknowledged, so first make room for it.
            await self._inbox.empty.wait()
            await consumer.__aenter__()
            self._consumer = consumer
            # Messages flow meanwhile: a broker may send its whole backlog before it answers.
            listening = self._listen(consumer, client_id, topics, stale)
            renewing = await _first_of(consumer.ebbed(), listening, consumer.lost()) == 0
            return renewing
        finally:
            connected, self._consumer = self._consumer, None
            self.subscribed &= renewing
            try:
                if connected:
                    await _leave(consumer, None if renewing else client_id)
            finally:
                consumer.abort()

    async def _listen(
        self, consumer: Consumer, client_id: str, topics: Sequence[str], stale: Sequence[str]
    ) -> None:
        codes = await consumer.subscribe([(topic, 1) for topic in topics], timeout=math.inf)
        for topic, code in zip(topics, codes, strict=True):
            if (code.value if isinstance(code, ReasonCode) else code) != 1:
                raise aiomqtt.MqttError(f"the broker will not send {topic} at QoS 1: {code}")
        if stale:
            await consumer.unsubscribe(list(stale), timeout=math.inf)
        if not self.subscribed:
            self.subscribed = True
            self._on_subscribed()
        await consumer.publish(status_topic(client_id), _ONLINE, retain=True, timeout=math.inf)
        await asyncio.Future()

    def _options(self, client_id: str) -> dict[str, Any]:
        will = aiomqtt.Will(status_topic(client_id), _OFFLINE, qos=1, retain=True)
        options = client_options(self._broker) | {"identifier": client_id, "will": will}
        if self._broker.protocol != "5":
            return options | {"clean_session": False}
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.SessionExpiryInterval = _NEVER_EXPIRES
        properties.ReceiveMaximum = MOST_MESSAGES
        # The broker drops larger ones unseen. Those a little too large get a rejection instead.
        properties.MaximumPacketSize = 2 * limits.MOST_BYTES
        return options | {"clean_start": False, "properties": properties}


async def _first_of(*work: Awaitable[None]) -> int:
    """The index of the one that ends first. The others are cancelled."""
    tasks = [asyncio.ensure_future(one) for one in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
        return max(map(tasks.index, done))
    finally:
        for task in tasks:
            task.cancel()


async def _leave(consumer: Consumer, offline_id: str | None) -> None:
    """Flush the last acknowledgements. A clean disconnection cancels the will, so say it."""
    with suppress(aiomqtt.MqttError, TimeoutError):
        async with asyncio.timeout(2):
            if offline_id:
                await consumer.publish(status_topic(offline_id), _OFFLINE, retain=True)
            await consumer.__aexit__(None, None, None)


def _explain(error: aiomqtt.MqttError, broker: Broker) -> str:
    """Some older brokers refuse MQTT 5, and some just never answer it."""
    unheard = any(words in str(error).lower() for words in ("protocol version", "operation timed"))
    if unheard and broker.protocol == "5":
        return f'{error}; if the broker lacks MQTT 5, set broker.protocol = "3.1.1"'
    return str(error)
