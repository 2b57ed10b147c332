"""Who may use the HTTP interface, and under which host names."""

import secrets
import socket
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from echowatch.settings.service import Http, Role


@dataclass(frozen=True, slots=True)
class Visitor:
    name: str | None
    may_act: bool


# The settings allow an empty list of users only on loopback.
ANYONE_LOCAL = Visitor(name=None, may_act=True)


def serves(http: Http, host: str) -> bool:
    """A foreign name is how another site's script reaches us, by DNS rebinding."""
    names = ["localhost", http.host, urlsplit(http.url).hostname or "", *http.hosts]
    if not http.loopback:
        names.append(socket.gethostname())
    if host.lower() in map(str.lower, names):
        return True
    try:
        return ip_address(host).is_loopback or not http.loopback
    except ValueError:
        return False


def authenticate(http: Http, name: str, password: str) -> Visitor | None:
    user = http.users.get(name)
    expected = user.password.get_secret_value() if user else ""
    matches = secrets.compare_digest(password.encode(), expected.encode())
    return Visitor(name, user.role is Role.OPERATOR) if user and matches else None
