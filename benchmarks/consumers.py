"""The daemon's two peers, as a competent user would write them with paho and psycopg.

python -m benchmarks.consumers raw|plain PORT DATABASE_URL
"""

import copy
import queue
import sys
from collections import defaultdict
from itertools import islice

import msgpack
import numpy as np
import paho.mqtt.client as paho
import psycopg

from benchmarks.core_peers import PublishedChain
from benchmarks.load import payloads

BASELINES = 100


def subscribe(port):
    """Returns the client and its queue. Messages are acknowledged by hand, after the commit."""
    arrivals = queue.SimpleQueue()
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=paho.MQTTv5, manual_ack=True)
    client.on_message = lambda client, _, message: arrivals.put(message)
    client.on_subscribe = lambda *_: print("subscribed", flush=True)
    properties = paho.Properties(paho.PacketTypes.CONNECT)
    properties.ReceiveMaximum = 2048
    client.connect("127.0.0.1", port, properties=properties)
    client.subscribe("echowatch/v1/in/#", 1)
    client.loop_start()
    return client, arrivals


def create_table(database, *columns):
    arrays = ", ".join(f"{name} bytea" for name in columns)
    database.execute(f"CREATE TABLE stored (id bigserial PRIMARY KEY, topic text, {arrays})")
    for name in columns:
        database.execute(f"ALTER TABLE stored ALTER {name} SET STORAGE EXTERNAL")
    database.commit()


def store_raw_bytes(port, database):
    create_table(database, "payload")
    client, arrivals = subscribe(port)
    while True:
        batch = [arrivals.get()]
        while len(batch) < 512 and not arrivals.empty():
            batch.append(arrivals.get())
        statement = "COPY stored (topic, payload) FROM STDIN (FORMAT BINARY)"
        with database.cursor() as cursor, cursor.copy(statement) as rows:
            rows.set_types(["text", "bytea"])
            for message in batch:
                rows.write_row((message.topic, message.payload))
        database.commit()
        for message in batch:
            client.ack(message.mid, message.qos)


def run_plain_daemon(port, database):
    """It is spared learning: every channel starts from a copy of one calibration."""
    learnt = [unpack(payload) for payload in islice(payloads(), BASELINES)]
    calibrated = PublishedChain(*map(np.array, zip(*learnt, strict=True)))
    chains = defaultdict(lambda: copy.deepcopy(calibrated))
    create_table(database, "samples", "residual", "score")
    client, arrivals = subscribe(port)
    statement = "INSERT INTO stored (topic, samples, residual, score) VALUES (%s, %b, %b, %b)"
    while True:
        message = arrivals.get()
        samples, temperature_c = unpack(message.payload)
        arrays = samples, *chains[message.topic].feed(samples, temperature_c)
        database.execute(statement, (message.topic, *(a.astype("<f4").tobytes() for a in arrays)))
        database.commit()
        client.ack(message.mid, message.qos)


def unpack(payload):
    message = msgpack.unpackb(payload)
    return np.frombuffer(message["traces"][0]["samples"], "<f4"), message["temperature_c"]


if __name__ == "__main__":
    consumer = {"raw": store_raw_bytes, "plain": run_plain_daemon}[sys.argv[1]]
    consumer(int(sys.argv[2]), psycopg.connect(sys.argv[3]))
