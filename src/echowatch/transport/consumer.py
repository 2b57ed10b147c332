"""One MQTT connection that acknowledges only when told to, and reads only while there is room.

aiomqtt 2 offers neither, so this class, and no other, reaches into it and the paho client inside.
"""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import aiomqtt
import paho.mqtt.client as paho

from echowatch.transport import packets
from echowatch.transport.inbox import Delivery, Inbox

_READ_BYTES = 2**20
_FLOOD_MESSAGES = 100
_QUIET_S = 1.0
_PATIENCE_S = 60.0  # A large fleet is never quiet.


class Consumer(aiomqtt.Client):
    """Make a new one for each connection."""

    def __init__(self, inbox: Inbox, **options: Any) -> None:
        super().__init__(**options)
        self._inbox = inbox
        self._token = object()
        self._finished = False
        self._paused = False
        self._unread = memoryview(b"")
        self._flooded = asyncio.Event()
        self._version_5 = self._client.protocol == paho.MQTTv5
        self._client.manual_ack_set(True)
        self._client.disable_logger()
        # paho asks the socket for each byte of a header. Every such call gives up the interpreter
        # lock, and then waits for the scoring thread to give it back.
        self._receive = self._client._sock_recv
        self._client._sock_recv = self._receive_buffered  # type: ignore[method-assign]

    async def lost(self) -> None:
        """Wait for the connection to end."""
        await asyncio.wait([self._disconnected])

    async def ebbed(self) -> None:
        """Wait for a flood of messages to come, be committed, and stop or at least slow down."""
        await self._flooded.wait()
        patience_ends_s = time.monotonic() + _PATIENCE_S
        with suppress(TimeoutError):
            while await self._inbox.empty.wait() and time.monotonic() < patience_ends_s:
                async with asyncio.timeout(_QUIET_S):
                    await self._inbox.occupied.wait()
                await asyncio.sleep(_QUIET_S / 10)

    def answer(self, committed: Iterable[Delivery], notes: Iterable[tuple[str, bytes]]) -> None:
        """Acknowledge, publish each topic and payload at QoS 0, and read on if there is room."""
        # A packet id means nothing on another connection, or worse, means another message.
        own = [d.packet_id for d in committed if d.connection is self._token and d.packet_id]
        answers = [packets.acknowledgement(packet_id) for packet_id in own]
        answers += [packets.publish_at_qos_0(*note, self._version_5) for note in notes]
        if answers:
            self._client._packet_queue(paho.PUBACK, b"".join(answers), 0, 1)
        if self._paused and not self._inbox.full:
            self._watch()

    def finish(self) -> None:
        """Take no more messages. The broker keeps them, as they are not acknowledged."""
        self._finished = True

    def abort(self) -> None:
        """Close the socket, even if the broker never answered or has stopped reading."""
        self._finished = True
        self._client._sock_close()
        for future in (self._connected, self._disconnected):
            if future.done() and not future.cancelled():
                future.exception()

    def _on_socket_open(self, client: paho.Client, userdata: Any, sock: Any) -> None:
        self._loop.call_soon_threadsafe(self._start)

    def _start(self) -> None:
        if self._finished:
            self._client._sock_close()
            return
        self._misc_task = self._loop.create_task(self._misc_loop())
        self._watch()

    def _watch(self) -> None:
        self._paused = False
        if sock := self._client.socket():
            self._loop.add_reader(sock.fileno(), self._read)
            if self._unread:
                self._loop.call_soon(self._read)

    def _read(self) -> None:
        try:
            while not self._inbox.full and self._read_a_packet() and self._unread:
                pass
        except Exception as error:
            if not self._disconnected.done():
                self._disconnected.set_exception(error)
        if self._inbox.full or len(self._inbox) >= _FLOOD_MESSAGES:
            self._flooded.set()
        # Some brokers ignore Receive Maximum. None can ignore a socket that is not read.
        if self._inbox.full and (sock := self._client.socket()):
            self._loop.remove_reader(sock.fileno())
            self._paused = True

    def _read_a_packet(self) -> bool:
        """Take a buffered message directly. paho has the rest: other packets, parts and errors."""
        between_packets = not self._client._in_packet["command"]
        if between_packets and (found := packets.split_publish(self._unread, self._version_5)):
            topic, packet_id, payload, size = found
            self._unread = self._unread[size:]
            self._deliver(topic, payload, packet_id)
            return True
        return self._client.loop_read() == paho.MQTT_ERR_SUCCESS

    def _receive_buffered(self, bufsize: int) -> bytes:
        if not self._unread:
            self._unread = memoryview(self._receive(_READ_BYTES))
        wanted, self._unread = self._unread[:bufsize], self._unread[bufsize:]
        return bytes(wanted)

    def _on_message(self, client: paho.Client, userdata: Any, message: paho.MQTTMessage) -> None:
        self._deliver(message._topic, bytes(message.payload), message.mid)

    def _deliver(self, topic: bytes, payload: bytes, packet_id: int) -> None:
        if not self._finished:
            name = topic.decode(errors="replace")
            self._inbox.put(Delivery(name, payload, time.time(), self._token, packet_id))
