"""The real daemon, with an embedded broker and a simulated plant, in a temporary folder."""

import asyncio
import logging
import socket
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import aiomqtt
from amqtt.broker import Broker

from echowatch.daemon.demo_story import Narrator
from echowatch.daemon.logs import configure_logs
from echowatch.daemon.service import Daemon, serve
from echowatch.settings import Settings, settings_from
from echowatch.simulate.scenarios import INTERVAL_S, SCENARIOS
from echowatch.transport.connection import client_options
from echowatch.transport.topics import acquisition_topic
from echowatch.transport.wire import encode

_SITE = "demo"
_PLANT = SCENARIOS["plant"]
# Seconds per simulated hour, up to each hour. The last is the present, and then time runs true.
_PACE_S = {180: 0.04, 420: 0.15, 720: 2.0}


def run_demo(once: bool, http: str | None) -> bool:
    """Returns False if `once` was asked for and no damage alarm came."""
    configure_logs(logging.ERROR)
    with tempfile.TemporaryDirectory(prefix="echowatch-demo-") as folder:
        settings = settings_from(
            {
                "broker": {"url": f"mqtt://127.0.0.1:{_free_port()}", "protocol": "3.1.1"},
                "database": f"sqlite:///{folder}/demo.db",
                "http": http or f"127.0.0.1:{_free_port(8080)}",
                "sensors": {f"{_SITE}/{name}": s.settings for name, s in _PLANT.sensors.items()},
            }
        )
        narrator = Narrator(_PLANT, settings.http.url)
        asyncio.run(_run(settings, narrator, once))
    return narrator.found_damage or not once


async def _run(settings: Settings, narrator: Narrator, once: bool) -> None:
    async with _broker(settings.broker.port):
        await serve(settings, partial(_play, narrator, once))


async def _play(narrator: Narrator, once: bool, daemon: Daemon) -> None:
    narrator.introduce(once)
    while daemon.leader.problem():  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    rounds = _PLANT.rounds(seed=0, start_time=time.time() - max(_PACE_S) * INTERVAL_S)
    async with aiomqtt.Client(**client_options(daemon.settings.broker)) as gateway:
        hour = 0
        while not (once and (narrator.found_damage or hour > _PLANT.readings)):
            pace_s = next((pace_s for end, pace_s in _PACE_S.items() if hour < end), INTERVAL_S)
            due_s = time.monotonic() + pace_s
            for sensor, acquisition in next(rounds).items():
                await gateway.publish(acquisition_topic(_SITE, sensor), encode(acquisition), qos=1)
            await daemon.leader.inbox.empty.wait()
            await asyncio.to_thread(narrator.report, daemon.engine, hour)
            await asyncio.sleep(due_s - time.monotonic())
            hour += 1


@asynccontextmanager
async def _broker(port: int) -> AsyncIterator[None]:
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    broker = Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
            "plugins": {
                "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}
            },
        }
    )
    await broker.start()
    try:
        yield
    finally:
        await broker.shutdown()


def _free_port(preferred: int = 0) -> int:
    with suppress(OSError), socket.create_server(("127.0.0.1", preferred)) as probe:
        return int(probe.getsockname()[1])
    return _free_port() if preferred else 0
