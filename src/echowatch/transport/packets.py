"""The three MQTT packets that every message costs. paho takes ten times as long over them."""

_PUBLISH_AT_QOS_1 = 0x32
_DUPLICATE_AND_RETAIN = 0x09


def split_publish(buffer: memoryview, version_5: bool) -> tuple[bytes, int, bytes, int] | None:
    """The topic, packet id, payload and size of a whole QoS 1 PUBLISH, if one comes first."""
    if len(buffer) < 5 or buffer[0] & ~_DUPLICATE_AND_RETAIN != _PUBLISH_AT_QOS_1:
        return None
    length, start = _read_length(buffer, 1)
    if (size := start + length) > len(buffer):
        return None
    topic_end = start + 2 + (buffer[start] << 8 | buffer[start + 1])
    packet_id = buffer[topic_end] << 8 | buffer[topic_end + 1]
    payload_start = sum(_read_length(buffer, topic_end + 2)) if version_5 else topic_end + 2
    return bytes(buffer[start + 2 : topic_end]), packet_id, bytes(buffer[payload_start:size]), size


def acknowledgement(packet_id: int) -> bytes:
    return b"\x40\x02" + packet_id.to_bytes(2)


def publish_at_qos_0(topic: str, payload: bytes, version_5: bool) -> bytes:
    name, no_properties = topic.encode(), b"\0" if version_5 else b""
    body = len(name).to_bytes(2) + name + no_properties + payload
    head, length = [0x30], len(body)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + body


def _read_length(buffer: memoryview, at: int) -> tuple[int, int]:
    """A variable byte integer, and the position after it."""
    length = shift = 0
    while True:
        length |= (buffer[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if buffer[at - 1] < 128:
            return length, at
