"""The settings of a running system."""

import socket
from enum import StrEnum
from ipaddress import ip_address
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    field_validator,
    model_validator,
)

from echowatch.settings.broker import Broker
from echowatch.settings.fields import Count, Name, Positive, Section, TopicLevel, check_topic_level
from echowatch.settings.sensors import ChannelSettings, Profile, SensorSettings


def _split_commas(value: object) -> object:
    """An environment variable gives a list as text."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


def _check_sensor_key(key: str) -> str:
    site, slash, sensor = key.partition("/")
    if not slash:
        raise ValueError('name a sensor with its site, as in [sensors."site/sensor"]')
    return f"{check_topic_level(site)}/{check_topic_level(sensor)}"


Names = Annotated[tuple[TopicLevel, ...], BeforeValidator(_split_commas)]
SensorKey = Annotated[str, AfterValidator(_check_sensor_key)]
_NOTHING_SET = SensorSettings()


class Role(StrEnum):
    VIEWER = "viewer"
    OPERATOR = "operator"


class User(Section):
    password: Annotated[SecretStr, Field(min_length=8)]
    role: Role = Role.VIEWER


class Http(Section):
    listen: str = "127.0.0.1:8080"
    public_url: str | None = None  # How people reach the page: for links and the Host check.
    hosts: Names = ()  # Further names that the Host header may carry.
    users: dict[Name, User] = Field(default_factory=dict)

    @field_validator("listen")
    @classmethod
    def _check_listen(cls, listen: str) -> str:
        parts = urlsplit(f"//{listen}")
        if not parts.hostname or not parts.port or parts.path:
            raise ValueError("expected HOST:PORT, as in 127.0.0.1:8080")
        return listen

    @field_validator("public_url")
    @classmethod
    def _check_public_url(cls, url: str | None) -> str | None:
        if url and not (urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname):
            raise ValueError("expected http://HOST or https://HOST")
        return url or None

    @model_validator(mode="after")
    def _require_users_off_loopback(self) -> Self:
        if not self.loopback and not self.users:
            raise ValueError("listening beyond loopback needs a user with a password in http.users")
        return self

    @property
    def host(self) -> str:
        return urlsplit(f"//{self.listen}").hostname or ""

    @property
    def port(self) -> int:
        return urlsplit(f"//{self.listen}").port or 0

    @property
    def loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def url(self) -> str:
        everywhere = self.host in ("0.0.0.0", "::")
        address = f"{socket.gethostname()}:{self.port}" if everywhere else self.listen
        return (self.public_url or f"http://{address}").rstrip("/")


class Notify(Section):
    receivers: dict[Name, SecretStr] = Field(default_factory=dict)  # URLs in apprise's notation.


class Silence(Section):
    min_s: Positive = 600


class Retention(Section):
    after_days: Positive | None = None  # Unset, nothing is ever deleted.
    keep_every: Count = 24


class Settings(Section):
    broker: Broker = Broker()
    database: SecretStr = SecretStr("sqlite:///echowatch.db")
    http: Http = Http()
    sites: Names = ()  # Empty for all.
    max_channels: Count = 10_000
    max_samples: Count = 100_000_000  # In one reading of every channel, added up.
    detector: ChannelSettings = ChannelSettings()
    sensors: dict[SensorKey, SensorSettings] = Field(default_factory=dict)
    notify: Notify = Notify()
    silence: Silence = Silence()
    retention: Retention = Retention()

    @field_validator("database")
    @classmethod
    def _check_database(cls, url: SecretStr) -> SecretStr:
        # SQLAlchemy is slow to import, and a gateway never names a database.
        from echowatch.settings.database import parse_database_url

        parse_database_url(url.get_secret_value())
        return url

    def sensor(self, site: str, sensor: str) -> SensorSettings:
        return self.sensors.get(f"{site}/{sensor}", _NOTHING_SET)

    def profile(self, site: str, sensor: str, channel: str) -> Profile:
        """The defaults, then [detector], then the sensor's section, then the channel's."""
        section = self.sensor(site, sensor)
        profile = section.over(self.detector.over(Profile()))
        return section.channels.get(channel, _NOTHING_SET).over(profile)
