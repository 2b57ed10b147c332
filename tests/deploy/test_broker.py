"""The shipped Mosquitto configuration and its accounts."""

import asyncio
import ssl

import aiomqtt
import pytest

from tests.deploy.installation import ShippedMosquitto
from tests.fixtures.servers import wait_until

IN, OUT = "echowatch/v1/in", "echowatch/v1/out"


@pytest.fixture
def broker():
    with ShippedMosquitto() as server:
        yield server


def manage(broker, *arguments):
    reloads = broker.log.count("Reloading config")
    printed = broker.manage(*arguments)
    wait_until(lambda: broker.log.count("Reloading config") > reloads)
    return printed


def outsider(broker, username=None, password=None):
    tls = ssl.create_default_context(cafile=broker.local / "broker.crt")
    options = {"username": username, "password": password, "tls_context": tls}
    return aiomqtt.Client("127.0.0.1", broker.tls_port, **options)


def daemon(broker):
    options = {"username": "echowatch", "password": broker.secret("broker-echowatch")}
    return aiomqtt.Client("127.0.0.1", broker.port, identifier="d", clean_session=False, **options)


async def topics(client, count):
    async with asyncio.timeout(30):
        return [(await anext(client.messages)).topic.value for _ in range(count)]


def test_each_account_reaches_only_its_own_topics(broker):
    passwords = {
        "hut": manage(broker, "gateway", "hut", "north yard", "ring-1", "ring-2"),
        "tower": manage(broker, "gateway", "tower", "south"),
        "scada": manage(broker, "reader", "scada"),
    }
    own = [f"{IN}/north yard/ring-2/json", f"{IN}/south/any/msgpack"]
    foreign = [f"{IN}/north yard/ring-3/json", f"{OUT}/receipts/north yard/ring-1"]
    out = [f"{OUT}/alarms/south", f"{OUT}/receipts/south/any", f"{OUT}/receipts/north yard/ring-2"]

    async def exchange():
        hut, tower, scada = (outsider(broker, *account) for account in passwords.items())
        async with daemon(broker) as service, hut, tower, scada:
            for client in (service, hut, tower, scada):
                await client.subscribe("#", qos=1)
            for client in (scada, hut, tower):
                for topic in foreign + own:
                    await client.publish(topic, qos=1)
            for topic in out:
                await service.publish(topic, qos=1)
            assert await topics(service, 2) == own
            assert [await topics(client, 1) for client in (scada, tower, hut)] == [[t] for t in out]

    asyncio.run(exchange())
    assert passwords["hut"] not in (broker.folder / "passwords").read_text()


def test_only_a_current_password_gets_in(broker):
    async def connect(*account):
        async with outsider(broker, *account):
            pass

    old, new = (manage(broker, "gateway", "hut", "north") for _ in range(2))
    removed = manage(broker, "gateway", "shed", "north")
    manage(broker, "remove", "shed")
    broker.stop()
    broker.start()
    asyncio.run(connect("hut", new))
    for account in [(), ("hut", old), ("shed", removed)]:
        with pytest.raises(aiomqtt.MqttError, match="Not authorized"):
            asyncio.run(connect(*account))


def test_names_that_would_widen_an_account_are_refused(broker):
    for names in [("hut", "#"), ("hut", "a", "b\nuser c"), ("../hut", "a"), ("echowatch", "a")]:
        with pytest.raises(AssertionError, match=r"broker\.sh: "):
            broker.manage("gateway", *names)
    assert len(list((broker.folder / "accounts").glob("*.acl"))) == 2


def test_a_long_queue_outlives_a_restart(broker):
    password = manage(broker, "gateway", "hut", "north")
    sent = [f"{IN}/north/{number}/json" for number in range(1500)]  # Mosquitto's default is 1,000.

    async def exchange():
        async with daemon(broker) as service:
            await service.subscribe(f"{IN}/#", qos=1)
        async with outsider(broker, "hut", password) as gateway:
            for topic in sent:
                await gateway.publish(topic, b"x", qos=1)
        broker.stop()
        broker.start()
        async with daemon(broker) as service:
            assert await topics(service, len(sent)) == sent

    asyncio.run(exchange())
