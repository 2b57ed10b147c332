"""The MQTT session against real Mosquitto: memory, packet ids, TLS and passwords."""

import asyncio
import subprocess
from contextlib import asynccontextmanager

import aiomqtt
import pytest

from echowatch.settings import Broker
from echowatch.transport.connection import client_options
from echowatch.transport.inbox import Inbox
from echowatch.transport.session import Session
from tests.fixtures.servers import Mosquitto, find_program


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


@asynccontextmanager
async def running(broker):
    inbox, errors = Inbox(), []
    session = Session(broker, inbox, lambda: None, errors.append)
    task = asyncio.create_task(session.run("test", ["in/#"], []))
    try:
        await until(lambda: session.subscribed or errors)
        yield session, inbox, errors
    finally:
        task.cancel()
        await asyncio.wait([task])


async def publish(broker, numbers):
    async with aiomqtt.Client(**client_options(broker)) as client:
        for number in numbers:
            await client.publish("in/x", b"%d" % number, qos=1)


def test_a_broker_that_sends_without_limit_fills_no_more_than_the_inbox(monkeypatch):
    monkeypatch.setattr("echowatch.transport.inbox.MOST_MESSAGES", most := 400)

    async def scenario(broker):
        async with running(broker) as (session, inbox, _):
            count, taken = most + 500, []
            await publish(broker, range(count))
            await until(lambda: inbox.full)
            await publish(broker, [count])
            assert len(inbox) == most
            while len(taken) <= count:
                await inbox.occupied.wait()
                batch = inbox.oldest(300)
                taken += [int(delivery.payload) for delivery in batch]
                inbox.remove(len(batch))
                session.answer(batch)
            assert taken == list(range(count + 1))

    with Mosquitto("allow_anonymous true\nmax_inflight_messages 0") as server:
        asyncio.run(scenario(Broker(url=server.url, protocol="3.1.1")))


@pytest.mark.parametrize("ever_quiet", [True, False])
def test_what_a_flooded_broker_counted_as_sent_still_arrives(ever_quiet, monkeypatch):
    if not ever_quiet:
        monkeypatch.setattr("echowatch.transport.consumer._PATIENCE_S", 0.5)

    async def scenario(server, broker):
        async with running(broker) as (session, inbox, errors):
            # This blocks the loop, so the socket fills, and then the broker's queue of packets.
            command = [find_program("mosquitto_pub"), "-h", "127.0.0.1", "-p", str(server.port)]
            lines = b"".join(b"%20000d\n" % number for number in range(3000))
            command += ["-q", "1", "-t", "in/x", "-l"]
            subprocess.run(command, input=lines, check=True)  # noqa: ASYNC221
            taken = set()
            async with asyncio.timeout(60):
                while len(taken) < 3000:
                    if not ever_quiet:
                        await publish(broker, [0])
                    await inbox.occupied.wait()
                    batch = inbox.oldest(len(inbox))
                    taken.update(int(delivery.payload) for delivery in batch)
                    await asyncio.sleep(0.1)
                    inbox.remove(len(batch))
                    session.answer(batch)
            assert session.subscribed and not errors

    with Mosquitto("allow_anonymous true") as server:
        asyncio.run(scenario(server, Broker(url=server.url)))


def test_a_late_acknowledgement_cannot_discard_a_new_message_with_its_packet_id():
    async def scenario(server, broker):
        async with running(broker) as (session, inbox, errors):
            await publish(broker, range(10))
            await until(lambda: len(inbox) == 10)
            old = inbox.oldest(10)
            inbox.remove(10)
            server.kill()
            server.start()
            await until(lambda: errors and session.subscribed)
            await publish(broker, range(10, 20))
            await until(lambda: len(inbox) == 10)
            assert [d.packet_id for d in old] == [d.packet_id for d in inbox.oldest(10)]
            session.answer(old)
        async with running(broker) as (_, inbox, _):
            await until(lambda: len(inbox) == 10)
            assert [int(d.payload) for d in inbox.oldest(10)] == list(range(10, 20))

    with Mosquitto("allow_anonymous true") as server:
        asyncio.run(scenario(server, Broker(url=server.url)))


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """A broker that wants a client certificate and a password, and settings that satisfy it."""
    folder = tmp_path_factory.mktemp("secrets")
    for name in ("broker", "client"):
        command = f"req -x509 -newkey ed25519 -nodes -subj /CN={name} -keyout {name}.key"
        command += f" -out {name}.pem -addext subjectAltName=IP:127.0.0.1"
        command = [find_program("openssl"), *command.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    command = [find_program("mosquitto_passwd"), "-c", "-b", "passwords", "me", "hunter2"]
    subprocess.run(command, cwd=folder, check=True)
    config = f"certfile {folder}/broker.pem\nkeyfile {folder}/broker.key\n"
    config += f"cafile {folder}/client.pem\nrequire_certificate true\n"
    with Mosquitto(f"{config}password_file {folder}/passwords") as server:
        yield {
            "url": f"mqtts://me:hunter2@127.0.0.1:{server.port}",
            "ca_file": folder / "broker.pem",
            "cert_file": folder / "client.pem",
            "key_file": folder / "client.key",
        }


def test_tls_with_a_client_certificate_and_a_password(secure):
    async def scenario(broker):
        async with running(broker) as (session, inbox, _):
            await publish(broker, range(50))
            await session.publish("in/large", bytes(2**20))
            await until(lambda: len(inbox) == 51)
            assert inbox.oldest(51)[-1].payload == bytes(2**20)

    asyncio.run(scenario(Broker(**secure)))


# After a failed handshake, paho leaves its socket to the garbage collector.
@pytest.mark.filterwarnings("ignore:unclosed <ssl.SSLSocket:ResourceWarning")
@pytest.mark.parametrize("fault", ["unknown authority", "wrong name", "wrong password"])
def test_what_cannot_be_verified_is_refused(secure, fault):
    change, cause = {
        "unknown authority": ({"ca_file": None}, "CERTIFICATE_VERIFY_FAILED"),
        "wrong name": ({"url": secure["url"].replace("127.0.0.1", "localhost")}, "mismatch"),
        "wrong password": ({"password": "hunter3"}, "Not authorized"),
    }[fault]

    async def scenario():
        async with running(Broker(**secure | change)) as (session, _, errors):
            assert not session.subscribed
            assert cause in errors[0] and "hunter" not in errors[0]

    asyncio.run(scenario())
