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
            # The broker will send again what is unacknowledged, so first make room for it.
            await self._inbox.empty.wait()
            try:
                await self._connect(client_id, topics, stale)
            except aiomqtt.MqttError as error:
                self._on_error(_explain(error))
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

    async def _connect(self, client_id: str, topics: Sequence[str], stale: Sequence[str]) -> None:
        consumer = Consumer(self._inbox, **self._options(client_id))
        try:
            await consumer.__aenter__()
            self._consumer = consumer
            # Messages flow meanwhile: a broker may send its whole backlog before it answers.
            await _unless_lost(consumer, self._subscribe(consumer, client_id, topics, stale))
            await consumer.lost()
        finally:
            connected, self._consumer, self.subscribed = self._consumer, None, False
            try:
                if connected:
                    await _leave(consumer, client_id)
            finally:
                consumer.abort()

    async def _subscribe(
        self, consumer: Consumer, client_id: str, topics: Sequence[str], stale: Sequence[str]
    ) -> None:
        codes = await consumer.subscribe([(topic, 1) for topic in topics], timeout=math.inf)
        for topic, code in zip(topics, codes, strict=True):
            if (code.value if isinstance(code, ReasonCode) else code) != 1:
                raise aiomqtt.MqttError(f"the broker will not send {topic} at QoS 1: {code}")
        if stale:
            await consumer.unsubscribe(list(stale), timeout=math.inf)
        self.subscribed = True
        self._on_subscribed()
        await consumer.publish(status_topic(client_id), _ONLINE, retain=True, timeout=math.inf)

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


async def _unless_lost(consumer: Consumer, work: Awaitable[None]) -> None:
    working, lost = asyncio.ensure_future(work), asyncio.create_task(consumer.lost())
    try:
        await asyncio.wait([working, lost], return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            working.result()
    finally:
        working.cancel()
        lost.cancel()


async def _leave(consumer: Consumer, client_id: str) -> None:
    """Flush the last acknowledgements. A clean disconnection cancels the will, so say it."""
    with suppress(aiomqtt.MqttError, TimeoutError):
        async with asyncio.timeout(2):
            await consumer.publish(status_topic(client_id), _OFFLINE, retain=True)
            await consumer.__aexit__(None, None, None)


def _explain(error: aiomqtt.MqttError) -> str:
    if "protocol version" in str(error).lower():
        return f'{error}; set broker.protocol = "3.1.1"'
    return str(error)
