"""The right to score a set of sites, which only one daemon holds at a time.

On PostgreSQL the locks belong to the connection that writes. So a daemon that has lost them cannot
commit, and its successor cannot start while a commit of unknown outcome is still in flight.
"""

import hashlib
import secrets
import socket
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Engine, func, select

from echowatch.errors import InputError
from echowatch.store.bulk import replace_row
from echowatch.store.tables import daemons
from echowatch.transport.topics import subscriptions

HEARTBEAT_S = 2.0
_SESSION_SETTINGS = {
    "synchronous_commit": "on",
    # Have the server drop a leader that has frozen or lost power, and with it the locks.
    "idle_session_timeout": "8s",
    # Longer, since learning a large baseline keeps a transaction waiting.
    "idle_in_transaction_session_timeout": "5min",
    "tcp_keepalives_idle": "3",
    "tcp_keepalives_interval": "1",
    "tcp_keepalives_count": "4",
    "tcp_user_timeout": "8000",
}


class Taken(Exception):
    """Another daemon has one of the sites."""


class Lease:
    def __init__(self, engine: Engine, sites: Sequence[str], client_id: str | None = None) -> None:
        self.connection = engine.connect()
        try:
            with self.connection.begin():
                self._lock_sites(sites)
                self._adopt_session(sites, client_id)
        except BaseException:
            self.close()
            raise

    def heartbeat(self, problem: str | None) -> None:
        """A real write, so that an idle daemon also notices when the database refuses them."""
        with self.connection.begin():
            update = daemons.update().where(daemons.c.client_id == self.client_id)
            self.connection.execute(update, {"seen_at": time.time(), "problem": problem})

    def close(self) -> None:
        # Back in the pool, the connection would keep its locks.
        self.connection.invalidate()
        self.connection.close()

    def _lock_sites(self, sites: Sequence[str]) -> None:
        if self.connection.dialect.name != "postgresql":
            return
        if not self._lock("every site", shared=bool(sites)):
            raise Taken
        if not all(self._lock(f"site {site}") for site in sorted(sites)):
            raise Taken
        for name, value in _SESSION_SETTINGS.items():
            self.connection.execute(select(func.set_config(name, value, False)))

    def _adopt_session(self, sites: Sequence[str], client_id: str | None) -> None:
        """Continue the MQTT session that last served these sites, so that its backlog arrives."""
        rows = self.connection.execute(select(daemons).order_by(daemons.c.seen_at.desc())).all()
        related = [r for r in rows if not sites or not r.sites or set(r.sites) & set(sites)]
        related.sort(key=lambda row: set(row.sites) != set(sites))
        names = [row.client_id for row in related] + [f"echowatch-{secrets.token_hex(4)}"]
        free = (name for name in ([client_id] if client_id else names) if self._lock(name))
        if (chosen := next(free, None)) is None:
            raise InputError(f"broker.client_id: a daemon on other sites is using {client_id}")
        self.client_id: str = chosen
        self.topics = subscriptions(sites)
        earlier = {topic for row in rows if row.client_id == chosen for topic in row.topics}
        self.stale_topics = sorted(earlier - set(self.topics))
        row = {
            "client_id": chosen,
            "sites": list(sites),
            "topics": self.topics + self.stale_topics,
            "host": socket.gethostname(),
            "seen_at": time.time(),
            "problem": "starting",
        }
        replace_row(self.connection, daemons, row)

    def _lock(self, name: str, shared: bool = False) -> bool:
        if self.connection.dialect.name != "postgresql":
            return True
        key = int.from_bytes(hashlib.sha256(f"echowatch {name}".encode()).digest()[:8], signed=True)
        attempt = func.pg_try_advisory_lock_shared if shared else func.pg_try_advisory_lock
        return bool(self.connection.scalar(select(attempt(key))))


@contextmanager
def sole_daemon(engine: Engine) -> Iterator[None]:
    """SQLite has no advisory locks, so hold a file beside it. The lock ends with the process."""
    if engine.name != "sqlite":
        yield
        return
    path = Path(engine.url.database or "").resolve()  # A link must lead to the same lock.
    try:
        lock = sqlite3.connect(f"{path}.lock", timeout=0.5)
    except sqlite3.OperationalError:
        raise InputError(f"cannot write {path}: its folder is missing or read-only") from None
    with closing(lock):
        try:
            lock.execute("PRAGMA journal_mode=OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY":
                raise InputError(f"cannot write {path}.lock: {error}") from None
            message = f"another daemon is already using {path}; a standby needs PostgreSQL"
            raise InputError(message) from None
        yield
