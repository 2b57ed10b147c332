"""The right to write, and the watch on the thread that does."""

import asyncio
import time

import pytest
from sqlalchemy import select

from echowatch.daemon.leader import Leader
from echowatch.daemon.metrics import Metrics
from echowatch.errors import InputError
from echowatch.settings import Settings
from echowatch.store.database import open_database
from echowatch.store.lease import sole_daemon
from echowatch.transport.inbox import Delivery
from tests.fixtures.servers import migrated


def test_a_long_transaction_is_stuck_only_while_it_makes_no_query(sqlite_url, monkeypatch):
    seen = []

    def fold_for_an_hour(ingest, _):
        later_s = time.monotonic() + 3600
        with monkeypatch.context() as patch:
            patch.setattr(time, "monotonic", lambda: later_s)
            seen.append(leader.stuck_s)
            ingest._connection.execute(select(1))
            seen.append(leader.stuck_s)
        raise InterruptedError

    monkeypatch.setattr("echowatch.daemon.ingest.Ingest.commit", fold_for_an_hour)
    with migrated(sqlite_url) as engine, pytest.raises(InterruptedError):
        leader = Leader(Settings(), engine, Metrics())
        leader.inbox.put(Delivery("topic", b"", 0))
        asyncio.run(leader.run([], print))
    assert seen[0] >= 3600 and seen[1] == 0


def test_a_link_to_a_sqlite_file_does_not_admit_a_second_daemon(tmp_path):
    (tmp_path / "link.db").symlink_to(tmp_path / "real.db")
    first, second = (open_database(f"sqlite:///{tmp_path}/{name}.db") for name in ("real", "link"))
    with sole_daemon(first), pytest.raises(InputError, match="another daemon"), sole_daemon(second):
        pass
