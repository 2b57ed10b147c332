"""Tell systemd that the daemon is alive, for as long as that is true."""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import suppress


def tell_systemd(message: str) -> None:
    """Does nothing outside a service of Type=notify."""
    if path := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
            sender.setblocking(False)
            sender.sendto(message.encode(), "\0" + path[1:] if path[0] == "@" else path)


async def feed_watchdog(wedged: Callable[[], bool], problem: Callable[[], str | None]) -> None:
    """An outage elsewhere is no reason for a restart, so only a wedged daemon falls silent."""
    interval_s = min(int(os.environ.get("WATCHDOG_USEC", 20_000_000)) / 4e6, 5)
    tell_systemd("READY=1")
    while True:
        if not wedged():
            tell_systemd(f"WATCHDOG=1\nSTATUS={problem() or 'ready'}")
        await asyncio.sleep(interval_s)
