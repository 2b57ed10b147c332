"""What a sender must remember through a power cut: messages without a receipt, and files seen.

One SQLite transaction covers a file's messages and the note that the file is done, so a crash
leaves both or neither.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

from echowatch.errors import InputError

VERSION = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE messages (
    number INTEGER PRIMARY KEY AUTOINCREMENT, source BLOB NOT NULL, payload BLOB NOT NULL
);
CREATE TABLE files (
    path BLOB PRIMARY KEY, size INTEGER NOT NULL, modified_ns INTEGER NOT NULL,
    first_time REAL NOT NULL, digest BLOB, source BLOB, done INTEGER NOT NULL
);
CREATE INDEX files_by_source ON files (source);
CREATE TABLE rejected (source BLOB PRIMARY KEY);
CREATE TABLE progress (stage BLOB PRIMARY KEY, acquisitions INTEGER NOT NULL);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_TRY_REJECTED_AGAIN = """
BEGIN IMMEDIATE;
UPDATE files SET done = 0 WHERE source IN rejected;
DELETE FROM progress WHERE EXISTS (SELECT 1 FROM rejected);
DELETE FROM rejected;
COMMIT;
"""


@dataclass(frozen=True, slots=True)
class Message:
    number: int
    source: bytes
    payload: bytes

    @property
    def file(self) -> str:
        return os.fsdecode(self.source)


@dataclass(frozen=True, slots=True)
class FileRecord:
    """`first_time` stands in for a time that the file does not record."""

    size: int
    modified_ns: int
    first_time: float
    digest: bytes | None = None
    source: bytes | None = None
    done: bool = False


def file_key(path: Path) -> bytes:
    return os.fsencode(path.absolute())


class Spool:
    """Changes last once `commit` returns."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        totals = "SELECT count(*), total(length(payload)) FROM messages"
        self.messages, self.size_bytes = map(int, database.execute(totals).fetchone())

    def commit(self) -> None:
        self._database.commit()

    def add(self, source: bytes, payload: bytes) -> None:
        self._database.execute("INSERT INTO messages VALUES (NULL, ?, ?)", (source, payload))
        self.messages += 1
        self.size_bytes += len(payload)

    def next_after(self, number: int) -> Message | None:
        query = "SELECT * FROM messages WHERE number > ? ORDER BY number LIMIT 1"
        row = self._database.execute(query, (number,)).fetchone()
        return row and Message(*row)

    def remove(self, message: Message, rejected: bool) -> None:
        """A rejected message's file is sent again at the next start, after the cause is fixed."""
        self._database.execute("DELETE FROM messages WHERE number = ?", (message.number,))
        if rejected:
            self._database.execute("REPLACE INTO rejected VALUES (?)", (message.source,))
        self.messages -= 1
        self.size_bytes -= len(message.payload)

    def record_of(self, path: Path) -> FileRecord | None:
        query = "SELECT * FROM files WHERE path = ?"
        row = self._database.execute(query, (file_key(path),)).fetchone()
        return row and FileRecord(*row[1:])

    def save_record(self, path: Path, record: FileRecord) -> None:
        values = file_key(path), *astuple(record)
        self._database.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def allow_again(self, paths: Iterable[Path]) -> None:
        keys = ((file_key(path),) for path in paths)
        self._database.executemany("UPDATE files SET done = 0 WHERE path = ?", keys)

    def progress(self, stage: bytes) -> int:
        query = "SELECT total(acquisitions) FROM progress WHERE stage = ?"
        return int(self._database.execute(query, (stage,)).fetchone()[0])

    def save_progress(self, stage: bytes, acquisitions: int) -> None:
        self._database.execute("REPLACE INTO progress VALUES (?, ?)", (stage, acquisitions))

    def clear_progress(self) -> None:
        self._database.execute("DELETE FROM progress")


@contextmanager
def open_spool(path: Path) -> Iterator[Spool]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the spool {path}: {error.strerror}; pass --spool") from error
    try:
        with closing(sqlite3.connect(path, timeout=1)) as database:
            _prepare(database, path)
            yield Spool(database)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise InputError(f"another sender is using {path}; stop it, or pass --spool") from error
        raise InputError(f"cannot use the spool {path}: {error}") from error


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    # The lock keeps a second sender out, and dies with the process.
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    is_new = not database.execute("SELECT 1 FROM sqlite_master").fetchall()
    if not is_new and version != VERSION:
        raise InputError(f"{path} is not a spool of version {VERSION}: its version is {version}")
    for setting in ("page_size = 16384", "journal_mode = WAL", "synchronous = FULL"):
        database.execute(f"PRAGMA {setting}")
    database.executescript(_SCHEMA if is_new else _TRY_REJECTED_AGAIN)
