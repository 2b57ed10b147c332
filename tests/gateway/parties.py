"""The two ends of a send: the real command, and a receiver that can be told to misbehave."""

import subprocess
import sys
from contextlib import contextmanager
from threading import Event

import numpy as np
import paho.mqtt.client as paho

from echowatch.acquisition import Setup
from echowatch.formats.recording import Recording, write_recording
from echowatch.transport.receipts import Receipt, encode_receipts, message_id
from echowatch.transport.wire import decode


class Receiver:
    """`answer(acquisition, copy)` gives the status for each copy of a message, or None."""

    def __init__(self, broker, answer=lambda acquisition, copy: "stored"):
        self.answer = answer
        self.copies = {}
        self.first_copies = []
        subscribed = Event()
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self.client.reconnect_delay_set(0.1, 0.1)
        self.client.on_connect = lambda client, *_: client.subscribe("echowatch/v1/in/#", 1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = self._receive
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()
        assert subscribed.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()
        self.client._reset_sockets()

    @property
    def numbers(self):
        return [int(acquisition.traces[0].samples[0]) for acquisition in self.first_copies]

    def _receive(self, client, _, message):
        name, acquisition = message_id(message.payload), decode(message.payload, "msgpack")
        copy = self.copies[name] = self.copies.get(name, 0) + 1
        if copy == 1:
            self.first_copies.append(acquisition)
        if status := self.answer(acquisition, copy):
            receipt = Receipt(name, status, "told to" if status == "rejected" else None)
            client.publish("echowatch/v1/out/receipts/plant/ring", encode_receipts([receipt]))


def numbered_recording(path, numbers, channel="forward", samples=16, **fields):
    """Each reading's samples all equal its number."""
    rows = np.repeat(np.array(numbers, np.float32)[:, None], samples, axis=1)
    write_recording(path, Recording(channel, rows, Setup(1e5), **fields))
    return path


@contextmanager
def sending(broker_url, spool, *arguments):
    command = [sys.executable, "-m", "echowatch", "send", "--site", "plant", "--sensor", "ring"]
    command += ["--broker", broker_url, "--spool", spool, *arguments]
    with subprocess.Popen(
        map(str, command), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()
