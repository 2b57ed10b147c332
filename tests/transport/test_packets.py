"""The hand-written packets against paho's."""

import paho.mqtt.client as paho
from hypothesis import given
from hypothesis import strategies as st

from echowatch.transport.packets import acknowledgement, publish_at_qos_0, split_publish

TOPICS = st.text("aé/€", min_size=1, max_size=200)
PAYLOADS = st.sampled_from([0, 1, 110, 127, 128, 16_380, 2**21]).map(lambda n: b"\x32" * n)


def sent_by_paho(version_5, send):
    protocol = paho.MQTTv5 if version_5 else paho.MQTTv311
    client, queued = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=protocol), []
    client._packet_queue = lambda _, packet, *rest: queued.append(bytes(packet))
    client._sock = client
    send(client)
    client._sock = None
    return queued[0]


@given(TOPICS, PAYLOADS, st.booleans())
def test_what_is_written(topic, payload, version_5):
    expected = sent_by_paho(version_5, lambda c: c._send_publish(1, topic.encode(), payload))
    assert publish_at_qos_0(topic, payload, version_5) == expected
    assert split_publish(memoryview(expected), version_5) is None
    assert acknowledgement(258) == sent_by_paho(version_5, lambda c: c._send_puback(258))


@given(TOPICS, PAYLOADS, st.booleans(), st.integers(1, 65535), st.booleans(), st.booleans())
def test_what_is_read(topic, payload, version_5, packet_id, retained, repeated):
    properties = paho.Properties(paho.PacketTypes.PUBLISH)
    properties.UserProperty = "note", topic
    fields = packet_id, topic.encode(), payload, 1, retained, repeated, None, properties
    packet = sent_by_paho(version_5, lambda c: c._send_publish(*fields))
    expected = topic.encode(), packet_id, payload, len(packet)
    assert split_publish(memoryview(packet + b"\x32"), version_5) == expected
    for size in (0, 1, 2, 3, 4, 5, len(packet) - 1):
        assert split_publish(memoryview(packet[:size]), version_5) is None
