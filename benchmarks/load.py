"""What the daemon's benchmarks share: a simulated fleet, and a publisher too cheap to matter."""

import socket
import threading
from contextlib import contextmanager, suppress
from itertools import count

import psycopg

from echowatch.simulate.pipe import Pipe
from echowatch.simulate.simulation import Simulation
from echowatch.transport.topics import acquisition_topic
from echowatch.transport.wire import encode
from tests.fixtures.servers import wait_until

READINGS_STORED = "SELECT coalesce(sum(readings), 0) FROM channels"


def payloads(pipe=None, seed=0):
    """A healthy pipe's hourly messages. Every sensor of a fleet sends the same ones."""
    return map(encode, Simulation(pipe or Pipe(), seed=seed, start_time=1e9).acquisitions())


def topics(sensors):
    return [acquisition_topic("plant", f"ring-{n}") for n in range(sensors)]


@contextmanager
def publisher(broker):
    """Yields publish(topic, payload) at QoS 1. A client library would use half a core of two."""

    def discard_acknowledgements():
        with suppress(OSError):
            while link.recv(2**16):
                pass

    def publish(topic, payload):
        packet_id = next(numbers) % 65535 + 1
        head = len(topic).to_bytes(2) + topic.encode() + packet_id.to_bytes(2)
        size = len(head) + len(payload)
        assert 2**7 <= size < 2**14, "the length must take two bytes"
        link.sendall(bytes([0x32, size & 127 | 128, size >> 7]) + head + payload)

    numbers = count()
    with socket.create_connection(("127.0.0.1", broker.port)) as link:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link.sendall(b"\x10\x10\x00\x04MQTT\x04\x02\x00\x00\x00\x04load")
        threading.Thread(target=discard_acknowledgements, daemon=True).start()
        yield publish
        link.shutdown(socket.SHUT_RDWR)


class Tables:
    def __init__(self, url):
        self.connection = psycopg.connect(url, autocommit=True)

    def close(self):
        self.connection.close()

    def value(self, query):
        return self.connection.execute(query).fetchone()[0]

    def wait_for(self, query, wanted):
        wait_until(lambda: self.value(query) >= wanted, 600, f"{wanted} from {query}")
