"""The names of the MQTT topics."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from echowatch.errors import InputError
from echowatch.settings.fields import check_topic_level

Encoding = Literal["json", "msgpack"]

_IN = "echowatch/v1/in"
_OUT = "echowatch/v1/out"


def acquisition_topic(site: str, sensor: str, encoding: Encoding = "msgpack") -> str:
    return f"{_IN}/{_level(site)}/{_level(sensor)}/{encoding}"


def receipt_topic(site: str, sensor: str) -> str:
    return f"{_OUT}/receipts/{site}/{sensor}"


def alarm_topic(site: str) -> str:
    return f"{_OUT}/alarms/{site}"


def status_topic(client_id: str) -> str:
    return f"{_OUT}/status/{client_id}"


def subscriptions(sites: Sequence[str]) -> list[str]:
    """Wider than the valid topics, so that a misspelt one is rejected rather than unseen."""
    return [f"{_IN}/{site}/#" for site in sorted(set(sites))] or [f"{_IN}/#"]


@lru_cache(maxsize=2**14)
def parse_topic(topic: str) -> tuple[str, str, Encoding]:
    """The site, sensor and encoding of an acquisition's topic."""
    match topic.split("/"):
        case ["echowatch", "v1", "in", site, sensor, "json"]:
            return _level(site), _level(sensor), "json"
        case ["echowatch", "v1", "in", site, sensor, "msgpack"]:
            return _level(site), _level(sensor), "msgpack"
    raise InputError(f"the topic must be {_IN}/<site>/<sensor>/json or .../msgpack")


def _level(name: str) -> str:
    try:
        return check_topic_level(name)
    except ValueError as error:
        raise InputError(str(error)) from None
