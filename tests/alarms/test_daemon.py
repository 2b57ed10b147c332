"""Alerts from the real daemon, through its own death and the broker's."""

import asyncio
import json
import time

import aiomqtt

from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.simulation import Simulation
from echowatch.transport.topics import acquisition_topic
from echowatch.transport.wire import encode
from tests.fixtures.daemon import Daemon
from tests.fixtures.servers import wait_until


async def publish(broker, acquisitions, sensors=("ring-1",)):
    async with aiomqtt.Client("127.0.0.1", broker.port) as client:
        for acquisition in acquisitions:
            for sensor in sensors:
                await client.publish(acquisition_topic("north", sensor), encode(acquisition), qos=1)


async def kept_alarms(broker, count):
    """Subscribe in a lasting session, and return the first messages that it holds."""
    options = {"identifier": "scada", "clean_session": False}
    async with aiomqtt.Client("127.0.0.1", broker.port, **options) as client, asyncio.timeout(60):
        await client.subscribe("echowatch/v1/out/alarms/#", qos=1)
        return [json.loads((await anext(client.messages)).payload) for _ in range(count)]


def test_an_alert_outlives_a_failing_webhook_and_a_kill(mosquitto, postgres_url, webhook):
    config = f'[notify.receivers]\nhook = "json://{webhook.address}/s3cret"'
    pipe = Pipe([Defect(distance_m=9.0, percent=10, onset=130)])
    webhook.status = 500
    asyncio.run(kept_alarms(mosquitto, 0))
    with Daemon(mosquitto.url, postgres_url, config) as daemon:
        daemon.wait_ready()
        asyncio.run(publish(mosquitto, Simulation(pipe).acquisitions(150)))
        wait_until(lambda: "HTTP status 500" in daemon.log, 180, "a failed attempt")
        webhook.open.clear()
        calls = len(webhook.calls)
        wait_until(lambda: len(webhook.calls) > calls)
        daemon.kill()  # While it waits for an answer, which will be a failure too.
        webhook.status = 200
        webhook.open.set()
        assert webhook.received == []
        daemon.start().wait_ready()
        sent = {"receiver": "hook", "result": "sent"}
        wait_until(lambda: daemon.metric("echowatch_notifications_total", **sent))
        [alarm] = daemon.get("/api/v1/alarms").json()
        message = webhook.received[0]
        assert message["title"].startswith("Damage at north/ring-1")
        assert message["message"].endswith(f"{daemon.url}/alarms/{alarm['id']}")
        assert daemon.get(f"/alarms/{alarm['id']}").status_code == 200
        assert "s3cret" not in daemon.log + daemon.get("/metrics").text
    [published] = asyncio.run(kept_alarms(mosquitto, 1))
    assert abs(published["events"][0]["alarm"]["distance_m"] - 9.0) < 0.15


def test_a_silent_gateway_calls_once_and_a_dead_broker_is_no_silence(
    mosquitto, sqlite_url, webhook
):
    limit_s, sensors = 3, [f"ring-{number}" for number in range(20)]
    config = (
        f'[notify.receivers]\nhook = "json://{webhook.address}"\n[silence]\nmin_s = {limit_s}\n'
    )
    config += "".join(f'[sensors."north/{sensor}"]\ninterval_s = 0.1\n' for sensor in sensors)
    with Daemon(mosquitto.url, sqlite_url, config) as daemon:
        daemon.wait_ready()
        asyncio.run(publish(mosquitto, Simulation(Pipe()).acquisitions(1), sensors))
        wait_until(lambda: daemon.metric("echowatch_messages_total", status="stored") == 20, 180)
        mosquitto.stop()
        time.sleep(1.5 * limit_s)  # What is tested is that nothing happens.
        assert daemon.get("/api/v1/alarms").json() == []
        mosquitto.start()
        wait_until(lambda: webhook.received)
    assert [message["title"] for message in webhook.received] == ["Silence at 20 sensors of north"]
