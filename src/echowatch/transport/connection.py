"""An MQTT client for a configured broker. The daemon and the gateway agent share it."""

import socket
import ssl
from typing import Any

import aiomqtt

from echowatch.errors import InputError
from echowatch.settings import Broker

KEEPALIVE_S = 30
_PROTOCOLS = {"5": aiomqtt.ProtocolVersion.V5, "3.1.1": aiomqtt.ProtocolVersion.V311}


def client_options(broker: Broker) -> dict[str, Any]:
    """The arguments for `aiomqtt.Client` that say where and how to connect."""
    username, password = broker.credentials
    return {
        "hostname": broker.host,
        "port": broker.port,
        "username": username,
        "password": password,
        "protocol": _PROTOCOLS[broker.protocol],
        "tls_context": tls_context(broker),
        "keepalive": KEEPALIVE_S,
        # Nagle's algorithm would hold small packets, such as acknowledgements, for 40 ms.
        "socket_options": [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
    }


def tls_context(broker: Broker) -> ssl.SSLContext | None:
    """It verifies the broker's certificate and name. There is no setting to turn that off."""
    if not broker.tls:
        return None
    try:
        context = ssl.create_default_context(cafile=broker.ca_file)
    except OSError as error:
        raise InputError(f"broker.ca_file is not a readable PEM certificate: {error}") from None
    if broker.cert_file:
        try:
            # The empty passphrase keeps OpenSSL from prompting on a terminal that nobody sees.
            context.load_cert_chain(broker.cert_file, broker.key_file, password="")
        except OSError as error:
            message = f"broker.cert_file and key_file are not an unencrypted PEM pair: {error}"
            raise InputError(message) from None
    return context
