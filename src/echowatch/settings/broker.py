"""Where the MQTT broker is, and how to prove who we are."""

from typing import Annotated, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import BeforeValidator, FilePath, SecretStr, field_validator, model_validator

from echowatch.settings.fields import Section, TopicLevel

_PORTS = {"mqtt": 1883, "mqtts": 8883}


class Broker(Section):
    url: SecretStr = SecretStr("mqtt://127.0.0.1:1883")
    username: str | None = None
    password: SecretStr | None = None
    protocol: Annotated[Literal["5", "3.1.1"], BeforeValidator(str)] = "5"
    client_id: TopicLevel | None = None
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: SecretStr) -> SecretStr:
        try:
            parts = urlsplit(url.get_secret_value())
            sound = parts.scheme in _PORTS and parts.hostname and parts.port != 0
            sound = sound and parts.path in ("", "/") and not (parts.query or parts.fragment)
        except ValueError:
            sound = False
        if not sound:
            raise ValueError("expected mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS")
        return url

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if (self.ca_file or self.cert_file) and not self.tls:
            raise ValueError("certificates are set, so the url must begin with mqtts://")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if self.password and not self.credentials[0]:
            raise ValueError("password needs username")
        return self

    @property
    def tls(self) -> bool:
        return urlsplit(self.url.get_secret_value()).scheme == "mqtts"

    @property
    def host(self) -> str:
        return urlsplit(self.url.get_secret_value()).hostname or ""

    @property
    def port(self) -> int:
        parts = urlsplit(self.url.get_secret_value())
        return parts.port or _PORTS[parts.scheme]

    @property
    def address(self) -> str:
        """The URL without anything secret."""
        return f"{'mqtts' if self.tls else 'mqtt'}://{self.host}:{self.port}"

    @property
    def credentials(self) -> tuple[str | None, str | None]:
        parts = urlsplit(self.url.get_secret_value())
        password = self.password.get_secret_value() if self.password else None
        return (
            self.username or unquote(parts.username or "") or None,
            password or unquote(parts.password or "") or None,
        )
