"""MQTT to committed PostgreSQL rows: rate beside two peers, latency, and disk per reading.

The broker, the database (with fsync on), the publisher and the consumer share the machine.
"""

import gc
import statistics
import sys
import time
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

import numpy as np
import paho.mqtt.client as paho
import psutil

from benchmarks.consumers import BASELINES
from benchmarks.figures import Figure, main
from benchmarks.load import READINGS_STORED, Tables, payloads, publisher, topics
from echowatch.transport.receipts import decode_receipts, message_id
from tests.fixtures.daemon import Daemon
from tests.fixtures.servers import Mosquitto, Postgres, Server


class Peer(Server):
    def __init__(self, kind, broker, database_url):
        super().__init__()
        self.arguments = [kind, str(broker.port), database_url]

    def command(self):
        root = Path(__file__).parent.parent
        start = f"import runpy, sys; sys.path.insert(0, {str(root)!r})"
        start += "; runpy.run_module('benchmarks.consumers', run_name='__main__')"
        return [sys.executable, "-c", start, *self.arguments]

    def answers(self):
        return "subscribed" in self.log


class Lane:
    """One consumer, with a broker and a database of its own."""

    def __init__(self, stack, kind, postgres, channels):
        self.broker = stack.enter_context(Mosquitto("allow_anonymous true\nmax_queued_messages 0"))
        url = postgres.create_database()
        if kind == "daemon":
            self.consumer = stack.enter_context(Daemon(self.broker.url, url)).wait_ready()
            self.counted = READINGS_STORED
        else:
            self.consumer = stack.enter_context(Peer(kind, self.broker, url))
            self.counted = "SELECT coalesce(max(id), 0) FROM stored"
        self.tables = stack.enter_context(closing(Tables(url)))
        self.publish = stack.enter_context(publisher(self.broker))
        self.topics, self.payloads, self.sent = topics(channels), payloads(), 0
        if kind == "plain":
            list(islice(self.payloads, BASELINES))  # It starts with these already learnt.

    def cpu_s(self):
        return sum(psutil.Process(self.consumer.process.pid).cpu_times()[:2])

    def burst(self, rounds):
        """Returns acquisitions per second, and the consumer's CPU seconds for each."""
        ready, count = list(islice(self.payloads, rounds)), rounds * len(self.topics)
        self.tables.connection.execute("CHECKPOINT")
        start, cpu_s = time.perf_counter(), self.cpu_s()
        for payload in ready:
            for topic in self.topics:
                self.publish(topic, payload)
        self.sent += count
        self.tables.wait_for(self.counted, self.sent)
        return count / (time.perf_counter() - start), (self.cpu_s() - cpu_s) / count

    def latencies_s(self, rounds, per_second):
        """From the moment each message was due to be published until its receipt arrived."""
        arrivals, due = [], {}
        listener = paho.Client(paho.CallbackAPIVersion.VERSION2)
        listener.on_message = lambda _, __, m: arrivals.append((time.perf_counter(), m))
        listener.connect("127.0.0.1", self.broker.port)
        listener.subscribe("echowatch/v1/out/receipts/#")
        listener.loop_start()
        ready = [(payload, message_id(payload)) for payload in islice(self.payloads, rounds)]
        self.tables.connection.execute("CHECKPOINT")
        gc.disable()  # A collection here makes the publisher late, and the daemon would be blamed.
        start = time.perf_counter()
        for payload, name in ready:
            for topic in self.topics:
                at = due[topic.split("/")[4], name] = start + len(due) / per_second
                if (wait_s := at - time.perf_counter()) > 0:
                    time.sleep(max(wait_s, 0.002))
                self.publish(topic, payload)
        self.sent += len(due)
        self.tables.wait_for(self.counted, self.sent)
        time.sleep(1)
        gc.enable()
        listener.disconnect()
        listener.loop_stop()
        # Where the daemon renews its connection, a receipt can come twice or not at all.
        first = {
            (message.topic.split("/")[-1], receipt.id): at
            for at, message in reversed(arrivals)
            for receipt in decode_receipts(message.payload)
        }
        return [first.get(key, time.perf_counter()) - at for key, at in due.items()]

    def sizes(self):
        query = "SELECT pg_total_relation_size('{}')"
        return np.array([self.tables.value(query.format(name)) for name in ("readings", "results")])


def measure(quick: bool = False) -> list[Figure]:
    channels, repeats = (100, 2) if quick else (500, 5)
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(durable=True))
        lanes = {kind: Lane(stack, kind, postgres, channels) for kind in ("daemon", "raw", "plain")}
        daemon = lanes["daemon"]
        for _ in range(5):
            daemon.burst(21)
        sizes, sent = daemon.sizes(), daemon.sent
        runs = [
            {kind: lane.burst(2 if kind == "plain" else 20) for kind, lane in lanes.items()}
            for _ in range(repeats)
        ]
        reading_b, result_b = (daemon.sizes() - sizes) / (daemon.sent - sent)
        rate, cpu_s = (
            {kind: statistics.median(run[kind][i] for run in runs) for kind in lanes}
            for i in (0, 1)
        )
        latencies_ms = 1000 * np.array(daemon.latencies_s(40, rate["daemon"] / 2))
    to_raw, to_plain = rate["daemon"] / rate["raw"], rate["daemon"] / rate["plain"]
    median_ms, slow_ms = np.percentile(latencies_ms, [50, 99])
    return [
        *(
            Figure(
                f"{kind}, {channels} channels",
                f"{rate[kind]:,.0f}/s, {1e6 * cpu_s[kind]:,.0f} us CPU each",
            )
            for kind in lanes
        ),
        Figure("daemon / raw-bytes consumer", f"{to_raw:.2f}x", ">= 0.5x", to_raw >= 0.5),
        Figure("daemon / plain daemon", f"{to_plain:.1f}x", ">= 5x", to_plain >= 5),
        Figure("latency at half load, median", f"{median_ms:.0f} ms"),
        Figure("latency at half load, 99%", f"{slow_ms:.0f} ms", "<= 100 ms", slow_ms <= 100),
        Figure("disk per 3,000-sample reading", f"{reading_b:,.0f} B"),
        Figure(
            "disk per residual and score", f"{result_b:,.0f} B", "<= 12,000 B", result_b <= 12e3
        ),
    ]


if __name__ == "__main__":
    main(measure)
