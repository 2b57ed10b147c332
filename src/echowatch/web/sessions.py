"""Passwords in, sessions out. Held in memory, so a restart signs everyone out."""

import secrets
import time
from collections.abc import Callable

from echowatch.settings.service import Http
from echowatch.web.access import Visitor, authenticate

IDLE_LIMIT_S = 12 * 3600
MOST_GUESSES = 10
LOCK_OUT_S = 60
MOST_ENTRIES = 10_000


class TooManyGuesses(Exception):
    pass


class Sessions:
    """Not thread-safe: use it from the event loop."""

    def __init__(self, http: Http, clock: Callable[[], float] = time.monotonic) -> None:
        self._http = http
        self._visitors = _Expiring[str, Visitor](IDLE_LIMIT_S, clock)
        self._guesses = _Expiring[tuple[str, int], int](LOCK_OUT_S, clock)

    def check(self, client: str, name: str, password: str) -> Visitor | None:
        # Counted by name as well, so that one wrong scraper does not lock out a whole proxy.
        key = (client, hash(name))
        guesses = self._guesses.get(key) or 0
        if guesses >= MOST_GUESSES:
            raise TooManyGuesses("Too many wrong passwords. Try again in a minute.")
        visitor = authenticate(self._http, name, password)
        if visitor is None:
            self._guesses.put(key, guesses + 1)
        return visitor

    def open(self, visitor: Visitor) -> str:
        token = secrets.token_urlsafe()
        self._visitors.put(token, visitor)
        return token

    def resume(self, token: str) -> Visitor | None:
        if visitor := self._visitors.get(token):
            self._visitors.put(token, visitor)
        return visitor

    def close(self, token: str) -> None:
        self._visitors.drop(token)


class _Expiring[Key, Value]:
    def __init__(self, life_s: float, clock: Callable[[], float]) -> None:
        self._life_s = life_s
        self._clock = clock
        self._entries: dict[Key, tuple[float, Value]] = {}

    def get(self, key: Key) -> Value | None:
        entry = self._entries.get(key)
        return entry[1] if entry and entry[0] > self._clock() else None

    def put(self, key: Key, value: Value) -> None:
        self.drop(key)
        self._entries[key] = (self._clock() + self._life_s, value)
        if len(self._entries) > MOST_ENTRIES:
            self.drop(next(iter(self._entries)))

    def drop(self, key: Key) -> None:
        self._entries.pop(key, None)
