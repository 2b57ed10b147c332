"""Opening a database, and bringing its schema up to date."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, func, inspect, select
from sqlalchemy.exc import DataError, DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from echowatch.errors import InputError
from echowatch.settings.database import parse_database_url

_MIGRATION_LOCK = 0x6563686F
_POSTGRESQL_DEFAULTS = {
    "application_name": "echowatch",
    "connect_timeout": "5",
    # Without these, a server that vanishes holds a query for a quarter of an hour or more.
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}


def open_database(url: str) -> Engine:
    """An engine for a `postgresql://` or `sqlite:///` URL. It connects when first used."""
    parsed = parse_database_url(url)
    if parsed.get_backend_name() == "sqlite":
        # The write lock is taken at a transaction's first write, where SQLite can wait for it.
        arguments = {"isolation_level": "IMMEDIATE", "timeout": 30}
        engine = create_engine(parsed, connect_args=arguments, hide_parameters=True)
        event.listen(engine, "connect", _configure_sqlite)
        return engine
    parsed = parsed.set(drivername="postgresql+psycopg", query=_POSTGRESQL_DEFAULTS | parsed.query)
    engine = create_engine(parsed, pool_pre_ping=True, hide_parameters=True)
    event.listen(engine, "do_execute", _choose_result_format)
    return engine


@contextmanager
def existing_database(url: str) -> Iterator[Engine]:
    """For commands that work on what a daemon has stored. Failures become an InputError."""
    engine = open_database(url)
    absent = f"there is no echowatch database at {address(engine)}; name one with --database"
    try:
        if engine.name == "sqlite" and not Path(engine.url.database or "").is_file():
            raise InputError(absent)
        if not inspect(engine).has_table("channels"):
            raise InputError(absent)
        yield engine
    except DBAPIError as error:
        raise InputError(f"the database at {address(engine)} failed: {cause(error)}") from None
    finally:
        engine.dispose()


def migrate(engine: Engine) -> None:
    """Apply the missing migrations in one transaction, one daemon at a time."""
    from alembic.config import Config
    from alembic.util import CommandError

    from alembic import command

    packaged = Path(__file__).with_name("alembic")
    folder = packaged if packaged.is_dir() else Path(__file__).parents[3] / "alembic"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    with engine.begin() as connection:
        if engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            message = f"{address(engine)} belongs to a newer echowatch or another program: {error}"
            raise InputError(message) from None


def is_outage(error: BaseException) -> bool:
    """Whether the database is at fault, as opposed to the values or the code that we gave it."""
    return isinstance(error, DBAPIError | PoolTimeout) and not isinstance(error, DataError)


def address(engine: Engine) -> str:
    """The database's URL without anything secret."""
    url = engine.url
    return str(URL.create(engine.name, host=url.host, port=url.port, database=url.database))


def cause(error: BaseException) -> str:
    """The driver's own first line, without the statement or its values."""
    text = str(getattr(error, "orig", None) or error).strip()
    return text.partition("\n")[0] or type(error).__name__


def _choose_result_format(cursor: Any, statement: str, parameters: object, context: Any) -> None:
    """Queries for arrays set this option. By default, PostgreSQL spells bytes out in hex."""
    if context and context.execution_options.get("binary_results"):
        cursor.format = type(cursor.format).BINARY


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for pragma in ("page_size=32768", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
