"""Data for the pages, and a way to read back what a page would draw."""

import json
import re
from base64 import b64decode
from datetime import UTC, datetime
from html import unescape

import numpy as np

from echowatch.acquisition import Acquisition, Setup, Trace
from echowatch.monitor.finding import AlarmEvent, Change, Finding
from echowatch.monitor.outcome import AlarmKind
from echowatch.store import alarms
from tests.fixtures.daemon import ingest

START = 1_790_000_000.0
PAGE = {"Accept": "text/html"}


def enrol(engine, site="north", sensor="ring", channel="forward"):
    trace = Trace(channel, np.sin(np.arange(400, dtype=np.float32)), Setup(200_000.0))
    ingest(engine, site, sensor, [Acquisition((trace,), START)])


def finding(number=0, kind=AlarmKind.DAMAGE, channel="forward", **facts):
    return Finding(number, kind, channel, (channel,), 0, START, 0, START, **facts)


def raise_alarm(engine, site="north", sensor="ring", **facts):
    with engine.begin() as connection:
        event = AlarmEvent(Change.RAISED, finding(**facts))
        alarms.apply_events(connection, site, sensor, [event], datetime.now(UTC))
        return max(alarm.id for alarm in alarms.list_alarms(connection))


def plots_in(html):
    """By title, with `xs` and each series as arrays, and `heat` as rows of levels."""
    plots = {}
    figure = r'<figure class="card plot.*?<h3>(.*?)</h3>.*?application/json">(.*?)</script>'
    for title, text in re.findall(figure, html, re.DOTALL):
        plot = json.loads(text)
        plot["xs"] = _unpack(plot["xs"], "<f8")
        plot["series"] = {each["label"]: _unpack(each["values"], "<f4") for each in plot["series"]}
        if heat := plot["heat"]:
            plot["heat"] = _unpack(heat["levels"], "u1").reshape(-1, heat["columns"])
        plots.setdefault(unescape(title), plot)
    return plots


def text_of(html):
    body = re.sub(r"<(script|style).*?</\1>", "", html, flags=re.DOTALL)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", body)).split())


def _unpack(text, dtype):
    return np.frombuffer(b64decode(text), dtype)
