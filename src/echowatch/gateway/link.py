"""One MQTT connection, driven by its caller. It needs no event loop, so it also suits Windows."""

import json
import secrets
from contextlib import suppress
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from echowatch.settings import Broker
from echowatch.transport.connection import client_options
from echowatch.transport.receipts import Receipt, decode_receipts
from echowatch.transport.topics import acquisition_topic, receipt_topic, status_topic

_PASSING_REFUSALS = ("Server unavailable", "Server busy", "Connection rate exceeded")
_PACKET_OVERHEAD_BYTES = 16


class RefusedError(ConnectionError):
    """The broker is there and says no. Trying again cannot help until someone changes something."""


class Link:
    """Make a new one for each connection: the spool, not paho, decides what is sent again."""

    def __init__(self, broker: Broker, site: str, sensor: str) -> None:
        self.ready = False
        self.largest_payload_bytes: int | None = None
        self.receipts: list[Receipt] = []
        self.daemon_started = False
        self._topic = acquisition_topic(site, sensor)
        self._receipt_topic = receipt_topic(site, sensor)
        self._unacknowledged = 0
        self._problem: ConnectionError | None = None
        self._options = options = client_options(broker)
        self._client = client = paho.Client(
            CallbackAPIVersion.VERSION2,
            f"echowatch-send-{secrets.token_hex(4)}",
            protocol=options["protocol"],
            reconnect_on_failure=False,
        )
        client.username_pw_set(options["username"], options["password"])
        if options["tls_context"]:
            client.tls_set_context(options["tls_context"])
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_publish = self._on_publish
        client.on_message = self._on_message

    @property
    def backed_up(self) -> bool:
        """Whether the broker has yet to take some of what was published."""
        return self._unacknowledged > 0

    def connect(self) -> None:
        self._client.connect(*(self._options[key] for key in ("hostname", "port", "keepalive")))
        for option in self._options["socket_options"]:
            self._client.socket().setsockopt(*option)  # type: ignore[union-attr]

    def publish(self, payload: bytes) -> None:
        self._unacknowledged += 1
        self._client.publish(self._topic, payload, qos=1)

    def exchange(self, timeout_s: float) -> None:
        """Read and write what is waiting. Raises OSError once the connection is of no use."""
        result = self._client.loop(timeout_s)
        if self._problem:
            raise self._problem
        if result != paho.MQTT_ERR_SUCCESS:
            raise ConnectionError(paho.error_string(result))

    def close(self) -> None:
        self._client.disconnect()
        # The callbacks tie this object and the client in a cycle, which would keep its sockets.
        self._client._reset_sockets()

    def _on_connect(
        self, client: Any, data: Any, flags: Any, code: ReasonCode, properties: Any
    ) -> None:
        if code.is_failure:
            kind = ConnectionError if str(code) in _PASSING_REFUSALS else RefusedError
            hint = '; set broker.protocol = "3.1.1"' if "protocol version" in str(code) else ""
            self._problem = kind(f"the broker refused the connection: {code}{hint}")
            return
        if packet_bytes := getattr(properties, "MaximumPacketSize", None):
            overhead_bytes = len(self._topic.encode()) + _PACKET_OVERHEAD_BYTES
            self.largest_payload_bytes = packet_bytes - overhead_bytes
        self._client.subscribe([(self._receipt_topic, 0), (status_topic("+"), 0)])

    def _on_subscribe(
        self, client: Any, data: Any, mid: int, codes: list[ReasonCode], _: Any
    ) -> None:
        if codes[0].is_failure:
            self._problem = RefusedError(f"the broker refused {self._receipt_topic}: {codes[0]}")
        self.ready = not self._problem

    def _on_publish(self, client: Any, data: Any, mid: int, code: ReasonCode, _: Any) -> None:
        self._unacknowledged -= 1
        if str(code) == "Not authorized":
            self._problem = RefusedError(f"the broker refused {self._topic}: {code}")

    def _on_message(self, client: Any, data: Any, message: paho.MQTTMessage) -> None:
        if message.retain:
            return
        # Anyone who may publish can put anything on these topics.
        with suppress(ValueError, RecursionError):
            if message.topic == self._receipt_topic:
                self.receipts += decode_receipts(bytes(message.payload))
            elif json.loads(message.payload) == {"status": "online"}:
                self.daemon_started = True
