"""Options that the commands for a running system share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from sqlalchemy import Engine

Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of settings.")]
Database = Annotated[
    str | None,
    typer.Option(metavar="URL", help="postgresql://... or sqlite:///FILE (default: echowatch.db)."),
]


@contextmanager
def database_from(config: Path | None, database: str | None) -> Iterator[Engine]:
    from echowatch.settings import load_settings
    from echowatch.store.database import existing_database

    url = load_settings(config, database=database).database.get_secret_value()
    with existing_database(url) as engine:
        yield engine
