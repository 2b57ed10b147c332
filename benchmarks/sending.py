"""`send` through a real broker to a receiver that answers at once, against bare paho."""

import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np
import paho.mqtt.client as paho

from benchmarks.figures import Figure, main
from echowatch.acquisition import Setup
from echowatch.formats.options import ReadOptions
from echowatch.formats.recording import Recording, write_recording
from echowatch.formats.series import Series
from echowatch.gateway.sender import Route, send
from echowatch.settings import Broker
from echowatch.transport.receipts import Receipt, encode_receipts, message_id
from echowatch.transport.topics import acquisition_topic, receipt_topic
from echowatch.transport.wire import encode
from tests.fixtures.servers import Mosquitto

SAMPLES = 3000


def _answer(port, subscribed):
    def on_message(client, _, message):
        receipts = encode_receipts([Receipt(message_id(message.payload), "stored")])
        client.publish(receipt_topic("site", "ring"), receipts)

    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.on_message, client.on_subscribe = on_message, lambda *_: subscribed.set()
    client.connect("127.0.0.1", port)
    client.subscribe(acquisition_topic("site", "ring"))
    client.loop_forever()


def _publish_only(port, folder):
    """The same messages at QoS 1, with no spool and no receipts."""
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.connect("127.0.0.1", port)
    for number, acquisition in enumerate(Series([folder])):
        last = client.publish(acquisition_topic("site", "peer"), encode(acquisition), qos=1)
        while number % 512 == 0 and not last.is_published():
            client.loop()
    while not last.is_published():
        client.loop()
    client.disconnect()


def _timed(action, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    result = action(*arguments)
    return result, time.perf_counter() - wall, time.process_time() - cpu


def measure(quick: bool = False) -> list[Figure]:
    count = 10_000 if quick else 100_000
    with tempfile.TemporaryDirectory() as name, Mosquitto("allow_anonymous true") as broker:
        folder = Path(name)
        samples = np.random.default_rng(0).standard_normal((2000, SAMPLES), np.float32)
        for first in range(0, count, len(samples)):
            times = 1.7e9 + first + np.arange(len(samples))
            write_recording(folder / f"{first}.npz", Recording("a", samples, Setup(2e5), times))
        subscribed = multiprocessing.Event()
        receiver = multiprocessing.Process(target=_answer, args=(broker.port, subscribed))
        receiver.start()
        try:
            subscribed.wait(60)
            route = Route(Broker(url=broker.url), "site", "ring", folder / "spool")
            sent, wall_s, cpu_s = _timed(send, [folder], ReadOptions(), route, print)
            _, _, peer_cpu_s = _timed(_publish_only, broker.port, folder)
        finally:
            receiver.kill()
            receiver.join()
    name = f"send {count:,} acquisitions of {SAMPLES:,} samples"
    stored = sent.receipts["stored"]
    return [
        Figure(name, f"{stored / wall_s:,.0f} a second", "all get a receipt", stored == count),
        Figure(
            "send: CPU time against paho with no spool or receipts",
            f"{cpu_s / peer_cpu_s:.1f}x ({cpu_s / count * 1e6:.0f} us each)",
        ),
    ]


if __name__ == "__main__":
    main(measure)
