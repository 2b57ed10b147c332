import base64
import json
import random
import subprocess
import sys

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from echowatch.acquisition import Acquisition, Setup, Trace
from echowatch.errors import InputError
from echowatch.transport import limits
from echowatch.transport.topics import parse_topic
from echowatch.transport.wire import decode, encode

NOON = 1_798_884_000.0


def message(trace=None, **fields):
    trace = {"channel": "forward", "samples": [0.5, -2]} | (trace or {})
    return {"time": NOON, "sample_rate_hz": 200_000, "traces": [trace]} | fields


def decoded(fields):
    return decode(json.dumps(fields).encode(), "json")


positive = st.floats(1e-3, 1e9)
traces = st.builds(
    Trace,
    st.text(st.characters(categories=["L", "N", "P"]), min_size=1, max_size=20),
    arrays(np.float32, st.integers(1, 50)),
    st.builds(Setup, st.just(2e5), *[st.none() | positive] * 3, st.floats(-1, 1)),
)
acquisitions = st.builds(
    Acquisition,
    st.lists(traces, min_size=1, max_size=3, unique_by=lambda trace: trace.channel).map(tuple),
    st.floats(-1e10, 1e11),
    st.none() | st.floats(-200, 800),
    st.none() | st.integers(0, 2**63 - 1),
)


@given(acquisitions, st.sampled_from(["json", "msgpack"]))
def test_an_acquisition_survives_to_the_bit(sent, encoding):
    def facts(a):
        traces = [(t.channel, t.setup, t.samples.tobytes()) for t in a.traces]
        return a.time, a.temperature_c, a.sequence, traces

    assert facts(decode(encode(sent, encoding), encoding)) == facts(sent)


@pytest.mark.parametrize(
    "time",
    ["2027-01-02T10:00:00Z", "2027-01-02t10:00:00.000000000z", "2027-01-02 11:30:00+01:30", NOON],
)
def test_spellings_of_a_time(time):
    assert decoded(message(time=time)).time == NOON


def test_a_messagepack_timestamp_is_a_time():
    payload = msgpack.packb(message(time=msgpack.Timestamp(int(NOON))))
    assert decode(payload, "msgpack").time == NOON


def test_scaled_integers_in_wrapped_base64():
    counts = np.arange(-32768, 32767, 99, dtype="<i2")
    trace = {"samples": base64.encodebytes(counts.tobytes()).decode(), "dtype": "int16"}
    [found] = decoded(message(trace | {"scale": 0.5})).traces
    assert np.array_equal(found.samples, counts / 2)


def test_a_trace_overrides_its_message():
    fields = message({"cycles": 5, "start_s": 0}, cycles=8, frequency_hz=2e4, start_s=1e-3)
    assert decoded(fields).traces[0].setup == Setup(2e5, 2e4, 5, None, 0)


def test_values_that_are_not_finite_are_left_to_the_quality_gate():
    found = decoded(message({"samples": [None, float("nan"), 1e300, 1]}, temperature_c=np.nan))
    assert np.isfinite(found.traces[0].samples).tolist() == [False, False, False, True]
    assert found.temperature_c is None


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"traces": []}, "time: Field required"),
        (message(time="2027-01-02T10:00:00"), "time zone"),
        (message(time="yesterday"), "RFC 3339"),
        (message(time=NOON * 1000), "milliseconds"),
        (message(time=True), "time"),
        (message(sample_rate_hz=0), "sample_rate_hz"),
        (message(sequence=2**64), "sequence"),
        (message({"channel": "a\0b"}), "control characters"),
        (message({"channel": "a" * 129}), "128"),
        (message({"samples": []}), "1 to"),
        (message({"samples": [[1], [2]]}), "only numbers"),
        (message({"samples": ["a"]}), "only numbers"),
        (message({"samples": 3}), "list of numbers"),
        (message({"samples": "AAAA"}), "dtype"),
        (message({"samples": "AAAA", "dtype": "float32"}), "whole number"),
        (message({"samples": "A*AA", "dtype": "int16"}), "base64"),
        (message(traces=2 * message()["traces"]), "twice"),
    ],
)
def test_a_refusal_names_its_cause(fields, cause):
    with pytest.raises(InputError, match=cause):
        decoded(fields)


@pytest.mark.parametrize("tail", ["a/b", "a/b/xml", "a/b/c/json", "/b/json", "a/b\x01/json"])
def test_a_wrong_topic_is_refused(tail):
    with pytest.raises(InputError):
        parse_topic(f"echowatch/v1/in/{tail}")


anything = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
)
FIELDS = ["time", "sample_rate_hz", "traces", "temperature_c", "sequence", "cycles", "start_s"]
TRACE_FIELDS = ["channel", "samples", "dtype", "scale", "frequency_hz"]


def refused(payload, encoding):
    try:
        found = decode(payload, encoding)
    except InputError:
        return True
    assert all(trace.samples.dtype == np.float32 for trace in found.traces)
    return False


@pytest.mark.parametrize("name", FIELDS + TRACE_FIELDS)
@given(value=anything)
def test_any_value_in_any_field_is_taken_or_refused(name, value):
    fields = message(**{name: value}) if name in FIELDS else message({name: value})
    refused(json.dumps(fields).encode(), "json")
    refused(msgpack.packb(fields), "msgpack")


@pytest.mark.parametrize("encoding", ["json", "msgpack"])
def test_damaged_bytes_are_taken_or_refused(encoding):
    rng = random.Random(0)
    listed = message(time="2027-01-02T10:00:00Z", sequence=3, temperature_c=20.5)
    seeds = [
        encode(decoded(listed), encoding),
        json.dumps(listed).encode() if encoding == "json" else msgpack.packb(listed),
    ]
    refusals = 0
    for _ in range(20_000):
        payload = bytearray(rng.choice(seeds))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(payload))
            payload[at : at + rng.randint(0, 2)] = rng.randbytes(rng.randint(0, 2))
        refusals += refused(bytes(payload), encoding)
    assert 0 < refusals < 20_000


OVERSIZED = f"""
import resource
from echowatch.errors import InputError
from echowatch.transport.wire import decode

n = {limits.MOST_BYTES} - 100
million = b"\\xdd\\x00\\x10\\x00\\x00"
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 2**28,) * 2)
for encoding, make in [
    ("json", lambda: b" " * 2 * n),
    ("json", lambda: b"[" * n),
    ("json", lambda: b"[" * 100_000),
    ("json", lambda: b"[" + b"0," * (n // 2) + b"0]"),
    ("json", lambda: b"[" + b"{{}}," * 2**20 + b"0]"),
    ("msgpack", lambda: b"\\xdd\\xff\\xff\\xff\\xff"),
    ("msgpack", lambda: million * 1000 + bytes(2**20)),
    ("msgpack", lambda: million + b"\\x80" * 2**20),
    ("msgpack", lambda: b"\\xdc\\x00\\x1e" + (million + b"\\xe0" * 2**20) * 30),
]:
    try:
        decode(make(), encoding)
    except InputError:
        print("refused")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_oversized_input_is_refused_under_a_memory_cap():
    done = subprocess.run([sys.executable, "-c", OVERSIZED], capture_output=True, text=True)
    assert done.stdout.split() == ["refused"] * 9, done.stderr
