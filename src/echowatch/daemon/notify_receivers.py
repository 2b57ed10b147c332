"""The ways out for a message. A receiver returns once it has delivered, and raises otherwise."""

import asyncio
import json
import logging
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol

from echowatch.daemon.notify_message import Message
from echowatch.errors import InputError
from echowatch.store.alarms_model import Action
from echowatch.transport.topics import alarm_topic

PUBLISH_TIMEOUT_S = 30
Publish = Callable[[str, bytes], Awaitable[None]]

# apprise escapes HTML and Markdown, but passes on the mentions of Teams, Slack and Discord, and
# leaves titles alone. Look-alikes keep a name from calling a whole channel or making a link.
_DEFUSED = str.maketrans({"<": "\u2039", ">": "\u203a", "@": "\uff20", "[": "(", "]": ")"})


class Undelivered(Exception):
    """Its text is safe to log."""


class Receiver(Protocol):
    async def send(self, message: Message) -> None: ...


@dataclass(frozen=True)
class MqttReceiver:
    publish: Publish

    async def send(self, message: Message) -> None:
        topic = alarm_topic(message.notices[0].alarm.site)
        async with asyncio.timeout(PUBLISH_TIMEOUT_S):
            await self.publish(topic, json.dumps(message.as_json()).encode())


class AppriseReceiver:
    """Mail, chat or a webhook. The URL holds secrets, so nothing derived from it leaves here."""

    def __init__(self, name: str, url: str) -> None:
        import apprise  # Slow to import, and most commands have no receiver.

        for library in ("apprise", "urllib3", "requests_oauthlib", "oauthlib"):
            logging.getLogger(library).propagate = False  # They quote URLs and tokens.
            logging.getLogger(library).addHandler(logging.NullHandler())
        # With no timeout of its own, apprise stays out of the thread pool that it shares between
        # services. Each socket still has a timeout.
        self._apprise = apprise.Apprise(
            asset=apprise.AppriseAsset(app_id="echowatch", async_mode=False, service_timeout=0)
        )
        if not self._apprise.add([url]):
            raise InputError(f"notify.receivers.{name} is not a URL that apprise can send to")
        service = self._apprise[0]
        # By default, apprise sends more than a service takes, and it would be refused for ever.
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
            service.overflow_mode = apprise.OverflowMode.SPLIT
        # A receiver that hangs must hold up neither the others nor the daemon's database calls.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="notify")

    async def send(self, message: Message) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self.deliver, message)

    def deliver(self, message: Message) -> None:
        body_format, body = self._body(message)
        result = self._apprise.notify(
            title=message.title.translate(_DEFUSED),
            body=body,
            body_format=body_format,
            notify_type=_severity(message),
        )
        if not result:
            log = " ".join(entry.message for entry in result.logs())
            status = re.search(r"error=(\d{3})\b", log)
            raise Undelivered(f"HTTP status {status[1]}" if status else "no answer, or a refusal")

    def _body(self, message: Message) -> tuple[str, str]:
        text = message.body.removesuffix(message.url).translate(_DEFUSED)
        if self._apprise[0].resolve_format("text") != "markdown":
            return "text", text + message.url
        # Teams takes only Markdown, and left to apprise the link would be escaped with the rest.
        paragraphs = re.sub(r"([\\`*_~#])", r"\\\1", text).replace("\n", "\n\n")
        return "markdown", f"{paragraphs}[{message.url}]({message.url})"


def _severity(message: Message) -> str:
    if not message.notices:
        return "info"
    if message.notices[0].entry.action is Action.CLEAR:
        return "success"
    return "failure" if message.notices[0].alarm.latches else "warning"
